/* A frozen forest, network or estimator in C99. Compile nforest_tabular.c, and give it model.bin.
 *
 * A forest never changes, so threads may share it. A prediction allocates nothing, unless the
 * widest layer and the trees of one forest number over about 2,000.
 */
#ifndef NFOREST_TABULAR_H
#define NFOREST_TABULAR_H

#include "../nforest.h" /* for nf_status */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nf_forest nf_forest;

/* A column of an estimator's table. Its cells are given as numbers, with NaN for a gap. */
typedef struct nf_column {
    const char *name;
    /* "number", "flag" (0 or 1), "duration" (seconds), "time" (seconds since 1970, in UTC), or
     * "category" (what nf_forest_level gives) */
    const char *kind;
    int level_count;
    const char *const *levels; /* of a category */
} nf_column;

/* Text is UTF-8. All of it lives as long as the forest. */
typedef struct nf_forest_info {
    int inputs, outputs;
    int trees;                  /* in the last forest */
    const nf_column *columns;   /* one for each input; NULL unless it is an estimator */
    const char *const *classes; /* one for each output; NULL unless it is a classifier */
} nf_forest_info;

/* Check and copy the bytes of model.bin, which may be freed afterwards. */
nf_status nf_forest_create(const void *data, size_t size, nf_forest **forest);
void nf_forest_free(nf_forest *forest);
const nf_forest_info *nf_forest_describe(const nf_forest *forest);

/* The outputs for `count` rows, which lie one after another. A classifier's are probabilities.
 * Infinity is refused, and so is NaN unless it is an estimator's gap. */
nf_status nf_forest_predict(const nf_forest *forest, const double *rows, size_t count,
                            double *outputs);

/* The leaf that each tree of the last forest reaches, for each row. */
nf_status nf_forest_apply(const nf_forest *forest, const double *rows, size_t count,
                          int32_t *leaves);

/* The number that stands for a category's level, which must be spelled as in `levels`. Any other
 * text gives -1, a level that training did not have. NULL and "" give NaN, a gap. */
double nf_forest_level(const nf_column *column, const char *text);

/* What went wrong and what to do about it, as a string that is never freed. */
const char *nf_forest_message(nf_status status);

#ifdef __cplusplus
}
#endif

#endif
