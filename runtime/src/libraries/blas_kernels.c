#include "libraries/blas_kernels.h"

#include <string.h>

extern const char blas_source[];

enum { MOST_GROUP_ITEMS = 256, MOST_GROUPS = 1024, SUMMARY_BYTES = 32 };

typedef enum { KERNEL_COMBINE, KERNEL_SUMMARISE_GROUPS, KERNEL_CONCLUDE, KERNEL_COUNT } BlasKernel;

/* blas.cl, built for one device and type. */
typedef struct {
    cl_kernel kernels[KERNEL_COUNT];
    unsigned resets; /* the device's, when it was built */
    size_t group_items;
} BlasProgram;

typedef struct {
    cl_long type, offset, row_step, column_step, batch_step;
} BlasLayout;

typedef struct {
    const void *bytes;
    size_t size_bytes;
} BlasArgument;

#define ARGUMENT(variable) ((BlasArgument){&(variable), sizeof(__typeof__(variable))})

cudaError_t blas_find_buffer(BlasWork *work, BlasOperand operand, BlasBuffer *found) {
    size_t offset_bytes, element_bytes = blas_element_bytes(operand.type);
    *found = (BlasBuffer){operand};
    if (!operand.pointer)
        return cudaSuccess;

    TRY(opencl_work_find(&work->opencl, operand.pointer, &found->buffer, &offset_bytes));
    if (offset_bytes % element_bytes)
        return cudaErrorInvalidValue;

    found->offset = offset_bytes / element_bytes;
    if (operand.row_step < 0)
        found->offset += (operand.rows - 1) * -operand.row_step;
    return cudaSuccess;
}

cudaError_t blas_make_scratch(BlasWork *work, BlasOperand like, BlasBuffer *scratch) {
    *scratch = (BlasBuffer){like};
    scratch->shape.type = work->type;
    scratch->shape.row_step = 1;
    scratch->shape.column_step = like.rows;
    scratch->shape.batch_step = (long long)like.rows * like.columns;

    size_t size_bytes = scratch->shape.batch_step * work->batches * blas_element_bytes(work->type);
    return opencl_work_scratch(&work->opencl, size_bytes, &scratch->buffer);
}

static bool build_program(Context *context, bool is_double, BlasProgram *program, Error *err) {
    static const char *const names[] = {"combine", "summarise_groups", "conclude"};
    program->group_items = MOST_GROUP_ITEMS;
    while (program->group_items > context->info.max_block_threads)
        program->group_items /= 2;

    Arena arena = {0};
    const char *options =
        arena_format(&arena, "-w -DGROUP_ITEMS=%zu%s", program->group_items, is_double ? " -DIS_DOUBLE" : "");
    cl_program built =
        opencl_build(opencl_device(context->device), (Bytes){blas_source, strlen(blas_source)}, options, NULL, err);
    arena_free(&arena);
    if (!built)
        return false;

    cl_int code = CL_SUCCESS;
    for (size_t i = 0; i < KERNEL_COUNT && !code; i++) {
        if (program->kernels[i])
            opencl.ReleaseKernel(program->kernels[i]);
        program->kernels[i] = opencl.CreateKernel(built, names[i], &code);
    }
    opencl.ReleaseProgram(built);
    program->resets = context->resets;
    return opencl_check(code, "find a BLAS kernel", err);
}

static cudaError_t find_blas_program(BlasWork *work, BlasProgram **program) {
    static BlasProgram programs[MAX_DEVICES][2];
    Context *context = work->opencl.context;
    bool is_double = work->type == CUDA_R_64F;
    *program = &programs[context->ordinal][is_double];
    if ((*program)->kernels[KERNEL_COUNT - 1] && (*program)->resets == context->resets)
        return cudaSuccess;

    Error err;
    if (!MAY_COMPILE(build_program(context, is_double, *program, &err)))
        return report_error(cudaErrorNotSupported, &err);
    return cudaSuccess;
}

static cudaError_t launch(BlasWork *work, const BlasProgram *program, BlasKernel kernel, size_t groups,
                          const BlasArgument *arguments, size_t count) {
    cl_int code = CL_SUCCESS;
    for (size_t i = 0; i < count && !code; i++)
        code = opencl.SetKernelArg(program->kernels[kernel], i, arguments[i].size_bytes, arguments[i].bytes);

    Error err;
    OpenClDevice *device = opencl_device(work->opencl.context->device);
    size_t items = groups * program->group_items;
    if (!opencl_check(code, "pass a BLAS kernel's arguments", &err) ||
        !MAY_COMPILE(opencl_enqueue(device, work->opencl.queue->handle, program->kernels[kernel], 1, NULL, &items,
                                    &program->group_items, &err)))
        return report_error(cudaErrorLaunchFailure, &err);
    return cudaSuccess;
}

static BlasLayout layout_of(BlasBuffer buffer) {
    return (BlasLayout){buffer.shape.type, (cl_long)buffer.offset, buffer.shape.row_step, buffer.shape.column_step,
                        buffer.shape.batch_step};
}

cudaError_t blas_combine(BlasWork *work, BlasBuffer to, double alpha, BlasBuffer from, double beta) {
    BlasProgram *program;
    TRY(find_blas_program(work, &program));

    BlasLayout to_layout = layout_of(to), from_layout = layout_of(from);
    cl_long rows = to.shape.rows, columns = to.shape.columns, count = rows * columns * work->batches;
    float single_alpha = (float)alpha, single_beta = (float)beta;
    bool is_double = work->type == CUDA_R_64F;
    const BlasArgument arguments[] = {ARGUMENT(to.buffer),
                                      ARGUMENT(to_layout),
                                      ARGUMENT(from.buffer),
                                      ARGUMENT(from_layout),
                                      ARGUMENT(rows),
                                      ARGUMENT(columns),
                                      ARGUMENT(count),
                                      is_double ? ARGUMENT(alpha) : ARGUMENT(single_alpha),
                                      is_double ? ARGUMENT(beta) : ARGUMENT(single_beta)};
    return launch(work, program, KERNEL_COMBINE, CEIL_DIV(count, program->group_items), arguments, COUNT(arguments));
}

cudaError_t blas_reduce(BlasWork *work, BlasRoutine routine, BlasBuffer result, BlasBuffer vector) {
    static const cl_int goals[] = {[BLAS_NRM2] = 0, [BLAS_IAMAX] = 1, [BLAS_IAMIN] = 2};
    BlasProgram *program;
    TRY(find_blas_program(work, &program));

    cl_long count = vector.shape.rows, groups = MIN(CEIL_DIV(count, (cl_long)program->group_items), MOST_GROUPS);
    cl_mem summaries;
    TRY(opencl_work_scratch(&work->opencl, groups * SUMMARY_BYTES, &summaries));

    BlasLayout layout = layout_of(vector);
    const BlasArgument first[] = {ARGUMENT(goals[routine]), ARGUMENT(vector.buffer), ARGUMENT(layout), ARGUMENT(count),
                                  ARGUMENT(summaries)};
    TRY(launch(work, program, KERNEL_SUMMARISE_GROUPS, groups, first, COUNT(first)));

    cl_long offset = (cl_long)result.offset;
    const BlasArgument second[] = {ARGUMENT(goals[routine]), ARGUMENT(summaries), ARGUMENT(groups),
                                   ARGUMENT(result.buffer), ARGUMENT(offset)};
    return launch(work, program, KERNEL_CONCLUDE, 1, second, COUNT(second));
}
