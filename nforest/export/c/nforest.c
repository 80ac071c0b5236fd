/* The whole runtime. Compile this file alone: the parts in src/ are its text, each resting on
 * those before it. */

#include "nforest.h"

#include <float.h>
#include <limits.h>
#ifndef NF_FREESTANDING
#include <math.h>
#include <stdlib.h>
#include <string.h>
#endif

/* Foundations */
#include "src/numbers.h"
#include "src/simd.h"
#include "src/frames.h"
#include "src/heap.h"
#include "src/reader.h"
#include "src/pixels.h"

/* The cascade */
#include "src/patch.h"
#include "src/canvas.h"
#include "src/orientations.h"
#include "src/projection.h"
#include "src/forest.h"
#include "src/stage.h"
#include "src/simplex.h"
#include "src/domains.h"
#include "src/cascade.h"

/* The finder */
#include "src/resampling.h"
#include "src/convnet.h"
#include "src/tiles.h"
#include "src/specimens.h"
#include "src/finder.h"

/* The refiner */
#include "src/refiner.h"

/* The interface */
#include "src/model.h"
#include "src/inputs.h"
#include "src/search.h"
#include "src/reporter.h"
#include "src/context.h"
#include "src/finding.h"
#include "src/smoothing.h"
#include "src/glimpse.h"
#include "src/tracks.h"
#include "src/bodies.h"
#include "src/sightings.h"
#include "src/together.h"
#include "src/tracking.h"
