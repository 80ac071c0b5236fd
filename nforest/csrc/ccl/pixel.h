/* The kind ccl_paper: the paper's cascade on pixel features (CCL, Eqs. 2 and 3). */

enum { SURELY_VISIBLE = 1024 }; /* a landmark's visibility score is from 0 to this */

typedef struct PixelStage {
    Probes probes, own_probes;
    LocalForests forests, *own; /* which score; and each domain's to descend on, perhaps the same */
    int features, trees;        /* in a domain's forests; and the most that any landmark has */
    const int8_t *regressors;   /* for each domain and feature, a padded row of moves (Eq. 4) */
    const float *scale, *bias;
    const int32_t *scorer; /* what each feature adds to its landmark's visibility score */
    Composer composer;
} PixelStage;

static int feature_count(const LocalForests *forests) {
    return forests->landmarks * forests->trees << forests->depth;
}

static void read_own_forests(Reader *reader, int landmarks, int domains, PixelStage *stage) {
    const int has_own = read_int(reader, 0, 1);
    LocalForests *own = stage->own = RESERVE(&reader->heap, LocalForests, domains);
    stage->own_probes = stage->probes;
    if (has_own) read_probes(reader, &stage->own_probes);
    for (int k = 0; k < domains && !failed(reader); k++) {
        own[k] = stage->forests;
        if (has_own) read_local_forests(reader, landmarks, stage->own_probes.count, own + k);
        require(reader, own[k].trees == own->trees && own[k].depth == own->depth);
        stage->features = feature_count(own), stage->trees = MAX(own->trees, stage->forests.trees);
    }
}

static void read_pixel_stage(Reader *reader, int landmarks, int domains, PixelStage *stage) {
    read_probes(reader, &stage->probes);
    read_local_forests(reader, landmarks, stage->probes.count, &stage->forests);
    read_own_forests(reader, landmarks, domains, stage);
    stage->regressors = read_bytes(reader, (uint64_t)domains * stage->features, 2 * landmarks,
                                   leaf_pitch(2 * landmarks));
    stage->scale = read_floats(reader, domains * 2 * landmarks);
    stage->bias = read_floats(reader, domains * 2 * landmarks);
    stage->scorer = read_ints(reader, feature_count(&stage->forests), 2, INT16_MIN, INT16_MAX);
    require(reader, domains * landmarks <= INT32_MAX / 128 / SURELY_VISIBLE);
    read_composer(reader, domains * landmarks, domains, &stage->composer);
}

/* Fills `described` with the grey levels at a shape. Returns the shape's axis. */
static Point greys_at(const Probes *probes, const Point *mean, const Point *shape, int count,
                      StageMemory *memory) {
    const Frame frame = localise(mean, shape, count, memory->local);
    probe(probes, &memory->pyramid, frame, memory->local, count, memory->described);
    return frame.axis;
}

/* One domain's estimate, from a shape whose grey levels are in `described`. */
static void descend_domain(const PixelStage *stage, int domain, Point axis, const Point *shape,
                           StageMemory *memory, Point *out) {
    const int count = stage->forests.landmarks, pitch = leaf_pitch(2 * count);
    const float *scale = stage->scale + 2 * count * domain,
                *bias = stage->bias + 2 * count * domain;
    float *move = memory->results;
    local_features(stage->own + domain, memory->described, memory->reached);
    add_rows(stage->regressors + (size_t)domain * stage->features * pitch, pitch, memory->reached,
             count * stage->own->trees, move);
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
    Point axis = is_first ? point(0, 0) : greys_at(&stage->own_probes, mean, shape, count, memory);
    for (int k = 0; k < domains; k++) {
        Point *own = estimates + k * count;
        if (is_first)
            axis = greys_at(&stage->own_probes, mean, own, count, memory), composition[k] = 1;
        if (exclusion && !(composition[k] > 0)) continue;
        descend_domain(stage, k, axis, is_first ? own : shape, memory, own);
        live[live_count++] = k;
    }
    if (live_count > 1) {
        memset(memory->units, 0, sizeof *memory->units * domains * count);
        for (int i = 0; i < live_count; i++) {
            greys_at(&stage->probes, mean, estimates + live[i] * count, count, memory);
            local_features(&stage->forests, memory->described, memory->reached);
            score_visibility(stage, memory->reached, memory->units + live[i] * count);
        }
        compose(&stage->composer, exclusion, memory, program, composition);
    }
    memset(shape, 0, count * sizeof *shape);
    for (const int *k = live; k < live + live_count; k++)
        for (int i = 0; i < count; i++)
            shape[i] = plus(shape[i], scaled(estimates[*k * count + i], composition[*k]));
}
