/* The layers round a frozen forest, in floats. Each takes one row. */

enum { MOST_VALUES = 1 << 24 }; /* in a row, or of anything else that a layer counts */
enum { PARTS = 16 };            /* of a long sum, on every processor */

INLINE float real_dot(const float *weights, const float *values, int count) {
    float total = 0;
    int i = 0;
    if (count >= PARTS) {
        Floats sums[PARTS / LANES];
        float parts[PARTS];
        for (int j = 0; j < PARTS / LANES; j++) sums[j] = splatf(0);
        for (; i + PARTS <= count; i += PARTS)
            for (int j = 0, at = i; j < PARTS / LANES; j++, at += LANES)
                sums[j] = addf(sums[j], mulf(loadf(weights + at), loadf(values + at)));
        for (int j = 0; j < PARTS / LANES; j++) storef(parts + j * LANES, sums[j]);
        for (int j = 0; j < 4; j++)
            parts[j] = (parts[j] + parts[j + 8]) + (parts[j + 4] + parts[j + 12]);
        total = (parts[0] + parts[2]) + (parts[1] + parts[3]);
    }
    for (; i < count; i++) total += weights[i] * values[i];
    return total;
}

/* ---- Scalings and norms ---- */

typedef struct Scaling {
    const float *scale, *bias;
} Scaling;

static Scaling read_scaling(Reader *reader, int width) {
    Scaling made;
    made.scale = read_floats(reader, width);
    made.bias = read_floats(reader, width);
    return made;
}

static void run_scaling(Scaling scaling, const float *row, int width, float *out) {
    for (int i = 0; i < width; i++) out[i] = row[i] * scaling.scale[i] + scaling.bias[i];
}

typedef struct Normalisation {
    int centred;
    double epsilon;
} Normalisation;

static void run_normalisation(Normalisation norm, const float *row, int width, float *out) {
    double mean = 0, squares = 0;
    for (int i = 0; norm.centred && i < width; i++) mean += row[i];
    mean /= width;
    for (int i = 0; i < width; i++) squares += (row[i] - mean) * (row[i] - mean);
    const double gain = 1 / sqrt(squares / width + norm.epsilon);
    for (int i = 0; i < width; i++) out[i] = (float)((row[i] - mean) * gain);
}

/* ---- Projections ---- */

typedef struct RealProjection {
    int groups, slots, block, outputs;
    const float *weights;
    const int32_t *units;
    Scaling scaling;
} RealProjection;

static int read_real_projection(Reader *reader, int width, RealProjection *projection) {
    projection->block = read_int(reader, 1, width);
    projection->slots = read_int(reader, 1, MOST_VALUES);
    projection->outputs = read_int(reader, 1, MOST_VALUES);
    projection->groups = width / projection->block;
    require(reader, width % projection->block == 0);
    const uint64_t blocks = (uint64_t)projection->groups * projection->slots;
    projection->weights = read_floats(reader, blocks * projection->block);
    projection->units = read_ints(reader, blocks, 4, 0, projection->outputs - 1);
    projection->scaling = read_scaling(reader, projection->outputs);
    return projection->outputs;
}

static void run_real_projection(const RealProjection *projection, const float *row,
                                float *RESTRICT out) {
    const float *weights = projection->weights;
    const int32_t *unit = projection->units;
    const int block = projection->block;
    memset(out, 0, projection->outputs * sizeof *out);
    for (int group = 0; group < projection->groups; group++, row += block)
        for (int slot = 0; slot < projection->slots; slot++, weights += block)
            out[*unit++] += real_dot(weights, row, block);
    run_scaling(projection->scaling, out, projection->outputs, out);
}

/* ---- Activations ---- */

/* clang-format off */
enum { /* in the order of runtime/tabular/layers.py */
    BY_RELU, BY_LEAKY_RELU, BY_CLIP, BY_ELU, BY_SOFTPLUS, BY_TANH, BY_SIGMOID, BY_SILU, BY_GELU,
    BY_GELU_TANH, BY_MISH, BY_HARDSIGMOID, BY_HARDSWISH, BY_SOFTMAX, BY_LOG_SOFTMAX
};
/* clang-format on */

typedef struct Activation {
    int kind, count;
    const double *parameters; /* zeros follow them, up to three */
} Activation;

static double *read_doubles(Reader *reader, int count) {
    require(reader, (size_t)count <= reader->left / 8);
    double *out = failed(reader) ? NULL : RESERVE(&reader->heap, double, count + 3);
    for (int i = 0; out && i < count; i++) out[i] = read_real(reader, -DBL_MAX, DBL_MAX);
    return out;
}

static void read_activation(Reader *reader, int width, Activation *activation) {
    activation->kind = read_int(reader, 0, BY_LOG_SOFTMAX);
    activation->count = read_int(reader, 0, MAX(width, 3));
    activation->parameters = read_doubles(reader, activation->count);
}

INLINE double softplus_of(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }

/* Unlike `clipped`, it keeps NaN. */
INLINE double kept_within(double x, double least, double most) {
    return x < least ? least : x > most ? most : x;
}

static double activated(int kind, const double *given, double x) {
    switch (kind) {
    case BY_LEAKY_RELU: return x > 0 ? x : x * given[0];
    case BY_CLIP: return kept_within(x, given[0], given[1]);
    case BY_ELU: return given[2] * (x > 0 ? x : given[0] * expm1(x * given[1]));
    case BY_SOFTPLUS: return x * given[0] > given[1] ? x : softplus_of(x * given[0]) / given[0];
    case BY_TANH: return tanh(x);
    case BY_SIGMOID: return sigmoid(x);
    case BY_SILU: return x * sigmoid(x);
    case BY_GELU: return x / 2 * erfc(-x * sqrt(0.5));
    case BY_GELU_TANH: return x * sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x));
    case BY_MISH: return x * tanh(softplus_of(x));
    default: return (kind == BY_HARDSWISH ? x : 1) * kept_within(x / 6 + 0.5, 0, 1);
    }
}

static void run_softmax(const float *row, int width, int as_logarithm, float *out) {
    double largest = row[0], sum = 0;
    for (int i = 1; i < width; i++) largest = MAX(largest, row[i]);
    for (int i = 0; i < width; i++) sum += exp(row[i] - largest);
    for (int i = 0; i < width; i++)
        out[i] = (float)(as_logarithm ? row[i] - largest - log(sum) : exp(row[i] - largest) / sum);
}

static void run_activation(const Activation *activation, const float *row, int width, float *out) {
    const int kind = activation->kind, each = kind == BY_LEAKY_RELU && activation->count == width;
    if (kind >= BY_SOFTMAX) run_softmax(row, width, kind == BY_LOG_SOFTMAX, out);
    else if (kind == BY_RELU)
        for (int i = 0; i < width; i++) out[i] = row[i] < 0 ? 0 : row[i];
    else
        for (int i = 0; i < width; i++)
            out[i] = (float)activated(kind, activation->parameters + (each ? i : 0), row[i]);
}

/* ---- An estimator's encoding ---- */

typedef struct Encoding {
    int units;
    const int32_t *columns, *starts;
    const double *knots;
    const float *values, *missing;
} Encoding;

static int read_encoding(Reader *reader, int width, Encoding *encoding) {
    const int units = encoding->units = read_int(reader, 1, MOST_VALUES);
    const int points = read_int(reader, 1, MOST_ITEMS);
    encoding->columns = read_ints(reader, units, 4, 0, width - 1);
    encoding->starts = read_ints(reader, units + 1, 4, 0, points);
    encoding->knots = read_doubles(reader, points);
    encoding->values = read_floats(reader, points);
    encoding->missing = read_floats(reader, units);
    for (int unit = 0; unit < units && !failed(reader); unit++)
        require(reader, encoding->starts[unit] < encoding->starts[unit + 1]);
    return units;
}

static float on_curve(const double *knots, const float *values, int last, double x) {
    int below = 0;
    if (x < knots[0] || x >= knots[last]) return values[x < knots[0] ? 0 : last];
    for (int above = last; above - below > 1;) {
        const int middle = (below + above) / 2;
        if (x >= knots[middle]) below = middle;
        else above = middle;
    }
    if (x == knots[below]) return values[below];
    const double rise = (double)values[below + 1] - values[below];
    const double slope = rise / (knots[below + 1] - knots[below]);
    return (float)(slope * (x - knots[below]) + values[below]);
}

static void run_encoding(const Encoding *encoding, const double *row, float *out) {
    for (int unit = 0; unit < encoding->units; unit++) {
        const int first = encoding->starts[unit], last = encoding->starts[unit + 1] - 1 - first;
        const double x = row[encoding->columns[unit]];
        out[unit] = x != x ? encoding->missing[unit]
                           : on_curve(encoding->knots + first, encoding->values + first, last, x);
    }
}
