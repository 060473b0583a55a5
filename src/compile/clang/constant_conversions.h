/* Float constants that are converted to an integer type which cannot hold them, as in `int best = -INFINITY`.
 *
 * C++ leaves that undefined. nvcc gives the nearest integer, as the GPU does, and programs rely on it; clang drops the
 * code that uses the value. Clang can be told to saturate every conversion, but that slows those of variables. So it is
 * told to only in a second run, whose IR then gets its ordinary conversions back. */
#ifndef LATHE_COMPILE_CLANG_CONSTANT_CONVERSIONS_H
#define LATHE_COMPILE_CLANG_CONSTANT_CONVERSIONS_H

#include "base/text.h"

#define SATURATING_CONVERSIONS_FLAG "-fno-strict-float-cast-overflow"

/* Whether any of these source files names a float that is too large for an int, or has a negative one just after an
 * unsigned type. That makes the second run worth its time. */
bool names_unfit_float(Arena *arena, Strings files);

/* For unoptimised IR that was made with the flag. Sets `has_folded` if it held such a conversion. */
const char *fold_constant_conversions(Arena *arena, const char *ir, bool *has_folded);

#endif
