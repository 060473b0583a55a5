/* Loads the half of the library that is in CUDA, when the first product that is worth it comes on a Hopper GPU. */
#ifndef LATHE_BLAS_KERNELS_H
#define LATHE_BLAS_KERNELS_H

#include "product.h"

/* `microseconds` is the time to beat. */
Verdict run_on_kernels(const BlasProduct *product, double microseconds);

#endif
