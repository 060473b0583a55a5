/* What Lathe has of this header is part of cuda_fp16.h. */
#include "cuda_fp16.h"
