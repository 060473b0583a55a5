/* All that CUDA has under this name is part of cuda_runtime.h. */
#include "cuda_runtime.h"
