/* The kind ccl_paper: the paper's cascade on pixel features (CCL, Eqs. 2 and 3). */

enum { SURELY_VISIBLE = 1024 }; /* a landmark's visibility score is from 0 to this */

typedef struct PixelStage {
    Probes probes;
    LocalForests forests;
    int features;
    const int8_t *regressors; /* for each domain and feature, a padded row of moves (Eq. 4) */
    const float *scale, *bias;
    const int32_t *scorer; /* what each feature adds to its landmark's visibility score */
    Composer composer;
} PixelStage;

static void read_pixel_stage(Reader *reader, int landmarks, int domains, PixelStage *stage) {
    read_probes(reader, &stage->probes);
    read_local_forests(reader, landmarks, stage->probes.count, &stage->forests);
    stage->features = landmarks * stage->forests.trees << stage->forests.depth;
    stage->regressors = read_bytes(reader, (uint64_t)domains * stage->features, 2 * landmarks,
                                   leaf_pitch(2 * landmarks));
    stage->scale = read_floats(reader, domains * 2 * landmarks);
    stage->bias = read_floats(reader, domains * 2 * landmarks);
    stage->scorer = read_ints(reader, stage->features, 2, INT16_MIN, INT16_MAX);
    require(reader, domains * landmarks <= INT32_MAX / 128 / SURELY_VISIBLE);
    read_composer(reader, domains * landmarks, domains, &stage->composer);
}

/* Fills `reached` with the features at a shape. Returns the shape's axis. */
static Point features_at(const PixelStage *stage, const Point *mean, const Point *shape,
                         StageMemory *memory) {
    const int count = stage->forests.landmarks;
    const Frame frame = localise(mean, shape, count, memory->local);
    probe(&stage->probes, &memory->pyramid, frame, memory->local, count, memory->described);
    local_features(&stage->forests, memory->described, memory->reached);
    return frame.axis;
}

/* One domain's estimate, from a shape whose features are in `reached`. */
static void descend_domain(const PixelStage *stage, int domain, Point axis, const Point *shape,
                           StageMemory *memory, Point *out) {
    const int count = stage->forests.landmarks, pitch = leaf_pitch(2 * count);
    const float *scale = stage->scale + 2 * count * domain,
                *bias = stage->bias + 2 * count * domain;
    float *move = memory->results;
    add_rows(stage->regressors + (size_t)domain * stage->features * pitch, pitch, memory->reached,
             count * stage->forests.trees, move);
    for (int i = 0; i < 2 * count; i++) move[i] = move[i] * scale[i] + bias[i];
    for (int i = 0; i < count; i++)
        out[i] = plus(shape[i], times(axis, point(move[2 * i], move[2 * i + 1])));
}

static void score_visibility(const PixelStage *stage, const int32_t *features, int16_t *out) {
    for (int i = 0; i < stage->forests.landmarks; i++) {
        int votes = 0;
        for (int tree = 0; tree < stage->forests.trees; tree++) votes += stage->scorer[*features++];
        out[i] = (int16_t)clamped(votes, SURELY_VISIBLE);
    }
}

/* In the first stage each domain starts from its own shape, in `estimates`. Later, all start from
 * `shape`. Only the domains that are still allowed cost anything. */
static void run_pixel_stage(const PixelStage *stage, const Point *mean, int is_first, int exclusion,
                            Point *estimates, StageMemory *memory, Program *program, Point *shape,
                            float *composition) {
    const int count = stage->forests.landmarks, domains = program->size;
    int live[MOST_DOMAINS], live_count = 0;
    Point axis = is_first ? point(0, 0) : features_at(stage, mean, shape, memory);
    for (int k = 0; k < domains; k++) {
        Point *own = estimates + k * count;
        if (is_first) axis = features_at(stage, mean, own, memory), composition[k] = 1;
        if (exclusion && !(composition[k] > 0)) continue;
        descend_domain(stage, k, axis, is_first ? own : shape, memory, own);
        live[live_count++] = k;
    }
    if (live_count > 1) {
        memset(memory->units, 0, sizeof *memory->units * domains * count);
        for (int i = 0; i < live_count; i++) {
            features_at(stage, mean, estimates + live[i] * count, memory);
            score_visibility(stage, memory->reached, memory->units + live[i] * count);
        }
        compose(&stage->composer, exclusion, memory, program, composition);
    }
    memset(shape, 0, count * sizeof *shape);
    for (const int *k = live; k < live + live_count; k++)
        for (int i = 0; i < count; i++)
            shape[i] = plus(shape[i], scaled(estimates[*k * count + i], composition[*k]));
}
