/* A convolutional network in integers, with a rectifier after each layer but the last. */

enum { MID_GREY = 128, BRIGHTEST = 4095 };
enum { MOST_LAYERS = 16, MOST_CHANNELS = 256, MOST_KERNEL = 8 };
enum { GROUP = 4 }; /* pixels that are computed together, so that they share each load of weights */

/* Between layers, a pixel's channels fill whole vectors. */
typedef struct Layer {
    int size, stride, padding;
    int inputs, outputs;    /* values in a pixel */
    const int16_t *weights; /* by vector of outputs, pair of inputs, lane, and input in the pair */
    const int32_t *bias;
    const float *scale;
} Layer;

typedef struct ConvNet {
    int layer_count;
    Layer layers[MOST_LAYERS];
} ConvNet;

/* A layer's input, with its border of zeros. */
typedef struct Plane {
    int16_t *values;
    int width, height, padding, channels;
} Plane;

typedef struct NetMemory {
    int16_t *planes[2];
    float *outputs;
} NetMemory;

static void arrange_weights(const int8_t *given, int outputs, int inputs, Layer *layer,
                            int16_t *out) {
    const int taps = layer->size * layer->size, fan_in = taps * layer->inputs;
    for (int output = 0; output < outputs; output++)
        for (int i = 0; i < taps * inputs; i++) {
            int place = i / inputs * layer->inputs + i % inputs, lane = output % LANES;
            out[(output - lane) * fan_in + (place / 2 * LANES + lane) * 2 + place % 2] = *given++;
        }
    layer->weights = out;
}

/* `inputs` is the number of channels that it is given. Returns the number that it gives. */
static int read_layer(Reader *reader, int inputs, int is_first, Layer *layer) {
    const int whole = MAX(LANES, 2), outputs = read_int(reader, 1, MOST_CHANNELS);
    layer->size = read_int(reader, 1, MOST_KERNEL);
    layer->stride = read_int(reader, 1, layer->size);
    layer->padding = read_int(reader, 0, layer->size - 1);
    layer->inputs = is_first ? inputs : rounded_up(inputs, whole);
    layer->outputs = rounded_up(outputs, whole);
    require(reader, layer->size * layer->inputs % 2 == 0);
    const int taps = layer->size * layer->size;
    const int8_t *given = (const int8_t *)take(reader, outputs * taps * inputs, 1);
    const int32_t *given_bias = read_ints(reader, outputs, 4, INT32_MIN, INT32_MAX);
    int16_t *weights = RESERVE(&reader->heap, int16_t, layer->outputs * taps * layer->inputs);
    int32_t *bias = RESERVE(&reader->heap, int32_t, layer->outputs);
    layer->scale = read_matrix(reader, 1, outputs, layer->outputs, 4);
    if (failed(reader)) return outputs;
    arrange_weights(given, outputs, inputs, layer, weights);
    layer->bias = (const int32_t *)memcpy(bias, given_bias, outputs * sizeof *bias);
    return outputs;
}

static void read_convnet(Reader *reader, int outputs, ConvNet *net) {
    int channels = 1;
    net->layer_count = read_int(reader, 1, MOST_LAYERS);
    for (int i = 0; i < net->layer_count; i++)
        channels = read_layer(reader, channels, i == 0, &net->layers[i]);
    require(reader, channels == outputs);
}

/* The output's width or height, from the input's. It is 0 if the kernel does not fit. */
static int side_after(const Layer *layer, int side) {
    int spare = side + 2 * layer->padding - layer->size;
    return side < 1 || spare < 0 ? 0 : spare / layer->stride + 1;
}

static int final_side(const ConvNet *net, int side) {
    for (int i = 0; i < net->layer_count; i++) side = side_after(&net->layers[i], side);
    return side;
}

/* Values from one cell of the result to the next. */
static int cell_pitch(const ConvNet *net) { return net->layers[net->layer_count - 1].outputs; }

/* The most values in a plane, for an input of at least `least` and at most `most` pixels a side,
 * and at most `area` in all. Each side is bounded by gain * side + extra. */
static double largest_plane(const ConvNet *net, double area, double least, double most) {
    double gain = 1, extra = 0, largest = 0;
    for (int i = 0; i < net->layer_count; i++) {
        const Layer *layer = &net->layers[i];
        double edge = MAX(extra + 2 * layer->padding, 0);
        double pixels = gain * gain * area + gain * edge * (least + most) + edge * edge;
        largest = MAX(largest, pixels * layer->inputs);
        gain /= layer->stride;
        extra = (edge - layer->size) / layer->stride + 1;
    }
    return largest + 1;
}

static size_t pitch_of(const Plane *plane) {
    return (size_t)(plane->width + 2 * plane->padding) * plane->channels;
}

/* Where a row starts, within the border. */
static size_t row_start(const Plane *plane, int y) {
    return (y + plane->padding) * pitch_of(plane) + plane->padding * plane->channels;
}

static void clear_border(const Plane *plane) {
    size_t first = 0, end = (plane->height + 2 * plane->padding) * pitch_of(plane);
    for (int y = 0; y <= plane->height; y++) { /* each stretch runs up to a row's first value */
        size_t last = y < plane->height ? row_start(plane, y) : end;
        memset(plane->values + first, 0, (last - first) * sizeof(int16_t));
        first = last + (size_t)plane->width * plane->channels;
    }
}

INLINE void centre_greys(const uint8_t *RESTRICT from, ptrdiff_t across, int count,
                         int16_t *RESTRICT out) {
    for (int x = 0; x < count; x++) out[x] = (int16_t)(from[x * across] - MID_GREY);
}

static void fill_plane(const Pixels *grey, const Plane *plane) {
    for (int y = 0; y < grey->height; y++) {
        int16_t *out = plane->values + row_start(plane, y);
        if (grey->across == 1) centre_greys(row_at(grey, y), 1, grey->width, out);
        else centre_greys(row_at(grey, y), grey->across, grey->width, out);
    }
}

/* A group of pixels: where each reads in the source, and where it writes. */
typedef struct Group {
    const int16_t *sources[GROUP];
    size_t targets[GROUP];
    size_t pitch;   /* of the source */
    int16_t *plane; /* for a hidden layer */
    float *outputs; /* for the last */
} Group;

INLINE void finish(const Layer *layer, const Group *group, int channel, const Ints sums[GROUP]) {
    const Floats scale = loadf(layer->scale + channel);
    for (int i = 0; i < GROUP; i++) {
        Floats value = mulf(to_floats(sums[i]), scale);
        size_t target = group->targets[i] + channel;
        if (group->outputs) storef(group->outputs + target, value);
        else store_narrowed(group->plane + target, rectified(value, BRIGHTEST));
    }
}

/* One vector of channels for a group, or two if `both`. */
INLINE void convolve_group(const Layer *layer, const Group *group, int channel, int both) {
    const int run = layer->size * layer->inputs, fan_in = layer->size * run;
    const int16_t *weights = layer->weights + channel * fan_in;
    const int16_t *p = group->sources[0], *q = group->sources[1];
    const int16_t *r = group->sources[2], *s = group->sources[3];
    Ints a = load32(layer->bias + channel), b = a, c = a, d = a;
    Ints e = load32(layer->bias + channel + both * LANES), f = e, g = e, h = e;
    for (size_t row = 0; row < layer->size * group->pitch; row += group->pitch)
        for (size_t i = row; i < row + run; i += 2, weights += 2 * LANES) {
            Ints first = load16(weights), second = load16(weights + both * LANES * fan_in), pair;
            KEEP_IN_REGISTER(first);
            if (both) KEEP_IN_REGISTER(second);
#define ADD_PIXEL(source, sums, more)                                                              \
    pair = splat_pair(source + i);                                                                 \
    sums = ADD_PRODUCTS(sums, pair, first);                                                        \
    more = ADD_PRODUCTS(more, pair, second)
            ADD_PIXEL(p, a, e);
            ADD_PIXEL(q, b, f);
            ADD_PIXEL(r, c, g);
            ADD_PIXEL(s, d, h);
#undef ADD_PIXEL
        }
    const Ints early[GROUP] = {a, b, c, d}, late[GROUP] = {e, f, g, h};
    finish(layer, group, channel, early);
    if (both) finish(layer, group, channel + LANES, late);
}

#ifdef WIDE_PRODUCTS
/* The same for four vectors of channels, two to a register of AVX-512. */
INLINE void convolve_wide(const Layer *layer, const Group *group, int channel) {
    const int run = layer->size * layer->inputs, next = LANES * layer->size * run;
    const int16_t *weights = layer->weights + channel * layer->size * run;
    __m512i sums[2][GROUP];
    for (int k = 0; k < 2 * GROUP; k++)
        sums[k / GROUP][k % GROUP] =
            _mm512_loadu_si512(layer->bias + channel + k / GROUP * 2 * LANES);
    for (size_t row = 0; row < layer->size * group->pitch; row += group->pitch)
        for (size_t i = row; i < row + run; i += 2, weights += 2 * LANES) {
            __m512i first = joined(load16(weights), load16(weights + next));
            __m512i second = joined(load16(weights + 2 * next), load16(weights + 3 * next));
#pragma GCC unroll 4
            for (int k = 0; k < GROUP; k++) {
                __m512i pair = _mm512_set1_epi32(pair_at(group->sources[k] + i));
                sums[0][k] = WIDE_PRODUCTS(sums[0][k], pair, first);
                sums[1][k] = WIDE_PRODUCTS(sums[1][k], pair, second);
            }
        }
#pragma GCC unroll 4
    for (int part = 0; part < 4; part++) {
        Ints halves[GROUP];
        for (int k = 0; k < GROUP; k++) halves[k] = half_of(sums[part / 2][k], part % 2);
        finish(layer, group, channel + part * LANES, halves);
    }
}
#endif

/* The result goes to `outputs` as floats if that is not NULL, and otherwise to `target`. */
static void convolve(const Layer *shared, const Plane *source, const Plane *target,
                     float *outputs) {
    const Layer layer = *shared;
    const size_t pitch = pitch_of(source), across = (size_t)layer.stride * layer.inputs;
    const size_t target_pitch = pitch_of(target), start = row_start(target, 0);
    const int width = target->width, height = target->height;
    Group group = {{NULL}, {0}, pitch, target->values, outputs};
    for (int x = 0, y = 0; y < height;) {
        for (int i = 0; i < GROUP; i++) { /* the last row repeats, to fill the last group */
            size_t row = MIN(y, height - 1);
            group.sources[i] = source->values + row * layer.stride * pitch + x * across;
            group.targets[i] = start + row * target_pitch + (size_t)x * layer.outputs;
            if (++x == width) x = 0, y++;
        }
        int channel = 0;
#ifdef WIDE_PRODUCTS
        for (; channel + 4 * LANES <= layer.outputs; channel += 4 * LANES)
            convolve_wide(&layer, &group, channel);
#endif
        for (; channel + 2 * LANES <= layer.outputs; channel += 2 * LANES)
            convolve_group(&layer, &group, channel, 1);
        if (channel < layer.outputs) convolve_group(&layer, &group, channel, 0);
    }
}

/* The result's cells, row by row. */
static const float *run_convnet(const ConvNet *net, const Pixels *grey, const NetMemory *memory) {
    Plane source = {memory->planes[0], grey->width, grey->height, net->layers[0].padding, 1};
    fill_plane(grey, &source);
    for (int i = 0; i < net->layer_count; i++) {
        const Layer *layer = &net->layers[i];
        const int is_last = i + 1 == net->layer_count;
        Plane target = {memory->planes[(i + 1) % 2], side_after(layer, source.width),
                        side_after(layer, source.height), is_last ? 0 : layer[1].padding,
                        layer->outputs};
        clear_border(&source);
        convolve(layer, &source, &target, is_last ? memory->outputs : NULL);
        source = target;
    }
    return memory->outputs;
}
