#include "compile/signature/signature.h"

#include <stdlib.h>
#include <string.h>

#include "compile/compiler_process.h"
#include "compile/signature/demangle.h"
#include "ptx/ptx.h"

KernelInfo *signature_add_kernel(Arena *arena, Program *program, const char *symbol) {
    symbol = arena_strdup(arena, symbol);
    ReadableName readable = name_demangle(arena, symbol);
    const char *overload = name_with_parameters(arena, readable);
    LIST_PUSH(arena, program->kernels,
              (KernelInfo){readable.name, symbol, .overload = overload, .usage = {-1, -1, -1, -1, -1},
                           .spill_store_bytes = -1, .spill_load_bytes = -1});
    return &program->kernels.items[program->kernels.count - 1];
}

void signature_add_variable(Arena *arena, Program *program, const char *symbol, size_t size_bytes, bool is_constant) {
    static const char *const reserved[] = {
        "__", ".", "cudart", "cuda::", "thrust::", "cub::", "cooperative_groups::", "std::"};
    symbol = arena_strdup(arena, symbol);
    const char *name = name_demangle(arena, symbol).name;

    bool is_reserved = strpbrk(name, "$(") != NULL;
    for (size_t i = 0; i < COUNT(reserved); i++)
        is_reserved |= starts_with(name, reserved[i]);
    if (!is_reserved)
        LIST_PUSH(arena, program->variables,
                  (VariableInfo){name, symbol, type_of_bytes(arena, size_bytes), is_constant});
}

static const Type *ptx_parameter_type(Arena *arena, const PtxVariable *parameter) {
    if (!parameter->is_array && (parameter->type == PTX_F32 || parameter->type == PTX_F64))
        return type_from_spelling(arena, parameter->type == PTX_F32 ? "float" : "double", false);
    return type_of_bytes(arena, parameter->size_bytes);
}

bool signature_read_ptx(Arena *arena, const char *ptx, Program *program, Error *err) {
    Arena scratch = {0};
    const PtxModule *module = ptx_parse(&scratch, ptx, program->module.path, err);
    if (!module) {
        arena_free(&scratch);
        err->status = STATUS_COMPILE_FAILED;
        return false;
    }

    LIST_EACH (entry, module->kernels) {
        const PtxFunction *function = *entry;
        KernelInfo *kernel = signature_add_kernel(arena, program, function->name);
        LIST_EACH (parameter, function->parameters)
            LIST_PUSH(arena, kernel->parameters, (Field){.type = ptx_parameter_type(arena, *parameter)});

        for (int axis = 0; function->required_block[0] && axis < 3; axis++)
            kernel->required_block[axis] = MAX(function->required_block[axis], 1);
        const uint32_t *most = function->max_block;
        if (most[0])
            kernel->usage.max_block_threads = (int)(most[0] * MAX(most[1], 1) * MAX(most[2], 1));
    }

    LIST_EACH (entry, module->variables) {
        const PtxVariable *variable = *entry;
        if (!variable->is_extern && (variable->space == PTX_GLOBAL || variable->space == PTX_CONST))
            signature_add_variable(arena, program, variable->name, variable->size_bytes, variable->space == PTX_CONST);
    }

    const char *code = lines_without(&scratch, lines_without(&scratch, ptx, "\t.loc\t"), "\t.file\t");
    hash_add_string(&program->code_hash, code);
    arena_free(&scratch);
    return true;
}

/* The number that stands before `unit` in the text. */
static int number_before(const char *text, const char *unit) {
    const char *at = strstr(text, unit);
    while (at && at > text && at[-1] != ' ')
        at--;
    return at ? (int)strtol(at, NULL, 10) : -1;
}

void signature_add_report(Arena *arena, Program *program, const char *report) {
    LIST_EACH (kernel, program->kernels) {
        const char *part = strstr(report, arena_format(arena, "Function properties for %s\n", kernel->symbol));
        if (part) {
            kernel->spill_store_bytes = number_before(part, " bytes spill stores");
            kernel->spill_load_bytes = number_before(part, " bytes spill loads");
            if (kernel->usage.registers < 0)
                kernel->usage.registers = number_before(part, " registers");
        }
    }
}

static void add_types_from_name(Arena *arena, KernelInfo *kernel) {
    const char *parameters = name_split(arena, kernel->overload).parameters;
    Strings spellings = parameters ? split_outside_brackets(arena, parameters, ',') : (Strings){0};
    for (size_t i = 0; spellings.count == kernel->parameters.count && i < spellings.count; i++) {
        const Type *type = type_from_spelling(arena, spellings.items[i], false);
        if (type && type->size_bytes == kernel->parameters.items[i].type->size_bytes)
            kernel->parameters.items[i].type = type;
    }
}

void signature_add_types(Arena *arena, Program *program, DebugInfo *debug) {
    LIST_EACH (kernel, program->kernels) {
        const DebugFunction *function = debug ? debug_info_function(debug, kernel->symbol) : NULL;
        Fields described = function ? debug_function_parameters(debug, function) : (Fields){0};
        if (described.count == kernel->parameters.count)
            kernel->parameters = described;
        else
            add_types_from_name(arena, kernel);
    }

    size_t kept = 0;
    LIST_EACH (variable, program->variables) {
        const Type *type = debug ? debug_info_variable_type(debug, variable->symbol) : NULL;
        if (type && type->size_bytes == variable->type->size_bytes)
            variable->type = type;
        /* NVRTC gives every constant a place in memory, which the code does not read. */
        if (!variable->type->is_const)
            program->variables.items[kept++] = *variable;
    }
    program->variables.count = kept;
}

/* CUB's headers define one, to find out what they were compiled for. */
static bool is_incidental(const KernelInfo *kernel) {
    return starts_with(kernel->name, "cub::") && ends_with(kernel->name, "::EmptyKernel<void>");
}

static bool fail_to_find(Arena *arena, const Program *program, const char *typed, Error *err) {
    Strings names = {0};
    LIST_EACH (kernel, program->kernels)
        if (!is_incidental(kernel) && !strings_contain(names, kernel->name))
            LIST_PUSH(arena, names, strchr(typed, '(') ? kernel->overload : kernel->name);
    fail(err, STATUS_BAD_INPUT, "%s has no kernel '%s'%s", program->module.path, typed,
         names.count ? suggestion(arena, typed, names) : "");

    bool is_cuda_source = ends_with(program->module.path, ".cu") || ends_with(program->module.path, ".cuh");
    if (is_cuda_source && !strchr(typed, '<') && !nearest_name(typed, names))
        error_append(err, "; a template needs its arguments, as in '%s<float>'", typed);
    return false;
}

static const KernelInfo *select_one(Arena *arena, const Program *program, const char *typed, const char *symbol,
                                    Error *err) {
    const KernelInfo *best = NULL;
    Strings ties = {0};
    int best_fit = 1;
    LIST_EACH (kernel, program->kernels) {
        if (equal(kernel->symbol, symbol) || equal(kernel->symbol, typed))
            return kernel;

        int fit = name_fit(arena, typed, name_split(arena, kernel->overload));
        if (fit > best_fit)
            ties = (Strings){0};
        if (fit >= best_fit) {
            best = kernel;
            best_fit = fit;
            LIST_PUSH(arena, ties, kernel->overload);
        }
    }

    if (ties.count == 1)
        return best;
    if (ties.count == 0)
        fail_to_find(arena, program, typed, err);
    else
        fail(err, STATUS_BAD_INPUT, "'%s' fits %zu kernels of %s; name one of them:\n  %s", typed, ties.count,
             program->module.path, strings_join(arena, ties, "\n  "));
    return NULL;
}

static int by_name(const void *a, const void *b) {
    return strverscmp(((const KernelInfo *)a)->overload, ((const KernelInfo *)b)->overload);
}

bool signature_select(Arena *arena, Program *program, Strings names, Strings symbols, Error *err) {
    if (program->kernels.count)
        qsort(program->kernels.items, program->kernels.count, sizeof(KernelInfo), by_name);

    __typeof__(program->kernels) chosen = {0};
    for (size_t i = 0; i < names.count; i++) {
        const KernelInfo *kernel =
            select_one(arena, program, names.items[i], i < symbols.count ? symbols.items[i] : NULL, err);
        if (!kernel)
            return false;
        LIST_PUSH(arena, chosen, *kernel);
    }

    LIST_EACH (kernel, program->kernels)
        if (!names.count && !is_incidental(kernel))
            LIST_PUSH(arena, chosen, *kernel);
    program->kernels = chosen;
    return true;
}
