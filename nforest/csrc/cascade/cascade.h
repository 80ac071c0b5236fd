/* A mean shape, stages that improve on it, and a confidence head that scores the result. */

enum { MOST_LANDMARKS = 2000, MOST_STAGES = 64, MOST_RADIUS = 1536 };
enum { GNF, CCL, CCL_PAPER, HEATMAPS };

/* While it trains, a cascade has no head, and perhaps no stages. */
typedef struct Cascade {
    int kind, landmarks, stage_count, domains, exclusion, has_head;
    double reach, zoom; /* the patch's half width in box sizes, and its pixels to a box size */
    Point *mean;
    Stage *stages, head;
    Doubt doubt;
    Experts *experts;         /* for each stage of ccl */
    PixelStage *pixel_stages; /* of ccl_paper, in place of `stages` */
    Point *domain_means;      /* where its domains start, in the starting shape's frame */
    HeatMaps maps;            /* which take the place of the stages and the head */
} Cascade;

typedef struct CascadeMemory {
    StageMemory stage;
    Program program;
    Point *estimates; /* a shape for each domain */
    Point *earlier;   /* the shape before the late stages */
    HeatMemory maps;
    const Point *previous; /* the shape in a video's last frame, for the next run alone; or NULL */
} CascadeMemory;

/* The head's scores are the logit of a good fit, then each landmark's log error in box sizes, then
 * each landmark's logit of being visible. A refiner and heat maps add each one's logit of
 * likelihood. */
typedef struct Fit {
    Point *shape;
    float *scores, *composition;
} Fit;

static Point *read_points(Reader *reader, int count, double bound) {
    Point *points = RESERVE(&reader->heap, Point, count);
    for (int i = 0; i < count && !failed(reader); i++) points[i] = read_point(reader, bound);
    return points;
}

static void read_stages(Reader *reader, Cascade *cascade) {
    const int count = cascade->landmarks, domains = cascade->domains;
    cascade->stages = RESERVE(&reader->heap, Stage, cascade->stage_count);
    cascade->experts = RESERVE(&reader->heap, Experts, cascade->stage_count);
    cascade->pixel_stages = RESERVE(&reader->heap, PixelStage, cascade->stage_count);
    for (int i = 0; i < cascade->stage_count && !failed(reader); i++) {
        Stage *stage = &cascade->stages[i];
        if (cascade->kind == CCL_PAPER)
            read_pixel_stage(reader, count, domains, &cascade->pixel_stages[i]);
        else read_stage(reader, count, POSE + 2 * count, stage);
        if (cascade->kind == CCL) read_experts(reader, stage, domains, &cascade->experts[i]);
    }
}

static void read_cascade(Reader *reader, Cascade *cascade) {
    const int kind = cascade->kind = read_int(reader, GNF, HEATMAPS);
    const int count = cascade->landmarks = read_int(reader, 2, MOST_LANDMARKS);
    cascade->stage_count = read_int(reader, 0, MOST_STAGES);
    const int composes = kind == CCL || kind == CCL_PAPER;
    cascade->domains = read_int(reader, composes, composes * MOST_DOMAINS);
    cascade->exclusion = read_int(reader, 0, 1);
    cascade->has_head = read_int(reader, 0, 1);
    cascade->reach = read_real(reader, 0, MOST_RADIUS);
    cascade->zoom = read_real(reader, 4, LARGEST);
    require(reader, cascade->reach * cascade->zoom <= MOST_RADIUS);
    cascade->mean = read_points(reader, count, 100);
    if (kind == CCL_PAPER)
        cascade->domain_means = read_points(reader, cascade->domains * count, LARGEST);
    if (kind == HEATMAPS)
        read_heatmaps(reader, cascade->mean, count, cascade->zoom, &cascade->maps);
    else read_stages(reader, cascade);
    if (!cascade->has_head) return;
    read_stage(reader, count, 1 + 2 * count, &cascade->head);
    read_doubt(reader, count, &cascade->doubt);
}

/* The most values in any vector that the stages work on. */
static int longest_in(const Cascade *cascade) {
    const int count = cascade->landmarks, domains = cascade->domains;
    int longest = MAX(longest_vector(&cascade->head), MAX(domains, 2) * MAX(domains, count));
    for (int i = 0; i < cascade->stage_count; i++) {
        const PixelStage *pixel = &cascade->pixel_stages[i];
        longest = MAX(longest, longest_vector(&cascade->stages[i]));
        longest = MAX(longest, cascade->experts[i].composer.forest.trees);
        longest = MAX(longest, MAX(pixel->composer.forest.trees, count * pixel->trees));
    }
    return padded(longest);
}

static void reserve_cascade(Heap *heap, const Cascade *cascade, CascadeMemory *memory) {
    const int domains = memory->program.size = cascade->domains;
    if (cascade->kind == HEATMAPS) {
        reserve_heatmaps(heap, &cascade->maps, &memory->maps);
        return;
    }
    reserve_pyramid(heap, cascade->reach, cascade->zoom, &memory->stage.pyramid);
    reserve_canvas(heap, cascade->landmarks, &memory->stage.canvas);
    reserve_vectors(heap, cascade->landmarks, longest_in(cascade), &memory->stage);
    memory->program.matrix = RESERVE(heap, double, domains *domains);
    memory->program.factor = RESERVE(heap, double, domains *domains);
    memory->estimates = RESERVE(heap, Point, domains * cascade->landmarks);
    memory->earlier = RESERVE(heap, Point, cascade->landmarks);
}

static void reserve_fit(Heap *heap, const Cascade *cascade, Fit *fit) {
    fit->shape = RESERVE(heap, Point, cascade->landmarks);
    fit->scores = RESERVE(heap, float, 1 + 3 * cascade->landmarks);
    fit->composition = RESERVE(heap, float, cascade->domains);
}

static void run_stage(const Cascade *cascade, int index, CascadeMemory *cascade_memory, Fit *fit) {
    const Stage *stage = &cascade->stages[index];
    const Experts *experts = &cascade->experts[index];
    StageMemory *memory = &cascade_memory->stage;
    const Frame frame = encode(stage, cascade->mean, fit->shape, cascade->landmarks, memory);
    if (cascade->domains)
        compose(&experts->composer, index && cascade->exclusion, memory, &cascade_memory->program,
                fit->composition);
    regress(stage, memory);
    add_experts(experts, stage, fit->composition, cascade->domains, memory);
    expand(stage, memory);
    move_shape(frame, cascade->landmarks, memory, fit->shape);
}

static void cut_patch(const Cascade *cascade, const Pixels *image, Frame start, Pyramid *pyramid) {
    crop(image, window_around(start, cascade->reach, cascade->zoom), pyramid);
}

/* Fit a shape, starting from the mean shape in the frame `start`. */
static void run_cascade(const Cascade *cascade, const Pixels *image, Frame start,
                        CascadeMemory *memory, Fit *fit) {
    const int count = cascade->landmarks;
    const Point *previous = memory->previous;
    memory->previous = NULL;
    for (int i = 0; i < count; i++) fit->shape[i] = placed(start, cascade->mean[i]);
    if (cascade->kind == HEATMAPS) {
        run_heatmaps(&cascade->maps, image, length(start.axis), previous, &memory->maps, fit->shape,
                     fit->scores);
        return;
    }
    cut_patch(cascade, image, start, &memory->stage.pyramid);
    for (int i = 0; cascade->domain_means && i < cascade->domains * count; i++)
        memory->estimates[i] = placed(start, cascade->domain_means[i]);
    for (int i = 0; i < cascade->stage_count; i++) {
        if (i == MAX(cascade->stage_count - LATE, 0))
            memcpy(memory->earlier, fit->shape, count * sizeof(Point));
        if (cascade->kind != CCL_PAPER) run_stage(cascade, i, memory, fit);
        else
            run_pixel_stage(&cascade->pixel_stages[i], cascade->mean, i == 0, cascade->exclusion,
                            memory->estimates, &memory->stage, &memory->program, fit->shape,
                            fit->composition);
    }
    if (!cascade->has_head) return;
    const Frame frame = encode(&cascade->head, cascade->mean, fit->shape, count, &memory->stage);
    regress(&cascade->head, &memory->stage);
    expand(&cascade->head, &memory->stage);
    memcpy(fit->scores, memory->stage.results, cascade->head.results * sizeof(float));
    if (cascade->doubt.eyes)
        fit->scores[0] = doubted(&cascade->doubt, cascade->mean, memory->earlier, frame,
                                 memory->stage.local, fit->scores + 1, count);
}
