/* Greedy forests in floats: those that nforest.nn freezes, and an estimator's sparse one.
 *
 * Trees step together, level by level, so that the processor overlaps their sums. `reached` gets
 * each tree's leaf.
 */

enum { MOST_LEVELS = 16, CACHED_LEVELS = 2 };

#ifdef __clang__ /* its gather instructions made an estimator 2.5 times as slow */
#define NO_GATHERS _Pragma("clang loop vectorize(disable)")
#else
#define NO_GATHERS
#endif

typedef struct RealForest {
    int trees, depth, oblivious, outputs;
    int width;  /* values in a leaf: all the outputs, or one, which adds to output tree % outputs */
    int linear; /* each value is then a slope for every input, and a constant */
    const float *splits, *thresholds, *leaves;
    Scaling scaling;
} RealForest;

static size_t splits_in_tree(const RealForest *forest) {
    return forest->oblivious ? (size_t)forest->depth : ((size_t)1 << forest->depth) - 1;
}

static int read_real_forest(Reader *reader, int inputs, RealForest *forest) {
    forest->trees = read_int(reader, 1, MOST_VALUES);
    forest->depth = read_int(reader, 1, MOST_LEVELS);
    forest->oblivious = read_int(reader, 0, 1);
    forest->outputs = read_int(reader, 1, MOST_VALUES);
    forest->width = read_int(reader, 1, forest->outputs);
    forest->linear = read_int(reader, 0, 1);
    require(reader, forest->width == forest->outputs || forest->width == 1);
    const uint64_t nodes = (uint64_t)forest->trees * splits_in_tree(forest);
    const uint64_t leaves = (uint64_t)forest->trees << forest->depth;
    require(reader, leaves <= MOST_ITEMS && leaves * forest->width <= MOST_ITEMS);
    forest->splits = read_floats(reader, nodes * inputs);
    forest->thresholds = read_floats(reader, nodes);
    forest->leaves =
        read_floats(reader, leaves * forest->width * (forest->linear ? inputs + 1 : 1));
    forest->scaling = read_scaling(reader, forest->outputs);
    return forest->outputs;
}

static void run_real_forest(const RealForest *forest, const float *row, int inputs,
                            int32_t *RESTRICT reached, float *RESTRICT out) {
    const size_t splits = splits_in_tree(forest), pitch = forest->linear ? inputs + 1 : 1;
    const int width = forest->width;
    memset(reached, 0, forest->trees * sizeof *reached);
    for (int level = 0; level < forest->depth; level++)
        for (int tree = 0; tree < forest->trees; tree++) {
            const size_t node =
                tree * splits + (forest->oblivious ? level : (1 << level) - 1 + reached[tree]);
            const float score = real_dot(forest->splits + node * inputs, row, inputs);
            reached[tree] = 2 * reached[tree] + (score > forest->thresholds[node]);
            if (forest->oblivious || level < CACHED_LEVELS || level + 1 == forest->depth) continue;
            const size_t next = tree * splits + (2 << level) - 1 + reached[tree];
            prefetch(forest->splits + next * inputs, MIN(inputs, 32) * sizeof(float));
        }
    memset(out, 0, forest->outputs * sizeof *out);
    for (int tree = 0; tree < forest->trees; tree++) {
        const float *leaf =
            forest->leaves + (((size_t)tree << forest->depth) + reached[tree]) * width * pitch;
        float *sums = width == forest->outputs ? out : out + tree % forest->outputs;
        if (forest->linear)
            for (int i = 0; i < width; i++, leaf += pitch)
                sums[i] += real_dot(leaf, row, inputs) + leaf[inputs];
        else
            for (int i = 0; i < width; i++) sums[i] += leaf[i];
    }
    run_scaling(forest->scaling, out, forest->outputs, out);
}

/* A node is its terms, and one more whose weight is the threshold, so that they lie together. */
typedef struct Term {
    int32_t unit;
    float weight;
} Term;

typedef struct SparseForest {
    int trees, depth, terms, outputs;
    const Term *nodes; /* level by level, each with that of every tree */
    const float *leaves;
} SparseForest;

static int read_sparse_forest(Reader *reader, int inputs, SparseForest *forest) {
    forest->trees = read_int(reader, 1, MOST_VALUES);
    forest->depth = read_int(reader, 1, MOST_LEVELS);
    forest->terms = read_int(reader, 1, MOST_VALUES);
    forest->outputs = read_int(reader, 1, MOST_VALUES);
    const uint64_t leaves = (uint64_t)forest->trees << forest->depth;
    require(reader, leaves <= MOST_ITEMS);
    const uint64_t count = (leaves - forest->trees) * (forest->terms + 1);
    const uint8_t *bytes = take(reader, count, 8);
    Term *terms = bytes ? RESERVE(&reader->heap, Term, count) : NULL;
    for (size_t i = 0; terms && i < count; i++, bytes += 8) {
        terms[i].unit = (int32_t)word_at(bytes), terms[i].weight = float_at(bytes + 4);
        require(reader, word_at(bytes) < (uint32_t)inputs && fabs(terms[i].weight) < LARGEST);
    }
    forest->nodes = terms;
    forest->leaves = read_floats(reader, leaves * forest->outputs);
    return forest->outputs;
}

/* It counts a level's nodes, and so the leaves, through all the trees. */
INLINE void descend_sparse(const SparseForest *forest, int terms, const float *row,
                           int32_t *RESTRICT reached) {
    const size_t pitch = terms + 1, trees = forest->trees;
    const Term *first = forest->nodes;
    for (size_t tree = 0; tree < trees; tree++) reached[tree] = (int32_t)tree;
    for (int level = 0; level < forest->depth; first += pitch * (trees << level++)) {
        NO_GATHERS
        for (size_t tree = 0; tree < trees; tree++) {
            const Term *node = first + pitch * reached[tree];
            float score = -node[terms].weight;
            for (int i = 0; i < terms; i++) score += row[node[i].unit] * node[i].weight;
            reached[tree] = 2 * reached[tree] + (score > 0);
        }
    }
}

static void run_sparse_forest(const SparseForest *forest, const float *row,
                              int32_t *RESTRICT reached, float *RESTRICT out) {
    const size_t outputs = forest->outputs;
    if (forest->terms == 3) descend_sparse(forest, 3, row, reached); /* the default, unrolled */
    else descend_sparse(forest, forest->terms, row, reached);
    for (size_t i = 0; i < outputs; i++) {
        float sum = 0;
        NO_GATHERS
        for (size_t tree = 0; tree < (size_t)forest->trees; tree++)
            sum += forest->leaves[reached[tree] * outputs + i];
        out[i] = sum;
    }
    for (int tree = 0; tree < forest->trees; tree++) reached[tree] &= (1 << forest->depth) - 1;
}
