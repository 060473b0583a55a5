/* Writes a unit as a device function of one point. */
#include "fuse/emit/print.h"

static const char *passed_value(Printer *printer, const Argument *argument) {
    Arena *arena = printer->arena;
    const CType *type = argument->slot->type;
    const ScalarInput *input = argument->input;

    if (input && input->is_derived)
        return print_formula(printer->arena, input->poly, type).text;
    if (input && !equal(input->type->canonical, type->canonical))
        return arena_format(arena, "static_cast<%s>(d.%s)", plain_declarator(arena, type, ""), input->name);
    if (input)
        return arena_format(arena, "d.%s", input->name);

    bool needs_cast =
        type->target->form == FORM_ARRAY || !equal(type->target->canonical, argument->array->element->canonical);
    return needs_cast ? arena_format(arena, "(%s)d.%s", plain_declarator(arena, type, ""), argument->array->name)
                      : array_address(arena, argument->array);
}

/* The kernel's parameters become locals, where the body still uses them. */
static void print_parameters(Printer *printer, Text *out, const char *code) {
    Arena *arena = printer->arena;
    const RegionLaunch *launch = printer->unit->launch;
    const Function *kernel = launch->event->kernel;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const char *name = printed_variable_name(arena, kernel->parameters.items[i]);
        if (!find_word(code, name))
            continue;

        const char *head = plain_declarator(arena, kernel->parameters.items[i]->type, name);
        if (launch->records[i])
            text_format(out, "    %s = d.%s;\n", head, launch->records[i]->name);

        LIST_EACH (argument, launch->arguments) {
            if (argument->slot->parameter == i && !launch->records[i])
                text_format(out, "    %s = %s;\n", head, passed_value(printer, argument));
            else if (argument->slot->parameter == i && argument->array)
                text_format(out, "    %s%s = %s;\n", name, argument->slot->path, passed_value(printer, argument));
        }
    }
}

static void print_unit(Printer printer) {
    Arena *arena = printer.arena;
    Text *out = printer.functions;
    const FusionUnit *unit = printer.unit;
    Text code = {.arena = arena};
    LIST_EACH (part, unit->body->children)
        print_statement(&printer, &code, *part, 1);

    const Event *event = unit->launch->event;
    text_format(out,
                "/* %s, launched at line %d */\n"
                "template <bool inside>\n"
                "__device__ __forceinline__ void %s(const LatheData &d, LathePoint &p) {\n",
                event->kernel->name, event->node->span.line, member_name(arena, unit));

    print_parameters(&printer, out, text_string(&code));
    text_format(out, "%s}\n\n", text_string(&code));
}

/* A stored product was rounded, and must not be contracted into a sum of the next member. */
void print_member(Text *out, const FusedGroup *group, const FusionUnit *unit) {
    print_unit((Printer){out->arena, group, unit, out, .products.stored = find_products(out->arena, unit).stored});
}

void print_stage(Text *out, const TimeLoop *loop, const FusionUnit *unit) {
    print_unit((Printer){out->arena, &loop->group, unit, out, loop, find_products(out->arena, unit)});
}
