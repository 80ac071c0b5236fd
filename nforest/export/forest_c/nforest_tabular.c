/* Compile this file alone, with nforest_tabular.h, nforest.h and src/ beside it. */

#include "nforest_tabular.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__) /* the first files serve landmark models too */
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

/* clang-format off */
#include "src/numbers.h"
#include "src/simd/vectors.h"
#include "src/frames.h"
#include "src/heap.h"
#include "src/archive.h"
#include "src/tabular/network.h"
