/* The arguments of a case to fill in, guessed from a kernel's parameters. */
#include <string.h>
#include <strings.h>

#include "report/program.h"

enum { DEEPEST_SHOWN = 6 };

static const char *guess_buffer(const Type *element) {
    if (element->kind == TYPE_VOID)
        return "zeros<u8>:elements";
    if (element->kind == TYPE_SCALAR && scalar_is_float(element->scalar))
        return "random:elements";
    return "zeros:elements";
}

/* A guess that at least has the right form. */
static const char *guess_value(const Type *type) {
    static const char *const by_kind[] = {
        [TYPE_ARRAY] = "[0]",
        [TYPE_TENSOR_MAP] = "tensormap:@BUFFER:[8,8]",
        [TYPE_TEXTURE] = "random<f32>:[32,32]",
        [TYPE_SURFACE] = "zeros<f32>:[32,32]",
        [TYPE_IMAGE] = "random<f32>:[32,32]",
        [TYPE_SAMPLER] = "sampler",
    };

    if (type->kind == TYPE_POINTER)
        return type->is_local ? "local:block.x" : guess_buffer(type->element);
    if (type->kind == TYPE_ENUM && type->enumerators.count)
        return type->enumerators.items[0].name;
    if (type->kind == TYPE_SCALAR)
        return type->scalar == SCALAR_BOOL ? "false" : "1";
    return by_kind[type->kind] ? by_kind[type->kind] : "0";
}

static bool looks_like_count(const char *name, const Type *type) {
    if (type->kind != TYPE_SCALAR || scalar_is_float(type->scalar))
        return false;
    return strcasecmp(name, "n") == 0 || equal(name, "length") || equal(name, "size");
}

/* `lead` goes in front of each line, to comment it out. */
static void add_arguments(Text *text, const char *name, const Type *type, const char *lead, int depth) {
    if (type->kind == TYPE_STRUCT && type->fields.count && depth < DEEPEST_SHOWN) {
        LIST_EACH (field, type->fields)
            add_arguments(text, arena_format(text->arena, "%s.%s", name, field->name), field->type, lead, depth + 1);
        return;
    }

    const char *value = looks_like_count(name, type) ? "elements" : guess_value(type);
    if (strpbrk(value, ":["))
        value = arena_format(text->arena, "\"%s\"", value);

    const char *entry = arena_format(text->arena, "%s: %s", name, value);
    text_format(text, "  %s%-32s # %s\n", lead, entry, type->name);
}

const char *program_case_arguments(Arena *arena, const Program *program, const KernelInfo *kernel) {
    Text text = {.arena = arena};
    LIST_EACH (parameter, kernel->parameters) {
        size_t position = (size_t)(parameter - kernel->parameters.items);
        add_arguments(&text, parameter->name ? parameter->name : arena_format(arena, "%zu", position), parameter->type,
                      "", 0);
    }

    LIST_EACH (variable, program->variables)
        add_arguments(&text, variable->name, variable->type, "# ", 0);
    return text_string(&text);
}
