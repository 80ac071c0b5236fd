/* The runtime as WebAssembly, for binding.mjs. An instance holds one model, with one context or one
 * tracker. Once those are made, the memory above them takes each call's pixels and numbers.
 *
 * wasm.flags has the compiler's arguments. -O2 would double the size for little speed, and loop
 * strength reduction is off because it makes the module both larger and slower. The hot loops are
 * inlined by name, so little else need be. */

#include "nforest.h"

#include "freestanding.h"
#define NF_FREESTANDING
#include "all.h"

#define EXPORT(name) __attribute__((export_name(#name)))

static struct {
    nf_model *model;
    nf_context *context;
    nf_tracker *tracker;
    nf_image image;
    nf_search search;
    nf_result result;
} held;

EXPORT(allocate) void *wasm_allocate(double size) { return heap_take((uint64_t)size); }
EXPORT(scratch) void *wasm_scratch(double size) { return heap_top((uint64_t)size); }
EXPORT(message) const char *wasm_message(nf_status status) { return nf_message(status); }
EXPORT(info) const nf_info *wasm_info(void) { return nf_model_info(held.model); }
EXPORT(result) const nf_result *wasm_result(void) { return &held.result; }
EXPORT(reset) void wasm_reset(void) { nf_tracker_reset(held.tracker); }

EXPORT(createModel) nf_status wasm_create_model(const void *data, size_t size) {
    return nf_model_create(data, size, &held.model);
}

EXPORT(createContext) nf_status wasm_create_context(int capacity) {
    return nf_context_create(held.model, capacity, &held.context);
}

EXPORT(createTracker)
nf_status wasm_create_tracker(int capacity, double min_confidence, int smooths, int find,
                              int shares, int count) {
    const nf_tracking options = {min_confidence, smooths, find, shares, held.search, count};
    return nf_tracker_create(held.model, capacity, &options, &held.tracker);
}

/* A negative `min_score` stands for the default. */
EXPORT(setSearch) void wasm_set_search(double smallest, double min_score, int most, int rotated) {
    const nf_search search = {smallest, min_score, most, rotated};
    held.search = search;
    if (min_score < 0) held.search.min_score = nf_default_search(held.model).min_score;
}

EXPORT(setImage)
void wasm_set_image(const uint8_t *pixels, int width, int height, int channels, int stride) {
    const nf_image image = {pixels, width, height, channels, stride};
    held.image = image;
}

EXPORT(find) nf_status wasm_find(void) {
    return nf_find(held.context, &held.image, &held.search, &held.result);
}

EXPORT(fit) nf_status wasm_fit(const float *boxes, int count) {
    return nf_fit(held.context, &held.image, boxes, count, &held.result);
}

EXPORT(refit) nf_status wasm_refit(const float *points, int count) {
    return nf_refit(held.context, &held.image, points, count, &held.result);
}

EXPORT(track) nf_status wasm_track(const float *boxes, int count) {
    return nf_track(held.tracker, &held.image, boxes, count, &held.result);
}
