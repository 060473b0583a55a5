/* What Lathe has of this header is part of cuda.h. */
#include "cuda.h"
