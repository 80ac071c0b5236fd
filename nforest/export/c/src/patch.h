/* The grey pyramid round one shape. */

enum { LEVELS = 4, DENSE_STEP = 8, PATCH_TAPS = 16 };
static const double COARSER_AT = 1.7; /* read the next level once samples are this far apart */

typedef struct Window {
    int64_t left, top, step;
    int side;
} Window;

/* Levels are made when they are first read. */
typedef struct Pyramid {
    Window window;
    uint8_t *greys[LEVELS];
    int16_t *paired[LEVELS]; /* each pixel, with the one below it in its upper byte */
    int halvings, is_paired[LEVELS];
    uint8_t *line;
    uint16_t *sums;
} Pyramid;

/* A level, and a canvas's frame in its coordinates. */
typedef struct Level {
    const int16_t *paired;
    int side;
    Frame frame;
} Level;

static int largest_side(double reach, double zoom) {
    return rounded_up((int)(4 * reach * zoom), 8) + 32;
}

static void reserve_pyramid(Heap *heap, double reach, double zoom, Pyramid *pyramid) {
    int side = largest_side(reach, zoom);
    for (int level = 0; level < LEVELS; level++) {
        pyramid->greys[level] = RESERVE(heap, uint8_t, side *side >> 2 * level);
        pyramid->paired[level] = RESERVE(heap, int16_t, side *side >> 2 * level);
    }
    pyramid->line = RESERVE(heap, uint8_t, side *DENSE_STEP);
    pyramid->sums = RESERVE(heap, uint16_t, side *DENSE_STEP);
}

static Window window_around(Frame start, double reach, double zoom) {
    double size = fabs(clipped(length(start.axis), LARGEST));
    Window window;
    window.step = MAX(1, (int64_t)(size / zoom + 1e-6));
    window.side = MAX(32, 8 * (int)ceil(reach * size / (double)window.step / 4 - 1e-6));
    int64_t half = window.side * window.step / 2;
    window.left = (int64_t)floor(clipped(start.centre.x, LARGEST) + 1e-6) - half;
    window.top = (int64_t)floor(clipped(start.centre.y, LARGEST) + 1e-6) - half;
    return window;
}

INLINE void to_greys(const uint8_t *RESTRICT from, int across, int colour, int count,
                     uint8_t *RESTRICT out) {
    for (int x = 0; x < count; x++) out[x] = grey_of(from + x * across, colour);
}

static void grey_row(const Pixels *image, int64_t left, int64_t y, int count, uint8_t *out) {
    const uint8_t *row = row_at(image, y), *from = pixel_at(image, row, left);
    int first = (int)clamped(-left, count), last = (int)clamped(image->width - left, count);
    memset(out, grey_of(row, image->colour), first);
    WITH_LAYOUT(image, to_greys(from, across, colour, last - first, out + first));
    memset(out + last, grey_of(pixel_at(image, row, image->width), image->colour), count - last);
}

INLINE void average_runs(const uint16_t *RESTRICT sums, int step, int count,
                         uint8_t *RESTRICT out) {
    uint32_t area = step * step, reciprocal = (1 << 24) / area + 1; /* exact for sums this small */
    for (int x = 0; x < count; x++) {
        uint32_t total = area / 2;
        for (int i = 0; i < step; i++) total += sums[x * step + i];
        out[x] = (uint8_t)(step == 2 ? total >> 2 : total * reciprocal >> 24);
    }
}

/* A row of the patch, in which each pixel averages every image pixel under it. */
static void average_all(const Pixels *image, int64_t y, const Pyramid *pyramid, uint8_t *out) {
    int step = (int)pyramid->window.step, side = pyramid->window.side;
    uint8_t *line = pyramid->line;
    uint16_t *sums = pyramid->sums;
    memset(sums, 0, sizeof *sums * side * step);
    for (int offset = 0; offset < step; offset++) {
        grey_row(image, pyramid->window.left, y + offset, side * step, line);
        for (int x = 0; x < side * step; x++) sums[x] = (uint16_t)(sums[x] + line[x]);
    }
    if (step == 2) average_runs(sums, 2, side, out);
    else if (step == 3) average_runs(sums, 3, side, out);
    else average_runs(sums, step, side, out);
}

/* Where in a step a band's tap lies. Taps are unevenly spaced, or fine stripes would alias. */
static int64_t tap_place(int band, int64_t step) {
    int place = 2 * (PATCH_TAPS * band + (7 * band + 3) % PATCH_TAPS) + 1;
    return place * step / (2 * PATCH_TAPS * PATCH_TAPS);
}

/* The same from a few pixels under each, so that a large specimen costs no more. */
static void average_taps(const Pixels *image, int64_t y, const Window *window, uint8_t *out) {
    const uint8_t *rows[PATCH_TAPS];
    int64_t firsts[PATCH_TAPS];
    for (int tap = 0; tap < PATCH_TAPS; tap++) {
        rows[tap] = row_at(image, y + tap_place(tap, window->step));
        firsts[tap] = window->left + tap_place(7 * tap % PATCH_TAPS, window->step);
    }
    for (int x = 0; x < window->side; x++) {
        int total = PATCH_TAPS / 2;
        for (int tap = 0; tap < PATCH_TAPS; tap++)
            total +=
                grey_of(pixel_at(image, rows[tap], firsts[tap] + x * window->step), image->colour);
        out[x] = (uint8_t)(total / PATCH_TAPS);
    }
}

static void crop(const Pixels *image, Window window, Pyramid *pyramid) {
    pyramid->window = window;
    pyramid->halvings = 0;
    memset(pyramid->is_paired, 0, sizeof pyramid->is_paired);
    for (int row = 0; row < window.side; row++) {
        uint8_t *out = pyramid->greys[0] + row * window.side;
        int64_t y = window.top + row * window.step;
        if (window.step == 1) grey_row(image, window.left, y, window.side, out);
        else if (window.step <= DENSE_STEP) average_all(image, y, pyramid, out);
        else average_taps(image, y, &window, out);
    }
}

static void halve_level(const uint8_t *RESTRICT level, int side, uint8_t *RESTRICT out) {
    for (int row = 0; row < side / 2; row++, level += 2 * side, out += side / 2)
        for (int x = 0; x < side / 2; x++) {
            const uint8_t *upper = level + 2 * x, *lower = upper + side;
            out[x] = (uint8_t)((upper[0] + upper[1] + lower[0] + lower[1] + 2) >> 2);
        }
}

static void pair_level(const uint8_t *RESTRICT level, int side, int16_t *RESTRICT out) {
    for (int i = 0; i < side * (side - 1); i++) out[i] = (int16_t)(level[i] | level[i + side] << 8);
}

/* The level to read for a canvas whose frame in the image is `canvas`. */
static Level level_for(Pyramid *pyramid, Frame canvas) {
    const Window *window = &pyramid->window;
    double step = (double)window->step, middle = (step - 1) / 2;
    Point origin = point((double)window->left + middle, (double)window->top + middle);
    Point centre = scaled(minus(canvas.centre, origin), 1 / step);
    Point pixel = scaled(canvas.axis, 1 / step);
    int level = 0;
    for (; level < LEVELS - 1 && length(pixel) >= COARSER_AT; level++) {
        centre = minus(scaled(centre, 0.5), point(0.25, 0.25));
        pixel = scaled(pixel, 0.5);
    }
    for (int made = pyramid->halvings; made < level; made = ++pyramid->halvings)
        halve_level(pyramid->greys[made], window->side >> made, pyramid->greys[made + 1]);
    Level found = {pyramid->paired[level], window->side >> level, {centre, pixel}};
    if (!pyramid->is_paired[level])
        pair_level(pyramid->greys[level], found.side, pyramid->paired[level]);
    pyramid->is_paired[level] = 1;
    return found;
}
