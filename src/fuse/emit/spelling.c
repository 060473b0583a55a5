/* How the new code writes names, numbers and formulas. */
#include <string.h>

#include "fuse/emit/print.h"

/* The names that the new code uses, and those that it gives to locals that had such a name. */
static bool is_reserved(const char *name) {
    static const char *const reserved[] = {"d",        "p",         "inside",   "self",       "least",      "greatest",
                                           "quotient", "current",   "kernel",   "run",        "advance",    "batch",
                                           "choice",   "misses",    "probe",    "direct",     "first_step", "is_within",
                                           "time_us",  "wrap_near", "wrap_far", "copy_plane", "load_if",    "probed",
                                           "widen",    "recorded",  "launched", "compute",    "store"};
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (starts_with(name, reserved[i]) &&
            (!name[strlen(reserved[i])] || starts_with(name + strlen(reserved[i]), "_local")))
            return true;
    return false;
}

const char *printed_global_name(Arena *arena, const char *name) {
    return is_reserved(name) ? arena_format(arena, "::%s", name) : name;
}

const char *printed_variable_name(Arena *arena, const CVariable *variable) {
    if (variable->is_global)
        return printed_global_name(arena, variable->name);
    return is_reserved(variable->name) ? arena_format(arena, "%s_local", variable->name) : variable->name;
}

const char *version_name(Arena *arena, const FusedGroup *group, const Version *version) {
    const FusionUnit *writer = group->region->units.items[version->writer];
    const char *part = strrchr(writer->name, '.');
    return arena_format(arena, "%s_after_%s%s%s", version->array->name, writer->launch->name, part ? "_part_" : "",
                        part ? part + 1 : "");
}

const char *array_address(Arena *arena, const Array *array) {
    if (!array->global)
        return arena_format(arena, "d.%s", array->name);
    return arena_format(arena, "((%s)&::%s)", plain_declarator(arena, array->element, "*"), array->global->name);
}

Printed print_formula(Arena *arena, const Poly *poly, const CType *type) {
    bool is_wide = type->size_bytes > 4 || type->is_unsigned; /* which may wrap around, as an int may not */
    const char *text = poly_format(arena, poly, is_wide);
    bool has_extreme = poly_has_kind(poly, ATOM_LEAST) || poly_has_kind(poly, ATOM_GREATEST);
    if (equal(type->canonical, "int") && !has_extreme)
        return (Printed){text, strchr(text, ' ') || *text == '-' ? SUM : PREFIX};

    return (Printed){
        arena_format(arena, "(%s)%s", plain_declarator(arena, type, ""), poly_format_operand(arena, poly, is_wide)),
        PREFIX};
}

Printed print_integer(Arena *arena, const Node *node) {
    static const char *const suffixes[][2] = {{"int", ""},         {"unsigned int", "u"},
                                              {"long", "L"},       {"unsigned long", "UL"},
                                              {"long long", "LL"}, {"unsigned long long", "ULL"}};
    if (node->text)
        return (Printed){printed_global_name(arena, node->text), POSTFIX};
    if (node->type->form == FORM_BOOL)
        return (Printed){node->integer ? "true" : "false", POSTFIX};

    uint64_t bits = node->type->size_bytes == 4 ? (uint32_t)node->integer : (uint64_t)node->integer;
    const char *digits = node->type->is_unsigned ? arena_format(arena, "%llu", (unsigned long long)bits)
                                                 : arena_format(arena, "%lld", (long long)node->integer);

    for (size_t i = 0; i < COUNT(suffixes) && node->integer != INT32_MIN; i++)
        if (equal(node->type->canonical, suffixes[i][0]))
            return (Printed){arena_format(arena, "%s%s", digits, suffixes[i][1]), *digits == '-' ? PREFIX : POSTFIX};
    return (Printed){arena_format(arena, "(%s)%s", node->type->name, digits), PREFIX};
}
