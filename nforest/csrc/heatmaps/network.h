/* The network of a heat-map model: from a crop's pixels to votes for each landmark's place. */

enum { MAP_CELL = 4, COARSEST = 16, VOTES = 24, MOST_MAP_LAYERS = 32, MOST_DILATION = 8 };

/* Plane 0 is the crop, and plane n is the n-th layer's output. */
typedef struct MapLayer {
    Layer layer;
    int source, skip; /* there is no skip if it is 0 */
    const float *gain;
} MapLayer;

typedef struct MapNetwork {
    const int32_t *tone; /* what each grey level becomes */
    int layer_count, features;
    MapLayer layers[MOST_MAP_LAYERS];
    Plane planes[MOST_MAP_LAYERS + 1]; /* their sizes; the values are in a MapMemory */
    const float *offsets, *offset_bias;
} MapNetwork;

typedef struct MapMemory {
    Plane planes[MOST_MAP_LAYERS + 1]; /* their borders stay zero */
    float *logits;
} MapMemory;

typedef struct Vote {
    Point place;
    double share; /* the chance that it is the right cell, if the landmark shows */
} Vote;

/* `channels` holds each earlier plane's, without the one that makes them even. */
static void read_map_layer(Reader *reader, int index, int *channels, MapNetwork *net) {
    MapLayer *made = &net->layers[index];
    Layer *layer = &made->layer;
    made->source = read_int(reader, 0, index);
    made->skip = read_int(reader, 0, index);
    const int dilation = read_int(reader, 1, made->source ? MOST_DILATION : 1);
    const int outputs = read_layer(reader, channels[made->source], !made->source, layer);
    Plane *source = &net->planes[made->source];
    const Plane *skip = &net->planes[made->skip];
    const Plane own = {NULL, source->width / layer->stride, source->height / layer->stride, 0,
                       layer->outputs};
    layer->dilation = dilation;
    made->gain = read_floats(reader, outputs);
    require(reader, layer->padding == (layer->size - 1) / 2 && layer->stride <= 2);
    require(reader, layer->size % 2 || (layer->stride == 2 && dilation == 1));
    require(reader, own.width * COARSEST >= net->planes[0].width);
    require(reader, !made->skip || channels[made->skip] == outputs);
    require(reader, !made->skip || skip->width == own.width || 2 * skip->width == own.width);
    source->padding = MAX(source->padding, layer->padding * dilation);
    net->planes[index + 1] = own, channels[index + 1] = outputs;
}

/* For crops of this width and height. */
static void read_map_network(Reader *reader, int landmarks, int width, int height,
                             MapNetwork *net) {
    int channels[MOST_MAP_LAYERS + 1] = {1};
    const Plane crop = {NULL, width, height, 0, 1};
    net->planes[0] = crop;
    net->tone = read_ints(reader, 256, 2, -BRIGHTEST, BRIGHTEST);
    const int count = net->layer_count = read_int(reader, 2, MOST_MAP_LAYERS);
    for (int i = 0; i < count && !failed(reader); i++) read_map_layer(reader, i, channels, net);
    const int source = net->layers[count - 1].source;
    require(reader, channels[count] == landmarks && net->planes[count].width * MAP_CELL == width);
    require(reader, net->planes[source].width * MAP_CELL == width);
    net->features = channels[source];
    net->offsets = read_floats(reader, 2 * landmarks * net->features);
    net->offset_bias = read_floats(reader, 2 * landmarks);
}

static void reserve_map_network(Heap *heap, const MapNetwork *net, MapMemory *memory) {
    for (int i = 0; i <= net->layer_count; i++) {
        Plane *plane = &memory->planes[i];
        *plane = net->planes[i];
        const size_t size = pitch_of(plane) * (plane->height + 2 * plane->padding) + LANES;
        if (i < net->layer_count) plane->values = RESERVE(heap, int16_t, size);
        else memory->logits = RESERVE(heap, float, size);
    }
}

static void make_maps(const MapNetwork *net, const Pixels *crop, const MapMemory *memory) {
    for (int y = 0; y < crop->height; y++) {
        int16_t *out = memory->planes[0].values + row_start(&memory->planes[0], y);
        const uint8_t *row = row_at(crop, y);
        for (int x = 0; x < crop->width; x++) out[x] = (int16_t)net->tone[row[x * crop->across]];
    }
    for (int i = 0; i < net->layer_count; i++) {
        const MapLayer *step = &net->layers[i];
        const Skip skip = {&memory->planes[step->skip], step->gain};
        convolve(&step->layer, &memory->planes[step->source], &memory->planes[i + 1],
                 step->skip ? &skip : NULL, i + 1 == net->layer_count ? memory->logits : NULL);
    }
}

/* The cells with the highest logits, best first, and ties in their order. */
static void best_cells(const float *logits, int pitch, int count, int *cells) {
    for (int cell = 0; cell < count; cell++) {
        const float logit = logits[(size_t)cell * pitch];
        int place = MIN(cell, VOTES);
        for (; place > 0 && logits[(size_t)cells[place - 1] * pitch] < logit; place--)
            if (place < VOTES) cells[place] = cells[place - 1];
        if (place < VOTES) cells[place] = cell;
    }
}

/* One landmark's votes, in the crop's pixels. Returns the logit that it shows, against "not here".
 */
static double count_votes(const MapNetwork *net, const MapMemory *memory, int landmark, Vote *out) {
    const Plane *maps = &memory->planes[net->layer_count];
    const Plane *features = &memory->planes[net->layers[net->layer_count - 1].source];
    const float *logits = memory->logits + landmark, *bias = net->offset_bias + 2 * landmark;
    const float *across = net->offsets + 2 * landmark * net->features,
                *down = across + net->features;
    const size_t pitch = maps->channels, count = (size_t)maps->width * maps->height;
    int cells[VOTES];
    double total = 0;
    best_cells(logits, maps->channels, (int)count, cells);
    const double top = logits[cells[0] * pitch];
    for (size_t cell = 0; cell < count; cell++) /* the others add less than rounding does */
        if (logits[cell * pitch] > top - 16) total += exp(logits[cell * pitch] - top);
    for (int i = 0; i < VOTES; i++) {
        const int x = cells[i] % maps->width, y = cells[i] / maps->width;
        const int16_t *values = features->values + row_start(features, y) + x * features->channels;
        Point move = point(bias[0], bias[1]);
        for (int k = 0; k < net->features; k++)
            move = plus(move, scaled(point(across[k], down[k]), values[k]));
        out[i].place = plus(scaled(plus(point(x, y), move), MAP_CELL), point(0.5, 0.5));
        out[i].share = exp(logits[cells[i] * pitch] - top) / total;
    }
    return top + log(total);
}
