/* Prints a unit's tree as CUDA. The arithmetic stays exactly as it was written; only uses of the group's arrays
 * change, and tests whose outcome is known inside are prefixed with that outcome. */
#include "fuse/emit/print.h"

#include <stdlib.h>
#include <string.h>

#include "fuse/kernel/slice.h"

static const char *expression(Printer *printer, const Node *node, int precedence);

static int binary_precedence(const char *operation) {
    static const char *const levels[] = {
        " , ", "", "", " || ", " && ", " | ", " ^ ", " & ", " == != ", " < > <= >= ", " << >> ", " + - ", " * / % "};
    for (size_t i = 0; i < COUNT(levels); i++)
        for (const char *at = levels[i]; (at = strstr(at, operation)); at++)
            if (at[-1] == ' ' && at[strlen(operation)] == ' ')
                return (int)i + COMMA;
    return COMMA;
}

static Printed builtin(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    const RegionLaunch *launch = printer->unit->launch;
    int axis = (int)node->integer;
    if (printer->unit == printer->group->anchor)
        return (Printed){arena_format(arena, "%s.%c", node->text, "xyz"[axis]), POSTFIX};

    if (node->found && is_affine_in_point(printer->group->region, node->found->value))
        return print_formula(printer->arena, node->found->value, node->type);
    if (ends_with(node->text, "Dim"))
        return print_formula(printer->arena, (equal(node->text, "gridDim") ? launch->grid : launch->block)[axis],
                             node->type);

    Printed thread = print_formula(printer->arena, printer->unit->threads[axis], node->type);
    return (Printed){arena_format(arena, "(%s %c %s)", thread.text, equal(node->text, "blockIdx") ? '/' : '%',
                                  print_formula(printer->arena, launch->block[axis], node->type).text),
                     POSTFIX};
}

static const char *argument_list(Printer *printer, const Node *node, size_t first) {
    Strings arguments = {0};
    /* A library's template was chosen by the converted types, which may have been named in the call. And at the end
     * of the file the program may have overloads that the kernel did not see. */
    bool shows_conversions = node->function && (node->function->is_template || node->function->is_user);

    for (size_t i = first; i < node->children.count && child(node, i)->kind != NODE_DEFAULT; i++) {
        Node argument = *child(node, i);
        argument.is_implicit &= !shows_conversions;
        STRINGS_ADD(printer->arena, &arguments,
                    expression(printer, argument.kind == NODE_CAST ? &argument : child(node, i), ASSIGNMENT));
    }
    return strings_join(printer->arena, arguments, ", ");
}

static const char *print_callee(Printer *printer, const Node *call) {
    Arena *arena = printer->arena;
    const Function *function = call->function;
    Text text = {.arena = arena};
    text_add(&text, "(const LatheData &d, LathePoint &p");
    if (function->is_method)
        text_format(&text, ", %s", declarator(arena, function->owner, "&self"));
    LIST_EACH (parameter, function->parameters)
        text_format(&text, ", %s", declarator(arena, (*parameter)->type, printed_variable_name(arena, *parameter)));
    text_add(&text, ")\n");

    size_t head = text.length;
    bool was_decided = printer->is_decided;
    printer->is_decided = false;
    Node body = *call->found->callee_body;
    body.is_implicit = true;
    print_statement(printer, &text, &body, 1);
    printer->is_decided = was_decided;

    const char *key = arena_format(arena, "%s %s", function->full_name, text.data);
    LIST_EACH (callee, printer->callees)
        if (equal(callee->text, key))
            return callee->name;

    const char *name =
        arena_format(arena, "%s_%s_%zu", member_name(arena, printer->unit),
                     is_identifier(function->name) ? function->name : "operator", printer->callees.count + 1);
    LIST_PUSH(arena, printer->callees, (Callee){key, name});
    const char *signature = arena_format(arena, "%s%.*s", name, (int)head - 1, text.data);
    const char *head_text = call->found->returns_copy ? plain_declarator(arena, function->result, signature)
                                                      : declarator(arena, function->result, signature);
    text_format(printer->functions, "template <bool inside>\n__device__ __forceinline__ %s {\n%s}\n\n", head_text,
                text.data + head);
    return name;
}

static Printed call(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    const Function *function = node->function;
    if (node->found && node->found->is_specialized) {
        const char *name = print_callee(printer, node);
        return (Printed){arena_format(arena, "%s<inside>(d, p%s%s)", name, node->children.count ? ", " : "",
                                      argument_list(printer, node, 0)),
                         POSTFIX};
    }

    if (function->is_method) {
        bool may_be_hidden = child(node, 0)->type->has_base && function->is_user;
        const char *arguments = argument_list(printer, node, 1);
        const char *object = expression(printer, child(node, 0), POSTFIX);
        return (Printed){
            arena_format(arena, "%s.%s(%s)", object, may_be_hidden ? function->full_name : function->name, arguments),
            POSTFIX};
    }

    const char *operation = starts_with(function->name, "operator") && !is_identifier(function->name)
                                ? function->name + strlen("operator")
                                : NULL;
    if (operation && node->children.count == 2)
        return (Printed){arena_format(arena, "(%s %s %s)", expression(printer, child(node, 0), PREFIX), operation,
                                      expression(printer, child(node, 1), PREFIX)),
                         POSTFIX};

    bool names_result =
        function->is_template && starts_with(function->name, "tex") && child(node, 0)->type->form == FORM_INTEGER;
    const char *type = names_result ? arena_format(arena, "<%s>", node->type->name) : "";
    const char *name = node->text ? node->text : printed_global_name(arena, function->full_name);
    return (Printed){arena_format(arena, "%s%s(%s)", name, type, argument_list(printer, node, 0)), POSTFIX};
}

static bool is_settled(const Node *node) {
    int64_t number;
    return node->found && poly_is_number(node->found->value, &number);
}

static Printed rounded_product(Printer *printer, const Node *left, const Node *right, const CType *type) {
    return (Printed){arena_format(printer->arena, "rounded_product((%s)%s, (%s)%s)", type->canonical,
                                  expression(printer, left, PREFIX), type->canonical,
                                  expression(printer, right, PREFIX)),
                     POSTFIX};
}

static Printed binary(Printer *printer, const Node *node) {
    int precedence = binary_precedence(node->text);
    /* What is never evaluated has not been analysed. */
    if ((precedence == OR || precedence == AND) && child(node, 0)->found && !child(node, 1)->found)
        return (Printed){arena_format(printer->arena, "(bool)%s", expression(printer, child(node, 0), PREFIX)), PREFIX};
    if (products_hold(printer->products.stored, node))
        return rounded_product(printer, child(node, 0), child(node, 1), node->type);
    if (products_hold(printer->products.steady, node))
        return (Printed){arena_format(printer->arena, "as_if_loaded((%s)%s) * %s", node->type->canonical,
                                      expression(printer, child(node, 0), PREFIX),
                                      expression(printer, child(node, 1), PREFIX)),
                         precedence};

    /* Compilers warn of && within ||, so it gets parentheses. */
    int left_precedence = precedence, right_precedence = precedence + 1;
    if (precedence == OR) {
        left_precedence = node_is(child(node, 0), NODE_BINARY, "||") ? OR : AND + 1;
        right_precedence = AND + 1;
    }

    const char *right = expression(printer, child(node, 1), right_precedence);
    const char *left = expression(printer, child(node, 0), left_precedence);
    return (Printed){
        arena_format(printer->arena, precedence == COMMA ? "%s%s %s" : "%s %s %s", left, node->text, right),
        precedence};
}

static Printed assignment(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    const Node *target = child(node, 0);
    const ArrayAccess *store = target->found ? target->found->store : NULL;
    if (!store || printer->group->treatments[store->array->number].keeping != KEPT_IN_CELLS)
        return (Printed){arena_format(arena, "%s %s %s", expression(printer, target, PREFIX), node->text,
                                      expression(printer, child(node, 1), ASSIGNMENT)),
                         ASSIGNMENT};

    if (equal(node->text, "="))
        return (Printed){
            arena_format(arena, "p.%s.set(%s)", store->array->name, expression(printer, child(node, 1), ASSIGNMENT)),
            POSTFIX};

    bool is_plain_product = equal(node->text, "*=") && equal(target->type->canonical, child(node, 1)->type->canonical);
    if (is_plain_product && target->type->form == FORM_REAL)
        return (Printed){arena_format(arena, "p.%s.set(%s)", store->array->name,
                                      rounded_product(printer, target, child(node, 1), target->type).text),
                         POSTFIX};
    return (Printed){arena_format(arena, "p.%s.set(%s %.*s %s)", store->array->name,
                                  expression(printer, target, PREFIX), (int)strlen(node->text) - 1, node->text,
                                  expression(printer, child(node, 1), PREFIX)),
                     POSTFIX};
}

static Printed choice(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    /* A side that is never taken is left out, but the result keeps the type that both sides gave it. */
    bool is_number = node->type->form == FORM_REAL || node->type->form == FORM_INTEGER;
    const char *conversion = is_number ? arena_format(arena, "(%s)", plain_declarator(arena, node->type, "")) : "";

    if (child(node, 0)->found && (!child(node, 1)->found || !child(node, 2)->found))
        return (Printed){arena_format(arena, "((void)%s, %s%s)", expression(printer, child(node, 0), PREFIX),
                                      conversion,
                                      expression(printer, child(node, child(node, 1)->found ? 1 : 2), PREFIX)),
                         POSTFIX};

    return (Printed){arena_format(arena, "%s ? %s : %s", expression(printer, child(node, 0), OR),
                                  expression(printer, child(node, 1), OR), expression(printer, child(node, 2), CHOICE)),
                     CHOICE};
}

static Printed as_written(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    switch (node->kind) {
    case NODE_INTEGER:
        return print_integer(arena, node);
    case NODE_LITERAL:
        return (Printed){node->text, *node->text == '-' ? PREFIX : POSTFIX};
    case NODE_VARIABLE:
        return (Printed){node->text ? node->text : printed_variable_name(arena, node->variable), POSTFIX};
    case NODE_BUILTIN:
        return builtin(printer, node);
    case NODE_FORMULA:
        return print_formula(printer->arena, node->formula, node->type);
    case NODE_THIS:
        return (Printed){"&self", PREFIX};
    case NODE_UNARY: {
        if (node->text[0] == 'x')
            return (Printed){arena_format(arena, "%s%s", expression(printer, child(node, 0), POSTFIX), node->text + 1),
                             POSTFIX};
        if (equal(node->text, "*") && child(node, 0)->kind == NODE_THIS)
            return (Printed){"self", POSTFIX};
        const char *operand = expression(printer, child(node, 0), PREFIX);
        return (Printed){arena_format(arena, "%s%s%s", node->text, *operand == *node->text ? " " : "", operand),
                         PREFIX};
    }
    case NODE_BINARY:
        return binary(printer, node);
    case NODE_ASSIGN:
        return assignment(printer, node);
    case NODE_CHOICE:
        return choice(printer, node);
    case NODE_CAST:
        return (Printed){arena_format(arena, "(%s)%s", plain_declarator(arena, node->type, ""),
                                      expression(printer, child(node, 0), PREFIX)),
                         PREFIX};
    case NODE_INDEX:
        return (Printed){arena_format(arena, "%s[%s]", expression(printer, child(node, 0), POSTFIX),
                                      expression(printer, child(node, 1), COMMA)),
                         POSTFIX};
    case NODE_MEMBER:
        return (Printed){arena_format(arena, "%s.%s", expression(printer, child(node, 0), POSTFIX), node->text),
                         POSTFIX};
    case NODE_CALL:
        return call(printer, node);
    case NODE_CONSTRUCT:
        return (Printed){arena_format(arena, "%s(%s)", node->type->name, argument_list(printer, node, 0)), POSTFIX};
    case NODE_LIST:
        return (Printed){arena_format(arena, "%s{%s}", node->type->form == FORM_RECORD ? node->type->name : "",
                                      argument_list(printer, node, 0)),
                         POSTFIX};
    default:
        return (Printed){"lathe_cannot_print_this", POSTFIX}; /* the check of the output then refuses the plan */
    }
}

static const char *moved_point(Arena *arena, const int *offset) {
    Strings coordinates = {0};
    for (int axis = 0; axis < AXES; axis++) {
        const char *coordinate = arena_format(arena, "p.%c", "xyz"[axis]);
        if (offset[axis])
            coordinate = arena_format(arena, "%s %c %d", coordinate, offset[axis] > 0 ? '+' : '-', abs(offset[axis]));
        STRINGS_ADD(arena, &coordinates, coordinate);
    }
    return strings_join(arena, coordinates, ", ");
}

static Printed read_in_pass(Printer *printer, const Node *node, const ArrayAccess *load) {
    Arena *arena = printer->arena;
    const DeepRead *read = time_loop_read(printer->loop, printer->unit, load);
    if (!read)
        return as_written(printer, node);

    const char *element = deep_element_text(arena, &printer->loop->step, read->field, read->inside);
    const char *inside = arena_format(arena, "%s.value", element);
    if (load->is_near && !deep_stage_picks(&printer->loop->step.stages.items[printer->unit->number]))
        return (Printed){inside, POSTFIX};

    const char *at_edges = load->is_near ? arena_format(arena, "%s.get()", element) : as_written(printer, node).text;
    if (read->picker)
        at_edges = arena_format(arena, "%s(p, (int)(&%s - d.%s))", read->picker, at_edges, load->array->name);
    if (!read->happens_inside)
        return (Printed){arena_format(arena, "(%s)", at_edges), POSTFIX};
    return (Printed){arena_format(arena, "(inside ? %s : %s)", inside, at_edges), POSTFIX};
}

static Printed read_element(Printer *printer, const Node *node, const ArrayAccess *load) {
    if (printer->loop)
        return read_in_pass(printer, node, load);

    Arena *arena = printer->arena;
    Version *version = NULL;
    ReadKind kind = read_kind(printer->group, printer->unit, load, &version);
    if (kind == READ_MEMORY)
        return as_written(printer, node);
    if (kind == READ_CELL)
        return (Printed){arena_format(arena, "p.%s.get(&%s)", load->array->name, as_written(printer, node).text),
                         POSTFIX};

    const char *name = version_name(arena, printer->group, version);
    if (load->is_near)
        return (Printed){arena_format(arena, "%s<inside>(d, %s)", name, moved_point(arena, load->offset)), POSTFIX};

    const char *by_index = arena_format(arena, "%s_at_index(d, &%s - %s)", name, as_written(printer, node).text,
                                        array_address(arena, load->array));
    if (!load->is_near_inside)
        return (Printed){by_index, POSTFIX};
    return (Printed){arena_format(arena, "(inside ? %s<inside>(d, %s) : %s)", name,
                                  moved_point(arena, load->inside_offset), by_index),
                     POSTFIX};
}

/* A clamp or a wrap, which inside leaves its operand as it is. */
static bool is_simpler_inside(Printer *printer, const Node *node) {
    bool may_clamp = node->kind == NODE_CALL || (node->kind == NODE_BINARY && strchr("%/&", node->text[0]));
    return may_clamp && node->type->form == FORM_INTEGER && node->found->inside_value != node->found->value &&
           is_affine_in_point(printer->group->region, node->found->inside_value);
}

static Printed with_findings(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    const NodeFinding *found = node->found;
    const ArrayAccess *load = found ? found->load : NULL;
    if (printer->field_load && printer->field_load->element == node)
        load = printer->field_load;

    if (load && load->element == node)
        return read_element(printer, node, load);
    if (load && load->element) {
        const ArrayAccess *outer = printer->field_load;
        printer->field_load = load;
        Printed field = as_written(printer, node);
        printer->field_load = outer;
        return field;
    }

    if (!found || printer->group->anchor)
        return as_written(printer, node);
    if (is_coordinate_arithmetic(printer->group->region, node))
        return print_formula(printer->arena, found->value, node->type);

    bool is_computed_bool = node->type->form == FORM_BOOL && node->kind != NODE_VARIABLE && node->kind != NODE_CAST;
    bool is_test = found->inside_truth && is_computed_bool && !is_settled(node);
    if (printer->is_decided || !(is_test || is_simpler_inside(printer, node)) || has_effect(node))
        return as_written(printer, node);

    printer->is_decided = true;
    const char *anywhere = expression(printer, node, is_test ? AND + 1 : OR);
    printer->is_decided = false;

    if (!is_test)
        return (Printed){arena_format(arena, "inside ? %s : %s",
                                      print_formula(printer->arena, found->inside_value, node->type).text, anywhere),
                         CHOICE};
    bool holds = found->inside_truth == ALWAYS;
    if (holds)
        return (Printed){arena_format(arena, "inside || %s", anywhere), OR};
    return (Printed){arena_format(arena, "!inside && %s", anywhere), AND};
}

/* In a stage, the box may settle a test at the edges, and the probe may force it. */
static Printed as_test_of_stage(const Printer *printer, const Node *node, Printed printed) {
    Arena *arena = printer->arena;
    const NodeList *open_tests = &printer->loop->open_tests[printer->unit->number];
    for (size_t i = 0; i < open_tests->count; i++)
        if (open_tests->items[i] == node)
            printed = (Printed){arena_format(arena, "probed(p, %zu, (%s))", i, printed.text), POSTFIX};

    LIST_EACH (test, printer->loop->decided)
        if (test->node == node)
            return (Printed){arena_format(arena, "(%s (%s))", test->holds ? "!inside ||" : "inside &&", printed.text),
                             POSTFIX};
    return printed;
}

static const char *expression(Printer *printer, const Node *node, int precedence) {
    Printed printed;
    if (node->kind == NODE_CAST && node->is_implicit)
        printed = (Printed){expression(printer, child(node, 0), precedence), precedence};
    else
        printed = with_findings(printer, node);

    if (printer->loop)
        printed = as_test_of_stage(printer, node, printed);
    return printed.precedence < precedence ? arena_format(printer->arena, "(%s)", printed.text) : printed.text;
}

static const char *declaration(Printer *printer, const Node *node) {
    Arena *arena = printer->arena;
    const CVariable *variable = node->variable;
    const Node *value = child(node, 0);
    bool is_unsized = variable->type->form == FORM_ARRAY && variable->type->count < 0;
    const char *space = "";
    if (variable->space == SPACE_SHARED)
        space = is_unsized ? "extern __shared__ " : "__shared__ ";

    const char *head = arena_format(arena, "%s%s%s", space, variable->is_aligned ? "__align__(16) " : "",
                                    declarator(arena, variable->type, printed_variable_name(arena, variable)));

    if (!value)
        return head;
    if (value->kind == NODE_CONSTRUCT) {
        bool does_nothing = !value->children.count && !value->function->body && !value->is_zeroing;
        if (does_nothing || variable->type->form == FORM_ARRAY)
            return head;
    }
    return arena_format(arena, "%s = %s", head, expression(printer, value, ASSIGNMENT));
}

static void body(Printer *printer, Text *out, const Node *node, int indent) {
    Node inner = *node;
    inner.is_implicit = true;
    text_add(out, " {\n");
    print_statement(printer, out, node->kind == NODE_BLOCK ? &inner : node, indent + 1);
    text_format(out, "%*s}", 4 * indent, "");
}

static void if_statement(Printer *printer, Text *out, const Node *node, int indent) {
    text_format(out, "if (%s)", expression(printer, child(node, 0), COMMA));
    body(printer, out, child(node, 1), indent);

    const Node *other = child(node, 2);
    if (!other || !other->found)
        return;

    if (other->kind == NODE_IF) {
        text_add(out, " else ");
        if_statement(printer, out, other, indent);
    } else {
        text_add(out, " else");
        body(printer, out, other, indent);
    }
}

static const char *optional_expression(Printer *printer, const Node *node) {
    if (!node)
        return "";
    return node->kind == NODE_DECLARE ? declaration(printer, node) : expression(printer, node, COMMA);
}

static void loop_statement(Printer *printer, Text *out, const Node *node, int indent) {
    const Node *start = child(node, LOOP_START), *condition = child(node, LOOP_CONDITION),
               *step = child(node, LOOP_STEP);
    if (start && start->kind == NODE_BLOCK && start->children.count == 1)
        start = child(start, 0);

    bool is_hoisted = start && start->kind == NODE_BLOCK;
    if (is_hoisted) {
        text_add(out, "{\n");
        print_statement(printer, out, start, ++indent);
        text_format(out, "%*s", 4 * indent, "");
    }

    text_format(out, "for (%s; %s; %s)", optional_expression(printer, is_hoisted ? NULL : start),
                optional_expression(printer, condition), optional_expression(printer, step));

    body(printer, out, child(node, LOOP_BODY), indent);
    if (is_hoisted)
        text_format(out, "\n%*s}", 4 * indent - 4, "");
}

void print_statement(Printer *printer, Text *out, const Node *node, int indent) {
    if (!node || (!node->found && node->kind != NODE_CASE) || (node->kind == NODE_BLOCK && !node->children.count))
        return;

    if (node->kind == NODE_BLOCK && node->is_implicit) {
        LIST_EACH (part, node->children)
            print_statement(printer, out, *part, indent);
        return;
    }

    text_format(out, "%*s", 4 * indent - (node->kind == NODE_BLOCK), "");
    switch (node->kind) {
    case NODE_BLOCK:
        body(printer, out, node, indent);
        break;
    case NODE_IF:
        if_statement(printer, out, node, indent);
        break;
    case NODE_LOOP:
        loop_statement(printer, out, node, indent);
        break;
    case NODE_DO:
        text_add(out, "do");
        body(printer, out, child(node, 0), indent);
        text_format(out, " while (%s);", expression(printer, child(node, 1), COMMA));
        break;
    case NODE_SWITCH:
        text_format(out, "switch (%s)", expression(printer, child(node, 0), COMMA));
        body(printer, out, child(node, 1), indent);
        break;
    case NODE_CASE:
        if (child(node, 0))
            text_format(out, "case %s:;\n", expression(printer, child(node, 0), CHOICE));
        else
            text_add(out, "default:;\n");
        print_statement(printer, out, child(node, 1), indent);
        return;
    case NODE_DECLARE:
        text_format(out, "%s;", declaration(printer, node));
        break;
    case NODE_RETURN:
        text_format(out, "return%s%s;", child(node, 0) ? " " : "", optional_expression(printer, child(node, 0)));
        break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        text_add(out, node->kind == NODE_BREAK ? "break;" : "continue;");
        break;
    default:
        text_format(out, "%s;", expression(printer, node, COMMA));
    }
    text_add(out, "\n");
}
