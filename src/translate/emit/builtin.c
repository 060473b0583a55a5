/* Calls to functions that the PTX declares and does not define. */
#include "translate/emit/instructions.h"

#include <string.h>

static const char math_prefix[] = "__lathe_cl_";

/* What CUDA's device runtime gives a kernel, as helpers of library/runtime.cl. */
static const struct {
    const char *name, *helper;
    unsigned argument_count;
    PtxType result;
    bool prints, uses_heap;
} services[] = {
    {"vprintf", "log_printf", 2, PTX_S32, .prints = true},
    {"__assertfail", "fail_assertion", 5},
    {"malloc", "heap_allocate", 1, PTX_U64, .uses_heap = true},
    {"free", "heap_release", 1, .uses_heap = true},
};

/* __lathe_cl_NAME, then the type of the result and of each parameter. */
static bool emit_math(Translation *t, const char *symbol) {
    Strings words = split(t->arena, symbol + strlen(math_prefix), '_'), arguments = {0};
    size_t type_count = t->current->count - 1;
    if (words.count <= type_count)
        return false;

    words.count -= type_count;
    const char **types = words.items + words.count, *name = strings_join(t->arena, words, "_");
    for (unsigned i = 0; i < type_count; i++) {
        if (!ptx_type_named(types[i]))
            return false;
        if (i)
            LIST_PUSH(t->arena, arguments, read_source(t, i + 1, ptx_type_named(types[i])));
    }

    if (t->target->is_cpu && equal(symbol, "__lathe_cl_exp_f64_f64"))
        name = "exponential_f64";

    PtxType result = ptx_type_named(types[0]);
    opencl_type(t, result);
    emit_assignment(t, ptx_operand(t->current, 0), result,
                    code_format(t, "%s(%s)", name, strings_join(t->arena, arguments, ", ")));
    return is_identifier(name);
}

static bool emit_service(Translation *t, const char *symbol) {
    size_t row = 0;
    while (row < COUNT(services) && !equal(symbol, services[row].name))
        row++;
    if (row == COUNT(services) || t->current->count != 2 + services[row].argument_count)
        return false;

    if (services[row].uses_heap && !t->target->has_atomics_64)
        reject_kernel(t, "'%s' needs 64-bit atomics, which this device lacks (cl_khr_int64_base_atomics)", symbol);

    if (services[row].uses_heap)
        require_device_fences(t);

    t->result->reports |= !services[row].uses_heap;
    t->result->prints |= services[row].prints;
    t->result->uses_heap |= services[row].uses_heap;

    Strings arguments = {0};
    for (unsigned i = 0; i < services[row].argument_count; i++)
        LIST_PUSH(t->arena, arguments, read_source(t, i + 2, PTX_U64));
    const char *call = code_format(t, "%s(MACHINE, %s)", services[row].helper, strings_join(t->arena, arguments, ", "));

    if (services[row].result && ptx_operand(t->current, 0)->kind != PTX_SINK)
        emit_assignment(t, ptx_operand(t->current, 0), services[row].result, call);
    else
        emit_line(t, "%s;", call);
    return true;
}

void emit_builtin(Translation *t) {
    const char *symbol = t->current->operands[1].function->name;
    if (starts_with(symbol, math_prefix) ? emit_math(t, symbol) : emit_service(t, symbol))
        return;
    if (starts_with(symbol, "cuda") || starts_with(symbol, "__cuda"))
        reject_kernel(t, "it calls '%s', and dynamic parallelism has no translation to OpenCL", symbol);
    reject_kernel(t, "it calls '%s', which is not defined in this file", symbol);
}

void emit_fault(Translation *t) {
    emit_line(t, "raise_fault(MACHINE, %s, %u);", read_source(t, 0, PTX_U32), fault_site(t));
}
