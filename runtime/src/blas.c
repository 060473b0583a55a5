/* cuBLAS on CLBlast, which is loaded by the first cublasCreate. Every routine becomes a Call, so that a capturing
 * stream can keep it. */
#include <clblast_c.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "cublas_v2.h"
#include "runtime.h"

/* clang-format off */
#define EACH_ROUTINE(X, S) \
    X(S##scal) X(S##copy) X(S##axpy) X(S##dot) X(S##nrm2) X(S##asum) X(S##gemv) X(S##gemm) X(S##gemmStridedBatched)
/* clang-format on */
#define MEMBER(name) __typeof__(CLBlast##name) *name;
#define SYMBOL(name) {"CLBlast" #name, offsetof(Clblast, name)},

typedef struct {
    EACH_ROUTINE(MEMBER, S)
    EACH_ROUTINE(MEMBER, D)
} Clblast;

static Clblast clblast;

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    void *scratch; /* device memory for a result that the host is to get */
};

typedef enum { SCAL, COPY, AXPY, DOT, NRM2, ASUM, GEMV, GEMM } Routine;

typedef struct {
    const void *pointer;
    int step;         /* a vector's increment, or a matrix's leading dimension */
    long long stride; /* between the matrices of a batch */
    cublasOperation_t operation;
    cl_mem buffer; /* these two are found just before the call */
    size_t offset;
} Operand;

/* The routine reads a and b, and writes c. */
typedef struct {
    Routine routine;
    size_t element_bytes;
    int m, n, k, batches;
    const void *factors[2]; /* alpha and beta; NULL once `values` has them */
    double values[2];
    Operand a, b, c;
} Call;

const char *lathe_blas_library(void) {
    return "CLBlast";
}

static cudaError_t load_clblast(void) {
    static const LibrarySymbol symbols[] = {EACH_ROUTINE(SYMBOL, S) EACH_ROUTINE(SYMBOL, D)};
    static const char *names[] = {"libclblast.so.1", "libclblast.so"};
    Error err;
    return clblast.DgemmStridedBatched ||
                   library_load("CLBlast (on which cuBLAS calls run)", (Strings){names, COUNT(names)}, symbols,
                                COUNT(symbols), &clblast, &err)
               ? cudaSuccess
               : report_error(cudaErrorInitializationError, &err);
}

static cublasStatus_t status_of(cudaError_t error) {
    return !error                               ? CUBLAS_STATUS_SUCCESS
           : error == cudaErrorInvalidValue     ? CUBLAS_STATUS_INVALID_VALUE
           : error == cudaErrorNotSupported     ? CUBLAS_STATUS_NOT_SUPPORTED
           : error == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
                                                : CUBLAS_STATUS_EXECUTION_FAILED;
}

static cudaError_t read_factors(Call *call, bool is_on_device) {
    for (size_t i = 0; i < COUNT(call->factors); i++) {
        union {
            float single;
            double wide;
        } value;
        if (!call->factors[i])
            continue;
        if (is_on_device)
            TRY(cudaMemcpyAsync(&value, call->factors[i], call->element_bytes, cudaMemcpyDefault, INTERNAL_STREAM));
        else
            memcpy(&value, call->factors[i], call->element_bytes);
        call->values[i] = call->element_bytes == sizeof(float) ? value.single : value.wide;
        call->factors[i] = NULL;
    }
    return cudaSuccess;
}

/* CLBlast's kernels hold offsets in an int, so an operand that lies far into its buffer gets a sub-buffer. The caller
 * releases the buffer either way. */
static cudaError_t find_operand(Context *context, size_t element_bytes, Operand *operand) {
    enum { SUB_BUFFER_ALIGNMENT = 4096, FAR_BYTES = 1 << 30 };
    size_t offset_bytes, size_bytes;
    cl_mem whole = translated_buffer(context->device, (uintptr_t)operand->pointer, &offset_bytes);
    REQUIRE(whole && offset_bytes % element_bytes == 0);
    cl_buffer_region region = {offset_bytes < FAR_BYTES ? 0
                                                        : offset_bytes / SUB_BUFFER_ALIGNMENT * SUB_BUFFER_ALIGNMENT};
    cl_int code = opencl.GetMemObjectInfo(whole, CL_MEM_SIZE, sizeof size_bytes, &size_bytes, NULL);
    region.size = size_bytes - region.origin;
    if (region.origin)
        operand->buffer = opencl.CreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    else
        opencl.RetainMemObject(operand->buffer = whole);
    operand->offset = (offset_bytes - region.origin) / element_bytes;
    Error err;
    return opencl_check(code, "pass a buffer to CLBlast", &err) ? cudaSuccess : report_error(cudaErrorUnknown, &err);
}

#define VECTOR(x) c->x.buffer, c->x.offset, c->x.step
#define TRANSPOSE(x) (c->x.operation == CUBLAS_OP_N ? CLBlastTransposeNo : CLBlastTransposeYes)
#define RUN(name, ...)                                                                                                 \
    (c->element_bytes == sizeof(float) ? clblast.S##name(__VA_ARGS__, &queue, event)                                   \
                                       : clblast.D##name(__VA_ARGS__, &queue, event))

static CLBlastStatusCode run(const Call *c, cl_command_queue queue, cl_event *event) {
    double alpha = c->values[0], beta = c->values[1];
    switch (c->routine) {
    case SCAL:
        return RUN(scal, c->n, alpha, VECTOR(c));
    case COPY:
        return RUN(copy, c->n, VECTOR(a), VECTOR(c));
    case AXPY:
        return RUN(axpy, c->n, alpha, VECTOR(a), VECTOR(c));
    case DOT:
        return RUN(dot, c->n, c->c.buffer, c->c.offset, VECTOR(a), VECTOR(b));
    case NRM2:
        return RUN(nrm2, c->n, c->c.buffer, c->c.offset, VECTOR(a));
    case ASUM:
        return RUN(asum, c->n, c->c.buffer, c->c.offset, VECTOR(a));
    case GEMV:
        return RUN(gemv, CLBlastLayoutColMajor, TRANSPOSE(a), c->m, c->n, alpha, VECTOR(a), VECTOR(b), beta, VECTOR(c));
    default:
        break;
    }
    if (c->batches == 1)
        return RUN(gemm, CLBlastLayoutColMajor, TRANSPOSE(a), TRANSPOSE(b), c->m, c->n, c->k, alpha, VECTOR(a),
                   VECTOR(b), beta, VECTOR(c));
    return RUN(gemmStridedBatched, CLBlastLayoutColMajor, TRANSPOSE(a), TRANSPOSE(b), c->m, c->n, c->k, alpha,
               VECTOR(a), c->a.stride, VECTOR(b), c->b.stride, beta, VECTOR(c), c->c.stride, c->batches);
}

/* CLBlast gives the event of a routine's last kernel only, so a marker shows the device's timer where it began. */
static cudaError_t run_timed(Context *context, const Call *call) {
    OpenClDevice *device = opencl_device(context->device);
    cl_event start = NULL, end = NULL;
    if (device->is_timing && !opencl.EnqueueMarkerWithWaitList(device->queue, 0, NULL, &start))
        opencl_time_event(device, start);
    context_note_work(context);
    rand_set_aside();
    CLBlastStatusCode code = run(call, device->queue, &end);
    rand_restore(true);
    if (end)
        opencl_time_event(device, end);
    if (code <= CLBlastInsufficientMemoryY && code >= CLBlastInvalidMatrixA)
        return cudaErrorInvalidValue;
    return code ? report(cudaErrorLaunchFailure, "CLBlast failed with status %d", code) : cudaSuccess;
}

/* BLAS does not read the output when beta is 0, but CLBlast's gemv multiplies it, which would keep a NaN. */
static cudaError_t clear_output(const Call *call) {
    int count = call->a.operation == CUBLAS_OP_N ? call->m : call->n;
    return cudaMemset2DAsync((void *)call->c.pointer, call->c.step * call->element_bytes, 0, call->element_bytes, count,
                             INTERNAL_STREAM);
}

static cudaError_t do_call(Context *context, void *work) {
    Call call = *(Call *)work;
    Operand *operands[] = {&call.a, &call.b, &call.c};
    TRY(read_factors(&call, true));
    if (call.routine == GEMV && call.values[1] == 0)
        TRY(clear_output(&call));
    for (size_t i = 0; i < COUNT(operands); i++)
        TRY(mirror_argument((void **)&operands[i]->pointer));
    cudaError_t error = mirrors_send(context);
    for (size_t i = 0; i < COUNT(operands) && !error; i++)
        error = operands[i]->step ? find_operand(context, call.element_bytes, operands[i]) : cudaSuccess;
    if (!error)
        error = run_timed(context, &call);
    for (size_t i = 0; i < COUNT(operands); i++)
        if (operands[i]->buffer)
            opencl.ReleaseMemObject(operands[i]->buffer);
    return error;
}

static cudaError_t submit(cublasHandle_t handle, Call *call) {
    REQUIRE(call->m >= 0 && call->n >= 0 && call->k >= 0 && call->batches >= 0 && call->a.operation <= CUBLAS_OP_C &&
            call->b.operation <= CUBLAS_OP_C);
    if (call->a.step < 0 || call->b.step < 0 || call->c.step < 0)
        return report(cudaErrorNotSupported, "CLBlast takes no negative increments");
    if (!call->n || (call->routine >= GEMV && !call->m) || (call->routine == GEMM && !call->batches))
        return cudaSuccess;
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_HOST)
        read_factors(call, false);
    return stream_submit(handle->stream, do_call, call, sizeof *call);
}

static cublasStatus_t perform(cublasHandle_t handle, Call call) {
    return handle ? status_of(WITH_DEVICE(submit(handle, &call))) : CUBLAS_STATUS_NOT_INITIALIZED;
}

static cublasStatus_t perform_reduction(cublasHandle_t handle, Call call, void *result) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    bool to_host = handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    void *target = to_host ? handle->scratch : result;
    call.c = (Operand){target, 1};
    cublasStatus_t status =
        call.n ? perform(handle, call) : status_of(cudaMemsetAsync(target, 0, call.element_bytes, handle->stream));
    return status || !to_host
               ? status
               : status_of(cudaMemcpyAsync(result, target, call.element_bytes, cudaMemcpyDefault, handle->stream));
}

#define DEFINE_ROUTINES(S, T, type, compute)                                                                           \
    cublasStatus_t cublas##S##scal(cublasHandle_t handle, int n, const T *alpha, T *x, int incx) {                     \
        return perform(handle, (Call){SCAL, sizeof(T), .n = n, .factors = {alpha}, .c = {x, incx}});                   \
    }                                                                                                                  \
    cublasStatus_t cublas##S##copy(cublasHandle_t handle, int n, const T *x, int incx, T *y, int incy) {               \
        return perform(handle, (Call){COPY, sizeof(T), .n = n, .a = {x, incx}, .c = {y, incy}});                       \
    }                                                                                                                  \
    cublasStatus_t cublas##S##axpy(cublasHandle_t handle, int n, const T *alpha, const T *x, int incx, T *y,           \
                                   int incy) {                                                                         \
        return perform(handle, (Call){AXPY, sizeof(T), .n = n, .factors = {alpha}, .a = {x, incx}, .c = {y, incy}});   \
    }                                                                                                                  \
    cublasStatus_t cublas##S##dot(cublasHandle_t handle, int n, const T *x, int incx, const T *y, int incy,            \
                                  T *result) {                                                                         \
        return perform_reduction(handle, (Call){DOT, sizeof(T), .n = n, .a = {x, incx}, .b = {y, incy}}, result);      \
    }                                                                                                                  \
    cublasStatus_t cublas##S##nrm2(cublasHandle_t handle, int n, const T *x, int incx, T *result) {                    \
        return perform_reduction(handle, (Call){NRM2, sizeof(T), .n = n, .a = {x, incx}}, result);                     \
    }                                                                                                                  \
    cublasStatus_t cublas##S##asum(cublasHandle_t handle, int n, const T *x, int incx, T *result) {                    \
        return perform_reduction(handle, (Call){ASUM, sizeof(T), .n = n, .a = {x, incx}}, result);                     \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n, const T *alpha,          \
                                   const T *a, int lda, const T *x, int incx, const T *beta, T *y, int incy) {         \
        return perform(handle, (Call){GEMV, sizeof(T), m, n, .factors = {alpha, beta}, .a = {a, lda, 0, op},           \
                                      .b = {x, incx}, .c = {y, incy}});                                                \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,       \
                                   int n, int k, const T *alpha, const T *a, int lda, const T *b, int ldb,             \
                                   const T *beta, T *c, int ldc) {                                                     \
        return cublas##S##gemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc,   \
                                             0, 1);                                                                    \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemmStridedBatched(                                                                      \
        cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T *alpha,    \
        const T *a, int lda, long long stride_a, const T *b, int ldb, long long stride_b, const T *beta, T *c,         \
        int ldc, long long stride_c, int count) {                                                                      \
        return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, stride_a, b, type, ldb,    \
                                          stride_b, beta, c, type, ldc, stride_c, count, compute,                      \
                                          CUBLAS_GEMM_DEFAULT);                                                        \
    }

DEFINE_ROUTINES(S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
DEFINE_ROUTINES(D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType type_a, int lda,
                                          long long stride_a, const void *b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void *beta, void *c, cudaDataType type_c, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    bool is_double = compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC;
    if (type_a != type_b || type_a != type_c || type_a != (is_double ? CUDA_R_64F : CUDA_R_32F))
        return status_of(report(cudaErrorNotSupported, "a GEMM's matrices must be all floats or all doubles"));
    if (!alpha || !beta || lda < MAX(1, op_a ? k : m) || ldb < MAX(1, op_b ? n : k) || ldc < MAX(1, m))
        return CUBLAS_STATUS_INVALID_VALUE;
    return perform(handle,
                   (Call){GEMM, is_double ? sizeof(double) : sizeof(float), m, n, k, count, .factors = {alpha, beta},
                          .a = {a, lda, stride_a, op_a}, .b = {b, ldb, stride_b, op_b}, .c = {c, ldc, stride_c}});
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
                            cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c,
                                      type_c, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    if (!handle || WITH_DEVICE(load_clblast()))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((*handle = calloc(1, sizeof **handle)) && !cudaMalloc(&(*handle)->scratch, sizeof(double)))
        return CUBLAS_STATUS_SUCCESS;
    free(*handle);
    return CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cudaError_t error = cudaFree(handle->scratch);
    free(handle);
    return status_of(error);
}

#define DEFINE_SETTING(Name, Type, member)                                                                             \
    cublasStatus_t cublasSet##Name(cublasHandle_t handle, Type value) {                                                \
        return handle ? (handle->member = value, CUBLAS_STATUS_SUCCESS) : CUBLAS_STATUS_NOT_INITIALIZED;               \
    }                                                                                                                  \
    cublasStatus_t cublasGet##Name(cublasHandle_t handle, Type *value) {                                               \
        return handle && value ? (*value = handle->member, CUBLAS_STATUS_SUCCESS) : CUBLAS_STATUS_NOT_INITIALIZED;     \
    }

DEFINE_SETTING(Stream, cudaStream_t, stream)
DEFINE_SETTING(PointerMode, cublasPointerMode_t, pointer_mode)
DEFINE_SETTING(MathMode, cublasMath_t, math_mode)

cublasStatus_t cublasSetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb) {
    size_t size = element_bytes;
    if (rows < 0 || columns < 0 || element_bytes <= 0 || lda <= 0 || ldb <= 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    return cudaMemcpy2D(b, ldb * size, a, lda * size, rows * size, columns, cudaMemcpyDefault)
               ? CUBLAS_STATUS_MAPPING_ERROR
               : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb) {
    return cublasSetMatrix(rows, columns, element_bytes, a, lda, b, ldb);
}

cublasStatus_t cublasSetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy) {
    return cublasSetMatrix(1, n, element_bytes, x, incx, y, incy);
}

cublasStatus_t cublasGetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy) {
    return cublasSetVector(n, element_bytes, x, incx, y, incy);
}

#define STATUS_ROW(name, code, meaning) [code] = {"CUBLAS_STATUS_" #name, meaning},

static const char *describe_status(cublasStatus_t status, int column) {
    static const char *const rows[][2] = {__LATHE_BLAS_STATUSES(STATUS_ROW)};
    return (size_t)status < COUNT(rows) && rows[status][column] ? rows[status][column] : "unknown status";
}

const char *cublasGetStatusName(cublasStatus_t status) {
    return describe_status(status, 0);
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return describe_status(status, 1);
}
