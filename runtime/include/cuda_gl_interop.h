/* OpenGL buffers cannot be shared with kernels. Programs that only include this header still build. */
#include "cuda_runtime.h"
