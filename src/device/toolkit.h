/* Where NVIDIA's CUDA toolkit is, if it is anywhere: the first that exists of $CUDA_ROOT, $CUDA_PATH, $CUDA_DIR,
 * $CUDA_HOME, the home of the nvcc on PATH, /usr/local/cuda and /opt/cuda. Nothing here loads or starts any part of it.
 */
#ifndef LATHE_DEVICE_TOOLKIT_H
#define LATHE_DEVICE_TOOLKIT_H

#include "base/text.h"

/* Its headers, or those that $CUDA_INCLUDE_DIR, $CUDA_INCLUDE or $CUDA_INCLUDE_PATH names; then CCCL's, if apart. */
Strings toolkit_include_dirs(Arena *arena);
Strings toolkit_library_dirs(Arena *arena);
/* What to hand library_load for a name such as "nvrtc": the toolkit's own files, then names for the system to find. */
Strings toolkit_library(Arena *arena, const char *name);
/* A program such as "nvcc", in the toolkit or on PATH; or NULL. */
const char *toolkit_program(Arena *arena, const char *name);

#endif
