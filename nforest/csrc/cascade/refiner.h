/* The refiner: cut a patch round each point, count its cells' votes, and move the point. */

enum { PATCH_SIDE = 48, VOTE_CELL = 8, VOTE_CELLS = PATCH_SIDE / VOTE_CELL, MOST_PASSES = 4 };
/* A cell gives the logit that the point is its own, the way to it, and that way's log error. */
enum { WEIGHT, WAY_X, WAY_Y, SPREAD, VOTE_OUTPUTS };
/* A point has three clues from the confidence head, and two from each pass. They make three scores.
 */
enum { FROM_HEAD = 3, PER_PASS = 2, POINT_SCORES = 3 };
static const double AGREEMENT = 0.6; /* cells: the deviation within which a vote backs the best */
static const double LONGEST = 2, SUREST = 8, FAINT = 1e-3, SANE = 1e8;

typedef struct Refiner {
    int passes;
    ConvNet net;  /* the trunk, and any one of the heads */
    Layer *heads; /* by pass, and then by landmark */
    double *steps, trusts[MOST_PASSES], agreeing;
    const float *mix, *offsets, *overall;
} Refiner;

typedef struct RefinerMemory {
    NetMemory net;
    uint8_t *patch;
} RefinerMemory;

typedef struct Tally {
    Point place; /* in cells from the patch's middle */
    double present, support, spread;
} Tally;

static void read_refiner(Reader *reader, int landmarks, Refiner *refiner) {
    ConvNet *net = &refiner->net;
    int channels = 1;
    refiner->passes = read_int(reader, 0, MOST_PASSES);
    if (!refiner->passes) return;
    net->layer_count = read_int(reader, 1, MOST_LAYERS - 1);
    for (int i = 0; i < net->layer_count; i++)
        channels = read_layer(reader, channels, i == 0, &net->layers[i]);
    refiner->heads = RESERVE(&reader->heap, Layer, refiner->passes * landmarks);
    refiner->steps = RESERVE(&reader->heap, double, refiner->passes *landmarks);
    for (int i = 0; i < refiner->passes * landmarks && !failed(reader); i++) {
        const Layer *first = refiner->heads;
        Layer *head = &refiner->heads[i];
        refiner->steps[i] = read_real(reader, 0, 1);
        require(reader, read_layer(reader, channels, 0, head) == VOTE_OUTPUTS);
        require(reader, head->size == first->size && head->padding == first->padding);
        require(reader, head->stride == 1 && refiner->steps[i] > 0);
    }
    if (failed(reader)) return;
    net->layers[net->layer_count++] = refiner->heads[0];
    require(reader, final_side(net, PATCH_SIDE) == VOTE_CELLS);
    for (int i = 0; i < refiner->passes; i++) refiner->trusts[i] = read_real(reader, 0, 1);
    refiner->agreeing = read_real(reader, 1e-6, 100);
    refiner->mix = read_floats(reader, (FROM_HEAD + PER_PASS * refiner->passes) * POINT_SCORES);
    refiner->offsets = read_floats(reader, landmarks * POINT_SCORES);
    refiner->overall = read_floats(reader, 3);
}

static void reserve_refiner(Heap *heap, const Refiner *refiner, RefinerMemory *memory) {
    const int area = PATCH_SIDE * PATCH_SIDE, cells = VOTE_CELLS * VOTE_CELLS;
    const double largest = largest_plane(&refiner->net, area, PATCH_SIDE, PATCH_SIDE);
    for (int i = 0; i < 2; i++) memory->net.planes[i] = RESERVE(heap, int16_t, largest);
    memory->net.outputs = RESERVE(heap, float, cells *cell_pitch(&refiner->net) + LANES);
    memory->patch = RESERVE(heap, uint8_t, area);
}

static Point vote_of(const float *outputs, int cell) {
    const double middle = (VOTE_CELLS - 1) / 2.0;
    return point(cell % VOTE_CELLS - middle + clipped(outputs[WAY_X], LONGEST),
                 cell / VOTE_CELLS - middle + clipped(outputs[WAY_Y], LONGEST));
}

static Tally tally(const float *cells, int pitch) {
    int first = 0;
    for (int cell = 0; cell < VOTE_CELLS * VOTE_CELLS; cell++)
        if (cells[cell * pitch + WEIGHT] > cells[first * pitch + WEIGHT]) first = cell;
    const double top = cells[first * pitch + WEIGHT];
    const Point best = vote_of(cells + first * pitch, first);
    Point place = {0, 0};
    double spread = 0, backed = 0, cast = 0;
    for (int cell = 0; cell < VOTE_CELLS * VOTE_CELLS; cell++, cells += pitch) {
        Point vote = vote_of(cells, cell);
        double weight = exp(cells[WEIGHT] - top);
        double backing = weight * exp(-0.5 * squared(minus(vote, best)) / (AGREEMENT * AGREEMENT));
        place = plus(place, scaled(vote, backing)), backed += backing, cast += weight;
        spread += backing * clipped(cells[SPREAD], SUREST);
    }
    const double total = cast + exp(MIN(-top, 50));
    Tally made = {scaled(place, 1 / backed), cast / total, backed / total, spread / backed};
    return made;
}

/* Move a point by one pass, and give that pass's clues. `net` ends in the head to use. */
static void refine_point(const Refiner *refiner, const ConvNet *net, const Pixels *image,
                         Point step, double size, double trust, const RefinerMemory *memory,
                         Point *at, double *clues) {
    const double middle = (PATCH_SIDE - 1) / 2.0;
    const Frame grid = frame_of(minus(*at, times(step, point(middle, middle))), step);
    const Pixels patch = resample(image, grid, PATCH_SIDE, PATCH_SIDE, memory->patch);
    standardise(memory->patch, PATCH_SIDE * PATCH_SIDE);
    const Tally votes = tally(run_convnet(net, &patch, &memory->net), cell_pitch(net));
    const double apart = squared(scaled(votes.place, VOTE_CELL * size / (2 * refiner->agreeing)));
    const double share = votes.present * (1 - (1 - trust) / (1 + apart));
    *at = plus(*at, scaled(times(step, votes.place), VOTE_CELL * share));
    clues[0] = log(votes.support + FAINT), clues[1] = votes.spread + log(size);
}

static void refine_bytes(const Refiner *refiner, const Cascade *cascade, const Pixels *image,
                         const RefinerMemory *memory, Fit *fit, float *all_clues) {
    const int count = cascade->landmarks, clue_count = FROM_HEAD + PER_PASS * refiner->passes;
    const Frame pose = fit_frame(cascade->mean, fit->shape, count);
    const double whole = clipped(fit->scores[0], SUREST);
    ConvNet net = refiner->net;
    double likely = 0;
    for (int i = 0; i < count; i++) {
        float *scores[POINT_SCORES] = {fit->scores + 1 + i, fit->scores + 1 + count + i,
                                       fit->scores + 1 + 2 * count + i};
        double clues[FROM_HEAD + PER_PASS * MOST_PASSES];
        clues[0] = clipped(*scores[0], SUREST), clues[1] = clipped(*scores[1], SUREST);
        clues[2] = whole;
        for (int pass = 0; pass < refiner->passes; pass++) {
            const double size = refiner->steps[pass * count + i];
            net.layers[net.layer_count - 1] = refiner->heads[pass * count + i];
            refine_point(refiner, &net, image, scaled(pose.axis, size), size, refiner->trusts[pass],
                         memory, &fit->shape[i], clues + FROM_HEAD + PER_PASS * pass);
        }
        for (int clue = 0; all_clues && clue < clue_count; clue++)
            *all_clues++ = (float)clues[clue];
        for (int kind = 0; kind < POINT_SCORES; kind++) {
            double sum = refiner->offsets[i * POINT_SCORES + kind];
            for (int clue = 0; clue < clue_count; clue++)
                sum += clues[clue] * refiner->mix[clue * POINT_SCORES + kind];
            *scores[kind] = (float)sum;
        }
        likely += clipped(*scores[2], SUREST) / count;
    }
    fit->scores[0] =
        (float)(refiner->overall[0] * whole + refiner->overall[1] * likely + refiner->overall[2]);
}

/* All that the passes read of an image that is not in bytes, which is converted once. */
static Window refined_window(const Refiner *refiner, const Cascade *cascade, Frame pose) {
    double finest = 1, coarsest = 0;
    for (int i = 0; i < refiner->passes * cascade->landmarks; i++)
        finest = MIN(finest, refiner->steps[i]), coarsest = MAX(coarsest, refiner->steps[i]);
    const double reach = cascade->reach + coarsest * PATCH_SIDE / 2;
    return window_around(pose, reach, MIN(1 / finest, 2000 / reach));
}

/* Afterwards the scores are of the new points. Each point's clues go to `clues`, unless it is NULL.
 */
static void refine(const Refiner *refiner, const Cascade *cascade, const Pixels *image,
                   const RefinerMemory *memory, Fit *fit, float *clues) {
    const int count = cascade->landmarks;
    const Frame pose = fit_frame(cascade->mean, fit->shape, count);
    Heap heap = {NULL, 0};
    if (!(length(pose.centre) + length(pose.axis) < SANE)) return;
    if (!image->depth) {
        refine_bytes(refiner, cascade, image, memory, fit, clues);
        return;
    }
    const Window window = refined_window(refiner, cascade, pose);
    const Frame inside = frame_of(origin_of(&window), point((double)window.step, 0));
    uint8_t *bytes = RESERVE(&heap, uint8_t, window.side * window.side);
    const Pixels patch = grey_pixels(bytes, window.side, window.side);
    if (!bytes) {
        image->depth->status = NF_NO_MEMORY;
        return;
    }
    crop_deep(image, &window, bytes);
    for (int i = 0; i < count; i++)
        fit->shape[i] = scaled(minus(fit->shape[i], inside.centre), 1 / inside.axis.x);
    refine_bytes(refiner, cascade, &patch, memory, fit, clues);
    for (int i = 0; i < count; i++) fit->shape[i] = placed(inside, fit->shape[i]);
    release(heap);
}
