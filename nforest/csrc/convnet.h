/* A convolutional network in integers, with a rectifier after each layer but the last. */

enum { MID_GREY = 128, BRIGHTEST = 4095 };
enum { MOST_LAYERS = 16, MOST_CHANNELS = 256, MOST_KERNEL = 8 };
/* Pixels that are computed together, so that they share each load of weights */
enum { GROUP = REGISTERS / 4 };

/* Between layers, a pixel has an even number of channels. */
typedef struct Layer {
    int size, stride, padding, dilation;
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
    const int outputs = read_int(reader, 1, MOST_CHANNELS);
    layer->size = read_int(reader, 1, MOST_KERNEL);
    layer->stride = read_int(reader, 1, layer->size);
    layer->padding = read_int(reader, 0, layer->size - 1), layer->dilation = 1;
    layer->inputs = is_first ? inputs : rounded_up(inputs, 2);
    layer->outputs = rounded_up(outputs, 2);
    require(reader, layer->size * layer->inputs % 2 == 0);
    const int taps = layer->size * layer->size;
    const int8_t *given = (const int8_t *)take(reader, outputs * taps * inputs, 1);
    const int32_t *given_bias = read_ints(reader, outputs, 4, INT32_MIN, INT32_MAX);
    int16_t *weights =
        RESERVE(&reader->heap, int16_t, (layer->outputs + LANES) * taps * layer->inputs);
    int32_t *bias = RESERVE(&reader->heap, int32_t, layer->outputs + LANES);
    layer->scale = read_floats(reader, outputs);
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
    return largest + 1 + LANES;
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

/* A plane that is added to a layer's output, each channel times its gain. It may be half as wide.
 */
typedef struct Skip {
    const Plane *plane;
    const float *gain;
} Skip;

/* A group of pixels: where each reads in the source, and where it writes. */
typedef struct Group {
    const int16_t *sources[GROUP], *skipped[GROUP];
    size_t targets[GROUP];
    /* The kernel covers `run_count` runs of `run` values, which start this far into a source. */
    size_t runs[MOST_KERNEL * MOST_KERNEL];
    int run_count, run;
    const float *gain; /* NULL where there is no skip */
    int16_t *plane;    /* for a hidden layer */
    float *outputs;    /* for the last */
} Group;

/* Spare lanes write zeros over the next pixel, or over the border. */
INLINE void finish(const Layer *layer, const Group *group, int channel, const Ints sums[GROUP]) {
    const Floats scale = loadf(layer->scale + channel);
    UNROLLED
    for (int i = 0; i < GROUP; i++) {
        Floats value = mulf(to_floats(sums[i]), scale);
        size_t target = group->targets[i] + channel;
        if (group->gain)
            value = addf(value, mulf(to_floats(load_widened(group->skipped[i] + channel)),
                                     loadf(group->gain + channel)));
        if (group->outputs) storef(group->outputs + target, value);
        else store_narrowed(group->plane + target, rectified(value, BRIGHTEST));
    }
}

/* One vector of channels for a group, or two if `both`. */
INLINE void convolve_group(const Layer *layer, const Group *group, int channel, int both) {
    const int run = group->run, fan_in = group->run_count * run;
    const int16_t *weights = layer->weights + channel * fan_in;
    Ints early[GROUP], late[GROUP];
    UNROLLED
    for (int k = 0; k < GROUP; k++)
        early[k] = load32(layer->bias + channel),
        late[k] = load32(layer->bias + channel + both * LANES);
    for (const size_t *start = group->runs; start < group->runs + group->run_count; start++)
        for (size_t i = *start; i < *start + run; i += 2, weights += 2 * LANES) {
            Ints first = load16(weights), second = load16(weights + both * LANES * fan_in);
            KEEP_IN_REGISTER(first);
            if (both) KEEP_IN_REGISTER(second);
            UNROLLED
            for (int k = 0; k < GROUP; k++) {
                const Ints pair = splat_pair(group->sources[k] + i);
                early[k] = ADD_PRODUCTS(early[k], pair, first);
                late[k] = ADD_PRODUCTS(late[k], pair, second);
            }
        }
    if (both) finish(layer, group, channel + LANES, late);
    finish(layer, group, channel, early);
}

/* A run is a row of the kernel, or one of its pixels if it is dilated. The source's border may be
 * wider than the layer needs. */
static void list_runs(const Layer *layer, const Plane *source, Group *group) {
    const int columns = layer->dilation > 1 ? layer->size : 1;
    const size_t spare = source->padding - layer->padding * layer->dilation;
    group->run_count = layer->size * columns, group->run = layer->size / columns * layer->inputs;
    for (int i = 0; i < group->run_count; i++)
        group->runs[i] = (spare + i / columns * layer->dilation) * pitch_of(source) +
                         (spare + i % columns * layer->dilation) * layer->inputs;
}

/* The result goes to `outputs` as floats if that is not NULL, and otherwise to `target`. */
static void convolve(const Layer *shared, const Plane *source, const Plane *target,
                     const Skip *skip, float *outputs) {
    const Layer layer = *shared;
    const size_t pitch = pitch_of(source), across = (size_t)layer.stride * layer.inputs;
    const size_t target_pitch = pitch_of(target), start = row_start(target, 0);
    const int width = target->width, height = target->height;
    const int halving = skip && skip->plane->width < width;
    Group group;
    group.gain = skip ? skip->gain : NULL, group.plane = target->values, group.outputs = outputs;
    list_runs(&layer, source, &group);
    for (int x = 0, y = 0; y < height;) {
        UNROLLED
        for (int i = 0; i < GROUP; i++) { /* the last pixel repeats, to fill the last group */
            const size_t row = MIN(y, height - 1), column = y < height ? x : width - 1;
            group.sources[i] = source->values + row * layer.stride * pitch + column * across;
            group.targets[i] = start + row * target_pitch + column * layer.outputs;
            if (skip)
                group.skipped[i] = skip->plane->values +
                                   row_start(skip->plane, (int)(row >> halving)) +
                                   (column >> halving) * layer.outputs;
            if (++x == width) x = 0, y++;
        }
        int end = rounded_up(layer.outputs, LANES); /* the vector with spare lanes goes first */
        for (; end >= 2 * LANES; end -= 2 * LANES)
            convolve_group(&layer, &group, end - 2 * LANES, 1);
        if (end) convolve_group(&layer, &group, 0, 0);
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
        convolve(layer, &source, &target, NULL, is_last ? memory->outputs : NULL);
        source = target;
    }
    return memory->outputs;
}
