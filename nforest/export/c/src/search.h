/* How often a cascade runs on a specimen: once, again if the box was hard, and on its mirror image.
 */

static const double FAR_START = 0.35; /* from its fit, in relative size or in radians */
static const double RETRY_TURN = 0.6; /* radians to each side, for further starts */
static const double EIGHTH_TURN = 0.7853981633974483; /* between them, if specimens roam */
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
    reserve_fit(heap, &model->cascade, &fitter->best);
    reserve_fit(heap, &model->cascade, &fitter->other);
    if (model->refiner.passes)
        reserve_refiner(heap, &model->refiner, model->cascade.landmarks, &fitter->refining);
    fitter->spare = RESERVE(heap, Point, model->cascade.landmarks);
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

/* The start, turned for the further start of this number, from 1. */
static Frame turned_start(const nf_model *model, Frame start, int number) {
    const double angle = model->roams ? number * EIGHTH_TURN : (3 - 2 * number) * RETRY_TURN;
    const Point axis = times(start.axis, polar(1, angle));
    const Point shift = times(minus(axis, start.axis), model->offset);
    return frame_of(model->roams ? plus(start.centre, shift) : start.centre, axis);
}

/* Start again from where the fit ended, and from the start turned each way. Keep the best. */
static void retry(Fitter *fitter, const Pixels *image, Frame start) {
    const Frame reached = reached_from(fitter, start);
    for (int i = 0; i < (fitter->model->roams ? 8 : 3); i++) {
        Fit tried = fitter->other;
        run_from(fitter, image, i ? turned_start(fitter->model, start, i) : reached, &tried);
        tried.verdict[0] -= (float)(RETRY_MARGIN / fitter->model->slope);
        if (tried.verdict[0] > fitter->best.verdict[0])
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
        float share = sigmoid(2.0 * (best->verdict[1 + i] - other->verdict[1 + order[i]]));
        Point change = minus(reflected(other->shape[order[i]], image), best->shape[i]);
        best->shape[i] = plus(best->shape[i], scaled(change, share));
    }
}

static double confidence_logit(const Fitter *fitter) {
    return fitter->best.verdict[0] * fitter->model->slope + fitter->model->intercept;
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
        refine(&model->refiner, &model->cascade, image, &fitter->refining, &fitter->best);
}
