/* The grey pyramid round one shape, and bilinear sampling of its levels onto rotated grids. */

enum { LEVELS = 4, DENSE_STEP = 8, PATCH_TAPS = 16 };
enum { GREY_RUN = 32 };                  /* pixels that the compiler converts together */
static const double COARSER_AT = 1.7;    /* read the next level once samples are this far apart */
static const double FIXED_REACH = 16384; /* pixels that 16.16 fixed point holds, with room */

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
    int stretches; /* whether a dim patch is stretched, as for faces */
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
        pyramid->greys[level] = RESERVE(heap, uint8_t, side * side >> 2 * level);
        pyramid->paired[level] =
            RESERVE(heap, int16_t, (side * side >> 2 * level) + (MOST_PICKED_ROWS + 2) * side);
    }
    pyramid->line = RESERVE(heap, uint8_t, side * DENSE_STEP);
    pyramid->sums = RESERVE(heap, uint16_t, side * DENSE_STEP);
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

/* Where the centre of the first patch pixel lies in the image. */
static Point origin_of(const Window *window) {
    const double middle = ((double)window->step - 1) / 2;
    return point((double)window->left + middle, (double)window->top + middle);
}

/* `count` is at least GREY_RUN. */
INLINE void to_greys(const uint8_t *RESTRICT from, ptrdiff_t across, ptrdiff_t colour, int count,
                     uint8_t *RESTRICT out) {
    for (int x = 0; x < count; x += GREY_RUN) {
        const int first = MIN(x, count - GREY_RUN); /* the last run steps back to stay inside */
        for (int i = 0; i < GREY_RUN; i++)
            out[first + i] = grey_of(from + (first + i) * across, colour);
    }
}

static void grey_row(const Pixels *image, int64_t left, int64_t y, int count, uint8_t *out) {
    const uint8_t *row = row_at(image, y), *from = pixel_at(image, row, left);
    int first = (int)clamped(-left, count), last = (int)clamped(image->width - left, count);
    if (0 < image->across && image->across <= 4)
        prefetch(pixel_at(image, row_at(image, y + 4), left), (last - first) * (int)image->across);
    memset(out, grey_of(row, image->colour), first);
    if (last - first >= GREY_RUN)
        WITH_LAYOUT(image, to_greys(from, across, colour, last - first, out + first));
    else
        for (int x = first; x < last; x++, from += image->across)
            out[x] = grey_of(from, image->colour);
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

static void add_deep_region(Heap *heap, const Pixels *image, const Window *window, double *sums) {
    const int step = (int)window->step, span = window->side * step;
    const int64_t left = clamped(window->left, image->width - 1);
    const int64_t top = clamped(window->top, image->height - 1);
    const int last_x = (int)(clamped(window->left + span - 1, image->width - 1) - left);
    const int last_y = (int)(clamped(window->top + span - 1, image->height - 1) - top);
    Greys region;
    if (!reserve_greys(heap, last_x + 1, last_y + 1, &region)) return;
    read_greys(image, left, top, 1, &region);
    for (int y = 0; y < span; y++) {
        const double *row = region.values + clamped(window->top + y - top, last_y) * region.width;
        double *out = sums + y / step * window->side;
        for (int u = 0, x = 0; u < window->side; u++)
            for (int i = 0; i < step; i++)
                out[u] += row[clamped(window->left + x++ - left, last_x)];
    }
}

static void add_deep_taps(Heap *heap, const Pixels *image, const Window *window, double *sums) {
    Greys taps;
    if (!reserve_greys(heap, window->side, window->side, &taps)) return;
    for (int tap = 0; tap < PATCH_TAPS; tap++) {
        read_greys(image, window->left + tap_place(7 * tap % PATCH_TAPS, window->step),
                   window->top + tap_place(tap, window->step), window->step, &taps);
        for (size_t i = 0; i < size_of(&taps); i++) sums[i] += taps.values[i];
    }
}

/* A window of an image that is not in bytes. */
static void crop_deep(const Pixels *image, const Window *window, uint8_t *out) {
    const int is_dense = window->step <= DENSE_STEP;
    const double count = is_dense ? (double)(window->step * window->step) : (double)PATCH_TAPS;
    Heap heap = {NULL, 0};
    Greys patch;
    if (reserve_greys(&heap, window->side, window->side, &patch)) {
        (is_dense ? add_deep_region : add_deep_taps)(&heap, image, window, patch.values);
        for (size_t i = 0; i < size_of(&patch); i++) patch.values[i] /= count;
    }
    to_bytes(heap, &patch, 0, image->depth, out);
}

static Levels patch_levels(const uint8_t *greys, int side) {
    uint8_t black = 255, white = 0;
    for (int row = 0; row < side && white - black < DIM; row++, greys += side)
        for (int x = 0; x < side; x++) black = MIN(black, greys[x]), white = MAX(white, greys[x]);
    return levels_between(black, white);
}

static void crop(const Pixels *image, Window window, Pyramid *pyramid) {
    pyramid->window = window;
    pyramid->halvings = 0;
    memset(pyramid->is_paired, 0, sizeof pyramid->is_paired);
    if (image->depth) crop_deep(image, &window, pyramid->greys[0]);
    for (int row = 0; !image->depth && row < window.side; row++) {
        uint8_t *out = pyramid->greys[0] + row * window.side;
        int64_t y = window.top + row * window.step;
        if (window.step == 1) grey_row(image, window.left, y, window.side, out);
        else if (window.step <= DENSE_STEP) average_all(image, y, pyramid, out);
        else average_taps(image, y, &window, out);
    }
    if (!pyramid->stretches) return;
    uint8_t *patch = pyramid->greys[0];
    apply_levels(patch_levels(patch, window.side), patch, window.side * window.side);
}

static void halve_level(const uint8_t *RESTRICT level, int side, uint8_t *RESTRICT out) {
    for (int row = 0; row < side / 2; row++, level += 2 * side, out += side / 2)
        for (int x = 0; x < side / 2; x++) {
            uint16_t a, b; /* two pixels each, in either order */
            memcpy(&a, level + 2 * x, 2), memcpy(&b, level + side + 2 * x, 2);
            out[x] = (uint8_t)((uint16_t)((a & 255) + (a >> 8) + (b & 255) + (b >> 8) + 2) >> 2);
        }
}

static void pair_level(const uint8_t *RESTRICT level, int side, int16_t *RESTRICT out) {
    for (int i = 0; i < side * (side - 1); i++) out[i] = (int16_t)(level[i] | level[i + side] << 8);
}

/* The level to read for a canvas whose frame in the image is `canvas`. */
static Level level_for(Pyramid *pyramid, Frame canvas) {
    const Window *window = &pyramid->window;
    const double step = (double)window->step;
    Point centre = scaled(minus(canvas.centre, origin_of(window)), 1 / step);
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

/* From 16.16 fixed point to 256ths of a pixel, within a level. */
INLINE Ints within(Ints places, int side) {
    return min32(max32(SHIFT_RIGHT(places, 8), splat32(0)), splat32((side - 1) * 256 - 1));
}

/* Grey levels times 8, from the four pixels round each place. */
INLINE Ints interpolated(Ints corners, Ints x, Ints y) {
    const Ints byte = splat32(255), bytes = splat32(0x00FF00FF);
    Ints right = and32(x, byte), down = and32(y, byte);
    Ints top = and32(corners, bytes), bottom = and32(SHIFT_RIGHT(corners, 8), bytes);
    /* Both columns are blended at once. Less 32768, they fit the signed products that follow. */
    Ints change = mul16(sub16(bottom, top), or32(down, SHIFT_LEFT(down, 16)));
    Ints columns = add16(add16(SHIFT_LEFT(top, 8), splat32(-0x7FFF8000)), change);
    Ints shares = or32(sub16(splat32(256), right), SHIFT_LEFT(right, 16));
    return SHIFT_RIGHT(add32(pair_products(columns, shares), splat32(32768 * 256)), 13);
}

/* Grey levels times 8, at places in 16.16 fixed point. */
INLINE Ints sample(const int16_t *paired, int side, Ints x, Ints y) {
    x = within(x, side), y = within(y, side);
    Ints index = add32(pair_products(SHIFT_RIGHT(y, 8), splat32(side)), SHIFT_RIGHT(x, 8));
    return interpolated(gather_pairs(paired, index), x, y);
}

/* The same for places that lie close together, none of them before `least`. */
INLINE Ints sample_near(const int16_t *paired, int side, Ints x, Ints y, Place least, int rows) {
    const int left = (int)clamped(least.x >> 16, side - 2),
              top = (int)clamped(least.y >> 16, side - 2);
    x = within(x, side), y = within(y, side);
    const Ints across = add32(SHIFT_RIGHT(x, 8), splat32(-left)),
               down = add32(SHIFT_RIGHT(y, 8), splat32(-top));
    return interpolated(pick_pairs(paired + top * side + left, side, rows, across, down), x, y);
}

static Ints ramp(int64_t step) {
    int32_t values[LANES];
    for (int lane = 0; lane < LANES; lane++) values[lane] = (int32_t)(lane * step);
    return load32(values);
}

/* The columns of a row that are needed: from `first` up to `end`. */
typedef struct Span {
    int first, end;
} Span;

/* A canvas whose first pixel is (u, v) in the level's frame. Each pair of rows is filled over its
 * span, which counts pairs of columns, and on to a whole vector. */
static void warp(const Level *level, int u, int v, int width, int height, const Span *spans,
                 int16_t *out) {
    const int16_t *paired = level->paired;
    const int side = level->side;
    const int64_t a = fixed(level->frame.axis.x, FIXED_REACH),
                  b = fixed(level->frame.axis.y, FIXED_REACH);
    const int64_t left = fixed(level->frame.centre.x, FIXED_REACH) + u * a - v * b;
    const int64_t top = fixed(level->frame.centre.y, FIXED_REACH) + u * b + v * a;
    const Ints x_ramp = ramp(a), x_step = splat32((int32_t)(LANES * a));
    const Ints y_ramp = ramp(b), y_step = splat32((int32_t)(LANES * b));
    const Place back = {MIN((LANES - 1) * a, 0), MIN((LANES - 1) * b, 0)};
    const int rows = (int)((LANES - 1) * llabs(b) >> 16) + 2,
              columns = (int)((LANES - 1) * llabs(a) >> 16) + 2;
    const int64_t reach =
        llabs(left) + llabs(top) + (width + height + LANES) * (llabs(a) + llabs(b));
    const int is_near = rows <= MOST_PICKED_ROWS && columns < 2 * LANES && reach < INT32_MAX;
    for (int row = 0; row < height; row++, out += width) {
        const int first = 2 * spans[row / 2].first, end = 2 * spans[row / 2].end;
        const Place start = {left + first * a - row * b, top + first * b + row * a};
        Ints x = add32(x_ramp, splat32((int32_t)start.x)),
             y = add32(y_ramp, splat32((int32_t)start.y));
        Place least = {start.x + back.x, start.y + back.y};
        for (int column = first; column < end; column += LANES) {
            store_narrowed(out + column, is_near ? sample_near(paired, side, x, y, least, rows)
                                                 : sample(paired, side, x, y));
            x = add32(x, x_step), least.x += LANES * a;
            y = add32(y, y_step), least.y += LANES * b;
        }
    }
}
