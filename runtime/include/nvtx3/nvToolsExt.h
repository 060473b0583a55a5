/* The name that this header has had since CUDA 10. */
#include "../nvToolsExt.h"
