/* Structures in a kernel, field by field: its arguments, and the indexes and views of arrays that it builds itself. */
#include <string.h>

#include "fuse/kernel/evaluate.h"

Symbolic argument_value(Evaluator *evaluator, Target target, const CType *type) {
    LIST_EACH (argument, evaluator->binding->launch->arguments) {
        if (argument->slot->parameter != target.local || !equal(argument->slot->path, target.path))
            continue;
        if (argument->array)
            return (Symbolic){.target = {TARGET_ARRAY, argument->array, poly_number(evaluator->algebra, 0)}};
        return (Symbolic){.number = argument->input->poly, .depth = argument->input->depth};
    }

    return (Symbolic){.target = type->form == FORM_RECORD ? target : (Target){0}, .depth = ALWAYS_CHANGING};
}

/* Takes ".name" from the start of a path. */
static const char *take_name(Arena *arena, const char **path) {
    size_t length = strcspn(*path + 1, ".");
    const char *name = arena_copy(arena, *path + 1, length);
    *path += length + 1;
    return name;
}

static Symbolic field_named(Symbolic whole, const char *name) {
    for (const SymbolicField *field = whole.fields; field; field = field->next)
        if (equal(field->name, name))
            return field->value;
    return unknown_value();
}

Symbolic field_at(Evaluator *evaluator, Symbolic whole, const char *path, const CType *type) {
    if (!path)
        return unknown_value();

    while (*path && whole.target.kind != TARGET_ARGUMENT)
        whole = field_named(whole, take_name(evaluator->arena, &path));
    if (!*path)
        return whole;

    whole.target.path = arena_format(evaluator->arena, "%s%s", whole.target.path, path);
    return argument_value(evaluator, whole.target, type);
}

/* An argument that is changed is no longer followed, except for the fields that are set. */
Symbolic with_field(Evaluator *evaluator, Symbolic whole, const char *path, Symbolic value) {
    Arena *arena = evaluator->arena;
    Symbolic changed = unknown_value();
    if (!path || !*path)
        return path ? value : changed;

    const char *name = take_name(arena, &path);
    SymbolicField *set = NEW(arena, SymbolicField);
    *set = (SymbolicField){name, with_field(evaluator, field_named(whole, name), path, value)};
    changed.fields = set;
    for (const SymbolicField *field = whole.fields; field; field = field->next)
        if (!equal(field->name, name))
            changed.fields =
                arena_copy(arena, &(SymbolicField){field->name, field->value, changed.fields}, sizeof *field);
    return changed;
}

Symbolic structure_of(Evaluator *evaluator, Node *node) {
    const CType *type = node->type;
    Symbolic whole = unknown_value();
    bool is_in_step = type->form == FORM_RECORD && !type->is_union && !type->has_base;

    for (size_t i = 0; type->form == FORM_RECORD && i < type->fields->count; i++)
        if (type->fields->items[i].type->is_reference)
            give_up(evaluator, node, "construct", "a reference member");

    for (size_t i = 0; i < node->children.count; i++) {
        const CType *given = child(node, i)->type;
        Symbolic item = evaluate_node(evaluator, child(node, i));
        if (item.target.kind == TARGET_LOCAL)
            give_up(evaluator, node, "pointer", "a pointer that is kept in memory");

        if (type->form == FORM_INTEGER)
            return convert_integer(evaluator, item, given, type);

        /* Where inner braces are left out, the items no longer match the fields. */
        const CField *field = is_in_step && i < type->fields->count ? &type->fields->items[i] : NULL;
        is_in_step = field && field->type->form != FORM_ARRAY &&
                     (field->type->form != FORM_RECORD || equal(field->type->canonical, given->canonical));
        if (!is_in_step)
            continue;

        if (field->type->form != FORM_RECORD && field->type->form != FORM_POINTER)
            item = convert_integer(evaluator, item, given, field->type);
        whole = with_field(evaluator, whole, arena_format(evaluator->arena, ".%s", field->name), item);
    }
    return whole;
}
