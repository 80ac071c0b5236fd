/* The greedy forest: each oblique tree follows one path (GNF, section 2.2.1). */

enum { MOST_TREES = 1 << 20, MOST_DEPTH = 16, MOST_OUTPUTS = 1 << 16 };

typedef struct Forest {
    int trees, depth, outputs;
    int features; /* padded */
    int width; /* values in a leaf: all the outputs, or one, which adds to output tree % outputs */
    const int8_t *splits;
    const float *thresholds, *scale, *bias;
    const int8_t *leaves;     /* in a stage */
    const float *real_leaves; /* in a composer */
} Forest;

enum { LEAF_RUN = 16 }; /* values of a leaf that are summed together */

static int leaf_pitch(int width) { return rounded_up(width, LEAF_RUN); }

static void read_forest(Reader *reader, int features, int real, Forest *forest) {
    forest->features = padded(features);
    forest->trees = read_int(reader, 1, MOST_TREES);
    forest->depth = read_int(reader, 1, MOST_DEPTH);
    forest->outputs = read_int(reader, 1, MOST_OUTPUTS);
    forest->width = read_int(reader, 1, forest->outputs);
    require(reader, forest->width == forest->outputs || (forest->width == 1 && !real));
    uint64_t leaves = (uint64_t)forest->trees << forest->depth, nodes = leaves - forest->trees;
    forest->splits = read_bytes(reader, nodes, features, forest->features);
    forest->thresholds = read_floats(reader, nodes);
    if (real) forest->real_leaves = read_floats(reader, leaves * forest->width);
    else
        forest->leaves = read_bytes(reader, leaves, forest->width,
                                    forest->width > 1 ? leaf_pitch(forest->width) : 1);
    forest->scale = read_floats(reader, forest->outputs);
    forest->bias = read_floats(reader, forest->outputs);
}

/* Each tree's leaf, as a row of all the leaves. Trees step together, level by level, so that the
 * processor overlaps their products. */
static void descend(const Forest *forest, const int16_t *units, int32_t *reached) {
    const int nodes = (1 << forest->depth) - 1, trees = forest->trees, features = forest->features;
    memset(reached, 0, trees * sizeof *reached);
    for (size_t tree = 0; tree < (size_t)trees; tree++)
        prefetch(forest->splits + tree * nodes * features, features);
    for (int level = 0; level < forest->depth; level++)
        for (int tree = 0; tree < trees; tree++) {
            size_t node = (size_t)tree * nodes + reached[tree];
            float score = (float)dot(forest->splits + node * features, units, features);
            reached[tree] = 2 * reached[tree] + 1 + (score > forest->thresholds[node]);
            if (reached[tree] < nodes)
                prefetch(forest->splits + ((size_t)tree * nodes + reached[tree]) * features,
                         features);
        }
    for (int tree = 0; tree < trees; tree++) reached[tree] += tree * (nodes + 1) - nodes;
}

/* Sum `count` rows of a table. `pitch` comes from `leaf_pitch`. */
static void add_rows(const int8_t *table, int pitch, const int32_t *rows, int count,
                     float *RESTRICT out) {
    for (int i = 0; i < count; i++) prefetch(table + (size_t)rows[i] * pitch, pitch);
    for (int column = 0; column < pitch; column += LEAF_RUN) {
        int32_t sums[LEAF_RUN] = {0};
        for (int i = 0; i < count; i++) {
            const int8_t *row = table + (size_t)rows[i] * pitch + column;
            for (int lane = 0; lane < LEAF_RUN; lane++) sums[lane] += row[lane];
        }
        for (int lane = 0; lane < LEAF_RUN; lane++) out[column + lane] = (float)sums[lane];
    }
}

static void run_forest(const Forest *forest, const int16_t *units, int32_t *reached,
                       float *RESTRICT out) {
    const int outputs = forest->outputs, width = forest->width;
    descend(forest, units, reached);
    memset(out, 0, outputs * sizeof *out);
    if (forest->real_leaves)
        for (int tree = 0; tree < forest->trees; tree++) {
            const float *leaf = forest->real_leaves + (size_t)reached[tree] * width;
            for (int i = 0; i < width; i++) out[i] += leaf[i];
        }
    else if (width > 1) add_rows(forest->leaves, leaf_pitch(width), reached, forest->trees, out);
    else
        for (int tree = 0; tree < forest->trees; tree++)
            out[tree % outputs] += forest->leaves[reached[tree]];
    for (int i = 0; i < outputs; i++) out[i] = out[i] * forest->scale[i] + forest->bias[i];
}
