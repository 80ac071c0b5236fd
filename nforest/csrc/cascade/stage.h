/* One stage: describe the landmarks, project, run the forest, and expand its outputs. */

enum { POSE = 4 }; /* a move starts with a change of scale, a turn, and a shift in x and y */
enum { TABLE_STEPS = 64, TABLE_REACH = 8 * TABLE_STEPS }; /* of the activation's table */

typedef struct Stage {
    Descriptor descriptor;
    Projection projection;
    int rank; /* of the shape's departure from the mean, as the units see it */
    const Half *modes, *context, *basis;
    const int32_t *activation;
    Forest forest;
    const int8_t *linear;
    const float *linear_scale;
    int results;
} Stage;

typedef struct StageMemory {
    Pyramid pyramid;
    Canvas canvas;
    Point *local; /* the shape in its own frame */
    int16_t *described, *units;
    int64_t *sums;
    int32_t *reached;
    float *departure, *reduced, *context, *outputs, *results;
} StageMemory;

static void read_stage(Reader *reader, int landmarks, int results, Stage *stage) {
    Descriptor *descriptor = &stage->descriptor;
    read_descriptor(reader, landmarks, descriptor);
    const int values = descriptor->pitch;
    read_projection(reader, descriptor->count, values, &stage->projection);
    int units = stage->projection.units, largest = MIN(INT32_MAX / 128 / units, 32768);
    stage->rank = read_int(reader, 0, MOST_UNITS);
    stage->modes = read_halves(reader, 2 * landmarks, stage->rank);
    stage->context = read_halves(reader, stage->rank, units);
    stage->activation = read_ints(reader, 2 * TABLE_REACH + 1, 2, -largest, largest);
    read_forest(reader, units, 0, &stage->forest);
    stage->linear = read_banded(reader, 1, stage->forest.outputs, units);
    stage->linear_scale = read_floats(reader, stage->forest.outputs);
    stage->basis = read_halves(reader, stage->forest.outputs, results);
    stage->results = results;
}

/* The most values in any of a stage's vectors. */
static int longest_vector(const Stage *stage) {
    int inner = MAX(stage->forest.trees, stage->forest.outputs);
    int outer = MAX(stage->projection.units, stage->results);
    return padded(MAX(MAX(inner, outer), MAX(stage->rank, stage->projection.slots)));
}

static void reserve_vectors(Heap *heap, int landmarks, int longest, StageMemory *memory) {
    memory->local = RESERVE(heap, Point, landmarks);
    memory->described = RESERVE(heap, int16_t, landmarks * MOST_DESCRIBED + LANES);
    memory->units = RESERVE(heap, int16_t, longest);
    memory->sums = RESERVE(heap, int64_t, longest);
    memory->reached = RESERVE(heap, int32_t, longest);
    memory->departure = RESERVE(heap, float, longest);
    memory->reduced = RESERVE(heap, float, longest);
    memory->context = RESERVE(heap, float, longest);
    memory->outputs = RESERVE(heap, float, longest);
    memory->results = RESERVE(heap, float, longest);
}

static void activate(const Stage *stage, StageMemory *memory) {
    const Projection *projection = &stage->projection;
    const int units = projection->units;
    float *sums = memory->outputs;
    int32_t *entries = memory->reached;
    for (int unit = 0; unit < units; unit++) sums[unit] = (float)memory->sums[unit];
    for (int i = 0; i < units; i += LANES) {
        Floats value =
            addf(mulf(loadf(sums + i), loadf(projection->scale + i)), loadf(projection->bias + i));
        value = mulf(addf(value, loadf(memory->context + i)), splatf(TABLE_STEPS));
        store32(entries + i, rectified(addf(value, splatf(TABLE_REACH + 0.5f)), 2 * TABLE_REACH));
    }
    for (int unit = 0; unit < units; unit++)
        memory->units[unit] = (int16_t)stage->activation[entries[unit]];
}

/* Fills `local` and `units`. Returns the shape's frame. */
static Frame encode(const Stage *stage, const Point *mean, const Point *shape, int count,
                    StageMemory *memory) {
    Point *local = memory->local;
    const Frame frame = localise(mean, shape, count, local);
    for (int i = 0; i < count; i++) {
        memory->departure[2 * i] = (float)(local[i].x - mean[i].x);
        memory->departure[2 * i + 1] = (float)(local[i].y - mean[i].y);
    }
    describe(&stage->descriptor, &memory->pyramid, frame, local, memory->canvas, memory->described);
    project(&stage->projection, memory->described, memory->reached, memory->sums);
    combine(memory->departure, 2 * count, stage->modes, stage->rank, memory->reduced);
    combine(memory->reduced, stage->rank, stage->context, stage->projection.units, memory->context);
    activate(stage, memory);
    return frame;
}

/* From `units` to `outputs`. */
static void regress(const Stage *stage, StageMemory *memory) {
    run_forest(&stage->forest, memory->units, memory->reached, memory->outputs);
    multiply(stage->linear, stage->forest.outputs, memory->units, stage->projection.units,
             memory->reached);
    for (int i = 0; i < stage->forest.outputs; i++)
        memory->outputs[i] += (float)memory->reached[i] * stage->linear_scale[i];
}

/* From `outputs` to `results`. */
static void expand(const Stage *stage, StageMemory *memory) {
    combine(memory->outputs, stage->forest.outputs, stage->basis, stage->results, memory->results);
}

/* Apply the move in `results` to `local`: deform, then turn, scale and shift (GNF, Eq. 2). */
static void move_shape(Frame frame, int count, const StageMemory *memory, Point *shape) {
    const float *move = memory->results;
    Frame pose = frame_of(point(move[2], move[3]), point(1.0 + move[0], move[1]));
    for (int i = 0; i < count; i++) {
        Point offset = point(move[POSE + 2 * i], move[POSE + 2 * i + 1]);
        shape[i] = placed(frame, placed(pose, plus(memory->local[i], offset)));
    }
}
