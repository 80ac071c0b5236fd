/* Compile this file alone, with nforest.h and src/ beside it. */

#include "src/all.h"
