/* What Lathe has of this header is part of curand_kernel.h. */
#include "curand_kernel.h"
