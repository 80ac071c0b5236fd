/* One stage: describe the landmarks, project, run the forest, and expand its outputs. */

enum { POSE = 4 }; /* a move starts with a change of scale, a turn, and a shift in x and y */
enum { TABLE_STEPS = 64, TABLE_REACH = 8 * TABLE_STEPS }; /* of the activation's table */

typedef struct Stage {
    Descriptor descriptor;
    Projection projection;
    int rank; /* of the shape's departure from the mean, as the units see it */
    const float *modes, *context;
    const int32_t *activation;
    Forest forest;
    const int8_t *linear;
    const float *linear_scale, *basis;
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
    descriptor->zoom = read_real(reader, 4, 2048);
    descriptor->cells = read_int(reader, 2, MOST_CELLS);
    descriptor->count = read_int(reader, 1, landmarks);
    descriptor->anchors = read_ints(reader, descriptor->count, 2, 0, landmarks - 1);
    int values = descriptor->cells * descriptor->cells * CHANNELS;
    read_projection(reader, descriptor->count, values, &stage->projection);
    descriptor->pitch = MAX(values, stage->projection.block);
    int units = stage->projection.units, largest = MIN(INT32_MAX / 128 / units, 32768);
    stage->rank = read_int(reader, 0, MOST_UNITS);
    stage->modes = read_matrix(reader, 2 * landmarks, stage->rank, padded(stage->rank), 2);
    stage->context = read_matrix(reader, stage->rank, units, padded(units), 2);
    stage->activation = read_ints(reader, 2 * TABLE_REACH + 1, 2, -largest, largest);
    read_forest(reader, units, 0, &stage->forest);
    stage->linear = read_bytes(reader, stage->forest.outputs, units, padded(units));
    stage->linear_scale = read_floats(reader, stage->forest.outputs);
    stage->basis = read_matrix(reader, stage->forest.outputs, results, padded(results), 2);
    stage->results = results;
}

/* The most values in any of a stage's vectors. */
static int longest_vector(const Stage *stage) {
    int inner = MAX(stage->forest.trees, stage->forest.outputs);
    int outer = MAX(stage->projection.units, stage->results);
    return padded(MAX(MAX(inner, outer), stage->rank));
}

static void reserve_vectors(Heap *heap, int landmarks, int cells, int longest,
                            StageMemory *memory) {
    memory->local = RESERVE(heap, Point, landmarks);
    memory->described = RESERVE(heap, int16_t, landmarks *padded(cells * cells * CHANNELS));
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
    for (int unit = 0; unit < projection->units; unit++) {
        float value = (float)memory->sums[unit] * projection->scale[unit] + projection->bias[unit];
        double steps = clipped((value + memory->context[unit]) * TABLE_STEPS, TABLE_REACH);
        memory->units[unit] = (int16_t)stage->activation[(int)(steps + (TABLE_REACH + 0.5))];
    }
}

/* Fills `local` and `units`. Returns the shape's frame. */
static Frame encode(const Stage *stage, const Point *mean, const Point *shape, int count,
                    StageMemory *memory) {
    Frame frame = fit_frame(mean, shape, count);
    Point local_from_image = inverse(frame.axis), *local = memory->local;
    for (int i = 0; i < count; i++) {
        local[i] = times(minus(shape[i], frame.centre), local_from_image);
        memory->departure[2 * i] = (float)(local[i].x - mean[i].x);
        memory->departure[2 * i + 1] = (float)(local[i].y - mean[i].y);
    }
    describe(&stage->descriptor, &memory->pyramid, frame, local, memory->canvas, memory->described);
    project(&stage->projection, memory->described, memory->sums);
    combine(memory->departure, 2 * count, stage->modes, padded(stage->rank), memory->reduced);
    combine(memory->reduced, stage->rank, stage->context, stage->forest.features, memory->context);
    activate(stage, memory);
    return frame;
}

/* From `units` to `outputs`. */
static void regress(const Stage *stage, StageMemory *memory) {
    const int features = stage->forest.features;
    run_forest(&stage->forest, memory->units, memory->reached, memory->outputs);
    for (int i = 0; i < stage->forest.outputs; i++) {
        int32_t product = dot(stage->linear + (size_t)i * features, memory->units, features);
        memory->outputs[i] += (float)product * stage->linear_scale[i];
    }
}

/* From `outputs` to `results`. */
static void expand(const Stage *stage, StageMemory *memory) {
    combine(memory->outputs, stage->forest.outputs, stage->basis, padded(stage->results),
            memory->results);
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
