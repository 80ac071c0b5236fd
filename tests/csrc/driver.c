/* Obeys the commands of tests/drivers.py with the C runtime, and answers each with a line of JSON.
 */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long allocations, failing_at = -1;

static void *counted_calloc(size_t count, size_t size) {
    return allocations++ == failing_at ? NULL : calloc(count, size);
}

#define NF_CALLOC counted_calloc
#define NF_FREE free
#include "nforest.c"

enum { THREADS = 4 };
static nf_model *the_model;
static nf_context *the_context;
static nf_tracker *the_tracker;
static nf_image the_image;
static uint8_t *the_pixels;
static int the_capacity;

static double number(void) {
    double value;
    if (scanf("%lf", &value) != 1) exit(2);
    return value;
}

/* Blocks have their exact sizes, so that the sanitiser sees any read past one. */
static float *numbers(int count) {
    float *values = (float *)malloc(count * sizeof(float));
    for (int i = 0; i < count; i++) values[i] = (float)number();
    return values;
}

static uint8_t *named_file(size_t *size) {
    char name[100];
    FILE *file = scanf("%99s", name) == 1 ? fopen(name, "rb") : NULL;
    if (!file || fseek(file, 0, SEEK_END)) exit(2);
    uint8_t *bytes = (uint8_t *)malloc(*size = ftell(file));
    rewind(file);
    if (fread(bytes, 1, *size, file) != *size || fclose(file)) exit(2);
    return bytes;
}

static void print_floats(const char *name, const float *values, int count) {
    printf("\"%s\": %s", name, values ? "[" : "null");
    for (int i = 0; values && i < count; i++)
        if (isnan(values[i])) printf("null%s", i + 1 < count ? "," : "]");
        else printf("%.9g%s", values[i], i + 1 < count ? "," : "]");
    printf(", ");
}

static void print_shapes(nf_result result) {
    const nf_info *info = nf_model_info(the_model);
    for (int i = 0; i < result.count; i++) {
        const nf_shape *shape = &result.shapes[i];
        printf(i ? ", {" : "{");
        print_floats("points", shape->points, 2 * info->landmarks);
        print_floats("error", shape->error, info->landmarks);
        print_floats("visibility", shape->visibility, info->landmarks);
        print_floats("likelihood", shape->likelihood, info->landmarks);
        print_floats("composition", shape->composition, info->domains);
        const float angles[] = {shape->pose.yaw, shape->pose.pitch, shape->pose.roll};
        print_floats("pose", shape->transform ? angles : NULL, 3);
        print_floats("transform", shape->transform, 16);
        print_floats("depth", shape->depth, info->landmarks);
        print_floats("score", shape->score < 0 ? NULL : &shape->score, 1);
        if (shape->id >= 0) printf("\"id\": %d, ", shape->id);
        printf("\"confidence\": %.9g}", shape->confidence);
    }
}

static void close_model(void) {
    nf_tracker_free(the_tracker), nf_context_free(the_context), nf_model_free(the_model);
    the_tracker = NULL, the_context = NULL, the_model = NULL;
}

static nf_status open_model(void) {
    size_t size;
    uint8_t *data = named_file(&size);
    close_model();
    the_capacity = (int)number();
    nf_status status = nf_model_create(data, size, &the_model);
    free(data);
    return status ? status : nf_context_create(the_model, the_capacity, &the_context);
}

static void open_image(void) {
    size_t size;
    free(the_pixels);
    the_image.pixels = the_pixels = named_file(&size);
    the_image.width = (int)number(), the_image.height = (int)number();
    the_image.channels = (int)number(), the_image.stride = (ptrdiff_t)number();
    if (the_image.stride < 0) the_image.pixels -= the_image.stride * (the_image.height - 1);
}

static nf_search read_search(void) {
    nf_search search = nf_default_search(the_model);
    search.smallest = number();
    double min_score = number();
    if (min_score != -1) search.min_score = min_score;
    search.most = (int)number(), search.rotated = (int)number();
    return search;
}

static nf_status open_tracker(void) {
    nf_tracking options = nf_default_tracking(the_model);
    options.search = read_search();
    options.min_confidence = number(), options.smooth = (int)number();
    options.find = (int)number(), options.shares = (int)number();
    options.count = (int)number();
    nf_tracker_free(the_tracker);
    return nf_tracker_create(the_model, the_capacity, &options, &the_tracker);
}

static nf_status run_on_rows(const char *command, nf_result *result) {
    int count = (int)number();
    float *rows = numbers(count * (int)number());
    nf_status status =
        !strcmp(command, "fit")     ? nf_fit(the_context, &the_image, rows, count, result)
        : !strcmp(command, "refit") ? nf_refit(the_context, &the_image, rows, count, result)
                                    : nf_track(the_tracker, &the_image, rows, count, result);
    free(rows);
    return status;
}

typedef struct Job {
    pthread_t thread;
    nf_context *context;
    nf_result result;
} Job;

static void *find_often(void *job) {
    for (int i = 0; i < 3; i++)
        nf_find(((Job *)job)->context, &the_image, NULL, &((Job *)job)->result);
    return NULL;
}

static void find_in_threads(void) {
    Job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) nf_context_create(the_model, 1, &jobs[i].context);
    for (int i = 0; i < THREADS; i++) pthread_create(&jobs[i].thread, NULL, find_often, &jobs[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(jobs[i].thread, NULL);
        if (i) printf(", ");
        print_shapes(jobs[i].result);
        nf_context_free(jobs[i].context);
    }
}

/* NF_NULL_POINTER if every one of these calls says so. */
static nf_status pass_nulls(void) {
    const float box[4] = {0, 0, 9, 9};
    nf_image empty = the_image;
    nf_result result;
    nf_model *model;
    nf_context *context;
    nf_tracker *tracker;
    empty.pixels = NULL;
    const nf_status all[] = {
        nf_model_create(NULL, 99, &model),
        nf_model_create(box, sizeof box, NULL),
        nf_context_create(NULL, 1, &context),
        nf_context_create(the_model, 1, NULL),
        nf_tracker_create(NULL, 1, NULL, &tracker),
        nf_tracker_create(the_model, 1, NULL, NULL),
        nf_find(NULL, &the_image, NULL, &result),
        nf_find(the_context, NULL, NULL, &result),
        nf_find(the_context, &empty, NULL, &result),
        nf_find(the_context, &the_image, NULL, NULL),
        nf_fit(the_context, &the_image, NULL, 1, &result),
        nf_refit(the_context, &the_image, NULL, 1, &result),
        nf_track(NULL, &the_image, box, 1, &result),
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i] != NF_NULL_POINTER) return all[i];
    return NF_NULL_POINTER;
}

static nf_status obey(const char *command, nf_result *result) {
    if (!strcmp(command, "model")) return open_model();
    if (!strcmp(command, "tracker")) return open_tracker();
    if (!strcmp(command, "nulls")) return pass_nulls();
    if (!strcmp(command, "find")) {
        nf_search search = read_search();
        return nf_find(the_context, &the_image, &search, result);
    }
    if (!strcmp(command, "image")) open_image();
    else if (!strcmp(command, "reset")) nf_tracker_reset(the_tracker);
    else if (!strcmp(command, "threads")) find_in_threads();
    else if (!strcmp(command, "starve")) failing_at = allocations + (long)number();
    else return run_on_rows(command, result);
    return NF_OK;
}

int main(void) {
    for (char command[20]; scanf("%19s", command) == 1; fflush(stdout)) {
        const long before = allocations;
        nf_result result = {NULL, 0};
        printf("{\"shapes\": [");
        nf_status status = obey(command, &result);
        print_shapes(result);
        printf("], \"allocations\": %ld, ", allocations - before);
        printf("\"problem\": \"%s\"}\n", status ? nf_message(status) : "");
    }
    close_model();
    free(the_pixels);
    return 0;
}
