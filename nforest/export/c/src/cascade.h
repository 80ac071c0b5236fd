/* A mean shape, stages that improve on it, and a judge: the kinds gnf and ccl. */

enum { MOST_LANDMARKS = 2000, MOST_STAGES = 64, MOST_RADIUS = 1536 };

typedef struct Cascade {
    int landmarks, stage_count, domains, exclusion;
    double reach, zoom; /* the patch's half width in box sizes, and its pixels to a box size */
    Point *mean;
    Stage *stages;    /* with the judge after them */
    Experts *experts; /* for each stage, if there are domains */
} Cascade;

typedef struct CascadeMemory {
    StageMemory stage;
    Program program;
} CascadeMemory;

/* The judge's verdict is the logit of a good fit, then each landmark's log error in box sizes, then
 * each landmark's logit of being visible. */
typedef struct Fit {
    Point *shape;
    float *verdict, *composition;
} Fit;

static void read_cascade(Reader *reader, Cascade *cascade) {
    int count = cascade->landmarks = read_int(reader, 2, MOST_LANDMARKS);
    cascade->stage_count = read_int(reader, 1, MOST_STAGES);
    cascade->domains = read_int(reader, 0, MOST_DOMAINS);
    cascade->exclusion = read_int(reader, 0, 1);
    cascade->reach = read_real(reader, 0, MOST_RADIUS);
    cascade->zoom = read_real(reader, 4, LARGEST);
    require(reader, cascade->reach * cascade->zoom <= MOST_RADIUS);
    cascade->mean = RESERVE(&reader->heap, Point, count);
    cascade->stages = RESERVE(&reader->heap, Stage, cascade->stage_count + 1);
    cascade->experts = RESERVE(&reader->heap, Experts, cascade->stage_count);
    if (failed(reader)) return;
    for (int i = 0; i < count; i++) cascade->mean[i] = read_point(reader, 100);
    for (int i = 0; i < cascade->stage_count; i++) {
        Stage *stage = &cascade->stages[i];
        read_stage(reader, count, POSE + 2 * count, stage);
        if (cascade->domains) read_experts(reader, stage, cascade->domains, &cascade->experts[i]);
    }
    read_stage(reader, count, 1 + 2 * count, &cascade->stages[cascade->stage_count]);
}

static void reserve_cascade(Heap *heap, const Cascade *cascade, CascadeMemory *memory) {
    int cells = 0, square = cascade->domains * cascade->domains, longest = square;
    for (int i = 0; i <= cascade->stage_count; i++) {
        cells = MAX(cells, cascade->stages[i].descriptor.cells);
        longest = MAX(longest, longest_vector(&cascade->stages[i]));
        if (i < cascade->stage_count) longest = MAX(longest, cascade->experts[i].composer.trees);
    }
    reserve_pyramid(heap, cascade->reach, cascade->zoom, &memory->stage.pyramid);
    reserve_canvas(heap, cascade->landmarks, cells, &memory->stage.canvas);
    reserve_vectors(heap, cascade->landmarks, cells, longest, &memory->stage);
    memory->program.size = cascade->domains;
    memory->program.matrix = RESERVE(heap, double, square);
    memory->program.factor = RESERVE(heap, double, square);
}

static void reserve_fit(Heap *heap, const Cascade *cascade, Fit *fit) {
    fit->shape = RESERVE(heap, Point, cascade->landmarks);
    fit->verdict = RESERVE(heap, float, 1 + 2 * cascade->landmarks);
    fit->composition = RESERVE(heap, float, cascade->domains);
}

/* Fit a shape, starting from the mean shape in the frame `start`. */
static void run_cascade(const Cascade *cascade, const Pixels *image, Frame start,
                        CascadeMemory *cascade_memory, Fit *fit) {
    const int count = cascade->landmarks, domains = cascade->domains;
    StageMemory *memory = &cascade_memory->stage;
    crop(image, window_around(start, cascade->reach, cascade->zoom), &memory->pyramid);
    for (int i = 0; i < count; i++) fit->shape[i] = placed(start, cascade->mean[i]);
    for (int i = 0; i <= cascade->stage_count; i++) {
        const Stage *stage = &cascade->stages[i];
        const int is_judge = i == cascade->stage_count, composes = domains && !is_judge;
        Frame frame = encode(stage, cascade->mean, fit->shape, count, memory);
        if (composes)
            compose(&cascade->experts[i], i && cascade->exclusion, memory, &cascade_memory->program,
                    fit->composition);
        regress(stage, memory);
        if (composes) add_experts(&cascade->experts[i], stage, fit->composition, domains, memory);
        expand(stage, memory);
        if (is_judge) memcpy(fit->verdict, memory->results, stage->results * sizeof(float));
        else move_shape(frame, count, memory, fit->shape);
    }
}
