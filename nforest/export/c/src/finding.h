/* From an image to its shapes: fit the finder's specimens, score them, and give each once. */

nf_search nf_default_search(const nf_model *model) {
    nf_search search = {0, model ? model->finder.thresholds.min_score : 0, 0, 0};
    return search;
}

/* The frame that a faultless finder would have given for a pose of the mean shape. */
static Frame framed(const Finder *finder, Frame pose) {
    const Point axis = times(pose.axis, inverse(finder->framing.axis));
    return frame_of(minus(pose.centre, times(axis, finder->framing.centre)), axis);
}

/* The inverse: the mean shape's pose on a specimen. */
static Frame start_on(const Finder *finder, Frame frame) {
    return frame_of(placed(frame, finder->framing.centre), times(frame.axis, finder->framing.axis));
}

static Specimen specimen_of(const nf_model *model, const Point *shape, double logit) {
    return specimen_at(framed(&model->finder, pose_of(model, shape)), model->finder.aspect, logit);
}

static nf_status fit_likely(nf_context *context, const Pixels *image, int row, Report *report) {
    const Frame start = start_on(&context->model->finder, context->finder.likely.rows[row].frame);
    /* If specimens roam, the finder may have taken a tail for a head. */
    fit_shape(&context->fitter, image, start, !context->model->roams);
    return report_fit(&context->fitter, image, report);
}

/* Fit the first `count` likely specimens, and rank the distinct ones in `ended`. Only the first
 * `capacity` keep their reports. */
static nf_status fit_contenders(nf_context *context, const Pixels *image, const Search *search,
                                int count) {
    const nf_model *model = context->model;
    context->ended.count = 0;
    for (int i = 0; i < search->known->count; i++) append(&context->ended, search->known->rows[i]);
    for (int row = 0; row < count; row++) {
        Report *report = &context->reports[MIN(row, context->capacity)];
        nf_status status = fit_likely(context, image, row, report);
        if (status != NF_OK) return status;
        double sway = clipped(confidence_logit(&context->fitter), model->finder.thresholds.sway);
        double logit =
            context->finder.likely.rows[row].logit + model->finder.landmarks_weight * sway;
        Specimen ended = specimen_of(model, context->fitter.best.shape, logit);
        ended.source = row;
        append(&context->ended, ended);
    }
    keep_distinct(&context->ended, model->finder.thresholds.same);
    return NF_OK;
}

/* Give the best `most` of the first `count` likely specimens, if their logits reach `bar`. */
static nf_status give_best(nf_context *context, const Pixels *image, const Search *search,
                           int count, double bar, int most) {
    nf_status status = fit_contenders(context, image, search, count);
    context->count = 0;
    for (int i = 0; status == NF_OK && i < context->ended.count && context->count < most; i++) {
        const Specimen *ended = &context->ended.rows[i];
        if (ended->source < 0 || ended->logit < bar) continue;
        const int kept = ended->source < context->capacity;
        Report *report =
            &context->reports[kept ? ended->source : context->capacity + context->count];
        if (!kept) status = fit_likely(context, image, ended->source, report);
        report->shape.score = sigmoid(ended->logit);
        context->shapes[context->count++] = report->shape;
    }
    return status;
}

/* Those in `known` must have an infinite logit. */
static nf_status find_shapes(nf_context *context, const Pixels *image, const nf_search *options,
                             int part, int parts, const Specimens *known) {
    const Finder *finder = &context->model->finder;
    const Specimens *likely = &context->finder.likely;
    const double bar = logit_of(options->min_score);
    const double sway = finder->landmarks_weight * finder->thresholds.sway;
    const Search search = {options->smallest, bar - sway, options->rotated, part, parts, known};
    const int most = options->most ? options->most : context->capacity;
    find_specimens(finder, image, &search, &context->finder);
    int count = MIN(most, likely->count); /* first fit only those that can end among the best */
    while (count < likely->count &&
           likely->rows[count].logit >= likely->rows[most - 1].logit - 2 * sway)
        count++;
    nf_status status = give_best(context, image, &search, count, bar, most);
    if (status != NF_OK || context->count == most || count == likely->count) return status;
    return give_best(context, image, &search, likely->count, bar, most);
}

static nf_status find_whole(nf_context *context, const Pixels *image, double min_score) {
    if (is_blank(image)) return NF_OK;
    nf_status status = add_fit(context, image, start_in_photo(context->model, image));
    context->shapes[0].score = context->shapes[0].confidence;
    context->count = context->shapes[0].score >= min_score;
    return status;
}

static nf_status check_search(const nf_search *search, int capacity) {
    if (search->most < 0 || search->most > capacity) return NF_BAD_COUNT;
    int sized = 0 <= search->smallest && search->smallest < 1e9;
    return sized && 0 <= search->min_score && search->min_score <= 1 ? NF_OK : NF_BAD_OPTION;
}

static nf_status find_any(nf_context *context, const Pixels *image, const nf_search *search) {
    const Specimens none = {NULL, 0, 0};
    nf_status status = check_search(search, context->capacity);
    if (status != NF_OK) return status;
    if (context->model->has_finder) return find_shapes(context, image, search, 0, 1, &none);
    return context->model->whole_photo ? find_whole(context, image, search->min_score)
                                       : NF_NO_FINDER;
}

nf_status nf_find(nf_context *context, const nf_image *image, const nf_search *search,
                  nf_result *result) {
    Pixels pixels;
    nf_status status = begin_call(context, image, result, &pixels);
    if (status == NF_OK) {
        const nf_search usual = nf_default_search(context->model);
        status = find_any(context, &pixels, search ? search : &usual);
    }
    return end_call(context, status, result);
}
