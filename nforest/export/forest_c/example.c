/* Predict one row, whose cells are the arguments: ./example model.bin 41.5 cook "" */

#include "nforest_tabular.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static nf_forest *load(const char *path) {
    nf_forest *forest;
    FILE *file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    void *data = size >= 0 ? malloc((size_t)size + 1) : NULL;
    if (!data) fail(path, "it cannot be read");
    rewind(file);
    const nf_status status = nf_forest_create(data, fread(data, 1, (size_t)size, file), &forest);
    free(data);
    fclose(file);
    if (status) fail(path, nf_forest_message(status));
    return forest;
}

/* Empty text is a gap. */
static double read_cell(const nf_column *column, const char *text) {
    char *end;
    if (column && strcmp(column->kind, "category") == 0) return nf_forest_level(column, text);
    const double value = strtod(text, &end);
    if (*end) fail(text, "it is not a number");
    return *text ? value : NAN;
}

int main(int count, char **arguments) {
    if (count < 2) fail("usage", "example model.bin CELL...");
    nf_forest *forest = load(arguments[1]);
    const nf_forest_info *info = nf_forest_describe(forest);
    if (count - 2 != info->inputs) {
        fprintf(stderr, "give %d cells\n", info->inputs);
        for (int i = 0; info->columns && i < info->inputs; i++)
            fprintf(stderr, "%s (%s)\n", info->columns[i].name, info->columns[i].kind);
        nf_forest_free(forest);
        return 1;
    }
    double *row = (double *)calloc((size_t)info->inputs + info->outputs, sizeof *row);
    if (!row) fail("the row", nf_forest_message(NF_NO_MEMORY));
    double *outputs = row + info->inputs;
    for (int i = 0; i < info->inputs; i++)
        row[i] = read_cell(info->columns ? &info->columns[i] : NULL, arguments[i + 2]);
    const nf_status status = nf_forest_predict(forest, row, 1, outputs);
    if (status) fail("the row", nf_forest_message(status));
    for (int i = 0; i < info->outputs; i++) printf("%.17g\n", outputs[i]);
    free(row);
    nf_forest_free(forest);
    return 0;
}
