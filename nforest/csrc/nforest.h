/* nforest in C99: find, fit and follow shapes. Compile nforest.c, and give it model.bin.
 *
 * Points are (x, y) in the image's pixels, counted from 0, with pixel centres on whole numbers.
 * Only the three `create` functions allocate. A model never changes, so threads may share it.
 * A context or a tracker serves one thread at a time, and its model must outlive it.
 */
#ifndef NFOREST_H
#define NFOREST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nf_status {
    NF_OK,
    NF_NO_MEMORY,
    NF_NULL_POINTER,
    NF_NOT_A_MODEL,
    NF_OTHER_VERSION,
    NF_DAMAGED_MODEL,
    NF_BAD_IMAGE,
    NF_BAD_STRIDE,
    NF_BAD_BOX,
    NF_BAD_START,
    NF_OUTSIDE_IMAGE,
    NF_BAD_COUNT,
    NF_BAD_OPTION,
    NF_NO_FINDER,
    NF_NOT_FINITE /* only of Python's images, which may hold floats */
} nf_status;

/* What went wrong and what to do about it, as a string that is never freed. */
const char *nf_message(nf_status status);

/* ---- Models ---- */

typedef struct nf_model nf_model;

typedef struct nf_group {
    const char *name; /* such as "left_eye" */
    const int32_t *landmarks;
    int count;
} nf_group;

/* Text is UTF-8. All of it lives as long as the model. */
typedef struct nf_info {
    int landmarks;
    int domains; /* the length of a composition; 0 for a kind that has none */
    int finds;   /* whether nf_find works, so that no boxes are needed */
    int group_count;
    const nf_group *groups;
    const char *const *names; /* one for each landmark */
    const char *terms;        /* on which the model may be used; empty if it states none */
    int face;                 /* whether it is a model of faces */
    int connection_count;
    const nf_group *connections; /* for drawing: a group's landmarks are joined two by two */
} nf_info;

/* Check and copy the bytes of model.bin, which may be freed afterwards. */
nf_status nf_model_create(const void *data, size_t size, nf_model **model);
void nf_model_free(nf_model *model);
const nf_info *nf_model_info(const nf_model *model);

/* ---- Images and results ---- */

/* Bytes, which are read in place. Of a YUV frame, pass the Y plane as grey. */
typedef struct nf_image {
    const uint8_t *pixels; /* the top left pixel */
    int width, height;
    int channels;     /* 1 grey, 2 grey and alpha, 3 RGB or BGR, 4 RGBA or BGRA */
    ptrdiff_t stride; /* bytes from a row to the one below it; negative in a bottom-up bitmap */
} nf_image;

/* Degrees, which are 0 for an upright face that looks at the camera. Positive yaw looks to the
 * image's left, positive pitch looks up, and positive roll leans clockwise. */
typedef struct nf_pose {
    float yaw, pitch, roll;
} nf_pose;

typedef struct nf_shape {
    const float *points;      /* x, y for each landmark */
    const float *error;       /* each landmark's expected distance from the truth, in pixels */
    const float *visibility;  /* each landmark's probability; NULL if the labels had none */
    const float *composition; /* each domain's weight; NULL for a kind that has none */
    const float *likelihood;  /* that each landmark is visible and in place; 0 outside the image */
    float confidence;         /* the probability that the fit is good */
    float score;              /* the probability that the specimen is there; -1 unless found */
    int id;                   /* the same in every frame; -1 unless tracked */
    const float *depth;       /* each landmark's, in pixels, growing away; NULL if unlearned */
    /* 4 by 4, row by row, from a head to the camera in millimetres: x right, y down and z away.
     * The focal length is taken to be the image's longer side. NULL unless it is a face. */
    const float *transform;
    nf_pose pose; /* NaN, as the transform is, for a lost face or one whose pose cannot be told */
} nf_shape;

/* It belongs to the context or tracker that filled it, and lasts until the next call on that.
 * After a failure it is empty. */
typedef struct nf_result {
    const nf_shape *shapes;
    int count;
} nf_result;

/* ---- Single photos ---- */

typedef struct nf_context nf_context;

/* Working memory for images of any size, and room for `capacity` shapes (1 to 100,000). */
nf_status nf_context_create(const nf_model *model, int capacity, nf_context **context);
void nf_context_free(nf_context *context);

/* Start from nf_default_search: a zeroed one has a min_score of 0, and so keeps false shapes. */
typedef struct nf_search {
    double smallest;  /* the width in pixels to search down to; 0 for the finder's own */
    double min_score; /* the lowest score to give */
    int most;         /* the most shapes to give, up to the context's capacity; 0 for that */
    int rotated;      /* look at every angle, and not only within 45 degrees of upright */
} nf_search;

nf_search nf_default_search(const nf_model *model);

/* The specimens in an image, best first. `search` may be NULL, for the defaults.
 * A whole-photo model gives one shape, unless the image is blank. */
nf_status nf_find(nf_context *context, const nf_image *image, const nf_search *search,
                  nf_result *result);

/* A shape for each of `count` boxes. A box is four numbers: left, top, right and bottom. */
nf_status nf_fit(nf_context *context, const nf_image *image, const float *boxes, int count,
                 nf_result *result);

/* A shape from the pose of each of `count` earlier shapes, which have x, y for each landmark. */
nf_status nf_refit(nf_context *context, const nf_image *image, const float *points, int count,
                   nf_result *result);

/* ---- Video ---- */

typedef struct nf_tracker nf_tracker;

/* The default `min_confidence`: 0.2, but a face under that is kept while it is found. */
enum { NF_UNLESS_FOUND = -1 };

typedef struct nf_tracking {
    double min_confidence; /* a track is lost while its confidence is under this */
    int smooth;            /* steady the points */
    int find;              /* find new specimens; on by default if the model can */
    int shares; /* as Python's `detect_every`: a lower one finds newcomers sooner, at more cost */
    nf_search search;
    int count; /* if not 0, every result has the ids 0 to count - 1; a lost one's points are NaN */
} nf_tracking;

nf_tracking nf_default_tracking(const nf_model *model);

/* For one video, with up to `capacity` tracks at once. `options` may be NULL, for the defaults. */
nf_status nf_tracker_create(const nf_model *model, int capacity, const nf_tracking *options,
                            nf_tracker **tracker);
void nf_tracker_free(nf_tracker *tracker);

/* Forget every track, as at a cut. */
void nf_tracker_reset(nf_tracker *tracker);

/* The shapes in the next frame, oldest track first. Boxes, if `count` is not 0, take the place of
 * this frame's search: each starts a track, unless its specimen has one. */
nf_status nf_track(nf_tracker *tracker, const nf_image *image, const float *boxes, int count,
                   nf_result *result);

#ifdef __cplusplus
}
#endif

#endif
