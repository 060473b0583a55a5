/* Floats that are converted to an integer type which cannot hold them, as in `int best = -INFINITY`.
 *
 * C++ leaves that undefined. nvcc gives what the GPU's instruction gives, and programs rely on it; clang drops the code
 * that uses the value, wherever it learns that the float is a constant. Told to saturate, it keeps the value, but its
 * conversions get slower, and differ from the GPU's for NaN and for types under 32 bits. So each of those is replaced
 * by the GPU's instruction, which the optimiser cannot see into, and by the same result for a constant. */
#ifndef LATHE_COMPILE_CLANG_FLOAT_CONVERSIONS_H
#define LATHE_COMPILE_CLANG_FLOAT_CONVERSIONS_H

#include "base/text.h"

#define SATURATING_CONVERSIONS_FLAG "-fno-strict-float-cast-overflow"

/* For unoptimised IR that was made with the flag. */
const char *convert_floats_as_nvcc(Arena *arena, const char *ir);

#endif
