/* BLAS operands as OpenCL buffers, and the kernels of blas.cl over them. */
#ifndef LATHE_RUNTIME_LIBRARIES_BLAS_KERNELS_H
#define LATHE_RUNTIME_LIBRARIES_BLAS_KERNELS_H

#include "libraries/blas.h"
#include "libraries/opencl_work.h"

typedef struct {
    BlasOperand shape; /* its pointer is no longer used */
    cl_mem buffer;
    size_t offset; /* of the first element, in elements */
} BlasBuffer;

/* One routine's work on a device. */
typedef struct {
    OpenClWork opencl;
    cudaDataType type; /* that it computes in */
    int batches;
} BlasWork;

cudaError_t blas_find_buffer(BlasWork *work, BlasOperand operand, BlasBuffer *found);
/* Dense, of the work's type, with the operand's sizes. */
cudaError_t blas_make_scratch(BlasWork *work, BlasOperand like, BlasBuffer *scratch);

/* to = alpha * from + beta * to, over the sizes of `to`. A side whose factor is 0 is not read. */
cudaError_t blas_combine(BlasWork *work, BlasBuffer to, double alpha, BlasBuffer from, double beta);
/* For BLAS_NRM2, BLAS_IAMAX and BLAS_IAMIN. */
cudaError_t blas_reduce(BlasWork *work, BlasRoutine routine, BlasBuffer result, BlasBuffer vector);

#endif
