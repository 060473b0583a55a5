#include "worker/arithmetic.h"

#include <string.h>

#include "ptx/ptx.h"

typedef enum { FP32, FP64, FP16, TENSOR_64, TENSOR_32, TENSOR_16, TENSOR_8, ARITHMETIC_COUNT } Arithmetic;

static const char *const arithmetic_names[ARITHMETIC_COUNT] = {
    "FP32", "FP64", "FP16", "FP64 tensor", "TF32 tensor", "FP16 tensor", "8-bit tensor",
};

static Arithmetic tensor_arithmetic(const char *opcode) {
    static const struct {
        const char *type;
        Arithmetic arithmetic;
    } inputs[] = {{".f64", TENSOR_64}, {".tf32", TENSOR_32}, {".e4m3", TENSOR_8},
                  {".e5m2", TENSOR_8}, {".s8", TENSOR_8},    {".u8", TENSOR_8}};
    for (size_t i = 0; i < COUNT(inputs); i++)
        if (strstr(opcode, inputs[i].type))
            return inputs[i].arithmetic;
    return TENSOR_16;
}

static void count_instruction(const PtxInstruction *instruction, size_t counts[ARITHMETIC_COUNT]) {
    const char *opcode = instruction->opcode->text;
    if (starts_with(opcode, "mma.") || starts_with(opcode, "wmma.mma") || starts_with(opcode, "wgmma.mma_async")) {
        counts[tensor_arithmetic(opcode)]++;
        return;
    }

    if (!ptx_is(instruction, "fma") && !ptx_is(instruction, "mul") && !ptx_is(instruction, "add"))
        return;
    counts[FP32] += strstr(opcode, ".f32") != NULL;
    counts[FP64] += strstr(opcode, ".f64") != NULL;
    counts[FP16] += strstr(opcode, "f16") != NULL;
}

/* Returns false if there is no PTX to read. */
static bool count_launch(const Launch *launch, size_t counts[ARITHMETIC_COUNT]) {
    Bytes ptx = launch->host ? (Bytes){0} : launch->unit->program.intermediate;
    if (!ptx.size_bytes)
        return false;

    Arena scratch = {0};
    Error ignored; /* an OpenCL binary need not be PTX */
    const PtxModule *module = ptx_parse(&scratch, ptx.data, "the PTX", &ignored);
    const PtxFunction *kernel = module ? ptx_find_kernel(module, launch->info->symbol) : NULL;
    bool is_read = kernel && !kernel->problem;
    for (size_t i = 0; is_read && i < kernel->instructions.count; i++)
        count_instruction(&kernel->instructions.items[i], counts);

    arena_free(&scratch);
    return is_read;
}

/* A matrix instruction outweighs any number of others. Of several kinds the fastest sets the bound. */
static Arithmetic commonest(const size_t counts[ARITHMETIC_COUNT]) {
    for (Arithmetic tensor = TENSOR_8; tensor >= TENSOR_64; tensor--)
        if (counts[tensor])
            return tensor;

    Arithmetic most = counts[FP64] > counts[FP32] ? FP64 : FP32;
    return counts[FP16] > counts[most] ? FP16 : most;
}

/* For code that cannot be read, such as a library's: the fastest arithmetic that the narrowest floats allow. */
static Arithmetic guess_from_buffers(const Job *job) {
    unsigned narrowest_bytes = 0;
    LIST_EACH (buffer, job->plan.buffers) {
        if (!layout_is_real(&(*buffer)->layout))
            continue;
        unsigned size_bytes = scalars[(*buffer)->layout.leaves.items[0].scalar].size_bytes;
        narrowest_bytes = narrowest_bytes ? MIN(narrowest_bytes, size_bytes) : size_bytes;
    }

    bool has_tensor_cores = device_capabilities(&job->device)->has_nvidia_stack;
    if (narrowest_bytes == 8)
        return has_tensor_cores ? TENSOR_64 : FP64;
    if (has_tensor_cores && narrowest_bytes == 2)
        return TENSOR_16;
    return has_tensor_cores && narrowest_bytes == 1 ? TENSOR_8 : FP32;
}

void job_describe_arithmetic(Job *job) {
    if (job->parent || job->plan.settings.flops < 0)
        return;

    size_t counts[ARITHMETIC_COUNT] = {0};
    bool is_read = true;
    LIST_EACH (launch, job->plan.launches) {
        bool is_repeat = launch > job->plan.launches.items && launch[-1].info == launch->info;
        if (is_read && !is_repeat)
            is_read = count_launch(launch, counts);
    }

    /* Without NVIDIA's hardware, halves and matrices are computed in FP32. */
    Arithmetic arithmetic = is_read ? commonest(counts) : guess_from_buffers(job);
    if (!device_capabilities(&job->device)->has_nvidia_stack && arithmetic != FP64)
        arithmetic = arithmetic == TENSOR_64 ? FP64 : FP32;
    json_object_set_new(job->result, "arithmetic", json_string(arithmetic_names[arithmetic]));
}
