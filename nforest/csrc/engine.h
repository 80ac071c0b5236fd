/* From a start to the shape that the caller gets: the cascade, restarts if the start was a hard
 * one, test-time mirroring, the refiner, and post-processing. */

static const double FAR_START = 0.35; /* from its fit, in relative size or in radians */
static const double RETRY_TURN = 0.6; /* radians to each side, for further starts */
static const double EIGHTH_TURN = 0.7853981633974483;    /* between them, at any heading */
static const double LOWERED = 0.15, LOWERED_SIZE = 0.86; /* a face, in a box with the forehead */
static const double RETRY_MARGIN = 1; /* in logits: the best of several flatters an empty box */

typedef struct Fitter {
    const nf_model *model;
    CascadeMemory memory;
    RefinerMemory refining;
    Fit best, other;
    Point *spare; /* a shape */
} Fitter;

static void reserve_fitter(Heap *heap, const nf_model *model, Fitter *fitter) {
    fitter->model = model;
    reserve_cascade(heap, &model->cascade, &fitter->memory);
    fitter->memory.stage.pyramid.stretches = model->is_face;
    reserve_fit(heap, &model->cascade, &fitter->best);
    reserve_fit(heap, &model->cascade, &fitter->other);
    if (model->refiner.passes) reserve_refiner(heap, &model->refiner, &fitter->refining);
    fitter->spare = RESERVE(heap, Point, model->cascade.landmarks);
}

/* The mean shape's frame in a box. Heat maps of a fixed size look through the box for it. */
static Frame start_in(Fitter *fitter, const Pixels *image, Point least, Point most) {
    const nf_model *model = fitter->model;
    if (model->cascade.maps.size > 0)
        return scan_box(&model->cascade.maps, image, least, most, &fitter->memory.maps,
                        fitter->spare);
    const double size = sqrt((most.x - least.x) * (most.y - least.y));
    return frame_of(plus(scaled(plus(least, most), 0.5), scaled(model->offset, size)),
                    point(size, 0));
}

static Frame start_in_photo(Fitter *fitter, const Pixels *image) {
    return start_in(fitter, image, point(-0.5, -0.5),
                    point(image->width - 0.5, image->height - 0.5));
}

static Frame pose_of(const nf_model *model, const Point *shape) {
    return fit_frame(model->cascade.mean, shape, model->cascade.landmarks);
}

static void run_from(Fitter *fitter, const Pixels *image, Frame start, Fit *fit) {
    run_cascade(&fitter->model->cascade, image, start, &fitter->memory, fit);
}

/* The pose of the best fit, or `start` if a model has made nonsense of it. */
static Frame reached_from(const Fitter *fitter, Frame start) {
    Frame pose = pose_of(fitter->model, fitter->best.shape);
    return length(pose.centre) + length(pose.axis) < 1e8 ? pose : start;
}

/* A fit that had far to go has spent its stages on the way. Run it again from its pose. */
static void settle(Fitter *fitter, const Pixels *image, Frame start) {
    Frame ended = reached_from(fitter, start);
    if (length(minus(ended.axis, start.axis)) > FAR_START * length(ended.axis))
        run_from(fitter, image, ended, &fitter->best);
}

/* The further start of this number, from 1. It is turned, and a face's third to fifth lowered. */
static Frame further_start(const nf_model *model, Frame start, int number) {
    const int way = (number + 1) % 3 - 1;
    const double angle = model->any_pose ? number * EIGHTH_TURN : way * RETRY_TURN;
    if (!model->any_pose && number > 2)
        start = frame_of(placed(start, point(0, LOWERED)), scaled(start.axis, LOWERED_SIZE));
    const Point axis = times(start.axis, polar(1, angle));
    const Point shift = times(minus(axis, start.axis), model->offset);
    return frame_of(model->any_pose ? plus(start.centre, shift) : start.centre, axis);
}

/* Start again from where the fit ended, and from near the start. Keep the best. */
static void retry(Fitter *fitter, const Pixels *image, Frame start) {
    const Frame reached = reached_from(fitter, start);
    for (int i = 0; i < (fitter->model->any_pose ? 8 : fitter->model->is_face ? 6 : 3); i++) {
        Fit tried = fitter->other;
        run_from(fitter, image, i ? further_start(fitter->model, start, i) : reached, &tried);
        tried.scores[0] -= (float)(RETRY_MARGIN / fitter->model->slope);
        if (tried.scores[0] > fitter->best.scores[0])
            fitter->other = fitter->best, fitter->best = tried;
    }
}

INLINE Point reflected(Point at, const Pixels *image) {
    return point(image->width - 1 - at.x, at.y);
}

/* Fit the mirror image from the pose just found, and weigh the two by expected error. */
static void average_with_mirror(Fitter *fitter, const Pixels *image) {
    const int32_t *order = fitter->model->mirror;
    const int count = fitter->model->cascade.landmarks;
    const Pixels flipped = mirrored(*image);
    Fit *best = &fitter->best, *other = &fitter->other;
    for (int i = 0; i < count; i++) fitter->spare[i] = reflected(best->shape[order[i]], image);
    run_from(fitter, &flipped, pose_of(fitter->model, fitter->spare), other);
    for (int i = 0; i < count; i++) {
        float share = sigmoid(2.0 * (best->scores[1 + i] - other->scores[1 + order[i]]));
        Point change = minus(reflected(other->shape[order[i]], image), best->shape[i]);
        best->shape[i] = plus(best->shape[i], scaled(change, share));
    }
}

static double confidence_logit(const Fitter *fitter) {
    return fitter->best.scores[0] * fitter->model->slope + fitter->model->intercept;
}

/* Fills `best`. A start that a finder or a tracker has `posed` has its roll: no other is tried. */
static void fit_shape(Fitter *fitter, const Pixels *image, Frame start, int posed) {
    const nf_model *model = fitter->model;
    const double retry_below = model->retry_below;
    run_from(fitter, image, start, &fitter->best);
    if (retry_below > 0) {
        settle(fitter, image, start);
        if (!posed && confidence_logit(fitter) < logit_of(retry_below)) retry(fitter, image, start);
    }
    if (model->mirror) average_with_mirror(fitter, image);
    if (model->refiner.passes)
        refine(&model->refiner, &model->cascade, image, &fitter->refining, &fitter->best, NULL);
}

/* ---- Post-processing ---- */

static const double NEAR_ENOUGH = 0.1;       /* box sizes, for a likelihood without a refiner */
static const double LEAST_LIKELIHOOD = 1e-3; /* inside the image */

/* A shape with its arrays: the points, errors, visibilities, likelihoods and composition. */
typedef struct Report {
    nf_shape shape;
    float *values;
} Report;

static size_t report_length(const nf_model *model) {
    return 5 * model->cascade.landmarks + model->cascade.domains;
}

static Report *reserve_reports(Heap *heap, const nf_model *model, int count) {
    const int landmarks = model->cascade.landmarks;
    Report *reports = RESERVE(heap, Report, count);
    float *values = RESERVE(heap, float, (uint64_t)count *report_length(model));
    for (int i = 0; values && i < count; i++, values += report_length(model)) {
        nf_shape *shape = &reports[i].shape;
        shape->points = reports[i].values = values;
        shape->error = values + 2 * landmarks;
        shape->visibility = model->has_visibility ? values + 3 * landmarks : NULL;
        shape->likelihood = values + 4 * landmarks;
        shape->composition = model->cascade.domains ? values + 5 * landmarks : NULL;
    }
    return reports;
}

/* `error` is in box sizes. */
static float likelihood_of(const Fitter *fitter, const Pixels *image, int landmark, double error,
                           double visibility) {
    const Point at = plus(fitter->best.shape[landmark], point(0.5, 0.5));
    const double ratio = 2 * NEAR_ENOUGH / (fabs(error) + 1e-9);
    double chance = 1 - (1 + ratio) * exp(-ratio);
    if (at.x < 0 || at.y < 0 || at.x > image->width || at.y > image->height) return 0;
    chance *= chance + (1 - chance) * sigmoid(confidence_logit(fitter));
    if (fitter->model->has_visibility) chance *= visibility;
    if (fitter->model->refiner.passes || fitter->model->cascade.kind == HEATMAPS)
        chance = sigmoid(fitter->best.scores[1 + 2 * fitter->model->cascade.landmarks + landmark]);
    return (float)MAX(chance, LEAST_LIKELIHOOD);
}

/* Weights that pass every check may still be large enough to overflow. */
static nf_status report_fit(const Fitter *fitter, const Pixels *image, Report *out) {
    const nf_model *model = fitter->model;
    const int count = model->cascade.landmarks;
    const Fit *fit = &fitter->best;
    const float size = (float)clipped(length(pose_of(model, fit->shape).axis), LARGEST);
    double total = fabs(fit->scores[0]);
    for (int i = 0; i < count; i++) {
        float doubt = fit->scores[1 + i], seen = fit->scores[1 + count + i];
        total += fabs(fit->shape[i].x) + fabs(fit->shape[i].y) + fabs(doubt) + fabs(seen);
        if (!(total < FLT_MAX)) return NF_DAMAGED_MODEL;
        const float error = (float)exp(MIN(doubt, WORST)) * model->error_gain[i];
        out->values[2 * count + i] = error * size;
        out->values[4 * count + i] = likelihood_of(fitter, image, i, error, sigmoid(seen));
        out->values[3 * count + i] = sigmoid(seen);
    }
    to_coordinates(fit->shape, count, out->values);
    memcpy(out->values + 5 * count, fit->composition, model->cascade.domains * sizeof(float));
    out->shape.confidence = sigmoid(confidence_logit(fitter));
    out->shape.score = -1, out->shape.id = -1;
    return NF_OK;
}
