/* A thread's working memory, and the calls on one photo: fitting from boxes and from earlier
 * shapes, and finding. */

enum { LEAST_LIKELY = 2048 }; /* specimens that a search can weigh up, whatever the capacity */

struct nf_context {
    Heap heap;
    const nf_model *model;
    int capacity;
    Fitter fitter;
    FinderMemory finder;
    Specimens ended;  /* where the fits of a search ended */
    Report *reports;  /* twice the capacity, as a search fits more than it gives */
    nf_shape *shapes; /* the result */
    int count;
    float *solids, *depth_room; /* each shape's transform and depths, and working memory */
};

static size_t solid_length(const nf_model *model) {
    return 16 + (model->depth.rank ? model->cascade.landmarks : 0);
}

static void reserve_context(Heap *heap, const nf_model *model, int capacity, nf_context *context) {
    const int room = LEAST_LIKELY + 4 * capacity;
    context->model = model, context->capacity = capacity;
    if (model->cascade.landmarks) reserve_fitter(heap, model, &context->fitter);
    context->reports = reserve_reports(heap, model, 2 * capacity);
    context->shapes = RESERVE(heap, nf_shape, capacity);
    context->solids = RESERVE(heap, float, (uint64_t)capacity *solid_length(model));
    context->depth_room = RESERVE(heap, float, depth_room(&model->depth, model->cascade.landmarks));
    if (!model->has_finder) return;
    reserve_finder(heap, &model->finder, room, &context->finder);
    reserve_specimens(heap, room + capacity, &context->ended);
}

nf_status nf_context_create(const nf_model *model, int capacity, nf_context **context) {
    Heap heap = {NULL, 0};
    if (context) *context = NULL;
    if (!model || !context) return NF_NULL_POINTER;
    if (capacity < 1 || capacity > MOST_SHAPES) return NF_BAD_COUNT;
    nf_context *made = RESERVE(&heap, nf_context, 1);
    if (made) reserve_context(&heap, model, capacity, made);
    if (!made || heap.exhausted) {
        release(heap);
        return NF_NO_MEMORY;
    }
    made->heap = heap;
    *context = made;
    return NF_OK;
}

void nf_context_free(nf_context *context) {
    if (context) release(context->heap);
}

/* Depth and pose are read from the final points, which a tracker has steadied. */
static void add_depth_and_pose(nf_context *context, const nf_image *image) {
    const nf_model *model = context->model;
    for (int i = 0; i < context->count; i++) {
        nf_shape *shape = &context->shapes[i];
        float *transform = context->solids + i * solid_length(model), *depths = transform + 16;
        pose_shape(&model->head, image, shape, transform);
        if (!model->depth.rank) continue;
        depth_of(&model->depth, &model->cascade, shape->points, context->fitter.spare,
                 context->depth_room, depths);
        shape->depth = depths;
    }
}

/* Every call on an image starts here, */
static nf_status begin_call(nf_context *context, const nf_image *image, nf_result *result,
                            Pixels *out) {
    if (!context || !result) return NF_NULL_POINTER;
    context->count = 0;
    return as_pixels(image, out);
}

/* and ends here. */
static nf_status end_call(nf_context *context, const nf_image *image, nf_status status,
                          nf_result *result) {
    if (!result) return status;
    if (status == NF_OK) add_depth_and_pose(context, image);
    result->shapes = status == NF_OK ? context->shapes : NULL;
    result->count = status == NF_OK ? context->count : 0;
    return status;
}

static nf_status add_fit(nf_context *context, const Pixels *image, Frame start) {
    Report *report = &context->reports[context->count];
    fit_shape(&context->fitter, image, start, 0);
    nf_status status = report_fit(&context->fitter, image, report);
    context->shapes[context->count++] = report->shape;
    return status;
}

static nf_status add_boxes(nf_context *context, const Pixels *image, const float *boxes,
                           int count) {
    nf_status status = NF_OK;
    for (const float *box = boxes; status == NF_OK && count--; box += 4)
        status = add_fit(
            context, image,
            start_in(&context->fitter, image, point(box[0], box[1]), point(box[2], box[3])));
    return status;
}

nf_status nf_fit(nf_context *context, const nf_image *image, const float *boxes, int count,
                 nf_result *result) {
    Pixels pixels;
    nf_status status = begin_call(context, image, result, &pixels);
    if (status == NF_OK) status = check_boxes(boxes, count, context->capacity, &pixels);
    if (status == NF_OK) status = add_boxes(context, &pixels, boxes, count);
    return end_call(context, image, status, result);
}

nf_status nf_refit(nf_context *context, const nf_image *image, const float *points, int count,
                   nf_result *result) {
    Pixels pixels;
    Frame start;
    nf_status status =
        count && !points ? NF_NULL_POINTER : begin_call(context, image, result, &pixels);
    if (status == NF_OK && (count < 0 || count > context->capacity)) status = NF_BAD_COUNT;
    for (int i = 0; status == NF_OK && i < count; i++) {
        const Cascade *cascade = &context->model->cascade;
        to_points(points + (size_t)2 * cascade->landmarks * i, cascade->landmarks,
                  context->fitter.spare);
        status = as_start(cascade, context->fitter.spare, &pixels, &start);
        if (status == NF_OK) status = add_fit(context, &pixels, start);
    }
    return end_call(context, image, status, result);
}

/* ---- Finding: fit the finder's specimens, score them, and give each once ---- */

static const double SWAY = 4;    /* a fit's confidence counts towards its score up to this logit */
static const double SAME = 0.33; /* of a box's sides: closer fits are of one specimen */

nf_search nf_default_search(const nf_model *model) {
    nf_search search = {0, model && model->has_finder ? MIN_SCORE : 0, 0, 0};
    return search;
}

/* The frame that a faultless finder would have given for a pose of the mean shape. */
static Frame framed(const nf_model *model, Frame pose) {
    const Point axis = times(pose.axis, inverse(model->framing.axis));
    return frame_of(minus(pose.centre, times(axis, model->framing.centre)), axis);
}

/* The inverse: the mean shape's pose on a specimen. */
static Frame start_on(const nf_model *model, Frame frame) {
    return frame_of(placed(frame, model->framing.centre), times(frame.axis, model->framing.axis));
}

static Specimen specimen_of(const nf_model *model, const Point *shape, double logit) {
    return specimen_at(framed(model, pose_of(model, shape)), model->finder.aspect, logit);
}

static nf_status fit_likely(nf_context *context, const Pixels *image, int row, Report *report) {
    const Frame start = start_on(context->model, context->finder.likely.rows[row].frame);
    /* At any heading, the finder may have taken a tail for a head. */
    fit_shape(&context->fitter, image, start, !context->model->any_pose);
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
        double sway = clipped(confidence_logit(&context->fitter), SWAY);
        double logit =
            context->finder.likely.rows[row].logit + model->finder.landmarks_weight * sway;
        Specimen ended = specimen_of(model, context->fitter.best.shape, logit);
        ended.source = row;
        append(&context->ended, ended);
    }
    keep_distinct(&context->ended, SAME);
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

/* The finder sees `searched`: the image, or a copy in bytes. Those in `known` must have an infinite
 * logit. */
static nf_status find_shapes(nf_context *context, const Pixels *image, const Pixels *searched,
                             const nf_search *options, int part, int parts,
                             const Specimens *known) {
    const Finder *finder = &context->model->finder;
    const Specimens *likely = &context->finder.likely;
    const double bar = logit_of(options->min_score);
    const double sway = finder->landmarks_weight * SWAY;
    const Search search = {options->smallest, bar - sway, options->rotated, part, parts, known};
    const int most = options->most ? options->most : context->capacity;
    find_specimens(finder, searched, &search, &context->finder);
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
    nf_status status = add_fit(context, image, start_in_photo(&context->fitter, image));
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
    if (context->model->has_finder) return find_shapes(context, image, image, search, 0, 1, &none);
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
    return end_call(context, image, status, result);
}
