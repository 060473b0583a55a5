/* The primitives are all that Lathe has of this header. */
#include "cuda_pipeline_primitives.h"
