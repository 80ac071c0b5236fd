/* A thread's working memory, and fitting from boxes and from earlier shapes. */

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
};

static void reserve_context(Heap *heap, const nf_model *model, int capacity, nf_context *context) {
    const int room = LEAST_LIKELY + 4 * capacity;
    context->model = model, context->capacity = capacity;
    reserve_fitter(heap, model, &context->fitter);
    context->reports = reserve_reports(heap, model, 2 * capacity);
    context->shapes = RESERVE(heap, nf_shape, capacity);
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

/* Every call on an image starts here, */
static nf_status begin_call(nf_context *context, const nf_image *image, nf_result *result,
                            Pixels *out) {
    if (!context || !result) return NF_NULL_POINTER;
    context->count = 0;
    return as_pixels(image, out);
}

/* and ends here. */
static nf_status end_call(const nf_context *context, nf_status status, nf_result *result) {
    if (!result) return status;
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
        status = add_fit(context, image, start_in(context->model, box[0], box[1], box[2], box[3]));
    return status;
}

nf_status nf_fit(nf_context *context, const nf_image *image, const float *boxes, int count,
                 nf_result *result) {
    Pixels pixels;
    nf_status status = begin_call(context, image, result, &pixels);
    if (status == NF_OK) status = check_boxes(boxes, count, context->capacity, &pixels);
    if (status == NF_OK) status = add_boxes(context, &pixels, boxes, count);
    return end_call(context, status, result);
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
    return end_call(context, status, result);
}
