/* What surrounds a kernel's instructions in any form: declarations, the parameter block and the helpers. */
#include "translate/emit/emit.h"

#include <inttypes.h>
#include <string.h>

/* Stands where the names that instructions use are declared, until it is known which those are. */
static const char environment_marker[] = "@";

static const char *for_each_window(Translation *t, const char *pattern) {
    Strings items = {0};
    for (unsigned i = 0; i < t->target->windows; i++)
        LIST_PUSH(t->arena, items, code_format(t, pattern, i));
    return strings_join(t->arena, items, ", ");
}

const char *window_arguments(Translation *t, bool with_types) {
    return for_each_window(t, with_types ? "__global uchar *window%u" : "window%u");
}

static size_t static_shared_words(const Translation *t) {
    return MAX(1, declared_shared_bytes(t) / 16);
}

void emit_kernel_head(Translation *t) {
    const TranslatedKernel *result = t->result;
    const char *shape = result->form == FORM_LOOPS ? "1, 1, 1" : "BLOCK_X, BLOCK_Y, BLOCK_Z";
    if (t->target->hides_block_shape)
        emit_line(t, "__kernel");
    else
        emit_line(t, "__kernel __attribute__((reqd_work_group_size(%s))) KERNEL_ATTRIBUTES", shape);

    /* No pointer is `restrict`: that would let a compiler move loads across barriers, and past other blocks' stores. */
    Strings arguments = {0};
    STRINGS_ADD(t->arena, &arguments, window_arguments(t, true),
                result->parameters_in_buffer ? "__global const Parameters *parameters" : "const Parameters given");
    if (result->shared_is_argument)
        STRINGS_ADD(t->arena, &arguments, "__local uint4 *shared_words");
    if (t->target->is_traced)
        STRINGS_ADD(t->arena, &arguments, "__global TraceHeader *trace_header");

    emit_line(t, "void %s(%s) {", result->name, strings_join(t->arena, arguments, ", "));
    emit_line(t, "%s", environment_marker);
}

void define(Translation *t, Definitions *list, const char *name, const char *text) {
    LIST_PUSH(t->arena, *list, (Definition){name, text});
}

const char *declare_used(Translation *t, Definitions list, Map *used) {
    const char *text = "";
    for (size_t i = list.count; i-- > 0;)
        if (map_get(used, list.items[i].name)) {
            collect_identifiers(t->arena, list.items[i].text, used);
            text = code_format(t, "    %s\n%s", list.items[i].text, text);
        }
    return text;
}

static void define_index(Translation *t, Definitions *list, const char *stem, int axis, const char *value) {
    const char *name = code_format(t, "%s_%c", stem, 'x' + axis);
    define(t, list, name, code_format(t, "const uint %s = %s;", name, value));
}

static void define_indices(Translation *t, Definitions *list) {
    bool is_traced = t->target->is_traced;
    if (is_traced) {
        define(t, list, "traced_block",
               "__global TracedBlock *traced_block = (__global TracedBlock *)(trace_header + 1) + get_group_id(0);");
        define(t, list, "traced_block_count", "const uint traced_block_count = get_num_groups(0);");
    }
    for (int axis = 0; axis < 3; axis++) {
        define_index(t, list, "ctaid", axis,
                     code_format(t, is_traced ? "traced_block->place[%d]" : "get_group_id(%d)", axis));
        define_index(t, list, "nctaid", axis,
                     code_format(t, is_traced ? "trace_header->grid[%d]" : "get_num_groups(%d)", axis));
    }

    if (t->result->form == FORM_LOOPS) /* its loops declare the rest */
        return;
    for (int axis = 0; axis < 3; axis++)
        define_index(t, list, "tid", axis,
                     t->target->block[axis] == 1 ? "0" : code_format(t, "get_local_id(%d)", axis));
    define(t, list, "thread", "const uint thread = (tid_z * BLOCK_Y + tid_y) * BLOCK_X + tid_x;");
}

static const char memory_declaration[] = "__global uchar *memory = window0 - parameters->windows[0].base;";

void define_private_memory(Translation *t, Definitions *list) {
    define(t, list, "exchange", "EXCHANGE_SPACE Exchange exchanged, *__private exchange = &exchanged;");
    if (t->result->form != FORM_LOOPS || t->regions.count == 1)
        define(t, list, "frame", "uchar frame[FRAME_BYTES + 16] __attribute__((aligned(16)));");
}

Scope kernel_scope(Translation *t) {
    Scope scope = {0};
    for (unsigned i = 0; i < t->target->windows; i++)
        add_parameter(t, &scope, "__global uchar *", code_format(t, "window%u", i), NULL);
    add_array_parameter(t, &scope, "PARAMETER_SPACE const Parameters", "parameters", "1");

    /* One work-item runs the whole block, so nothing else touches its shared memory; but a Trace has a pointer too. */
    add_parameter(t, &scope, t->target->is_traced ? "__local uchar *" : "__local uchar *restrict", "shared", NULL);
    for (int axis = 0; axis < 3; axis++) {
        add_parameter(t, &scope, "uint", code_format(t, "ctaid_%c", 'x' + axis), NULL);
        add_parameter(t, &scope, "uint", code_format(t, "nctaid_%c", 'x' + axis), NULL);
    }

    add_parameter(t, &scope, "__global TraceHeader *", "trace_header", NULL);
    add_parameter(t, &scope, "__global TracedBlock *", "traced_block", NULL);
    add_parameter(t, &scope, "uint", "traced_block_count", NULL);
    define(t, &scope.declared, "memory", memory_declaration);
    define(t, &scope.declared, "machine", "Machine machine;");
    return scope;
}

/* The variables at the top of the kernel. */
static Definitions environment(Translation *t) {
    const TranslatedKernel *result = t->result;
    Definitions list = {0};
    if (!result->parameters_in_buffer)
        define(t, &list, "parameters", "__private const Parameters *parameters = &given;");
    if (t->target->has_inline_ptx) /* or each pointer would get a subtraction of its own */
        define(t, &list, "memory", "__global uchar *memory = opaque(window0 - parameters->windows[0].base);");
    else
        define(t, &list, "memory", memory_declaration);

    if (!result->shared_is_argument)
        define(t, &list, "shared_words", code_format(t, "__local uint4 shared_words[%zu];", static_shared_words(t)));
    define(t, &list, "shared", "__local uchar *shared = (__local uchar *)shared_words;");
    define_private_memory(t, &list);

    if (result->form != FORM_STEPS)
        define(t, &list, "machine", "Machine machine;");
    define_indices(t, &list);
    return list;
}

static void add_parameter_block(Translation *t, Text *text) {
    text_add(text, "typedef struct {\n");

    for (size_t word = 0, count = t->result->environment_offset / 8, end; word < count; word = end) {
        for (end = word + 1; end < count && !t->parameter_widths[word] && !t->parameter_widths[end];)
            end++;
        if (t->parameter_widths[word] == 8)
            text_format(text, "    ulong at%zu;\n", 8 * word);
        else if (t->parameter_widths[word])
            text_format(text, "    uint at%zu, at%zu;\n", 8 * word, 8 * word + 4);
        else
            text_format(text, "    ulong from%zu[%zu];\n", 8 * word, end - word);
    }

    text_add(text,
             "    ulong variables, control, first_block, block_count;\n    uint dynamic_shared_bytes, kernel_id;\n"
             "    struct {\n        ulong base, size;\n    } windows[WINDOWS];\n} Parameters;\n\n");
}

static void define_number(Translation *t, Definitions *list, const char *name, uint64_t value) {
    define(t, list, name, code_format(t, "%" PRIu64, value));
}

static const char *fence_definition(FenceKind kind) {
    switch (kind) {
    case FENCE_OPENCL:
        return "atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, "
               "memory_scope_device)";
    case FENCE_NATIVE:
        return "__sync_synchronize()";
    case FENCE_PTX:
        return "asm volatile(\"membar.gl;\" ::: \"memory\")";
    default:
        return "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)";
    }
}

/* The parts of library/exchange.cl that this kernel needs. */
static void define_exchange_features(Translation *t, Definitions *list) {
    bool reads_active_lanes = false, combines = false, counts_votes = false, schedules_warps = false;
    LIST_EACH (instruction, t->code) {
        reads_active_lanes |= ptx_is(instruction, "activemask");
        combines |= combines_lanes(instruction);
        counts_votes |= collective_kind(instruction) && ptx_has(instruction, "red");
    }
    LIST_EACH (block, t->blocks)
        schedules_warps |= block->sync == SYNC_WARP && block->diverges;

    define_number(t, list, "READS_ACTIVE_LANES", reads_active_lanes);
    define_number(t, list, "COMBINES_LANES", combines);
    define_number(t, list, "COUNTS_VOTES", counts_votes);
    define_number(t, list, "SCHEDULES_WARPS", schedules_warps);
    define_number(t, list, "HAS_PARTIAL_BARRIERS", t->has_partial_barriers);
    define_number(t, list, "IS_DIRECT", t->result->form == FORM_DIRECT);
    define_number(t, list, "FRAGMENT_WORDS", t->publishes_fragments ? FRAGMENT_WORDS : 0);
    define(t, list, "EXCHANGE_SPACE", t->result->form == FORM_LOOPS ? "__private" : "__local");
}

static void define_sub_groups(Translation *t, Definitions *list) {
    const TranslateTarget *target = t->target;
    define_number(t, list, "HAS_AMD_BUILTINS", target->has_amd_builtins);

    const char *attributes = "";
    if (t->uses_sub_groups && !target->has_amd_builtins)
        attributes = code_format(t, "__attribute__((intel_reqd_sub_group_size(%u)))", target->sub_group_size);
    define(t, list, "KERNEL_ATTRIBUTES", attributes);
}

/* The macros that say what this translation is for. */
static Definitions settings(Translation *t) {
    const TranslateTarget *target = t->target;
    const TranslatedKernel *result = t->result;
    Definitions list = {0};
    for (int axis = 0; axis < 3; axis++)
        define(t, &list, code_format(t, "BLOCK_%c", 'X' + axis), code_format(t, "%uu", target->block[axis]));
    define(t, &list, "THREADS", code_format(t, "%uu", t->threads));

    bool has_dynamic_shared = result->shared_is_argument || target->fills_shared_memory;
    define_number(t, &list, "SHARED_BYTES",
                  has_dynamic_shared ? result->dynamic_shared_offset : result->static_shared_bytes);
    define_number(t, &list, "FRAME_BYTES", result->frame_bytes);
    define_number(t, &list, "STACK_LIMIT", t->stack_limit);
    define_number(t, &list, "WINDOWS", target->windows);
    define(t, &list, "OFFSET_TYPE", target->offsets_32bit ? "uint" : "ulong");
    define(t, &list, "PARAMETER_SPACE", result->parameters_in_buffer ? "__global" : "__private");

    define(t, &list, "FENCE", fence_definition(target->fences));
    define_number(t, &list, "ON_CPU", target->is_cpu);
    define_number(t, &list, "IS_TRACED", target->is_traced);
    define_number(t, &list, "TRACE_SITES", result->trace_sites.count);
    define_sub_groups(t, &list);
    define_exchange_features(t, &list);
    return list;
}

static void add_alias_types(Translation *t, Text *text, const Map *used) {
    static const char *const types[] = {"uchar", "char",  "ushort", "short", "uint",
                                        "int",   "ulong", "long",   "float", "double"};
    static const char *const widths[] = {"", "2", "4", "8"};

    for (size_t i = 0; i < COUNT(types); i++)
        for (size_t k = 0; k < COUNT(widths); k++)
            if (map_get(used, code_format(t, "any_%s%s", types[i], widths[k])))
                text_format(text, "typedef %1$s%2$s __attribute__((may_alias)) any_%1$s%2$s;\n", types[i], widths[k]);
}

/* The helpers for printf, faults and far memory see a thread through one value. */
const char *machine_value(Translation *t) {
    bool reads_parameters = t->escaped_spaces & 1U << PTX_PARAM;
    return code_format(
        t,
        "(machine = (Machine){{%s}, {%s}, {%s}, \\\n"
        "    shared, frame, %s, parameters->control, parameters->dynamic_shared_bytes, parameters->kernel_id, \\\n"
        "    {ctaid_x, ctaid_y, ctaid_z}, {tid_x, tid_y, tid_z}}, &machine)",
        window_arguments(t, false), for_each_window(t, "parameters->windows[%u].base"),
        for_each_window(t, "parameters->windows[%u].size"),
        reads_parameters ? "(PARAMETER_SPACE uchar *)parameters" : "0");
}

void collect_variables(Translation *t, const char *code, Map *names) {
    collect_identifiers(t->arena, code, names);
    if (map_get(names, "MACHINE"))
        collect_identifiers(t->arena, machine_value(t), names);
}

static void add_preamble(Translation *t, Text *text, const Map *used) {
    static const char *const forms[] = {
        [FORM_DIRECT] = "A work-item is a thread.",
        [FORM_LOOPS] = "A work-item is a block, and loops over its threads.",
        [FORM_STEPS] = "A work-item is a thread, and steps from one sync point to the next.",
    };
    text_format(text, "// %s\n// Translated from CUDA by Lathe. %s\n\n", inert_text(t, t->kernel->name, false),
                forms[t->result->form]);

    text_add(text, "#pragma OPENCL FP_CONTRACT OFF\n");
    if (t->target->has_double)
        text_add(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (t->target->has_atomics_64)
        text_add(text, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");

    Definitions macros = settings(t);
    LIST_EACH (macro, macros)
        if (map_get(used, macro->name))
            text_format(text, "#define %s %s\n", macro->name, macro->text);
}

void assemble_source(Translation *t) {
    /* Each part is written only if the parts after it name it, so they are made from the last to the first. */
    const char *body = text_string(&t->out);
    Map used = {0};
    collect_variables(t, body, &used);
    const char *declarations = declare_used(t, environment(t), &used);
    const char *functions = text_string(&t->functions);
    collect_variables(t, functions, &used);
    const char *library = library_for(t->arena, &used);
    collect_identifiers(t->arena, "WINDOWS", &used); /* for the parameter block */

    t->result->has_fences = map_get(&used, "FENCE") && t->target->fences == FENCE_OPENCL;
    if (map_get(&used, "double") && !t->target->has_double) {
        t->current = NULL;
        reject_kernel(t, "its rounding needs doubles, which this device lacks (cl_khr_fp64)");
    }

    Text text = {.arena = t->arena};
    add_preamble(t, &text, &used);
    if (map_get(&used, "MACHINE"))
        text_format(&text, "#define MACHINE %s\n", machine_value(t));
    text_add(&text, "\n");
    add_alias_types(t, &text, &used);
    add_parameter_block(t, &text);
    text_add(&text, library);
    text_add(&text, functions);

    const char *marker = strstr(body, "\n    @\n") + 1;
    text_add_bytes(&text, body, marker - body);
    text_add(&text, declarations);
    text_add(&text, strchr(marker, '\n') + 1);
    t->result->source = text_string(&text);
}
