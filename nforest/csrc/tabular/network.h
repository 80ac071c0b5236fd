/* A frozen network or estimator: its layers in turn, and the calls of nforest_tabular.h. */

#include "nforest_tabular.h"

#include "layers.h"

#include "forests.h"

enum { TABULAR = -1 };    /* stands where a landmark model's kind does */
enum { ON_STACK = 4096 }; /* values of working memory that need no allocation */

/* clang-format off */
enum { /* in the order of native/packing.py */
    AS_ENCODING, AS_PROJECTION, AS_SCALING, AS_NORMALISATION, AS_ACTIVATION, AS_FOREST, AS_SPARSE
};
/* clang-format on */

typedef struct TabularLayer {
    int kind, inputs;
    union {
        Encoding encoding;
        RealProjection projection;
        Scaling scaling;
        Normalisation normalisation;
        Activation activation;
        RealForest forest;
        SparseForest sparse;
    } as;
} TabularLayer;

struct nf_forest {
    Heap heap;
    nf_forest_info info;
    int count, widest, most_trees;
    TabularLayer *layers;
    const double *scale, *bias; /* of an estimator's outputs */
};

/* ---- Reading ---- */

/* Gives the width of its output. */
static int read_tabular_layer(Reader *reader, TabularLayer *layer) {
    const int width = layer->inputs;
    switch (layer->kind) {
    case AS_ENCODING: return read_encoding(reader, width, &layer->as.encoding);
    case AS_PROJECTION: return read_real_projection(reader, width, &layer->as.projection);
    case AS_FOREST: return read_real_forest(reader, width, &layer->as.forest);
    case AS_SPARSE: return read_sparse_forest(reader, width, &layer->as.sparse);
    case AS_SCALING: layer->as.scaling = read_scaling(reader, width); return width;
    case AS_ACTIVATION: read_activation(reader, width, &layer->as.activation); return width;
    default:
        layer->as.normalisation.centred = read_int(reader, 0, 1);
        layer->as.normalisation.epsilon = read_real(reader, 0, LARGEST);
        return width;
    }
}

/* A count of things that each take at least four more bytes. */
static int read_count(Reader *reader) {
    return read_int(reader, 0, (int)MIN(reader->left / 4, (size_t)MOST_VALUES));
}

static const char **read_texts(Reader *reader, int count) {
    const char **texts = count ? RESERVE(&reader->heap, const char *, count) : NULL;
    for (int i = 0; texts && i < count; i++) texts[i] = read_text(reader);
    return texts;
}

static void read_estimator(Reader *reader, nf_forest *forest) {
    nf_forest_info *info = &forest->info;
    const int count = read_count(reader);
    if (!count) return;
    require(reader, count == info->inputs);
    nf_column *columns = RESERVE(&reader->heap, nf_column, count);
    for (int i = 0; columns && i < count; i++) {
        columns[i].name = read_text(reader);
        columns[i].kind = read_text(reader);
        columns[i].level_count = read_count(reader);
        columns[i].levels = read_texts(reader, columns[i].level_count);
    }
    const int classes = read_count(reader);
    require(reader, !classes || classes == info->outputs);
    info->columns = columns, info->classes = read_texts(reader, classes);
    forest->scale = read_doubles(reader, info->outputs);
    forest->bias = read_doubles(reader, info->outputs);
}

static void read_tabular(Reader *reader, nf_forest *forest) {
    int width = forest->widest = forest->info.inputs = read_int(reader, 1, MOST_VALUES);
    forest->count = read_count(reader);
    require(reader, forest->count > 0);
    forest->layers = RESERVE(&reader->heap, TabularLayer, forest->count);
    for (int i = 0; i < forest->count && !failed(reader); i++) {
        TabularLayer *layer = &forest->layers[i];
        layer->kind = read_int(reader, i ? AS_PROJECTION : AS_ENCODING, AS_SPARSE);
        layer->inputs = width;
        width = read_tabular_layer(reader, layer);
        if (layer->kind == AS_FOREST) forest->info.trees = layer->as.forest.trees;
        if (layer->kind == AS_SPARSE) forest->info.trees = layer->as.sparse.trees;
        forest->widest = MAX(forest->widest, width);
        forest->most_trees = MAX(forest->most_trees, forest->info.trees);
    }
    forest->info.outputs = width;
    read_estimator(reader, forest);
    require(reader, reader->left == 0);
}

nf_status nf_forest_create(const void *data, size_t size, nf_forest **forest) {
    Reader reader;
    if (forest) *forest = NULL;
    if (!data || !forest) return NF_NULL_POINTER;
    const nf_status status = open_reader((const uint8_t *)data, size, &reader);
    if (status) return status;
    if (read_int(&reader, INT_MIN, INT_MAX) != TABULAR) return NF_NOT_A_MODEL;
    nf_forest *made = RESERVE(&reader.heap, nf_forest, 1);
    if (made) read_tabular(&reader, made);
    if (!made || failed(&reader)) {
        release(reader.heap);
        return reader.heap.exhausted ? NF_NO_MEMORY : NF_DAMAGED_MODEL;
    }
    made->heap = reader.heap;
    *forest = made;
    return NF_OK;
}

void nf_forest_free(nf_forest *forest) {
    if (forest) release(forest->heap);
}

const nf_forest_info *nf_forest_describe(const nf_forest *forest) {
    return forest ? &forest->info : NULL;
}

/* ---- Running ---- */

static int all_finite(const float *row, int width) {
    int finite = 1;
    for (int i = 0; i < width; i++) finite &= fabsf(row[i]) <= FLT_MAX;
    return finite;
}

/* Takes the row from `in`, and gives the outputs' place: that or `out`. NULL if the network's input
 * or a forest's is not finite. */
static float *run_layers(const nf_forest *forest, float *in, float *out, int32_t *reached) {
    for (int i = forest->layers->kind == AS_ENCODING; i < forest->count; i++) {
        const TabularLayer *layer = &forest->layers[i];
        const int width = layer->inputs;
        if ((i == 0 || layer->kind == AS_FOREST) && !all_finite(in, width)) return NULL;
        switch (layer->kind) {
        case AS_PROJECTION: run_real_projection(&layer->as.projection, in, out); break;
        case AS_SCALING: run_scaling(layer->as.scaling, in, width, out); break;
        case AS_NORMALISATION: run_normalisation(layer->as.normalisation, in, width, out); break;
        case AS_ACTIVATION: run_activation(&layer->as.activation, in, width, out); break;
        case AS_FOREST: run_real_forest(&layer->as.forest, in, width, reached, out); break;
        default: run_sparse_forest(&layer->as.sparse, in, reached, out);
        }
        float *used = in;
        in = out, out = used;
    }
    return in;
}

/* An estimator's own scale, and a classifier's softmax. */
static void finish_outputs(const nf_forest *forest, const float *sums, double *out) {
    const int count = forest->info.outputs;
    double largest = -HUGE_VAL, total = 0;
    for (int i = 0; i < count; i++) {
        out[i] = forest->scale ? sums[i] * forest->scale[i] + forest->bias[i] : sums[i];
        largest = MAX(largest, out[i]);
    }
    if (!forest->info.classes) return;
    for (int i = 0; i < count; i++) total += out[i] = exp(out[i] - largest);
    for (int i = 0; i < count; i++) out[i] /= total;
}

/* Rows are given in one of two forms. Each result is written unless it is NULL. */
typedef struct TabularJob {
    const double *doubles;
    const float *floats; /* not for a network that starts with an encoding */
    float *sums;         /* the last layer's outputs */
    double *outputs;
    int32_t *leaves;
} TabularJob;

static int take_row(const nf_forest *forest, const TabularJob *job, size_t row, float *out) {
    const size_t inputs = forest->info.inputs;
    if (job->floats) return memcpy(out, job->floats + row * inputs, inputs * sizeof *out), 1;
    const double *given = job->doubles + row * inputs;
    const int encodes = forest->layers->kind == AS_ENCODING;
    for (size_t i = 0; i < inputs; i++) {
        if (fabs(given[i]) > (encodes ? DBL_MAX : FLT_MAX)) return 0;
        if (!encodes) out[i] = (float)given[i];
    }
    if (encodes) run_encoding(&forest->layers->as.encoding, given, out);
    return 1;
}

static nf_status run_tabular(const nf_forest *forest, const TabularJob *job, size_t count) {
    float ALIGNED floats[ON_STACK];
    int32_t ints[ON_STACK / 2];
    const size_t pitch = rounded_up(forest->widest, PARTS);
    const size_t outputs = forest->info.outputs, trees = forest->info.trees;
    Heap heap = {NULL, 0};
    float *values = 2 * pitch <= ON_STACK ? floats : RESERVE(&heap, float, 2 * pitch);
    int32_t *reached =
        forest->most_trees <= ON_STACK / 2 ? ints : RESERVE(&heap, int32_t, forest->most_trees);
    nf_status status = heap.exhausted ? NF_NO_MEMORY : NF_OK;
    for (size_t row = 0; !status && row < count; row++) {
        const float *sums = take_row(forest, job, row, values)
                                ? run_layers(forest, values, values + pitch, reached)
                                : NULL;
        if (!sums) status = NF_NOT_FINITE;
        if (sums && job->sums) memcpy(job->sums + row * outputs, sums, outputs * sizeof *sums);
        if (sums && job->outputs) finish_outputs(forest, sums, job->outputs + row * outputs);
        if (sums && job->leaves)
            memcpy(job->leaves + row * trees, reached, trees * sizeof *reached);
    }
    release(heap);
    return status;
}

nf_status nf_forest_predict(const nf_forest *forest, const double *rows, size_t count,
                            double *outputs) {
    const TabularJob job = {rows, NULL, NULL, outputs, NULL};
    if (!forest || (count && !(rows && outputs))) return NF_NULL_POINTER;
    return run_tabular(forest, &job, count);
}

nf_status nf_forest_apply(const nf_forest *forest, const double *rows, size_t count,
                          int32_t *leaves) {
    const TabularJob job = {rows, NULL, NULL, NULL, leaves};
    if (!forest || (count && !(rows && leaves))) return NF_NULL_POINTER;
    return run_tabular(forest, &job, count);
}

double nf_forest_level(const nf_column *column, const char *text) {
    if (!column || !text || !*text) return NAN;
    for (int i = 0; i < column->level_count; i++)
        if (strcmp(column->levels[i], text) == 0) return i;
    return -1;
}

const char *nf_forest_message(nf_status status) {
    switch (status) {
    case NF_OK: return "no error";
    case NF_NO_MEMORY: return "there is not enough memory";
    case NF_NULL_POINTER: return "a pointer that must be given is NULL";
    case NF_NOT_A_MODEL: return "the data is not the model.bin of a forest's export with format=c";
    case NF_OTHER_VERSION:
        return "the forest is for another release: export it and this code again";
    case NF_DAMAGED_MODEL: return "the forest's data is damaged or cut short: export it again";
    case NF_NOT_FINITE: return "the forest's input has NaN or infinite values: fill them in first";
    default: return "the status is none that a forest gives";
    }
}
