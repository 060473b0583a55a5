/* Carries out BLAS routines on CLBlast, which the first cublasCreate loads.
 *
 * CLBlast takes floats and doubles at positive increments. Any other operand is staged: copied into a dense scratch
 * buffer, and back if it is the output. CLBlast also reads operands whose factor is 0, where BLAS promises not to, so
 * those cases never reach it. */
#include <clblast_c.h>
#include <limits.h>
#include <stdlib.h>

#include "base/library.h"
#include "core/blocks.h"
#include "core/stream.h"
#include "core/transfer.h"
#include "libraries/blas_kernels.h"

/* clang-format off */
#define EACH_ROUTINE(X, S) \
    X(S##scal) X(S##axpy) X(S##dot) X(S##asum) X(S##gemv) X(S##ger) X(S##gemm) X(S##gemmStridedBatched) \
    X(S##trsm) X(S##copy)
/* clang-format on */
#define MEMBER(name) __typeof__(CLBlast##name) *name;
#define SYMBOL(name) {"CLBlast" #name, offsetof(Clblast, name)},

typedef struct {
    EACH_ROUTINE(MEMBER, S)
    EACH_ROUTINE(MEMBER, D)
} Clblast;

static Clblast clblast;

typedef struct {
    BlasBuffer a, b, out, addend, bias;
} BlasBuffers;

const char *lathe_blas_library(void) {
    return "CLBlast";
}

cudaError_t blas_load(void) {
    static const LibrarySymbol symbols[] = {EACH_ROUTINE(SYMBOL, S) EACH_ROUTINE(SYMBOL, D)};
    static const char *names[] = {"libclblast.so.1", "libclblast.so"};
    if (clblast.Dcopy)
        return cudaSuccess;

    Error err;
    if (!library_load("CLBlast (on which cuBLAS calls run)", (Strings){names, COUNT(names)}, symbols, COUNT(symbols),
                      &clblast, &err))
        return report_error(cudaErrorInitializationError, &err);
    return cudaSuccess;
}

#define VECTOR(x) buffers->x.buffer, buffers->x.offset, buffers->x.shape.row_step
#define MATRIX(x) buffers->x.buffer, buffers->x.offset, buffers->x.shape.column_step
#define BATCH(x) MATRIX(x), buffers->x.shape.batch_step
#define TRANSPOSE(x) (buffers->x.shape.is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo)
#define CALL(name, ...)                                                                                                \
    (work->type == CUDA_R_64F ? clblast.D##name(__VA_ARGS__, &queue, event)                                            \
                              : clblast.S##name(__VA_ARGS__, &queue, event))

static CLBlastStatusCode call_clblast(const BlasWork *work, const BlasCall *call, const BlasBuffers *buffers,
                                      cl_event *event) {
    cl_command_queue queue = opencl_work_queue(&work->opencl);
    const CLBlastLayout layout = CLBlastLayoutColMajor;
    double alpha = call->alpha, beta = call->beta;
    size_t m = call->out.rows, n = call->out.columns, k = blas_as_used(call->a).columns;

    switch (call->routine) {
    case BLAS_SCAL:
        return CALL(scal, m, alpha, VECTOR(out));
    case BLAS_COPY:
        return CALL(copy, m, VECTOR(a), VECTOR(out));
    case BLAS_AXPY:
        return CALL(axpy, m, alpha, VECTOR(a), VECTOR(out));
    case BLAS_DOT:
        return CALL(dot, call->a.rows, buffers->out.buffer, buffers->out.offset, VECTOR(a), VECTOR(b));
    case BLAS_ASUM:
        return CALL(asum, call->a.rows, buffers->out.buffer, buffers->out.offset, VECTOR(a));
    case BLAS_GEMV:
        return CALL(gemv, layout, TRANSPOSE(a), call->a.rows, call->a.columns, alpha, MATRIX(a), VECTOR(b), beta,
                    VECTOR(out));
    case BLAS_GER:
        return CALL(ger, layout, m, n, alpha, VECTOR(a), VECTOR(b), MATRIX(out));
    case BLAS_TRSM:
        return CALL(trsm, layout, call->triangle.side == CUBLAS_SIDE_LEFT ? CLBlastSideLeft : CLBlastSideRight,
                    call->triangle.fill == CUBLAS_FILL_MODE_LOWER ? CLBlastTriangleLower : CLBlastTriangleUpper,
                    TRANSPOSE(a),
                    call->triangle.diagonal == CUBLAS_DIAG_UNIT ? CLBlastDiagonalUnit : CLBlastDiagonalNonUnit, m, n,
                    alpha, MATRIX(a), MATRIX(out));
    default:
        break;
    }

    if (work->batches == 1)
        return CALL(gemm, layout, TRANSPOSE(a), TRANSPOSE(b), m, n, k, alpha, MATRIX(a), MATRIX(b), beta, MATRIX(out));
    return CALL(gemmStridedBatched, layout, TRANSPOSE(a), TRANSPOSE(b), m, n, k, alpha, BATCH(a), BATCH(b), beta,
                BATCH(out), work->batches);
}

/* CLBlast's kernels index with ints. */
static bool suits_clblast(const BlasWork *work, BlasBuffer buffer) {
    const BlasOperand *shape = &buffer.shape;
    double last_index = (double)buffer.offset + (shape->rows - 1.0) * (double)shape->row_step +
                        (shape->columns - 1.0) * (double)shape->column_step +
                        (work->batches - 1.0) * (double)shape->batch_step;
    return shape->type == work->type && shape->row_step > 0 && shape->batch_step >= 0 && last_index <= INT_MAX;
}

static cudaError_t stage(BlasWork *work, BlasBuffer *buffer, bool is_read) {
    BlasBuffer original = *buffer;
    if (!original.buffer || suits_clblast(work, original))
        return cudaSuccess;

    TRY(blas_make_scratch(work, original.shape, buffer));
    if (!suits_clblast(work, *buffer))
        return report(cudaErrorNotSupported, "CLBlast takes no operand of more than %d elements", INT_MAX);
    return is_read ? blas_combine(work, *buffer, 1, original, 0) : cudaSuccess;
}

static cudaError_t run_clblast(BlasWork *work, const BlasCall *call, BlasBuffers buffers) {
    TRY(stage(work, &buffers.a, true));
    TRY(stage(work, &buffers.b, true));

    cl_event last_kernel = NULL;
    opencl_work_enter_library(&work->opencl);
    CLBlastStatusCode code = call_clblast(work, call, &buffers, &last_kernel);
    opencl_work_leave_library(&work->opencl, last_kernel);

    if (code <= CLBlastInsufficientMemoryY && code >= CLBlastInvalidMatrixA)
        return cudaErrorInvalidValue;
    if (code)
        return report(cudaErrorLaunchFailure, "CLBlast failed with status %d", code);
    return cudaSuccess;
}

/* GEMV, GER and GEMM: out = alpha * product + beta * addend + bias. */
static cudaError_t run_product(BlasWork *work, BlasCall call, BlasBuffers buffers) {
    BlasBuffer result = buffers.out, addend = buffers.addend.buffer ? buffers.addend : result;
    TRY(stage(work, &buffers.out, false));
    bool is_staged = buffers.out.buffer != result.buffer;
    bool has_product = call.alpha != 0 && blas_as_used(call.a).columns > 0;

    /* CLBlast applies beta itself where it can. Its GEMV would keep a NaN where beta is 0. */
    bool keeps_nan = call.routine == BLAS_GEMV && call.beta == 0;
    if (!has_product || is_staged || keeps_nan || buffers.addend.buffer || buffers.bias.buffer) {
        TRY(blas_combine(work, buffers.out, call.beta, addend, 0));
        call.beta = 1;
    }
    if (buffers.bias.buffer)
        TRY(blas_combine(work, buffers.out, 1, buffers.bias, 1));

    if (has_product)
        TRY(run_clblast(work, &call, buffers));
    return is_staged ? blas_combine(work, result, 1, buffers.out, 0) : cudaSuccess;
}

/* Either operand may be the output itself, so that one is taken first. */
static cudaError_t run_geam(BlasWork *work, const BlasCall *call, const BlasBuffers *buffers) {
    BlasBuffer terms[] = {buffers->a, buffers->b};
    const double factors[] = {call->alpha, call->beta};
    for (size_t i = 0; i < COUNT(terms); i++)
        terms[i].shape = blas_as_used(terms[i].shape);

    if (call->a.pointer == call->out.pointer && call->b.pointer == call->out.pointer)
        return blas_combine(work, buffers->out, call->alpha, terms[0], call->beta);
    size_t first = call->b.pointer == call->out.pointer;
    TRY(blas_combine(work, buffers->out, factors[first], terms[first], 0));
    return blas_combine(work, buffers->out, factors[!first], terms[!first], 1);
}

/* Both are always staged, since CLBlast's solver copies the whole of a buffer up to its operand. */
static cudaError_t run_solver(BlasWork *work, const BlasCall *call, const BlasBuffers *buffers) {
    if (call->alpha == 0)
        return blas_combine(work, buffers->out, 0, buffers->out, 0);

    BlasBuffers dense = {0};
    TRY(blas_make_scratch(work, buffers->a.shape, &dense.a));
    TRY(blas_make_scratch(work, buffers->out.shape, &dense.out));
    TRY(blas_combine(work, dense.a, 1, buffers->a, 0));
    TRY(blas_combine(work, dense.out, 1, buffers->out, 0));

    TRY(run_clblast(work, call, dense));
    return blas_combine(work, buffers->out, 1, dense.out, 0);
}

static cudaError_t run_swap(BlasWork *work, const BlasBuffers *buffers) {
    BlasBuffer kept;
    TRY(blas_make_scratch(work, buffers->out.shape, &kept));
    TRY(blas_combine(work, kept, 1, buffers->out, 0));
    TRY(blas_combine(work, buffers->out, 1, buffers->a, 0));
    return blas_combine(work, buffers->a, 1, kept, 0);
}

/* SCAL, COPY and AXPY. */
static cudaError_t run_elementwise(BlasWork *work, const BlasCall *call, BlasBuffers buffers) {
    if (call->routine == BLAS_AXPY && call->alpha == 0)
        return cudaSuccess;

    BlasBuffer result = buffers.out;
    TRY(stage(work, &buffers.out, call->routine != BLAS_COPY));
    TRY(run_clblast(work, call, buffers));
    return buffers.out.buffer == result.buffer ? cudaSuccess : blas_combine(work, result, 1, buffers.out, 0);
}

static cudaError_t run_routine(BlasWork *work, BlasCall call) {
    const void **const pointers[] = {&call.a.pointer, &call.b.pointer, &call.out.pointer, &call.addend.pointer,
                                     &call.bias.pointer};
    TRY(opencl_work_begin(&work->opencl, pointers, COUNT(pointers)));

    BlasBuffers buffers;
    TRY(blas_find_buffer(work, call.a, &buffers.a));
    TRY(blas_find_buffer(work, call.b, &buffers.b));
    TRY(blas_find_buffer(work, call.out, &buffers.out));
    TRY(blas_find_buffer(work, call.addend, &buffers.addend));
    TRY(blas_find_buffer(work, call.bias, &buffers.bias));

    switch (call.routine) {
    case BLAS_SCAL:
    case BLAS_COPY:
    case BLAS_AXPY:
        return run_elementwise(work, &call, buffers);
    case BLAS_SWAP:
        return run_swap(work, &buffers);
    case BLAS_DOT:
    case BLAS_ASUM:
        return run_clblast(work, &call, buffers);
    case BLAS_NRM2:
    case BLAS_IAMAX:
    case BLAS_IAMIN:
        return blas_reduce(work, call.routine, buffers.out, buffers.a);
    case BLAS_TRSM:
        return run_solver(work, &call, &buffers);
    case BLAS_GEAM:
        return run_geam(work, &call, &buffers);
    default:
        return run_product(work, call, buffers);
    }
}

/* Sets the operand's batch step if its matrices lie evenly spaced in one allocation, as they mostly do. */
static bool find_batch_step(const char *const *pointers, int count, BlasOperand *operand) {
    ptrdiff_t step_bytes = count > 1 ? pointers[1] - pointers[0] : 0;
    ptrdiff_t element_bytes = (ptrdiff_t)blas_element_bytes(operand->type);
    operand->pointer = pointers[0];
    operand->batch_step = step_bytes / element_bytes;

    for (int i = 1; i < count; i++)
        if (pointers[i] - pointers[i - 1] != step_bytes)
            return false;
    return step_bytes % element_bytes == 0 && block_find(pointers[0]) == block_find(pointers[count - 1]);
}

static cudaError_t run_pointer_arrays(BlasWork *work, BlasCall call) {
    BlasOperand *operands[] = {&call.a, &call.b, &call.out};
    const char **arrays[COUNT(operands)];
    bool is_strided = call.routine == BLAS_GEMM; /* CLBlast has batches of no other */
    for (size_t i = 0; i < COUNT(operands); i++) {
        arrays[i] = NEW_ARRAY(&work->opencl.arena, const char *, call.batches);
        if (operands[i]->pointer)
            TRY(copy_now(arrays[i], operands[i]->pointer, call.batches * sizeof(void *)));
        is_strided &= find_batch_step(arrays[i], call.batches, operands[i]);
    }
    if (is_strided)
        return run_routine(work, call);

    work->batches = 1;
    for (int batch = 0; batch < call.batches; batch++) {
        for (size_t i = 0; i < COUNT(operands); i++) {
            operands[i]->pointer = arrays[i][batch];
            operands[i]->batch_step = 0;
        }
        TRY(run_routine(work, call));
    }
    return cudaSuccess;
}

static cudaError_t read_factor(cudaDataType type, bool is_on_device, const void **pointer, double *value) {
    static const Scalar types[] = {[CUDA_R_32F] = SCALAR_F32, [CUDA_R_64F] = SCALAR_F64, [CUDA_R_16F] = SCALAR_F16};
    double copy;
    if (!*pointer)
        return cudaSuccess;

    if (is_on_device)
        TRY(copy_now(&copy, *pointer, blas_element_bytes(type)));
    *value = scalar_load(types[type], is_on_device ? &copy : *pointer).real;
    *pointer = NULL;
    return cudaSuccess;
}

static cudaError_t read_factors(BlasCall *call, bool are_on_device) {
    TRY(read_factor(call->factor_type, are_on_device, &call->alpha_pointer, &call->alpha));
    return read_factor(call->factor_type, are_on_device, &call->beta_pointer, &call->beta);
}

static cudaError_t do_call(Context *context, WorkQueue *queue, const void *bytes) {
    BlasCall call = *(const BlasCall *)bytes;
    TRY(read_factors(&call, true));

    BlasWork work = {{context, queue}, call.factor_type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F, call.batches};
    cudaError_t error = call.has_pointer_arrays ? run_pointer_arrays(&work, call) : run_routine(&work, call);
    opencl_work_end(&work.opencl);
    return error;
}

cudaError_t blas_submit(cublasHandle_t handle, BlasCall *call) {
    if (call->factor_type == CUDA_R_64F && !context_current()->info.has_double)
        return report(cudaErrorNotSupported, "%s has no doubles", context_current()->info.name);

    if (handle->pointer_mode == CUBLAS_POINTER_MODE_HOST)
        TRY(read_factors(call, false));
    return stream_submit(handle->stream, do_call, call, sizeof *call);
}
