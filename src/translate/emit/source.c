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
    if (t->target->hides_block_shape)
        emit_line(t, "__kernel");
    else
        emit_line(t, "__kernel __attribute__((reqd_work_group_size(%s))) KERNEL_ATTRIBUTES",
                  result->form == FORM_LOOPS ? "1, 1, 1" : "BLOCK_X, BLOCK_Y, BLOCK_Z");
    emit_line(t, "void %s(%s, %s%s) {", result->name, window_arguments(t, true),
              result->parameters_in_buffer ? "__global const Parameters *restrict parameters"
                                           : "const Parameters given",
              result->shared_is_argument ? ", __local uint4 *shared_words" : "");
    emit_line(t, "%s", environment_marker);
}

/* What a kernel's text may name. Each is declared only if it does, and may name those before it. */
static Strings environment(Translation *t) {
    const TranslatedKernel *result = t->result;
    bool is_loops = result->form == FORM_LOOPS;
    Strings rows = {0};
    if (!result->parameters_in_buffer)
        STRINGS_ADD(t->arena, &rows, "parameters", "__private const Parameters *parameters = &given;");
    STRINGS_ADD(t->arena, &rows, "memory", "__global uchar *memory = window0 - parameters->windows[0].base;");
    if (!result->shared_is_argument)
        STRINGS_ADD(t->arena, &rows, "shared_words",
                    code_format(t, "__local uint4 shared_words[%zu];", static_shared_words(t)));
    STRINGS_ADD(t->arena, &rows, "shared", "__local uchar *shared = (__local uchar *)shared_words;");
    STRINGS_ADD(t->arena, &rows, "exchange", "EXCHANGE_SPACE Exchange exchanged, *__private exchange = &exchanged;");
    if (result->form != FORM_STEPS)
        STRINGS_ADD(t->arena, &rows, "machine", "Machine machine;");
    for (int axis = 0; axis < 3; axis++) {
        static const char *const ids[][2] = {
            {"ctaid", "get_group_id"}, {"nctaid", "get_num_groups"}, {"tid", "get_local_id"}};
        for (size_t i = 0; i < COUNT(ids) - is_loops; i++) {
            const char *name = code_format(t, "%s_%c", ids[i][0], 'x' + axis);
            bool is_zero = equal(ids[i][0], "tid") && t->target->block[axis] == 1;
            STRINGS_ADD(
                t->arena, &rows, name,
                code_format(t, "const uint %s = %s;", name, is_zero ? "0" : code_format(t, "%s(%d)", ids[i][1], axis)));
        }
    }
    if (!is_loops)
        STRINGS_ADD(t->arena, &rows, "thread", "const uint thread = (tid_z * BLOCK_Y + tid_y) * BLOCK_X + tid_x;");
    if (!is_loops || t->regions.count == 1)
        STRINGS_ADD(t->arena, &rows, "frame", "uchar frame[FRAME_BYTES + 16] __attribute__((aligned(16)));");
    return rows;
}

static const char *declare_environment(Translation *t, Map *used) {
    Strings rows = environment(t);
    const char *text = "";
    for (size_t i = rows.count; i > 0; i -= 2)
        if (map_get(used, rows.items[i - 2])) {
            collect_identifiers(t->arena, rows.items[i - 1], used);
            text = code_format(t, "%s%s%s", rows.items[i - 1], *text ? "\n    " : "", text);
        }
    return text;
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
    text_add(text, "    ulong variables, control;\n    uint dynamic_shared_bytes, kernel_id;\n"
                   "    struct {\n        ulong base, size;\n    } windows[WINDOWS];\n} Parameters;\n\n");
}

/* Macros that say what this translation is for. As with the environment, only those in use are written. */
static Strings settings(Translation *t) {
    const TranslateTarget *target = t->target;
    Strings rows = {0};
    for (int axis = 0; axis < 3; axis++)
        STRINGS_ADD(t->arena, &rows, code_format(t, "BLOCK_%c", 'X' + axis),
                    code_format(t, "%uu", target->block[axis]));
    STRINGS_ADD(t->arena, &rows, "THREADS", code_format(t, "%uu", t->threads), "WINDOWS",
                code_format(t, "%u", target->windows), "FRAME_BYTES", code_format(t, "%zu", t->result->frame_bytes),
                "STACK_LIMIT", code_format(t, "%" PRIu64, t->stack_limit), "SHARED_BYTES",
                code_format(t, "%zu",
                            t->result->shared_is_argument || t->target->fills_shared_memory
                                ? t->result->dynamic_shared_offset
                                : t->result->static_shared_bytes),
                "OFFSET_TYPE", target->offsets_32bit ? "uint" : "ulong", "ON_CPU", target->is_cpu ? "1" : "0",
                "PARAMETER_SPACE", t->result->parameters_in_buffer ? "__global" : "__private", "EXCHANGE_SPACE",
                t->result->form == FORM_LOOPS ? "__private" : "__local", "KERNEL_ATTRIBUTES",
                t->uses_sub_groups ? "__attribute__((intel_reqd_sub_group_size(32)))" : "");
    bool reads_active = false, reduces = false, counts_votes = false;
    LIST_EACH (instruction, t->code) {
        reads_active |= ptx_is(instruction, "activemask");
        reduces |= combines_lanes(instruction);
        counts_votes |= collective_kind(instruction) && ptx_has(instruction, "red");
    }
    bool has_warp_operations = false;
    LIST_EACH (block, t->blocks)
        has_warp_operations |= block->sync == SYNC_WARP && block->diverges;
    STRINGS_ADD(t->arena, &rows, "READS_ACTIVE_LANES", reads_active ? "1" : "0", "COMBINES_LANES", reduces ? "1" : "0",
                "HAS_PARTIAL_BARRIERS", t->has_partial_barriers ? "1" : "0", "COUNTS_VOTES", counts_votes ? "1" : "0",
                "IS_DIRECT", t->result->form == FORM_DIRECT ? "1" : "0", "SCHEDULES_WARPS",
                has_warp_operations ? "1" : "0");
    return rows;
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
static const char *machine_macro(Translation *t) {
    bool reads_parameters = t->escaped_spaces & 1U << PTX_PARAM;
    return code_format(
        t,
        "#define MACHINE (machine = (Machine){{%s}, {%s}, {%s}, \\\n"
        "    shared, frame, %s, parameters->control, parameters->dynamic_shared_bytes, parameters->kernel_id, \\\n"
        "    {ctaid_x, ctaid_y, ctaid_z}, {tid_x, tid_y, tid_z}}, &machine)\n",
        window_arguments(t, false), for_each_window(t, "parameters->windows[%u].base"),
        for_each_window(t, "parameters->windows[%u].size"),
        reads_parameters ? "(PARAMETER_SPACE uchar *)parameters" : "0");
}

void assemble_source(Translation *t) {
    static const char *const forms[] = {[FORM_DIRECT] = "A work-item is a thread.",
                                        [FORM_LOOPS] = "A work-item is a block, and loops over its threads.",
                                        [FORM_STEPS] =
                                            "A work-item is a thread, and steps from one sync point to the next."};
    Map used = {0};
    collect_identifiers(t->arena, text_string(&t->out), &used);
    const char *machine = map_get(&used, "MACHINE") ? machine_macro(t) : "";
    collect_identifiers(t->arena, machine, &used);
    const char *declarations = declare_environment(t, &used);
    const char *library = library_for(t->arena, &used);
    collect_identifiers(t->arena, "WINDOWS", &used);
    t->result->has_fences = map_get(&used, "FENCE");
    if (map_get(&used, "double") && !t->target->has_double) {
        t->current = NULL;
        reject_kernel(t, "its rounding needs doubles, which this device lacks (cl_khr_fp64)");
    }

    Text text = {.arena = t->arena};
    text_format(&text, "// %s\n// Translated from CUDA by Lathe. %s\n\n#pragma OPENCL FP_CONTRACT OFF\n",
                inert_text(t, t->kernel->name, false), forms[t->result->form]);
    if (t->target->has_double)
        text_add(&text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (t->target->has_atomics_64)
        text_add(&text, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
    Strings rows = settings(t);
    for (size_t i = 0; i < rows.count; i += 2)
        if (map_get(&used, rows.items[i]))
            text_format(&text, "#define %s %s\n", rows.items[i], rows.items[i + 1]);
    text_format(&text, "%s\n", machine);
    add_alias_types(t, &text, &used);
    add_parameter_block(t, &text);
    text_add(&text, library);
    const char *body = text_string(&t->out), *marker = strstr(body, "\n    @\n") + strlen("\n    ");
    text_add_bytes(&text, body, marker - body);
    text_add(&text, declarations);
    text_add(&text, marker + 1);
    t->result->source = text_string(&text);
}
