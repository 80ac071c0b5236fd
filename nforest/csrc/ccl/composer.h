/* The forest that composes CCL's domains (Eq. 3). */

static const double LEAST_WEIGHT = 0.005; /* a lesser weight counts as zero */

typedef struct Composer {
    Forest forest; /* its outputs are a Gram matrix, or else each domain's logit */
    int quadratic;
} Composer;

static void read_composer(Reader *reader, int features, int domains, Composer *composer) {
    composer->quadratic = read_int(reader, 0, 1);
    read_forest(reader, features, 1, &composer->forest);
    require(reader, composer->forest.outputs == domains * (composer->quadratic ? domains : 1));
}

static void softmax(const float *logits, const int *allowed, int count, double *weights) {
    double highest = -HUGE_VAL, total = 0;
    for (int k = 0; k < count; k++)
        if (allowed[k]) highest = MAX(highest, logits[k]);
    for (int k = 0; k < count; k++) total += weights[k] = allowed[k] ? exp(logits[k] - highest) : 0;
    for (int k = 0; k < count; k++) weights[k] /= total;
}

/* From `units`. With `exclusion`, a domain that has no weight in `composition` gets none again. */
static void compose(const Composer *composer, int exclusion, StageMemory *memory, Program *program,
                    float *composition) {
    int allowed[MOST_DOMAINS] = {0}, count = program->size;
    double weights[MOST_DOMAINS], total = 0;
    for (int k = 0; k < count; k++) allowed[k] = !exclusion || composition[k] > 0;
    run_forest(&composer->forest, memory->units, memory->reached, memory->outputs);
    if (composer->quadratic) solve(memory->outputs, allowed, program, weights);
    else softmax(memory->outputs, allowed, count, weights);
    for (int k = 0; k < count; k++) total += weights[k] *= weights[k] >= LEAST_WEIGHT;
    for (int k = 0; k < count; k++) composition[k] = (float)(weights[k] / total);
}
