/* The composition's quadratic program (CCL, Eq. 7), solved exactly by an active set. */

enum { MOST_DOMAINS = 64 };
static const double RIDGE = 1e-4; /* makes the solution unique: ties share equally */
static const double TOLERANCE = 1e-9;

typedef struct Program {
    int size;
    double *matrix, *factor; /* each size x size */
    int support[MOST_DOMAINS], count;
    double target[MOST_DOMAINS]; /* for each domain of the support */
} Program;

/* Scales the Gram matrix by its mean diagonal. Returns the best single domain. */
static int condition(const float *gram, const int *allowed, Program *program) {
    int size = program->size, count = 0, best = -1;
    double total = 0;
    for (int k = 0; k < size; k++) {
        if (!allowed[k]) continue;
        total += gram[k * size + k], count++;
        if (best < 0 || gram[k * size + k] < gram[best * size + best]) best = k;
    }
    double gain = total > 1e-30 * count ? 0.5 * count / total : 1;
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++)
            program->matrix[i * size + j] =
                ((double)gram[i * size + j] + gram[j * size + i]) * gain;
        program->matrix[i * size + i] += RIDGE;
    }
    return MAX(best, 0);
}

/* Cholesky's factor on the support. Returns 0 if the matrix is no Gram matrix there. */
static int factorise(Program *program) {
    const int size = program->size, *support = program->support;
    double *factor = program->factor;
    for (int i = 0; i < program->count; i++)
        for (int j = 0; j <= i; j++) {
            double value = program->matrix[support[i] * size + support[j]];
            for (int k = 0; k < j; k++) value -= factor[i * size + k] * factor[j * size + k];
            if (i == j && !(value > 0)) return 0;
            factor[i * size + j] = i == j ? sqrt(value) : value / factor[j * size + j];
        }
    return program->count > 0;
}

/* The minimum on the support with no bounds: solve matrix * x = 1, and scale x to sum to 1. */
static void free_optimum(Program *program) {
    const int size = program->size, count = program->count;
    const double *factor = program->factor;
    double *target = program->target, total = 0;
    for (int i = 0; i < count; i++) {
        target[i] = 1;
        for (int k = 0; k < i; k++) target[i] -= factor[i * size + k] * target[k];
        target[i] /= factor[i * size + i];
    }
    for (int i = count - 1; i >= 0; i--) {
        for (int k = i + 1; k < count; k++) target[i] -= factor[k * size + i] * target[k];
        total += target[i] /= factor[i * size + i];
    }
    for (int i = 0; i < count; i++) target[i] /= total;
}

/* Returns 0 if a weight fell to zero on the way to the target, and left the support. */
static int reach_target(Program *program, double *weights) {
    int *support = program->support, dropped = -1;
    double share = 1;
    for (int i = 0; i < program->count; i++) {
        double room = weights[support[i]] / (weights[support[i]] - program->target[i] + 1e-300);
        if (program->target[i] <= 0 && (dropped < 0 || room < share)) share = room, dropped = i;
    }
    for (int i = 0; i < program->count; i++)
        weights[support[i]] += share * (program->target[i] - weights[support[i]]);
    if (dropped < 0) return 1;
    weights[support[dropped]] = 0;
    support[dropped] = support[--program->count];
    return 0;
}

/* The domain outside the support that would help most, or -1 at the optimum. */
static int most_helpful(const Program *program, const int *allowed, const double *weights) {
    double level = 0, lowest = HUGE_VAL;
    int best = -1;
    for (int k = 0; k < program->size; k++) {
        double gradient = 0;
        for (int i = 0; i < program->count; i++)
            gradient +=
                program->matrix[k * program->size + program->support[i]] * program->target[i];
        level += weights[k] * gradient;
        if (allowed[k] && weights[k] == 0 && gradient < lowest) lowest = gradient, best = k;
    }
    return program->count == program->size || lowest > level - TOLERANCE ? -1 : best;
}

/* The weights p >= 0 that sum to 1, are 0 where not allowed, and minimise p * gram * p. */
static void solve(const float *gram, const int *allowed, Program *program, double *weights) {
    program->support[0] = condition(gram, allowed, program);
    program->count = 1;
    for (int k = 0; k < program->size; k++) weights[k] = k == program->support[0];
    for (int step = 0; step < 8 * program->size && factorise(program); step++) {
        free_optimum(program);
        if (!reach_target(program, weights)) continue;
        int best = most_helpful(program, allowed, weights);
        if (best < 0) return;
        program->support[program->count++] = best;
    }
}
