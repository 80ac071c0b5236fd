/* From a fit and its judge's verdict to the shape that the caller gets. */

static const float WORST = 8; /* the largest log error, in box sizes, that is reported */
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
    if (fitter->model->refiner.passes) chance = sigmoid(fitter->refining.likely[landmark]);
    return (float)MAX(chance, LEAST_LIKELIHOOD);
}

/* Weights that pass every check may still be large enough to overflow. */
static nf_status report_fit(const Fitter *fitter, const Pixels *image, Report *out) {
    const nf_model *model = fitter->model;
    const int count = model->cascade.landmarks;
    const Fit *fit = &fitter->best;
    const float size = (float)clipped(length(pose_of(model, fit->shape).axis), LARGEST);
    double total = fabs(fit->verdict[0]);
    for (int i = 0; i < count; i++) {
        float doubt = fit->verdict[1 + i], seen = fit->verdict[1 + count + i];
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
