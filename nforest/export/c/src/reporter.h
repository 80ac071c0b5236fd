/* From a fit and its judge's verdict to the shape that the caller gets. */

static const float WORST = 8; /* the largest log error, in box sizes, that is reported */

/* A shape with its arrays: the points, errors, visibilities and composition, one after another. */
typedef struct Report {
    nf_shape shape;
    float *values;
} Report;

static size_t report_length(const nf_model *model) {
    return 4 * model->cascade.landmarks + model->cascade.domains;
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
        shape->composition = model->cascade.domains ? values + 4 * landmarks : NULL;
    }
    return reports;
}

/* Weights that pass every check may still be large enough to overflow. */
static nf_status report_fit(const Fitter *fitter, Report *out) {
    const nf_model *model = fitter->model;
    const int count = model->cascade.landmarks;
    const Fit *fit = &fitter->best;
    const float size = (float)clipped(length(pose_of(model, fit->shape).axis), LARGEST);
    double total = fabs(fit->verdict[0]);
    for (int i = 0; i < count; i++) {
        float doubt = fit->verdict[1 + i], seen = fit->verdict[1 + count + i];
        total += fabs(fit->shape[i].x) + fabs(fit->shape[i].y) + fabs(doubt) + fabs(seen);
        if (!(total < FLT_MAX)) return NF_DAMAGED_MODEL;
        out->values[2 * count + i] = (float)exp(MIN(doubt, WORST)) * model->error_gain[i] * size;
        out->values[3 * count + i] = sigmoid(seen);
    }
    to_coordinates(fit->shape, count, out->values);
    memcpy(out->values + 4 * count, fit->composition, model->cascade.domains * sizeof(float));
    out->shape.confidence = sigmoid(confidence_logit(fitter));
    out->shape.score = -1, out->shape.id = -1;
    return NF_OK;
}
