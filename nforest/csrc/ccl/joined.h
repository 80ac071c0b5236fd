/* The kind ccl: each domain adds a linear map of a stage's units to that stage's outputs. */

typedef struct Experts {
    Composer composer;
    const int8_t *weights;
    const float *scale, *bias;
} Experts;

static void read_experts(Reader *reader, const Stage *stage, int domains, Experts *experts) {
    int units = stage->projection.units, rows = domains * stage->forest.outputs;
    read_composer(reader, units, domains, &experts->composer);
    experts->weights = read_banded(reader, domains, stage->forest.outputs, units);
    experts->scale = read_floats(reader, rows);
    experts->bias = read_floats(reader, rows);
}

static void add_experts(const Experts *experts, const Stage *stage, const float *composition,
                        int domains, StageMemory *memory) {
    const int units = stage->projection.units, outputs = stage->forest.outputs;
    for (int domain = 0; domain < domains; domain++) {
        const float *scale = experts->scale + domain * outputs,
                    *bias = experts->bias + domain * outputs;
        if (composition[domain] == 0) continue;
        multiply(experts->weights + domain * banded_size(outputs, units), outputs, memory->units,
                 units, memory->reached);
        for (int i = 0; i < outputs; i++)
            memory->outputs[i] +=
                composition[domain] * ((float)memory->reached[i] * scale[i] + bias[i]);
    }
}
