/* The functions that stand before a kernel, each for one operation that C has no exact way to say. */
#include <inttypes.h>
#include <string.h>

#include "fuse/built/code/statements.h"

void need_helper(KernelText *kernel, const char *name, const char *text) {
    if (strings_contain(kernel->helper_names, name))
        return;
    LIST_PUSH(kernel->helpers.arena, kernel->helper_names, arena_strdup(kernel->helpers.arena, name));
    text_format(&kernel->helpers, "%s\n", text);
}

static const char *constraint_type(char constraint) {
    static const char *const types[] = {
        ['p'] = "unsigned", ['h'] = "short", ['r'] = "int", ['l'] = "long long", ['f'] = "float", ['d'] = "double"};
    return types[(int)constraint];
}

static const char *parameter_list(Arena *arena, const PureOperation *operation) {
    Strings parameters = {0};
    for (int i = 1; operation->types[i]; i++)
        STRINGS_ADD(arena, &parameters,
                    arena_format(arena, "%s %c", constraint_type(operation->types[i]), 'a' + i - 1));
    return strings_join(arena, parameters, ", ");
}

static const char *instruction_body(Arena *arena, const PureOperation *operation) {
    Strings places = {0}, inputs = {0};
    for (int i = 1; operation->types[i]; i++) {
        STRINGS_ADD(arena, &places, arena_format(arena, "%%%d", i));
        STRINGS_ADD(arena, &inputs, arena_format(arena, "\"%c\"(%c)", operation->types[i], 'a' + i - 1));
    }

    bool is_test = operation->types[0] == 'p';
    const char *assembly =
        arena_format(arena, is_test ? "{ .reg .pred p; %s p, %s; selp.u32 %%0, 1, 0, p; }" : "%s %%0, %s;",
                     operation->opcode, strings_join(arena, places, ", "));
    return arena_format(arena, "    %s r;\n    asm(\"%s\" : \"=%c\"(r) : %s);\n    return r;\n",
                        constraint_type(operation->types[0]), assembly, is_test ? 'r' : operation->types[0],
                        strings_join(arena, inputs, ", "));
}

/* An index outside the table is one whose element is not used. */
static const char *table_body(Arena *arena, const PureOperation *operation) {
    size_t element_bytes = operation->types[0] == 'l' ? 8 : 4, count = operation->table.size_bytes / element_bytes;
    Text text = {.arena = arena};
    text_format(&text, "    static const unsigned %s elements[] = {", constraint_type(operation->types[0]));
    for (size_t i = 0; i < count; i++) {
        uint64_t element = 0;
        memcpy(&element, operation->table.data + i * element_bytes, element_bytes);
        text_format(&text, "%s0x%" PRIx64 ",", i % 4 ? " " : "\n        ", element);
    }

    text_format(&text, "\n    };\n    return elements[(unsigned)a < %zu ? a : 0];\n", count);
    return text.data;
}

const char *operation_function(Arena *arena, KernelText *kernel, const PureOperation *operation) {
    const char *name = replace_all(arena, operation->opcode, ".", "_");
    if (strings_contain(kernel->helper_names, name))
        return name;

    const char *signature =
        arena_format(arena, "%s %s(%s)", constraint_type(operation->types[0]), name, parameter_list(arena, operation));
    if (operation->is_call) {
        need_helper(kernel, name, arena_format(arena, "extern \"C\" __device__ %s;\n", signature));
        return name;
    }

    const char *body = operation->table.data ? table_body(arena, operation) : instruction_body(arena, operation);
    need_helper(kernel, name, arena_format(arena, "static __device__ __forceinline__ %s {\n%s}\n", signature, body));
    return name;
}
