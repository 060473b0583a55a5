/* cuFFT on clFFT, which the first plan loads. clFFT takes whole buffers, and device memory is parts of one. So a plan
 * has an input and an output buffer of its own, and each transform copies through them. */
#include "cufft.h"

#include <clFFT.h>
#include <limits.h>
#include <stdlib.h>

#include "base/library.h"
#include "core/entry.h"
#include "core/queue.h"
#include "core/stream.h"
#include "libraries/blas_kernels.h"

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(Setup) X(Teardown) X(CreateDefaultPlan) X(DestroyPlan) X(SetPlanPrecision) X(SetLayout) X(SetResultLocation) \
    X(SetPlanScale) X(SetPlanBatchSize) X(SetPlanInStride) X(SetPlanOutStride) X(SetPlanDistance) X(EnqueueTransform)
/* clang-format on */
#define MEMBER(name) __typeof__(clfft##name) *name;
#define SYMBOL(name) {"clfft" #name, offsetof(Clfft, name)},

typedef struct {
    EACH_FUNCTION(MEMBER)
} Clfft;

/* In real numbers, of which a complex element has two. */
typedef struct {
    size_t count, step;
} FftRun;

enum { MAX_RUNS = 5, RUNS_PER_COPY = 3 }; /* an element's parts, three axes and the batch; those of blas_combine */

/* One side of a transform, in its own elements. Axes go from the fastest. */
typedef struct {
    size_t strides[3], distance;
    size_t span_bytes;
    bool has_gaps;
    FftRun runs[MAX_RUNS]; /* the same elements, with axes that continue each other as one */
    int run_count;
} FftLayout;

/* A plan as clFFT has it. */
typedef struct {
    clfftPlanHandle handle; /* 0 until the first transform */
    FftLayout in, out;
    cl_mem in_buffer, out_buffer;
} FftForm;

/* As the program describes one side. */
typedef struct {
    int extents[3]; /* the slowest first, as in cuFFT */
    int stride, distance;
} FftEmbedding;

typedef struct {
    int rank; /* 0 until the plan is made */
    size_t lengths[3];
    int batches;
    cufftType type;
    bool is_embedded;
    FftEmbedding in, out;

    cudaStream_t stream;
    Context *context;
    WorkQueue *last_queue; /* that used the plan's buffers */
    unsigned resets;
    FftForm forms[2]; /* for separate arrays, and in place, where a row of real numbers is padded */
} FftPlan;

typedef struct {
    cufftHandle plan;
    const void *in, *out;
    bool is_forward;
} FftCall;

static Clfft clfft;
static Arena lasting;
static LIST(FftPlan *) plans; /* a handle is an index from 1; NULL once destroyed */

static FftPlan *find_plan(cufftHandle handle) {
    return handle >= 1 && (size_t)handle <= plans.count ? plans.items[handle - 1] : NULL;
}

static bool is_double(cufftType type) {
    return type >= CUFFT_Z2Z;
}

static bool reads_real(cufftType type) {
    return type == CUFFT_R2C || type == CUFFT_D2Z;
}

static bool writes_real(cufftType type) {
    return type == CUFFT_C2R || type == CUFFT_Z2D;
}

static void add_run(FftLayout *layout, size_t count, size_t step) {
    FftRun *last = &layout->runs[layout->run_count - 1];
    if (step == last->count * last->step && last->count * count <= INT_MAX)
        last->count *= count;
    else
        layout->runs[layout->run_count++] = (FftRun){count, step};
}

static FftLayout lay_out(const FftPlan *plan, const FftEmbedding *embedding, bool is_real, bool is_in_place) {
    size_t lengths[3] = {plan->lengths[0], plan->lengths[1], plan->lengths[2]}, half = plan->lengths[0] / 2 + 1;
    if (!is_real && (reads_real(plan->type) || writes_real(plan->type)))
        lengths[0] = half;

    size_t parts = is_real ? 1 : 2;
    FftLayout layout = {.runs = {{parts, 1}, {1, 0}, {1, 0}}, .run_count = 1};
    size_t stride = plan->is_embedded ? embedding->stride : 1, last = 0, count = plan->batches;
    for (int axis = 0; axis < plan->rank; axis++) {
        layout.strides[axis] = stride;
        last += (lengths[axis] - 1) * stride;
        count *= lengths[axis];
        add_run(&layout, lengths[axis], stride * parts);

        if (plan->is_embedded)
            stride *= embedding->extents[plan->rank - 1 - axis];
        else
            stride *= axis == 0 && is_real && is_in_place ? 2 * half : lengths[axis];
    }

    layout.distance = plan->is_embedded ? (size_t)embedding->distance : stride;
    add_run(&layout, plan->batches, layout.distance * parts);

    size_t span = last + (plan->batches - 1) * layout.distance + 1;
    size_t real_bytes = is_double(plan->type) ? sizeof(double) : sizeof(float);
    layout.span_bytes = span * real_bytes * parts;
    layout.has_gaps = span != count;
    return layout;
}

static cudaError_t check_clfft(clfftStatus status) {
    if (status == CLFFT_SUCCESS)
        return cudaSuccess;
    if (status == CLFFT_NOTIMPLEMENTED || status == CLFFT_DEVICE_NO_DOUBLE)
        return report(cudaErrorNotSupported, "clFFT does not have this transform for this device");
    return report(cudaErrorLaunchFailure, "clFFT failed with status %d", status);
}

static cudaError_t describe_to_clfft(const FftPlan *plan, FftForm *form) {
    clfftPlanHandle handle = form->handle;
    clfftDim rank = (clfftDim)plan->rank;
    if (reads_real(plan->type))
        TRY(check_clfft(clfft.SetLayout(handle, CLFFT_REAL, CLFFT_HERMITIAN_INTERLEAVED)));
    if (writes_real(plan->type))
        TRY(check_clfft(clfft.SetLayout(handle, CLFFT_HERMITIAN_INTERLEAVED, CLFFT_REAL)));

    TRY(check_clfft(clfft.SetPlanPrecision(handle, is_double(plan->type) ? CLFFT_DOUBLE : CLFFT_SINGLE)));
    TRY(check_clfft(clfft.SetResultLocation(handle, CLFFT_OUTOFPLACE)));
    TRY(check_clfft(clfft.SetPlanScale(handle, CLFFT_BACKWARD, 1)));

    TRY(check_clfft(clfft.SetPlanBatchSize(handle, plan->batches)));
    TRY(check_clfft(clfft.SetPlanInStride(handle, rank, form->in.strides)));
    TRY(check_clfft(clfft.SetPlanOutStride(handle, rank, form->out.strides)));
    return check_clfft(clfft.SetPlanDistance(handle, form->in.distance, form->out.distance));
}

static void release_form(FftForm *form) {
    if (form->handle)
        clfft.DestroyPlan(&form->handle);
    if (form->in_buffer)
        opencl.ReleaseMemObject(form->in_buffer);
    if (form->out_buffer)
        opencl.ReleaseMemObject(form->out_buffer);
    *form = (FftForm){0};
}

static cudaError_t make_form(FftPlan *plan, bool is_in_place, FftForm *form) {
    OpenClDevice *device = opencl_device(plan->context->device);
    form->in = lay_out(plan, &plan->in, reads_real(plan->type), is_in_place);
    form->out = lay_out(plan, &plan->out, writes_real(plan->type), is_in_place);

    Error err;
    form->in_buffer = opencl_create_buffer(device, form->in.span_bytes, &err);
    form->out_buffer = form->in_buffer ? opencl_create_buffer(device, form->out.span_bytes, &err) : NULL;
    if (!form->out_buffer)
        return report_error(cudaErrorMemoryAllocation, &err);

    TRY(check_clfft(clfft.CreateDefaultPlan(&form->handle, device->context, (clfftDim)plan->rank, plan->lengths)));
    return describe_to_clfft(plan, form);
}

/* Between the program's memory and one of the plan's buffers. */
static cudaError_t copy_span(OpenClWork *work, const void *pointer, cl_mem own, size_t size_bytes, bool to_own) {
    OpenClDevice *device = opencl_device(work->context->device);
    cl_mem buffer;
    size_t offset;
    TRY(opencl_work_find(work, pointer, &buffer, &offset));

    Error err;
    bool ok = to_own ? opencl_copy(device, work->queue->handle, own, 0, buffer, offset, size_bytes, &err)
                     : opencl_copy(device, work->queue->handle, buffer, offset, own, 0, size_bytes, &err);
    return ok ? cudaSuccess : report_error(cudaErrorInvalidValue, &err);
}

static cudaError_t copy_runs(BlasWork *work, const FftRun *runs, int count, BlasBuffer to, BlasBuffer from) {
    if (count <= RUNS_PER_COPY)
        return blas_combine(work, to, 1, from, 0);

    const FftRun *outermost = &runs[count - 1];
    for (size_t i = 0; i < outermost->count; i++) {
        TRY(copy_runs(work, runs, count - 1, to, from));
        to.offset += outermost->step;
        from.offset += outermost->step;
    }
    return cudaSuccess;
}

/* Writes nothing between the elements, since another stream may be at work there. */
static cudaError_t scatter_output(const OpenClWork *work, const FftForm *form, cudaDataType type, const void *out) {
    const FftRun *runs = form->out.runs;
    BlasOperand shape = {.pointer = out,
                         .type = type,
                         .rows = (int)runs[0].count,
                         .columns = (int)runs[1].count,
                         .row_step = 1,
                         .column_step = (long long)runs[1].step,
                         .batch_step = (long long)runs[2].step};

    BlasWork copying = {{work->context, work->queue}, type, (int)runs[2].count};
    BlasBuffer to, from = {shape, form->out_buffer};
    cudaError_t error = blas_find_buffer(&copying, shape, &to);
    if (!error)
        error = copy_runs(&copying, runs, form->out.run_count, to, from);

    opencl_work_end(&copying.opencl);
    return error;
}

static cudaError_t transform(OpenClWork *work, const FftPlan *plan, FftForm *form, FftCall call) {
    const void **const pointers[] = {&call.in, &call.out};
    TRY(opencl_work_begin(work, pointers, COUNT(pointers)));
    TRY(copy_span(work, call.in, form->in_buffer, form->in.span_bytes, true));

    cl_command_queue queue = opencl_work_queue(work);
    cl_event last_kernel = NULL;
    opencl_work_enter_library(work);
    clfftStatus status =
        clfft.EnqueueTransform(form->handle, call.is_forward ? CLFFT_FORWARD : CLFFT_BACKWARD, 1, &queue, 0, NULL,
                               &last_kernel, &form->in_buffer, &form->out_buffer, NULL);
    opencl_work_leave_library(work, last_kernel);

    TRY(check_clfft(status));
    if (form->out.has_gaps)
        return scatter_output(work, form, is_double(plan->type) ? CUDA_R_64F : CUDA_R_32F, call.out);
    return copy_span(work, call.out, form->out_buffer, form->out.span_bytes, false);
}

static cudaError_t do_transform(Context *context, WorkQueue *queue, const void *bytes) {
    const FftCall *call = bytes;
    FftPlan *plan = find_plan(call->plan);
    if (!plan || plan->context != context || plan->resets != context->resets)
        return cudaErrorInvalidResourceHandle;

    /* A program may move a plan from stream to stream without waiting. */
    if (plan->last_queue)
        TRY(queue_follow(context, queue, plan->last_queue));
    plan->last_queue = queue;

    bool is_in_place = call->in == call->out;
    FftForm *form = &plan->forms[is_in_place];
    cudaError_t error = form->handle ? cudaSuccess : make_form(plan, is_in_place, form);
    if (error) {
        release_form(form);
        return error;
    }

    OpenClWork work = {context, queue};
    error = transform(&work, plan, form, *call);
    opencl_work_end(&work);
    return error;
}

/* Makes a call under the lock, and gives its result in cuFFT's terms. */
#define RESULT_OF(call) result_of(UNNOTED(WITH_DEVICE(call)))

static cufftResult result_of(cudaError_t error) {
    switch (error) {
    case cudaSuccess:
        return CUFFT_SUCCESS;
    case cudaErrorInvalidResourceHandle:
        return CUFFT_INVALID_PLAN;
    case cudaErrorMemoryAllocation:
        return CUFFT_ALLOC_FAILED;
    case cudaErrorInvalidValue:
        return CUFFT_INVALID_VALUE;
    case cudaErrorInvalidConfiguration:
        return CUFFT_INVALID_SIZE;
    case cudaErrorNotSupported:
        return CUFFT_NOT_SUPPORTED;
    case cudaErrorInitializationError:
        return CUFFT_SETUP_FAILED;
    default:
        return CUFFT_EXEC_FAILED;
    }
}

/* Without this, clFFT prints a complaint on the program's standard output. */
static void unload_clfft(void) {
    clfft.Teardown();
}

static cudaError_t load_clfft(void) {
    static const LibrarySymbol symbols[] = {EACH_FUNCTION(SYMBOL)};
    static const char *names[] = {"libclFFT.so.2", "libclFFT.so"};
    if (clfft.EnqueueTransform)
        return cudaSuccess;

    Error err;
    if (!library_load("clFFT (on which cuFFT calls run)", (Strings){names, COUNT(names)}, symbols, COUNT(symbols),
                      &clfft, &err))
        return report_error(cudaErrorInitializationError, &err);

    TRY(check_clfft(clfft.Setup(NULL)));
    atexit(unload_clfft);
    return cudaSuccess;
}

static cudaError_t create_plan(cufftHandle *handle) {
    REQUIRE(handle);
    TRY(load_clfft());

    FftPlan *plan = must_allocate(sizeof *plan);
    plan->context = context_current();
    plan->resets = plan->context->resets;
    LIST_PUSH(&lasting, plans, plan);
    *handle = (cufftHandle)plans.count;
    return cudaSuccess;
}

static cudaError_t destroy_plan(cufftHandle handle) {
    FftPlan *plan = find_plan(handle);
    if (!plan)
        return cudaErrorInvalidResourceHandle;

    for (size_t i = 0; i < COUNT(plan->forms); i++)
        release_form(&plan->forms[i]);
    free(plan);
    plans.items[handle - 1] = NULL;
    return cudaSuccess;
}

static cudaError_t check_length(int length) {
    static const int radices[] = {2, 3, 5, 7, 11, 13};
    if (length < 1)
        return cudaErrorInvalidConfiguration;

    int rest = length;
    for (size_t i = 0; i < COUNT(radices); i++)
        while (rest % radices[i] == 0)
            rest /= radices[i];
    if (rest > 1)
        return report(cudaErrorNotSupported, "clFFT has no transform of length %d, which has a prime factor above 13",
                      length);
    return cudaSuccess;
}

static FftEmbedding embedding_of(int rank, const int *extents, int stride, int distance) {
    FftEmbedding embedding = {.stride = stride, .distance = distance};
    for (int axis = 0; extents && axis < MIN(rank, 3); axis++)
        embedding.extents[axis] = extents[axis];
    return embedding;
}

/* `wanted` has all but the lengths, and what the handle's plan has already. */
static cudaError_t make_plan(cufftHandle handle, const int *lengths, FftPlan wanted) {
    FftPlan *plan = find_plan(handle);
    if (!plan || plan->rank)
        return cudaErrorInvalidResourceHandle;
    if (wanted.rank < 1 || wanted.rank > 3 || wanted.batches < 1 || !lengths)
        return cudaErrorInvalidConfiguration;

    bool is_complex = wanted.type == CUFFT_C2C || wanted.type == CUFFT_Z2Z;
    REQUIRE(is_complex || reads_real(wanted.type) || writes_real(wanted.type));
    REQUIRE(!wanted.is_embedded ||
            (MIN(wanted.in.stride, wanted.out.stride) > 0 && MIN(wanted.in.distance, wanted.out.distance) >= 0));
    for (int axis = 0; axis < wanted.rank; axis++) {
        TRY(check_length(lengths[axis]));
        wanted.lengths[wanted.rank - 1 - axis] = lengths[axis];
    }

    wanted.stream = plan->stream;
    wanted.context = plan->context;
    wanted.resets = plan->resets;
    *plan = wanted;
    return cudaSuccess;
}

static cudaError_t set_stream(cufftHandle handle, cudaStream_t stream) {
    if (!find_plan(handle))
        return cudaErrorInvalidResourceHandle;

    find_plan(handle)->stream = stream;
    return cudaSuccess;
}

static cudaError_t execute(cufftHandle handle, cufftType type, const void *in, void *out, int direction) {
    const FftPlan *plan = find_plan(handle);
    if (!plan || !plan->rank)
        return cudaErrorInvalidResourceHandle;
    REQUIRE(plan->type == type && in && out && (direction == CUFFT_FORWARD || direction == CUFFT_INVERSE));

    FftCall call = {handle, in, out, direction == CUFFT_FORWARD};
    return stream_submit(plan->stream, do_transform, &call, sizeof call);
}

cufftResult cufftCreate(cufftHandle *plan) {
    return RESULT_OF(create_plan(plan));
}

cufftResult cufftDestroy(cufftHandle plan) {
    return RESULT_OF(destroy_plan(plan));
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
    return RESULT_OF(set_stream(plan, stream));
}

cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int *n, int *inembed, int istride, int idist, int *onembed,
                              int ostride, int odist, cufftType type, int batch, size_t *work_size) {
    FftPlan wanted = {.rank = rank,
                      .batches = batch,
                      .type = type,
                      .is_embedded = inembed && onembed,
                      .in = embedding_of(rank, inembed, istride, idist),
                      .out = embedding_of(rank, onembed, ostride, odist)};
    if (work_size)
        *work_size = 0;
    return RESULT_OF(make_plan(plan, n, wanted));
}

cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch, size_t *work_size) {
    return cufftMakePlanMany(plan, 1, &nx, NULL, 1, 0, NULL, 1, 0, type, batch, work_size);
}

cufftResult cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type, size_t *work_size) {
    return cufftMakePlanMany(plan, 2, (int[]){nx, ny}, NULL, 1, 0, NULL, 1, 0, type, 1, work_size);
}

cufftResult cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type, size_t *work_size) {
    return cufftMakePlanMany(plan, 3, (int[]){nx, ny, nz}, NULL, 1, 0, NULL, 1, 0, type, 1, work_size);
}

cufftResult cufftPlanMany(cufftHandle *plan, int rank, int *n, int *inembed, int istride, int idist, int *onembed,
                          int ostride, int odist, cufftType type, int batch) {
    cufftResult result = cufftCreate(plan);
    if (result)
        return result;

    result = cufftMakePlanMany(*plan, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch, NULL);
    if (result)
        cufftDestroy(*plan);
    return result;
}

cufftResult cufftPlan1d(cufftHandle *plan, int nx, cufftType type, int batch) {
    return cufftPlanMany(plan, 1, &nx, NULL, 1, 0, NULL, 1, 0, type, batch);
}

cufftResult cufftPlan2d(cufftHandle *plan, int nx, int ny, cufftType type) {
    return cufftPlanMany(plan, 2, (int[]){nx, ny}, NULL, 1, 0, NULL, 1, 0, type, 1);
}

cufftResult cufftPlan3d(cufftHandle *plan, int nx, int ny, int nz, cufftType type) {
    return cufftPlanMany(plan, 3, (int[]){nx, ny, nz}, NULL, 1, 0, NULL, 1, 0, type, 1);
}

#define DEFINE_TRANSFORMS(C, R, Complex, Real)                                                                         \
    cufftResult cufftExec##C##2##C(cufftHandle plan, Complex *in, Complex *out, int direction) {                       \
        return RESULT_OF(execute(plan, CUFFT_##C##2##C, in, out, direction));                                          \
    }                                                                                                                  \
    cufftResult cufftExec##R##2##C(cufftHandle plan, Real *in, Complex *out) {                                         \
        return RESULT_OF(execute(plan, CUFFT_##R##2##C, in, out, CUFFT_FORWARD));                                      \
    }                                                                                                                  \
    cufftResult cufftExec##C##2##R(cufftHandle plan, Complex *in, Real *out) {                                         \
        return RESULT_OF(execute(plan, CUFFT_##C##2##R, in, out, CUFFT_INVERSE));                                      \
    }

DEFINE_TRANSFORMS(C, R, cufftComplex, cufftReal)
DEFINE_TRANSFORMS(Z, D, cufftDoubleComplex, cufftDoubleReal)
