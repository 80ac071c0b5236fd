/* The engine as a shared library, for nforest/native. One call does a whole job on a photo or a
 * batch.
 *
 * Python has checked every argument, and owns every array. A handle is a model, or the part of one
 * that training has so far.
 */

#define NF_DEEP_IMAGES 1
#include "all.h"

#include "tabular/network.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum { CONVERTED = 1 << 23 }; /* a deep image of up to this many values is searched as bytes */

/* ---- Loading ---- */

/* Raise it here and in native/library.py when a call changes, so that an old build is not used. */
EXPORT int nf_py_interface(void) { return 3; }

#ifdef __x86_64__
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The best build that this processor and system can run, as a place in native/build.py's list. */
EXPORT int nf_py_best_build(void) {
    unsigned a, b, c, d, saved;
    __cpuid(1, a, b, c, d);
    if (__get_cpuid_max(0, NULL) < 7 || !has_all(c, bit_OSXSAVE | bit_AVX | bit_F16C)) return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    __cpuid_count(7, 0, a, b, c, d);
    if (!has_all(saved, 0x06) || !has_all(b, bit_AVX2 | bit_BMI | bit_BMI2)) return 0;
    const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
    if (has_all(saved, 0xE6) && has_all(b, avx512) && has_all(c, bit_AVX512VNNI)) return 3;
    if (a < 1) return 1;
    __cpuid_count(7, 1, a, b, c, d);
    return has_all(a, bit_AVXVNNI) ? 2 : 1;
}
#else
EXPORT int nf_py_best_build(void) { return 0; }
#endif

static void read_finder_alone(Reader *reader, nf_model *model) {
    read_finder(reader, &model->finder);
    model->has_finder = 1;
}

static void read_stages_alone(Reader *reader, nf_model *model) {
    read_cascade(reader, &model->cascade);
    read_refiner(reader, model->cascade.landmarks, &model->refiner);
}

/* `part` is 0 for a model, 1 for a finder, and 2 for a cascade with its refiner or none. */
EXPORT nf_status nf_py_load(int part, const uint8_t *data, size_t size, nf_model **model) {
    void (*const readers[])(Reader *, nf_model *) = {read_model, read_finder_alone,
                                                     read_stages_alone};
    Reader reader = reader_of(data, size);
    return create_model(&reader, readers[part], model);
}

EXPORT nf_status nf_py_open(const nf_model *model, int capacity, nf_context **context) {
    return nf_context_create(model, capacity, context);
}

EXPORT void nf_py_unload(nf_model *model) { nf_model_free(model); }
EXPORT void nf_py_close(nf_context *context) { nf_context_free(context); }
EXPORT const char *nf_py_message(nf_status status) { return nf_message(status); }

/* ---- Images ---- */

/* A numpy array of any layout and type. */
typedef struct Array {
    const uint8_t *first;
    int64_t height, width, channels, down, across, colour, kind, size, is_swapped;
} Array;

/* Faults in converting it go to `depth->status`. */
static Pixels view_of(const Array *array, Depth *depth) {
    Pixels view = {array->first,  (int)array->width, (int)array->height,
                   array->across, array->down,       array->channels >= 3 ? array->colour : 0,
                   NULL};
    depth->kind = (int)array->kind, depth->size = (int)array->size;
    depth->is_swapped = (int)array->is_swapped;
    if (depth->kind != 'u' || depth->size != 1) view.depth = depth;
    if (view.colour < 0) view.first += 2 * view.colour, view.colour = -view.colour;
    return view;
}

/* What the finder sees: the image, or a copy in bytes if that is quicker. */
static Pixels searched_view(const Array *array, const Pixels *image, int parts, Heap *heap) {
    const int64_t area = array->height * array->width;
    if (!image->depth || parts > 1 || area * array->channels > CONVERTED) return *image;
    uint8_t *bytes = RESERVE(heap, uint8_t, area);
    return bytes ? in_bytes(image, bytes) : *image;
}

/* ---- Whole jobs ---- */

/* Results lie one field after another, each with a row for every shape: points, errors,
 * visibilities, likelihoods, compositions, confidences and scores. */
static void put_shape(const nf_model *model, const nf_shape *shape, size_t row, size_t rows,
                      float *out) {
    const int count = model->cascade.landmarks;
    const int widths[] = {2 * count, count, count, count, model->cascade.domains};
    const float *values = shape->points;
    for (const int *width = widths; width < widths + 5; width++) {
        memcpy(out + row * *width, values, *width * sizeof *out);
        out += rows * *width, values += *width;
    }
    out[row] = shape->confidence, out[rows + row] = shape->score;
}

enum { FROM_BOXES, FROM_SHAPES, FROM_POSED_SHAPES };

/* Each start is a box's two corners, or a shape. `previous` may be NULL. */
EXPORT nf_status nf_py_fit(nf_context *context, const Array *images, const Point *starts,
                           const Point *previous, int kind, int count, float *out) {
    Depth depth = {0, 0, 0, NF_OK};
    for (int row = 0; row < count; row++) {
        const Pixels image = view_of(images + row, &depth);
        const Point *at =
            starts + (size_t)row * (kind == FROM_BOXES ? 2 : context->model->info.landmarks);
        const Frame start = kind == FROM_BOXES ? start_in(&context->fitter, &image, at[0], at[1])
                                               : pose_of(context->model, at);
        context->fitter.memory.previous = previous ? previous + (at - starts) : NULL;
        fit_shape(&context->fitter, &image, start, kind == FROM_POSED_SHAPES);
        const nf_status status = report_fit(&context->fitter, &image, context->reports);
        if (depth.status || status) return depth.status ? depth.status : status;
        put_shape(context->model, &context->reports->shape, row, count, out);
    }
    return NF_OK;
}

typedef struct Query {
    double smallest, bar; /* `bar` is a probability for a model, and a logit for a finder */
    int32_t most, rotated, part, parts, known;
} Query;

/* Gives the number of shapes, or a status less than 0. `known` holds the shapes to pass over. */
EXPORT int nf_py_find(nf_context *context, const Array *array, const Query *query,
                      const Point *known, float *out) {
    const nf_model *model = context->model;
    const nf_search search = {query->smallest, query->bar, query->most, query->rotated};
    Depth depth = {0, 0, 0, NF_OK};
    Heap heap = {NULL, 0};
    Specimens passed = {NULL, 0, 0};
    if (query->known) reserve_specimens(&heap, query->known, &passed);
    if (heap.exhausted) return -NF_NO_MEMORY;
    for (size_t i = 0; i < (size_t)query->known; i++)
        append(&passed, specimen_of(model, known + i * model->cascade.landmarks, HUGE_VAL));
    const Pixels image = view_of(array, &depth);
    const Pixels searched = searched_view(array, &image, query->parts, &heap);
    const nf_status status =
        find_shapes(context, &image, &searched, &search, query->part, query->parts, &passed);
    release(heap);
    if (depth.status || status) return -(int)(depth.status ? depth.status : status);
    for (int row = 0; row < context->count; row++)
        put_shape(model, &context->shapes[row], row, context->count, out);
    return context->count;
}

/* A centre, an axis, an aspect and a logit. */
static double *put_specimen(const Specimen *one, double *out) {
    memcpy(out, &one->frame, sizeof one->frame);
    out[4] = one->aspect, out[5] = one->logit;
    return out + 6;
}

/* The finder alone. Gives the number of specimens, or a status less than 0. */
EXPORT int nf_py_search(nf_context *context, const Array *array, const Query *query, int most,
                        double *out) {
    const Specimens none = {NULL, 0, 0}, *likely = &context->finder.likely;
    const Search search = {query->smallest, query->bar,   query->rotated,
                           query->part,     query->parts, &none};
    Depth depth = {0, 0, 0, NF_OK};
    Heap heap = {NULL, 0};
    const Pixels image = view_of(array, &depth);
    const Pixels searched = searched_view(array, &image, query->parts, &heap);
    find_specimens(&context->model->finder, &searched, &search, &context->finder);
    release(heap);
    const int count = MIN(likely->count, most);
    for (int i = 0; i < count; i++) out = put_specimen(&likely->rows[i], out);
    return depth.status ? -(int)depth.status : count;
}

/* ---- Single steps, for training and for a tracker's second opinions ---- */

EXPORT nf_status nf_py_look(nf_context *context, const Array *array, const Frame *frames, int count,
                            int mirror, float *out) {
    Depth depth = {0, 0, 0, NF_OK};
    const Pixels image = view_of(array, &depth);
    for (int i = 0; i < count; i++, out += VERIFIER_OUTPUTS)
        look(&context->model->finder, &image, AS_IT_IS, frames[i], mirror, &context->finder, out);
    return depth.status;
}

/* The peaks of one run of tiles, each given as x, y, step, height, width and margin. `out` has room
 * for every cell. Gives their number, or a status less than 0. */
EXPORT int nf_py_scan(nf_context *context, const Array *array, const double *tiles, int count,
                      int first_turn, int end_turn, double *out) {
    FinderMemory *memory = &context->finder;
    Depth depth = {0, 0, 0, NF_OK};
    const Pixels image = view_of(array, &depth);
    Source source = source_of(&image, AS_IT_IS);
    int peaks = 0;
    for (const double *at = tiles; at < tiles + 6 * count; at += 6)
        if (!is_scannable(at[4], at[3], at[5])) return -NF_BAD_OPTION;
    for (const double *at = tiles; at < tiles + 6 * count; at += 6) {
        const Tile tile = {point(at[0], at[1]), at[2], (int)at[4], (int)at[3], (int)at[5]};
        const Pixels grey = read_tile(&source, &tile, memory);
        scan_turns(&context->model->finder, &tile, grey, first_turn, end_turn, memory);
    }
    for (int i = 0; i < memory->proposed.count; i++)
        if (is_peak(&memory->proposed, &memory->proposed.rows[i]))
            out = put_specimen(&memory->proposed.rows[i], out), peaks++;
    memory->proposed.count = 0;
    return depth.status ? -(int)depth.status : peaks;
}

EXPORT nf_status nf_py_resample(const Array *array, const Frame *grids, int count, int height,
                                int width, uint8_t *out) {
    Depth depth = {0, 0, 0, NF_OK};
    const Pixels image = view_of(array, &depth);
    for (size_t i = 0; i < (size_t)count; i++)
        resample(&image, grids[i], width, height, out + i * width * height);
    return depth.status;
}

/* The stages once, with no restarts. `shapes` holds the starts, and then the results. */
EXPORT nf_status nf_py_run(nf_context *context, const Array *images, int count, Point *shapes,
                           float *scores, float *compositions) {
    const Cascade *cascade = &context->model->cascade;
    const size_t landmarks = cascade->landmarks, width = cascade->kind == HEATMAPS
                                                             ? 1 + 3 * landmarks
                                                             : (size_t)cascade->head.results;
    Depth depth = {0, 0, 0, NF_OK};
    for (size_t i = 0; i < (size_t)count; i++) {
        const Pixels image = view_of(images + i, &depth);
        Fit fit = {shapes + i * landmarks, scores + i * width, compositions + i * cascade->domains};
        run_from(&context->fitter, &image, pose_of(context->model, fit.shape), &fit);
    }
    return depth.status;
}

/* Moves `shapes`, and overwrites the head's `scores`. */
EXPORT nf_status nf_py_refine(nf_context *context, const Array *images, int count, Point *shapes,
                              float *scores, float *clues) {
    const nf_model *model = context->model;
    const size_t landmarks = model->cascade.landmarks;
    const size_t width = landmarks * (FROM_HEAD + PER_PASS * model->refiner.passes);
    Depth depth = {0, 0, 0, NF_OK};
    for (size_t i = 0; i < (size_t)count; i++) {
        const Pixels image = view_of(images + i, &depth);
        Fit fit = {shapes + i * landmarks, scores + i * (1 + 3 * landmarks), NULL};
        refine(&model->refiner, &model->cascade, &image, &context->fitter.refining, &fit,
               clues + i * width);
    }
    return depth.status;
}

/* What a stage would see at `several` shapes in each image. Shapes of NaN are skipped. The data is
 * a descriptor of orientations, or of pixels. */
EXPORT nf_status nf_py_describe(nf_context *context, const uint8_t *data, size_t size,
                                int of_pixels, const Array *images, int count, const Point *starts,
                                int several, const Point *shapes, uint8_t *out) {
    const Cascade *cascade = &context->model->cascade;
    const int landmarks = cascade->landmarks;
    StageMemory *memory = &context->fitter.memory.stage;
    Reader reader = reader_of(data, size);
    Depth depth = {0, 0, 0, NF_OK};
    Descriptor descriptor = {0, 0, 0, NULL, 0};
    Probes probes = {0, 0, NULL};
    if (of_pixels) read_probes(&reader, &probes);
    else read_descriptor(&reader, landmarks, &descriptor);
    const int values = of_pixels ? landmarks * probes.count : descriptor.count * descriptor.pitch;
    for (int i = 0; i < count && !failed(&reader); i++, starts += landmarks) {
        const Pixels image = view_of(images + i, &depth);
        cut_patch(cascade, &image, pose_of(context->model, starts), &memory->pyramid);
        for (int j = 0; j < several; j++, shapes += landmarks, out += values) {
            if (shapes->x != shapes->x) continue;
            const Frame frame = localise(cascade->mean, shapes, landmarks, memory->local);
            const int16_t *described = memory->described;
            if (of_pixels)
                probe(&probes, &memory->pyramid, frame, memory->local, landmarks,
                      memory->described);
            else
                describe(&descriptor, &memory->pyramid, frame, memory->local, memory->canvas,
                         memory->described);
            for (int k = 0; k < values; k++) out[k] = (uint8_t)described[k];
        }
    }
    release(reader.heap);
    return failed(&reader) ? NF_DAMAGED_MODEL : depth.status;
}

EXPORT nf_status nf_py_local_features(const int16_t *nodes, int landmarks, int trees, int depth,
                                      int probes, const uint8_t *greys, int count, int32_t *out) {
    const LocalForests forests = {landmarks, trees, depth, probes, nodes};
    Heap heap = {NULL, 0};
    int16_t *values = RESERVE(&heap, int16_t, landmarks * probes);
    for (int i = 0; values && i < count; i++, out += landmarks * trees) {
        for (int k = 0; k < landmarks * probes; k++) values[k] = *greys++;
        local_features(&forests, values, out);
    }
    release(heap);
    return values ? NF_OK : NF_NO_MEMORY;
}

/* A composition for each Gram matrix, with every domain allowed. */
EXPORT nf_status nf_py_solve(const float *grams, int count, int domains, double *out) {
    Heap heap = {NULL, 0};
    int allowed[MOST_DOMAINS];
    Program program = {domains, NULL, NULL, {0}, 0, {0}};
    program.matrix = RESERVE(&heap, double, domains *domains);
    program.factor = RESERVE(&heap, double, domains *domains);
    for (int k = 0; k < domains; k++) allowed[k] = 1;
    for (size_t i = 0; !heap.exhausted && i < (size_t)count; i++)
        solve(grams + i * domains * domains, allowed, &program, out + i * domains);
    release(heap);
    return heap.exhausted ? NF_NO_MEMORY : NF_OK;
}

/* ---- Forests and estimators ---- */

EXPORT nf_status nf_py_load_forest(const uint8_t *data, size_t size, nf_forest **forest) {
    return nf_forest_create(data, size, forest);
}

EXPORT void nf_py_unload_forest(nf_forest *forest) { nf_forest_free(forest); }

/* The rows' values have `size` bytes. Gives 1 if one is not finite, or a status less than 0. */
EXPORT int nf_py_run_forest(const nf_forest *forest, const void *rows, size_t size, size_t count,
                            float *sums, int32_t *leaves) {
    const TabularJob job = {rows, size == sizeof(float) ? rows : NULL, sums, NULL, leaves};
    const nf_status status = run_tabular(forest, &job, count);
    return status == NF_NOT_FINITE ? 1 : -(int)status;
}
