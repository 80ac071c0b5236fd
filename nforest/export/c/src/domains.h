/* CCL's domains: a forest composes them (Eq. 3), and each adds a linear map of a stage's units. */

static const double LEAST_WEIGHT = 0.005; /* a lesser weight counts as zero */

typedef struct Experts {
    Forest composer; /* its outputs are a Gram matrix, or else each domain's logit */
    int quadratic;
    const int8_t *weights;
    const float *scale, *bias;
} Experts;

static void read_experts(Reader *reader, const Stage *stage, int domains, Experts *experts) {
    int units = stage->projection.units, rows = domains * stage->forest.outputs;
    experts->quadratic = read_int(reader, 0, 1);
    read_forest(reader, units, 1, &experts->composer);
    require(reader, experts->composer.outputs == domains * (experts->quadratic ? domains : 1));
    experts->weights = read_bytes(reader, rows, units, padded(units));
    experts->scale = read_floats(reader, rows);
    experts->bias = read_floats(reader, rows);
}

static void softmax(const float *logits, const int *allowed, int count, double *weights) {
    double highest = -HUGE_VAL, total = 0;
    for (int k = 0; k < count; k++)
        if (allowed[k]) highest = MAX(highest, logits[k]);
    for (int k = 0; k < count; k++) total += weights[k] = allowed[k] ? exp(logits[k] - highest) : 0;
    for (int k = 0; k < count; k++) weights[k] /= total;
}

/* With `exclusion`, a domain that has no weight in `composition` gets none again. */
static void compose(const Experts *experts, int exclusion, StageMemory *memory, Program *program,
                    float *composition) {
    int allowed[MOST_DOMAINS] = {0}, count = program->size;
    double weights[MOST_DOMAINS], total = 0;
    for (int k = 0; k < count; k++) allowed[k] = !exclusion || composition[k] > 0;
    run_forest(&experts->composer, memory->units, memory->reached, memory->outputs);
    if (experts->quadratic) solve(memory->outputs, allowed, program, weights);
    else softmax(memory->outputs, allowed, count, weights);
    for (int k = 0; k < count; k++) total += weights[k] *= weights[k] >= LEAST_WEIGHT;
    for (int k = 0; k < count; k++) composition[k] = (float)(weights[k] / total);
}

static void add_experts(const Experts *experts, const Stage *stage, const float *composition,
                        int domains, StageMemory *memory) {
    const int features = stage->forest.features, outputs = stage->forest.outputs;
    for (int domain = 0; domain < domains; domain++)
        for (int i = 0; composition[domain] != 0 && i < outputs; i++) {
            size_t row = (size_t)domain * outputs + i;
            float product = (float)dot(experts->weights + row * features, memory->units, features);
            float own = product * experts->scale[row] + experts->bias[row];
            memory->outputs[i] += composition[domain] * own;
        }
}
