/* The GEMM entry points of libcublas. Each states its call as a GemmCall, and passes it on unchanged unless Lathe takes
 * it. Each also has a form with 64-bit sizes, which is why they are spelled by macros. */
#include "route.h"

typedef struct {
    void *handle;
    BlasProduct product; /* without what the handle says */
    int a_type, b_type, c_type, compute_type, algorithm;
} GemmCall;

/* Whether the caller left the arithmetic to cuBLAS, whose default is plain FP32. */
static bool has_default_arithmetic(const GemmCall *call, int math_mode) {
    int irrelevant_modes = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH;
    if ((math_mode & ~irrelevant_modes) != 0 || call->compute_type != CUBLAS_COMPUTE_32F)
        return false;

    return call->algorithm == CUBLAS_GEMM_DEFAULT || call->algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP;
}

static Verdict offer_gemm(const GemmCall *call, const void *caller) {
    int type = call->c_type;
    if ((type != CUDA_R_32F && type != CUDA_C_32F) || call->a_type != type || call->b_type != type)
        return PASSED_TYPE;

    CublasGetInteger *get_math_mode = (CublasGetInteger *)original_function("cublasGetMathMode", caller);
    CublasGetInteger *get_pointer_mode = (CublasGetInteger *)original_function("cublasGetPointerMode_v2", caller);
    CublasGetStream *get_stream = (CublasGetStream *)original_function("cublasGetStream_v2", caller);
    if (!call->handle || !get_math_mode || !get_pointer_mode || !get_stream)
        return PASSED_ARGUMENTS;

    BlasProduct product = call->product;
    int math_mode, pointer_mode;
    if (get_math_mode(call->handle, &math_mode) || get_pointer_mode(call->handle, &pointer_mode) ||
        get_stream(call->handle, &product.stream))
        return PASSED_ARGUMENTS;
    if (!has_default_arithmetic(call, math_mode))
        return PASSED_ARITHMETIC;

    CublasGetInteger *get_target = (CublasGetInteger *)original_function("cublasGetSmCountTarget", caller);
    if (get_target && get_target(call->handle, &product.multiprocessors))
        return PASSED_ARGUMENTS;

    product.d = product.c;
    product.is_complex = type == CUDA_C_32F;
    product.has_device_scalars = pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    return offer_product(&product);
}

/* clang-format off */
#define PRODUCT(count, a_stride, b_stride, c_stride)                                                                   \
    {.m = m, .n = n, .k = k, .batches = count, .alpha = alpha, .beta = beta, .a = {a, lda, a_stride, op_a},            \
     .b = {b, ldb, b_stride, op_b}, .c = {c, ldc, c_stride, OP_NONE}}

/* `batch` is the arguments of PRODUCT, and `types` is the rest of a GemmCall. */
#define GEMM_ENTRY_POINT(name, parameters, arguments, batch, types)                                                    \
    ENTRY_POINT(name, parameters, arguments, offer_gemm(&(GemmCall){handle, PRODUCT batch, LISTED types}, caller))

#define HEAD(Size) void *handle, int op_a, int op_b, Size m, Size n, Size k, const void *alpha
#define PASSED_HEAD handle, op_a, op_b, m, n, k, alpha
#define SINGLE (1, 0, 0, 0)
#define STRIDED (batches, stride_a, stride_b, stride_c)
#define ALL_OF(type) (type, type, type, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)

#define GEMM(name, Size, type)                                                                                         \
    GEMM_ENTRY_POINT(name,                                                                                                  \
        (HEAD(Size), const void *a, Size lda, const void *b, Size ldb, const void *beta, void *c, Size ldc),           \
        (PASSED_HEAD, a, lda, b, ldb, beta, c, ldc),                                                                   \
        SINGLE, ALL_OF(type))

#define GEMM_STRIDED(name, Size, type)                                                                                 \
    GEMM_ENTRY_POINT(name,                                                                                                  \
        (HEAD(Size), const void *a, Size lda, long long stride_a, const void *b, Size ldb, long long stride_b,         \
         const void *beta, void *c, Size ldc, long long stride_c, Size batches),                                       \
        (PASSED_HEAD, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, batches),                            \
        STRIDED, ALL_OF(type))

/* Here the name fixes the type of the scalars, and a C of another type is for cuBLAS to judge. */
#define GEMM_TYPED(name, Size, type)                                                                                   \
    GEMM_ENTRY_POINT(name,                                                                                                  \
        (HEAD(Size), const void *a, int a_type, Size lda, const void *b, int b_type, Size ldb, const void *beta,       \
         void *c, int c_type, Size ldc),                                                                               \
        (PASSED_HEAD, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc),                                           \
        SINGLE, (a_type, b_type, c_type == (type) ? c_type : -1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT))

#define GEMM_EX(name, Size)                                                                                            \
    GEMM_ENTRY_POINT(name,                                                                                                  \
        (HEAD(Size), const void *a, int a_type, Size lda, const void *b, int b_type, Size ldb, const void *beta,       \
         void *c, int c_type, Size ldc, int compute_type, int algorithm),                                              \
        (PASSED_HEAD, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute_type, algorithm),                  \
        SINGLE, (a_type, b_type, c_type, compute_type, algorithm))

#define GEMM_STRIDED_EX(name, Size)                                                                                    \
    GEMM_ENTRY_POINT(name,                                                                                                  \
        (HEAD(Size), const void *a, int a_type, Size lda, long long stride_a, const void *b, int b_type, Size ldb,     \
         long long stride_b, const void *beta, void *c, int c_type, Size ldc, long long stride_c, Size batches,        \
         int compute_type, int algorithm),                                                                             \
        (PASSED_HEAD, a, a_type, lda, stride_a, b, b_type, ldb, stride_b, beta, c, c_type, ldc, stride_c, batches,     \
         compute_type, algorithm),                                                                                     \
        STRIDED, (a_type, b_type, c_type, compute_type, algorithm))

GEMM(cublasSgemm_v2, int, CUDA_R_32F)
GEMM(cublasSgemm_v2_64, int64_t, CUDA_R_32F)
GEMM(cublasCgemm_v2, int, CUDA_C_32F)
GEMM(cublasCgemm_v2_64, int64_t, CUDA_C_32F)
GEMM_STRIDED(cublasSgemmStridedBatched, int, CUDA_R_32F)
GEMM_STRIDED(cublasSgemmStridedBatched_64, int64_t, CUDA_R_32F)
GEMM_STRIDED(cublasCgemmStridedBatched, int, CUDA_C_32F)
GEMM_STRIDED(cublasCgemmStridedBatched_64, int64_t, CUDA_C_32F)
GEMM_TYPED(cublasSgemmEx, int, CUDA_R_32F)
GEMM_TYPED(cublasSgemmEx_64, int64_t, CUDA_R_32F)
GEMM_TYPED(cublasCgemmEx, int, CUDA_C_32F)
GEMM_TYPED(cublasCgemmEx_64, int64_t, CUDA_C_32F)
GEMM_EX(cublasGemmEx, int)
GEMM_EX(cublasGemmEx_64, int64_t)
GEMM_STRIDED_EX(cublasGemmStridedBatchedEx, int)
GEMM_STRIDED_EX(cublasGemmStridedBatchedEx_64, int64_t)
/* clang-format on */
