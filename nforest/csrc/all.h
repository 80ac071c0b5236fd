/* The whole engine, as one text. Each part rests on those before it. */

#include "nforest.h"

#include <float.h>
#include <limits.h>
#ifndef NF_FREESTANDING
#include <math.h>
#include <stdlib.h>
#include <string.h>
#endif

/* In WebAssembly, the parts that take little of the time are compiled for size alone. */
#ifdef __wasm__
#define BEGIN_SMALL _Pragma("clang attribute push(__attribute__((minsize)), apply_to = function)")
#define END_SMALL _Pragma("clang attribute pop")
#else
#define BEGIN_SMALL
#define END_SMALL
#endif

/* clang-format off */
#include "numbers.h"
#include "simd/vectors.h"
BEGIN_SMALL
#include "frames.h"
#include "heap.h"
#include "archive.h"
END_SMALL
#include "matrices.h"
#include "pixels.h"
#include "deep_images.h"
#include "resampling.h"
#include "convnet.h"
#include "projection.h"
#include "forest.h"

#include "cascade/patch.h"
#include "cascade/orientations.h"
#include "cascade/stage.h"
BEGIN_SMALL
#include "cascade/doubt.h"
#include "ccl/simplex.h"
#include "ccl/composer.h"
#include "ccl/joined.h"
#include "ccl/local_features.h"
#include "ccl/pixel.h"
#include "heatmaps/network.h"
#include "heatmaps/links.h"
#include "heatmaps/heatmaps.h"
#include "cascade/cascade.h"
#include "cascade/refiner.h"

#include "finder/tiles.h"
#include "finder/specimens.h"
#include "finder/finder.h"

#include "depth.h"
#include "pose.h"
#include "spec.h"
#include "inputs.h"
#include "engine.h"
#include "model.h"

#include "tracking/smoothing.h"
#include "tracking/tracks.h"
#include "tracking/detections.h"
#include "tracking/identities.h"
#include "tracking/changes.h"
#include "tracking/tracker.h"
END_SMALL
