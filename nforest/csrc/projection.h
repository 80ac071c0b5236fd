/* The sparse projection, which stores only its non-zero blocks (GNF, section 2.2.2). */

enum { MOST_UNITS = 4096, MOST_SLOTS = 1 << 16 };

/* Slot k of a group adds its weights times the group's values to the unit `targets[k]`. */
typedef struct Projection {
    int units, groups, slots;
    int block; /* values in a group: one, or a descriptor */
    const int8_t *weights;
    const int32_t *counts; /* of each group's slots that are in use */
    const int32_t *targets;
    const float *scale, *bias;
} Projection;

static void read_projection(Reader *reader, int landmarks, int values, Projection *projection) {
    int block = read_int(reader, 1, values);
    require(reader, block == 1 || block == values);
    projection->block = block;
    projection->groups = landmarks * (values / block);
    projection->units = read_int(reader, 1, MOST_UNITS);
    projection->slots = read_int(reader, 1, MOST_SLOTS);
    uint64_t slots = (uint64_t)projection->groups * projection->slots;
    projection->weights = block == 1
                              ? read_bytes(reader, slots, 1, 1)
                              : read_banded(reader, projection->groups, projection->slots, block);
    projection->counts = read_ints(reader, projection->groups, 4, 0, projection->slots);
    projection->targets = read_ints(reader, slots, 2, 0, projection->units - 1);
    projection->scale = read_floats(reader, projection->units);
    projection->bias = read_floats(reader, projection->units);
}

/* The sums, before scale and bias. `products` has room for a group's slots. */
static void project(const Projection *projection, const int16_t *values, int32_t *RESTRICT products,
                    int64_t *RESTRICT sums) {
    const int block = projection->block;
    const size_t size =
        block == 1 ? (size_t)projection->slots : banded_size(projection->slots, block);
    memset(sums, 0, projection->units * sizeof *sums);
    for (size_t group = 0; group < (size_t)projection->groups; group++, values += block) {
        const int8_t *weights = projection->weights + group * size;
        const int32_t *targets = projection->targets + group * projection->slots;
        const int count = projection->counts[group];
        if (block > 1) multiply(weights, count, values, block, products);
        for (int slot = 0; slot < count; slot++)
            sums[targets[slot]] += block > 1 ? products[slot] : weights[slot] * *values;
    }
}
