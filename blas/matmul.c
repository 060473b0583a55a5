/* cublasLtMatmul. Its descriptors are opaque, so they are read back through cuBLASLt's own getters. */
#include "base/arena.h"
#include "route.h"

/* What cuBLASLt's manual asks of a workspace. */
enum { LT_WORKSPACE_ALIGNMENT = 256 };

typedef struct {
    const void *data, *layout;
} MatmulMatrix;

typedef struct {
    void *handle;
    const void *operation, *alpha, *beta;
    MatmulMatrix a, b, c, d;
    const void *algorithm, *workspace;
    size_t workspace_bytes;
    void *stream;
} MatmulCall;

typedef struct {
    int32_t type, order, batches, batch_mode;
    int64_t rows, columns, pitch, stride, plane_offset;
} Layout;

typedef struct {
    int32_t compute_type, scale_type, pointer_mode, op_a, op_b, op_c, fill_mode, epilogue, bias_type, multiprocessors;
    const void *bias;
    int64_t bias_stride;
    const void *scales[6];
} Operation;

/* An attribute, and the member of a struct that takes it. */
typedef struct {
    int number;
    size_t offset, size_bytes;
    bool is_recent; /* older releases lack it, and it stays 0 */
} Attribute;

#define MEMBER(Type, name) offsetof(Type, name), sizeof(((Type *)0)->name)

static const Attribute layout_attributes[] = {
    {CUBLASLT_MATRIX_LAYOUT_TYPE, MEMBER(Layout, type)},
    {CUBLASLT_MATRIX_LAYOUT_ORDER, MEMBER(Layout, order)},
    {CUBLASLT_MATRIX_LAYOUT_ROWS, MEMBER(Layout, rows)},
    {CUBLASLT_MATRIX_LAYOUT_COLS, MEMBER(Layout, columns)},
    {CUBLASLT_MATRIX_LAYOUT_LD, MEMBER(Layout, pitch)},
    {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, MEMBER(Layout, batches)},
    {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, MEMBER(Layout, stride)},
    {CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, MEMBER(Layout, plane_offset)},
    {CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, MEMBER(Layout, batch_mode), true},
};

static const Attribute operation_attributes[] = {
    {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, MEMBER(Operation, compute_type)},
    {CUBLASLT_MATMUL_DESC_SCALE_TYPE, MEMBER(Operation, scale_type)},
    {CUBLASLT_MATMUL_DESC_POINTER_MODE, MEMBER(Operation, pointer_mode)},
    {CUBLASLT_MATMUL_DESC_TRANSA, MEMBER(Operation, op_a)},
    {CUBLASLT_MATMUL_DESC_TRANSB, MEMBER(Operation, op_b)},
    {CUBLASLT_MATMUL_DESC_TRANSC, MEMBER(Operation, op_c)},
    {CUBLASLT_MATMUL_DESC_FILL_MODE, MEMBER(Operation, fill_mode)},
    {CUBLASLT_MATMUL_DESC_EPILOGUE, MEMBER(Operation, epilogue)},
    {CUBLASLT_MATMUL_DESC_BIAS_POINTER, MEMBER(Operation, bias)},
    {CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, MEMBER(Operation, bias_stride)},
    {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, MEMBER(Operation, bias_type)},
    {CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, MEMBER(Operation, multiprocessors)},
    {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, MEMBER(Operation, scales[0])},
    {CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, MEMBER(Operation, scales[1])},
    {CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, MEMBER(Operation, scales[2])},
    {CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, MEMBER(Operation, scales[3])},
    {CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, MEMBER(Operation, scales[4])},
    {CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, MEMBER(Operation, scales[5]), true},
};

static const struct {
    int epilogue, activation;
    bool has_bias;
} epilogues[] = {
    {CUBLASLT_EPILOGUE_DEFAULT, ACTIVATION_NONE, false}, {CUBLASLT_EPILOGUE_BIAS, ACTIVATION_NONE, true},
    {CUBLASLT_EPILOGUE_RELU, ACTIVATION_RELU, false},    {CUBLASLT_EPILOGUE_RELU_BIAS, ACTIVATION_RELU, true},
    {CUBLASLT_EPILOGUE_GELU, ACTIVATION_GELU, false},    {CUBLASLT_EPILOGUE_GELU_BIAS, ACTIVATION_GELU, true},
};

/* All that a call's descriptors say. */
typedef struct {
    Operation operation;
    Layout a, b, c, d;
} Descriptors;

static bool read_attributes(CublasGetAttribute *get, const void *descriptor, const Attribute *attributes, size_t count,
                            void *values) {
    if (!get || !descriptor)
        return false;

    for (const Attribute *attribute = attributes; attribute < attributes + count; attribute++) {
        size_t written_bytes;
        char *value = (char *)values + attribute->offset;
        if (get(descriptor, attribute->number, value, attribute->size_bytes, &written_bytes) && !attribute->is_recent)
            return false;
    }
    return true;
}

static bool read_descriptors(const MatmulCall *call, const void *caller, Descriptors *read) {
    CublasGetAttribute *get = (CublasGetAttribute *)original_function("cublasLtMatmulDescGetAttribute", caller);
    if (!read_attributes(get, call->operation, operation_attributes, COUNT(operation_attributes), &read->operation))
        return false;

    get = (CublasGetAttribute *)original_function("cublasLtMatrixLayoutGetAttribute", caller);
    const void *layouts[] = {call->a.layout, call->b.layout, call->c.layout, call->d.layout};
    Layout *values[] = {&read->a, &read->b, &read->c, &read->d};
    for (size_t i = 0; i < COUNT(layouts); i++)
        if (!read_attributes(get, layouts[i], layout_attributes, COUNT(layout_attributes), values[i]))
            return false;
    return true;
}

static bool is_plain_layout(const Layout *layout) {
    bool has_plain_order = layout->order == CUBLASLT_ORDER_COL || layout->order == CUBLASLT_ORDER_ROW;
    return has_plain_order && layout->plane_offset == 0 && layout->batch_mode == 0;
}

static bool is_plain_operation(const Operation *operation) {
    for (size_t i = 0; i < COUNT(operation->scales); i++)
        if (operation->scales[i])
            return false;
    return operation->op_c == OP_NONE && operation->fill_mode == CUBLAS_FILL_MODE_FULL &&
           operation->pointer_mode >= 0 && operation->pointer_mode <= CUBLAS_POINTER_MODE_DEVICE;
}

static bool set_epilogue(const Descriptors *read, BlasProduct *product) {
    const Operation *operation = &read->operation;
    bool is_default = operation->epilogue == CUBLASLT_EPILOGUE_DEFAULT;
    if (!is_default && (product->is_complex || read->d.order != CUBLASLT_ORDER_COL))
        return false;

    for (size_t i = 0; i < COUNT(epilogues); i++) {
        if (epilogues[i].epilogue != operation->epilogue)
            continue;
        product->activation = epilogues[i].activation;
        if (!epilogues[i].has_bias)
            return !operation->bias; /* cuBLASLt refuses a bias that the epilogue would not use */

        product->bias = (BlasMatrix){.data = operation->bias, .stride = operation->bias_stride};
        bool is_float = operation->bias_type == -1 || operation->bias_type == CUDA_R_32F;
        return is_float && operation->bias && (uintptr_t)operation->bias % sizeof(float) == 0;
    }
    return false;
}

/* Whether op(matrix) is `rows` by `columns`, and there is one for each D. */
static bool has_shape(const Layout *layout, int op, int64_t rows, int64_t columns, const Layout *d) {
    if (op < OP_NONE || op > OP_CONJUGATE_TRANSPOSE || layout->batches != d->batches)
        return false;
    if (op == OP_NONE)
        return layout->rows == rows && layout->columns == columns;
    return layout->rows == columns && layout->columns == rows;
}

/* A matrix in the other order than D's is its own transpose in D's. False for a conjugate that is not transposed. */
static bool set_matrix(const void *data, const Layout *layout, int op, const Layout *d, BlasMatrix *matrix) {
    *matrix = (BlasMatrix){data, layout->pitch, layout->stride, op};
    if (layout->order == d->order)
        return true;

    matrix->op = op == OP_NONE ? OP_TRANSPOSE : OP_NONE;
    return op != OP_CONJUGATE_TRANSPOSE || layout->type == CUDA_R_32F;
}

static Verdict offer_described(const MatmulCall *call, const Descriptors *read) {
    const Operation *operation = &read->operation;
    const Layout *d = &read->d;
    BlasProduct product = {.m = d->rows,
                           .n = d->columns,
                           .k = operation->op_a == OP_NONE ? read->a.columns : read->a.rows,
                           .batches = d->batches,
                           .alpha = call->alpha,
                           .beta = call->beta,
                           .is_complex = d->type == CUDA_C_32F,
                           .has_device_scalars = operation->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
                           .multiprocessors = operation->multiprocessors,
                           .stream = call->stream};
    if (!has_shape(&read->a, operation->op_a, product.m, product.k, d) ||
        !has_shape(&read->b, operation->op_b, product.k, product.n, d) ||
        !has_shape(&read->c, OP_NONE, product.m, product.n, d))
        return PASSED_ARGUMENTS;

    if (!set_epilogue(read, &product) || read->c.order != d->order ||
        !set_matrix(call->a.data, &read->a, operation->op_a, d, &product.a) ||
        !set_matrix(call->b.data, &read->b, operation->op_b, d, &product.b))
        return PASSED_FEATURE;
    product.c = (BlasMatrix){call->c.data, read->c.pitch, read->c.stride};
    product.d = (BlasMatrix){call->d.data, d->pitch, d->stride};

    bool is_in_place = product.c.data == product.d.data;
    if (is_in_place && (product.c.pitch != product.d.pitch || product.c.stride != product.d.stride))
        return PASSED_ARGUMENTS;

    /* With a beta of zero on the host, C may be null. */
    const float *beta = call->beta;
    if (!product.c.data && beta && !product.has_device_scalars && beta[0] == 0 && (!product.is_complex || beta[1] == 0))
        product.c.data = product.d.data;

    /* A row-major D is the column-major product of B and A. */
    if (d->order == CUBLASLT_ORDER_ROW) {
        BlasMatrix a = product.a;
        product.a = product.b;
        product.b = a;
        product.m = d->columns;
        product.n = d->rows;
    }
    return offer_product(&product);
}

/* Lathe uses neither the algorithm, which is no choice of arithmetic, nor the workspace. But cuBLASLt would refuse a
 * call in which they do not suit the product. */
static bool has_valid_algorithm(const MatmulCall *call, const void *caller) {
    bool has_workspace = call->workspace && (uintptr_t)call->workspace % LT_WORKSPACE_ALIGNMENT == 0;
    if (call->workspace_bytes > 0 && !has_workspace)
        return false;
    if (!call->algorithm)
        return true;

    CublasCheckAlgorithm *check = (CublasCheckAlgorithm *)original_function("cublasLtMatmulAlgoCheck", caller);
    CublasAlgorithmNeeds needs = {0};
    if (!check || check(call->handle, call->operation, call->a.layout, call->b.layout, call->c.layout, call->d.layout,
                        call->algorithm, &needs))
        return false;
    return needs.workspace_bytes <= call->workspace_bytes;
}

static Verdict offer_matmul(const MatmulCall *call, const void *caller) {
    Descriptors read = {0};
    if (!call->handle || !read_descriptors(call, caller, &read))
        return PASSED_ARGUMENTS;

    int type = read.d.type;
    bool is_one_type = read.a.type == type && read.b.type == type && read.c.type == type;
    if ((type != CUDA_R_32F && type != CUDA_C_32F) || !is_one_type || read.operation.scale_type != type)
        return PASSED_TYPE;
    if (read.operation.compute_type != CUBLAS_COMPUTE_32F)
        return PASSED_ARITHMETIC;

    if (!is_plain_operation(&read.operation) || !is_plain_layout(&read.a) || !is_plain_layout(&read.b) ||
        !is_plain_layout(&read.c) || !is_plain_layout(&read.d))
        return PASSED_FEATURE;
    if (!has_valid_algorithm(call, caller))
        return PASSED_ARGUMENTS;
    return offer_described(call, &read);
}

/* clang-format off */
ENTRY_POINT(cublasLtMatmul,
    (void *handle, const void *operation, const void *alpha, const void *a, const void *a_layout, const void *b,
     const void *b_layout, const void *beta, const void *c, const void *c_layout, void *d, const void *d_layout,
     const void *algorithm, void *workspace, size_t workspace_bytes, void *stream),
    (handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algorithm, workspace,
     workspace_bytes, stream),
    offer_matmul(&(MatmulCall){handle, operation, alpha, beta, {a, a_layout}, {b, b_layout}, {c, c_layout},
                               {d, d_layout}, algorithm, workspace, workspace_bytes, stream}, caller))
/* clang-format on */
