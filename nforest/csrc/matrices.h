/* Vectors times matrices. Each matrix is laid out in the order in which it is read. */

enum { AHEAD = 2048 }; /* bytes of weights that are asked for before their turn */

/* int8 weights times int16 values. `count` is padded. */
INLINE int32_t dot(const int8_t *weights, const int16_t *values, int count) {
    Ints sums = splat32(0);
    for (int i = 0; i < count; i += PADDING)
        for (int j = i; j < i + PADDING; j += 2 * LANES)
            sums = add32(sums, pair_products(load8(weights + j), load16(values + j)));
    return total32(sums);
}

/* ---- int8 matrices, in bands of rows ---- */

/* A band's rows are multiplied together, a run of columns at a time. A run is two lanes wide. */
#ifdef ONE_LANE
enum { BAND = 1, RUN = 2 };
INLINE Ints splat_run(const int16_t *from) { return splat_pair(from); }
#else
enum { BAND = LANES / 2, RUN = 4 };
INLINE Ints splat_run(const int16_t *from) {
    int64_t run;
    memcpy(&run, from, sizeof run);
    return splat64(run);
}
#endif

static size_t banded_size(int rows, int columns) {
    return (size_t)rounded_up(rows, BAND) * rounded_up(columns, 2 * RUN);
}

/* `count` matrices, each of which takes `banded_size` bytes. */
static int8_t *read_banded(Reader *reader, int count, int rows, int columns) {
    const int pitch = rounded_up(columns, 2 * RUN);
    const size_t size = banded_size(rows, columns);
    const uint8_t *bytes = take(reader, (uint64_t)count * rows, columns);
    int8_t *out = bytes ? (int8_t *)reserve(&reader->heap, count, size) : NULL;
    for (size_t i = 0; out && i < (size_t)count * rows; i++) {
        const size_t row = i % rows;
        int8_t *first = out + i / rows * size + row / BAND * BAND * pitch + row % BAND * RUN;
        for (int column = 0; column < columns; column++)
            first[column / RUN * RUN * BAND + column % RUN] = (int8_t)*bytes++;
    }
    return out;
}

/* The first `rows` products, and a few more up to a whole band. */
static void multiply(const int8_t *matrix, int rows, const int16_t *values, int columns,
                     int32_t *RESTRICT out) {
    for (int row = 0; row < rows; row += BAND) {
        Ints even = splat32(0), odd = even;
        int32_t lanes[LANES];
        for (int i = 0; i < columns; i += 2 * RUN, matrix += 4 * LANES) {
            even = add32(even, pair_products(load8(matrix), splat_run(values + i)));
            odd = add32(odd, pair_products(load8(matrix + 2 * LANES), splat_run(values + i + RUN)));
            prefetch_ahead(matrix, AHEAD);
        }
        store32(lanes, add32(even, odd));
        for (int i = 0; i < BAND; i++)
            out[row + i] = RUN == 2 ? lanes[i] : lanes[2 * i % LANES] + lanes[(2 * i + 1) % LANES];
    }
}

/* ---- float16 matrices, in strips of two vectors ---- */

#ifdef LOAD_HALVES
typedef uint16_t Half;
INLINE Half as_half(const uint8_t *bytes) { return (Half)(bytes[0] | bytes[1] << 8); }
#else /* the processor cannot widen them, so they are held as floats */
typedef float Half;
INLINE Half as_half(const uint8_t *bytes) { return half_at(bytes); }
#define LOAD_HALVES loadf
#endif

enum { STRIP = 2 * LANES };

static Half *read_halves(Reader *reader, int rows, int columns) {
    const uint8_t *bytes = take(reader, (uint64_t)rows * columns, 2);
    Half *out =
        bytes ? RESERVE(&reader->heap, Half, (uint64_t)rows * rounded_up(columns, STRIP)) : NULL;
    for (size_t row = 0; out && row < (size_t)rows; row++)
        for (size_t column = 0; column < (size_t)columns; column++, bytes += 2) {
            out[(column / STRIP * rows + row) * STRIP + column % STRIP] = as_half(bytes);
            require(reader, (bytes[1] & 0x7C) != 0x7C); /* not infinite, nor NaN */
        }
    return out;
}

/* A vector times a matrix. Each column is summed in order, and `out` is filled to whole strips. */
static void combine(const float *vector, int rows, const Half *matrix, int columns, float *out) {
    for (int column = 0; column < columns; column += STRIP) {
        Floats first = splatf(0), second = first;
        for (int row = 0; row < rows; row++, matrix += STRIP) {
            first = addf(first, mulf(LOAD_HALVES(matrix), splatf(vector[row])));
            second = addf(second, mulf(LOAD_HALVES(matrix + LANES), splatf(vector[row])));
            prefetch_ahead(matrix, AHEAD);
        }
        storef(out + column, first);
        storef(out + column + LANES, second);
    }
}
