/* Images that are not in bytes. Only the part that is read is converted, in memory of its own. */

/* Only Python passes them. Where none can come, the compiler drops all the code for them. */
#ifndef NF_DEEP_IMAGES
#define NF_DEEP_IMAGES 0
#endif

enum { NEIGHBOURS = 2 }; /* to each side of a hot pixel, whose median replaces it */

typedef struct Greys {
    double *values, *spare; /* each of width x height */
    int width, height;
} Greys;

static size_t size_of(const Greys *greys) { return (size_t)greys->width * greys->height; }

static double *reserve_greys(Heap *heap, int width, int height, Greys *greys) {
    if (!NF_DEEP_IMAGES) return NULL;
    greys->width = width, greys->height = height;
    greys->values = RESERVE(heap, double, size_of(greys));
    return greys->spare = RESERVE(heap, double, size_of(greys));
}

static double value_at(const uint8_t *at, const Depth *depth) {
    uint8_t bytes[8];
    if (depth->is_swapped) {
        for (int i = 0; i < depth->size; i++) bytes[i] = at[depth->size - 1 - i];
        at = bytes;
    }
#define READ(its_kind, type)                                                                       \
    if (depth->size == sizeof(type) && depth->kind == its_kind) {                                  \
        type value;                                                                                \
        memcpy(&value, at, sizeof value);                                                          \
        return (double)value;                                                                      \
    }
    READ('u', uint16_t)
    READ('f', float)
    READ('f', double)
    READ('i', int16_t)
    READ('i', int32_t)
    READ('i', int64_t)
    READ('u', uint32_t)
    READ('u', uint64_t)
    READ('i', int8_t)
#undef READ
    return half_at(at);
}

/* Four times a pixel's grey. */
INLINE double deep_weighted(const Pixels *image, int64_t x, int64_t y) {
    const uint8_t *pixel = pixel_at(image, row_at(image, y), x);
    const double red = value_at(pixel, image->depth);
    if (!image->colour) return 4 * red;
    const double green = value_at(pixel + image->colour, image->depth);
    return 2 * green + red + value_at(pixel + 2 * image->colour, image->depth);
}

/* The value with `rank` smaller ones. Reorders them. */
static double ranked(double *values, ptrdiff_t count, ptrdiff_t rank) {
    for (ptrdiff_t first = 0, last = count - 1; first < last;) {
        const double pivot = values[rank];
        ptrdiff_t i = first, j = last;
        while (i <= j) {
            while (values[i] < pivot) i++;
            while (values[j] > pivot) j--;
            if (i > j) break;
            const double moved = values[i];
            values[i++] = values[j], values[j--] = moved;
        }
        if (j < rank) first = i;
        if (rank < i) last = j;
    }
    return values[rank];
}

/* The least and the most, of the values and 0. Returns 0 unless all are finite. */
static int bounds_of(const Greys *greys, double *least, double *most) {
    double low = 0, high = 0;
    int finite = 1;
    for (size_t i = 0; i < size_of(greys); i++) {
        const double value = greys->values[i];
        low = MIN(value, low), high = MAX(value, high), finite &= value == value;
    }
    *least = low, *most = high;
    return finite && high - low <= DBL_MAX;
}

static int reflected_place(int place, int count) {
    return abs(count - 1 - abs(count - 1 - abs(place))) % count;
}

static double median_around(const Greys *greys, int x, int y) {
    double around[(2 * NEIGHBOURS + 1) * (2 * NEIGHBOURS + 1)];
    int count = 0;
    for (int v = y - NEIGHBOURS; v <= y + NEIGHBOURS; v++)
        for (int u = x - NEIGHBOURS; u <= x + NEIGHBOURS; u++)
            around[count++] =
                greys->values[(size_t)reflected_place(v, greys->height) * greys->width +
                              reflected_place(u, greys->width)];
    return ranked(around, count, count / 2);
}

/* Give lone pixels that are far beyond all others the median of their neighbours. */
static void remove_hot_pixels(const Greys *greys) {
    const size_t size = size_of(greys), few = 8 + size / 200;
    double *values = greys->values, *spare = greys->spare, least, most;
    size_t bright = 0;
    if (!bounds_of(greys, &least, &most) || least == most || size < 8 * few) return;
    for (size_t i = 0; i < size; i++) bright += fabs(values[i]) > MAX(most, -least) / 2;
    if (bright > few) return;
    for (size_t i = 0; i < size; i++) spare[i] = fabs(values[i]);
    const double bar = 2 * ranked(spare, size, size - few);
    for (size_t i = 0; i < size; i++) {
        const int x = (int)(i % greys->width), y = (int)(i / greys->width);
        const double usual = fabs(values[i]) > bar ? median_around(greys, x, y) : values[i];
        spare[i] = fabs(values[i]) > 3 * fabs(usual) ? usual : values[i];
    }
    memcpy(values, spare, size * sizeof *values);
}

/* Dim a spot that is smaller than a specimen and far brighter than all the rest. */
static void remove_glints(const Greys *greys) {
    double least, most;
    ptrdiff_t count = 0;
    if (!bounds_of(greys, &least, &most)) return;
    for (size_t y = 0; y < (size_t)greys->height; y += 2)
        for (int x = 0; x < greys->width; x += 2)
            greys->spare[count++] = greys->values[y * greys->width + x];
    const double place = 0.998 * (double)(count - 1), share = place - floor(place);
    const double below = ranked(greys->spare, count, (ptrdiff_t)place);
    const double usual =
        below + share * (ranked(greys->spare, count, (ptrdiff_t)ceil(place)) - below);
    if (!(0 < usual && 3 * usual < most)) return;
    for (size_t i = 0; i < size_of(greys); i++) greys->values[i] = MIN(greys->values[i], usual);
}

/* Pixel (u, v) is the image's at (left, top) + step * (u, v). */
static void read_greys(const Pixels *image, int64_t left, int64_t top, int64_t step,
                       const Greys *greys) {
    double *out = greys->values;
    for (int v = 0; v < greys->height; v++)
        for (int u = 0; u < greys->width; u++)
            *out++ = deep_weighted(image, left + u * step, top + v * step) / 4;
    remove_hot_pixels(greys);
}

/* The smallest usual range that holds a span of values: 0 to 1, or 8 to 16 bits. */
static double usual_range(double span) {
    const double tops[] = {1, 255, 1023, 4095, 16383, 65535};
    for (int i = 0; i < 6; i++)
        if (span <= tops[i] * 1.001) return span < tops[i] / 16 ? span * 4 : tops[i];
    return span;
}

/* Scale to 0 to 255, from the usual range or, if `stretch`, from the greys' own. Ends a conversion:
 * its heap is released, and any fault goes to the image's status. */
static void to_bytes(Heap heap, const Greys *greys, int stretch, Depth *depth, uint8_t *out) {
    double least, most;
    if (!NF_DEEP_IMAGES) return;
    if (heap.exhausted) depth->status = NF_NO_MEMORY;
    else if (!bounds_of(greys, &least, &most)) depth->status = NF_NOT_FINITE;
    else {
        const double full = MAX(stretch ? most - least : usual_range(most - least), 1e-300);
        for (size_t i = 0; i < size_of(greys); i++)
            out[i] = (uint8_t)rint(MIN((greys->values[i] - least) * (255 / full), 255));
    }
    release(heap);
}

/* A whole image as grey bytes. */
INLINE Pixels in_bytes(const Pixels *image, uint8_t *out) {
    Heap heap = {NULL, 0};
    Greys greys;
    if (reserve_greys(&heap, image->width, image->height, &greys)) {
        read_greys(image, 0, 0, 1, &greys);
        remove_glints(&greys);
    }
    to_bytes(heap, &greys, 0, image->depth, out);
    return grey_pixels(out, image->width, image->height);
}
