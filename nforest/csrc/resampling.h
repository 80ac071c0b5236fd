/* Grey grids from an image at any scale and angle, at a cost that does not depend on the image. */

enum { GRID_TAPS = 8, ONE = 1 << 16 };

typedef struct Place { /* in 16.16 fixed point */
    int64_t x, y;
} Place;

/* A grid's pixel reads the image once in each eighth of its width, and of its height. */
typedef struct Grid {
    Place step, taps[GRID_TAPS];
} Grid;

static Place place_of(Point at) {
    Place made = {fixed(at.x, 1e10), fixed(at.y, 1e10)};
    return made;
}

INLINE uint8_t tap_inside(const Pixels *image, const Grid *grid, Place at, ptrdiff_t across,
                          ptrdiff_t colour) {
    int total = 16;
    for (int tap = 0; tap < GRID_TAPS; tap++) {
        ptrdiff_t x = (ptrdiff_t)((at.x + grid->taps[tap].x) >> 16);
        ptrdiff_t y = (ptrdiff_t)((at.y + grid->taps[tap].y) >> 16);
        total += weighted(image->first + y * image->down + x * across, colour);
    }
    return (uint8_t)(total >> 5);
}

static uint8_t tap_anywhere(const Pixels *image, const Grid *grid, Place at) {
    int total = 16;
    for (int tap = 0; tap < GRID_TAPS; tap++) {
        const uint8_t *row = row_at(image, (at.y + grid->taps[tap].y) >> 16);
        total += weighted(pixel_at(image, row, (at.x + grid->taps[tap].x) >> 16), image->colour);
    }
    return (uint8_t)(total >> 5);
}

INLINE void tap_run(const Pixels *image, const Grid *grid, Place at, int count, ptrdiff_t across,
                    ptrdiff_t colour, uint8_t *RESTRICT out) {
    const int64_t reach = llabs(grid->step.x) + llabs(grid->step.y);
    const int64_t right = (int64_t)image->width * ONE - reach;
    const int64_t bottom = (int64_t)image->height * ONE - reach;
    for (int u = 0; u < count; u++, at.x += grid->step.x, at.y += grid->step.y) {
        int inside = reach < at.x && at.x < right && reach < at.y && at.y < bottom;
        out[u] =
            inside ? tap_inside(image, grid, at, across, colour) : tap_anywhere(image, grid, at);
    }
}

/* Pixels `first` to `last` of the row that starts at `at`. */
static void tap_row(const Pixels *image, const Grid *grid, Place at, int first, int last,
                    uint8_t *row) {
    at.x += first * grid->step.x, at.y += first * grid->step.y;
    WITH_LAYOUT(image, tap_run(image, grid, at, last - first, across, colour, row + first));
}

INLINE void halve_run(const uint8_t *RESTRICT upper, const uint8_t *RESTRICT lower, int count,
                      ptrdiff_t across, ptrdiff_t colour, uint8_t *RESTRICT out) {
    for (int u = 0; u < count; u++) {
        const uint8_t *a = upper + 2 * across * u, *b = lower + 2 * across * u;
        int left = weighted(a, colour) + weighted(b, colour);
        int right = weighted(a + across, colour) + weighted(b + across, colour);
        out[u] = (uint8_t)((uint16_t)(left + right + 8) >> 4);
    }
}

/* What the taps give where each of a row's pixels covers exactly four. */
static void halve_row(const Pixels *image, const Grid *grid, Place at, int width, uint8_t *row) {
    int64_t x = at.x >> 16, y = at.y >> 16;
    int first = (int)clamped((2 - x) / 2, width),
        last = (int)clamped((image->width + 1 - x) / 2, width);
    const uint8_t *upper = pixel_at(image, row_at(image, y - 1), x - 1 + 2 * first);
    const uint8_t *lower = pixel_at(image, row_at(image, y), x - 1 + 2 * first);
    last = MAX(first, last);
    tap_row(image, grid, at, 0, first, row);
    WITH_LAYOUT(image, halve_run(upper, lower, last - first, across, colour, row + first));
    tap_row(image, grid, at, last, width, row);
}

/* A level grid whose step is in quarters of a pixel repeats its taps after PERIOD of its own. */
enum { PERIOD = 4, MOST_LEVEL_STEP = 4, LEVEL_RUN = 128 };

INLINE void weigh_run(const uint8_t *RESTRICT from, int count, ptrdiff_t across, ptrdiff_t colour,
                      uint16_t *RESTRICT out) {
    for (int x = 0; x < count; x++) out[x] = (uint16_t)weighted(from + x * across, colour);
}

/* What the taps give for up to LEVEL_RUN pixels of such a row, if they read no column outside the
 * image. Each of the image's pixels is made grey once, and not once for each tap. */
static void level_run(const Pixels *image, const Grid *grid, Place at, int count, uint8_t *out) {
    uint16_t greys[MOST_LEVEL_STEP + 1][MOST_LEVEL_STEP * LEVEL_RUN + 1];
    const int64_t step = grid->step.x, half = grid->taps[GRID_TAPS - 1].x;
    const int64_t left = (at.x - half) >> 16, top = (at.y - half) >> 16;
    const int columns = (int)(((at.x + (count - 1) * step + half) >> 16) - left + 1);
    const ptrdiff_t stride = (ptrdiff_t)(PERIOD * step >> 16);
    for (int64_t y = top; y <= (at.y + half) >> 16; y++) {
        const uint8_t *from = pixel_at(image, row_at(image, y), left);
        WITH_LAYOUT(image, weigh_run(from, columns, across, colour, greys[y - top]));
    }
    for (int phase = 0; phase < MIN(PERIOD, count); phase++, at.x += step) {
        const uint16_t *taps[GRID_TAPS];
        for (int tap = 0; tap < GRID_TAPS; tap++)
            taps[tap] = &greys[((at.y + grid->taps[tap].y) >> 16) - top]
                              [((at.x + grid->taps[tap].x) >> 16) - left];
        for (ptrdiff_t u = phase, x = 0; u < count; u += PERIOD, x += stride) {
            int total = 16;
            for (int tap = 0; tap < GRID_TAPS; tap++) total += taps[tap][x];
            out[u] = (uint8_t)(total >> 5);
        }
    }
}

static void level_row(const Pixels *image, const Grid *grid, Place at, int width, uint8_t *row) {
    const int64_t step = grid->step.x;
    const int first = (int)clamped(2 - at.x / step, width);
    const int last = MAX(first, (int)clamped(((int64_t)image->width * ONE - at.x) / step, width));
    tap_row(image, grid, at, 0, first, row);
    for (int u = first; u < last; u += LEVEL_RUN) {
        const Place start = {at.x + u * step, at.y};
        level_run(image, grid, start, MIN(LEVEL_RUN, last - u), row + u);
    }
    tap_row(image, grid, at, last, width, row);
}

/* Of an image that is not in bytes, a grid is stretched from black to its own brightest pixel. */
static void tap_deep(const Pixels *image, const Grid *grid, Place at, int width, int height,
                     uint8_t *out) {
    Heap heap = {NULL, 0};
    Greys greys;
    if (reserve_greys(&heap, width, height, &greys)) {
        double *total = greys.values;
        for (int v = 0; v < height; v++, at.x -= grid->step.y, at.y += grid->step.x)
            for (int u = 0; u < width; u++, total++)
                for (const Place *tap = grid->taps; tap < grid->taps + GRID_TAPS; tap++)
                    *total += deep_weighted(image, (at.x + u * grid->step.x + tap->x) >> 16,
                                            (at.y + u * grid->step.y + tap->y) >> 16);
        remove_hot_pixels(&greys);
        remove_glints(&greys);
    }
    to_bytes(heap, &greys, 1, image->depth, out);
}

/* Pixel (u, v) of the result lies at the point (u, v) of `frame`. */
static Pixels resample(const Pixels *image, Frame frame, int width, int height, uint8_t *out) {
    Place at = place_of(plus(frame.centre, point(0.5, 0.5)));
    Grid grid;
    grid.step = place_of(frame.axis);
    for (int tap = 0; tap < GRID_TAPS; tap++) {
        Point offset = point((tap - 3.5) / 8, ((3 * tap + 1) % 8 - 3.5) / 8);
        grid.taps[tap] = place_of(times(frame.axis, offset));
    }
    int halving = grid.step.x == 2 * ONE && grid.step.y == 0 && at.x % ONE == 0 && at.y % ONE == 0;
    int level = grid.step.y == 0 && 0 < grid.step.x && grid.step.x <= MOST_LEVEL_STEP * ONE &&
                grid.step.x % (ONE / PERIOD) == 0;
    if (image->depth) tap_deep(image, &grid, at, width, height, out);
    for (int v = 0; !image->depth && v < height; v++, at.x -= grid.step.y, at.y += grid.step.x) {
        if (halving) halve_row(image, &grid, at, width, out + v * width);
        else if (level) level_row(image, &grid, at, width, out + v * width);
        else tap_row(image, &grid, at, 0, width, out + v * width);
    }
    return grey_pixels(out, width, height);
}

/* Give a grid a mean of 128, and much the same contrast as any other. */
static void standardise(uint8_t *greys, int count) {
    int total = 0, spread = 0;
    for (int i = 0; i < count; i++) total += greys[i];
    int mean = (int)rint((double)total / count);
    for (int i = 0; i < count; i++) spread += abs(greys[i] - mean);
    float gain = (float)(36 / ((double)spread / count + 3));
    for (int i = 0; i < count; i++) {
        float change = (float)(greys[i] - mean) * gain;
        int value = (int)(change + 128.5f);
        greys[i] = (uint8_t)MIN(MAX(value, 0), 255);
    }
}
