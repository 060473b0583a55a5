/* What Lathe has of this header is part of cublas_v2.h. */
#include "cublas_v2.h"
