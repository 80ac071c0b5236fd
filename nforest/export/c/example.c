/* Prints "x y x y ..." for each shape in a binary PGM or PPM photo. model.bin lies beside it.
 *
 *     example PHOTO [REPEATS [LEFT TOP RIGHT BOTTOM]]
 *
 * It finds the shapes, or fits one in the box. REPEATS does that many times, for timing.
 */

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nforest.h"

enum { CAPACITY = 1000 };

static void fail(const char *subject, const char *problem) {
    fprintf(stderr, "example: %s: %s\n", subject, problem);
    exit(1);
}

static void check(const char *subject, nf_status status) {
    if (status != NF_OK) fail(subject, nf_message(status));
}

/* The bytes are followed by a zero. */
static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    char *bytes = NULL;
    if (!file) fail(path, "it cannot be opened");
    *size = 0;
    for (size_t room = 1 << 20; !feof(file); room *= 2) {
        bytes = (char *)realloc(bytes, room + 1);
        if (!bytes) fail(path, nf_message(NF_NO_MEMORY));
        *size += fread(bytes + *size, 1, room - *size, file);
        bytes[*size] = 0;
        if (ferror(file)) fail(path, "it cannot be read");
    }
    fclose(file);
    return bytes;
}

static nf_model *load_beside(const char *program) {
    char path[4096];
    size_t size, folder = strlen(program);
    nf_model *model;
    while (folder && !strchr("/\\", program[folder - 1])) folder--;
    snprintf(path, sizeof path, "%.*smodel.bin", (int)folder, program);
    char *data = read_file(path, &size);
    check(path, nf_model_create(data, size, &model));
    free(data);
    return model;
}

/* The next number of a header, after any spaces and comments; 0 if there is none. */
static int header_number(char **next) {
    while (isspace((unsigned char)**next) || **next == '#')
        *next += **next == '#' ? strcspn(*next, "\r\n") : 1;
    long value = strtol(*next, next, 10);
    return value > 0 && value <= 500000000 ? (int)value : 0;
}

static nf_image parse_photo(const char *path, char *bytes, size_t size) {
    nf_image image;
    char *next = bytes + 2;
    if (size < 2 || bytes[0] != 'P' || (bytes[1] != '5' && bytes[1] != '6'))
        fail(path, "it is not a binary PGM or PPM file");
    image.channels = bytes[1] == '5' ? 1 : 3;
    image.width = header_number(&next);
    image.height = header_number(&next);
    if (header_number(&next) != 255 || !image.width || !image.height ||
        !isspace((unsigned char)*next++))
        fail(path, "its header must give a width, a height and a largest value of 255");
    image.pixels = (const uint8_t *)next;
    image.stride = (ptrdiff_t)image.width * image.channels;
    if ((bytes + size - next) / image.stride < image.height) fail(path, "it is cut short");
    return image;
}

static double number(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end) fail(text, "it is not a number");
    return value;
}

static void print_shapes(nf_result result, int landmarks) {
    for (int shape = 0; shape < result.count; shape++)
        for (int i = 0; i < 2 * landmarks; i++)
            printf("%.3f%c", result.shapes[shape].points[i], i + 1 < 2 * landmarks ? ' ' : '\n');
}

int main(int count, char **arguments) {
    if (count != 2 && count != 3 && count != 7)
        fail("usage", "PHOTO [REPEATS [LEFT TOP RIGHT BOTTOM]]");
    const char *path = arguments[1];
    const double repeats = count > 2 ? number(arguments[2]) : 1;
    if (!(repeats >= 1 && repeats <= 1e9)) fail(arguments[2], "REPEATS must be from 1 to 1e9");
    float box[4] = {0, 0, 0, 0};
    for (int i = 3; i < count; i++) box[i - 3] = (float)number(arguments[i]);

    size_t size;
    char *bytes = read_file(path, &size);
    nf_image image = parse_photo(path, bytes, size);
    nf_model *model = load_beside(arguments[0]);
    nf_context *context;
    nf_result result = {NULL, 0};
    check(path, nf_context_create(model, CAPACITY, &context));
    for (long i = 0; i < (long)repeats; i++)
        check(path, count == 7 ? nf_fit(context, &image, box, 1, &result)
                               : nf_find(context, &image, NULL, &result));
    print_shapes(result, nf_model_info(model)->landmarks);

    nf_context_free(context);
    nf_model_free(model);
    free(bytes);
    return 0;
}
