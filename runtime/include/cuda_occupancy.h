/* Thrust includes this and uses nothing of it. The calculator is not supported; the runtime's cudaOccupancy... are. */
#include "cuda_runtime.h"
