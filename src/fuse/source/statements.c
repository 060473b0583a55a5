/* Expressions and statements. Parentheses and the wrappers that clang adds are dropped; conversions stay. */
#include <math.h>
#include <string.h>

#include "base/scalar.h"
#include "fuse/source/import.h"

enum { NESTING_LIMIT = 500 };

static Cursors code_children(Arena *arena, CXCursor cursor) {
    Cursors parts = cursor_children(arena, cursor), code = {0};
    LIST_EACH (part, parts)
        if (libclang.isExpression(part->kind) || libclang.isStatement(part->kind) || part->kind == CXCursor_VarDecl ||
            part->kind == CXCursor_UnexposedDecl)
            LIST_PUSH(arena, code, *part);
    return code;
}

static Node *with_children(Importer *importer, Node *node, NodeKind kind, Cursors parts) {
    node->kind = kind;
    LIST_EACH (part, parts)
        LIST_PUSH(importer->arena, node->children, import_node(importer, *part));
    return node;
}

static Node *other(Importer *importer, Node *node, const char *what, Cursors parts) {
    node->text = what;
    return with_children(importer, node, NODE_OTHER, parts);
}

static const char *real_literal(Arena *arena, double value, const CType *type) {
    float narrow = (float)value;
    bool is_float = type->size_bytes == 4;
    const char *digits =
        is_float ? scalar_format(arena, SCALAR_F32, &narrow) : scalar_format(arena, SCALAR_F64, &value);
    const char *fraction = strpbrk(digits, ".e") ? "" : ".0";
    return arena_format(arena, "%s%s%s", digits, fraction, is_float ? "f" : "");
}

static bool fold_constant(Importer *importer, CXCursor cursor, Node *node) {
    CXEvalResult result = libclang.Cursor_Evaluate(cursor);
    if (!result)
        return false;

    CXEvalResultKind kind = libclang.EvalResult_getKind(result);
    bool is_integer = kind == CXEval_Int && (node->type->form == FORM_INTEGER || node->type->form == FORM_BOOL);
    bool is_real =
        kind == CXEval_Float && node->type->size_bytes <= 8 && isfinite(libclang.EvalResult_getAsDouble(result));

    if (is_integer) {
        node->kind = NODE_INTEGER;
        node->integer = libclang.EvalResult_getAsLongLong(result);
    } else if (is_real) {
        node->kind = NODE_LITERAL;
        node->real = libclang.EvalResult_getAsDouble(result);
        node->text = real_literal(importer->arena, node->real, node->type);
    }

    libclang.EvalResult_dispose(result);
    return is_integer || is_real;
}

static bool is_function_cursor(CXCursor cursor) {
    return cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_CXXMethod ||
           cursor.kind == CXCursor_Constructor || cursor.kind == CXCursor_Destructor ||
           cursor.kind == CXCursor_ConversionFunction;
}

/* "::name" if a local of the function has the same name; else NULL. */
static const char *past_locals(Importer *importer, const char *name) {
    LIST_EACH (local, importer->scope->locals)
        if (equal(local->variable->name, name))
            return arena_format(importer->arena, "::%s", name);
    return NULL;
}

static Node *import_name(Importer *importer, CXCursor cursor, Node *node) {
    CXCursor target = libclang.getCursorReferenced(cursor);
    if (is_function_cursor(target)) {
        node->kind = NODE_FUNCTION;
        node->function = import_function(importer, target);
        node->function->is_called_unseen = true;
        return node;
    }

    if (target.kind == CXCursor_EnumConstantDecl && node->type->is_nameless && fold_constant(importer, cursor, node) &&
        node->integer == (int32_t)node->integer)
        node->type = &int_type; /* what it is promoted to */
    if (target.kind != CXCursor_VarDecl && target.kind != CXCursor_ParmDecl)
        return fold_constant(importer, cursor, node) ? node : other(importer, node, "this name", (Cursors){0});

    CVariable *variable = import_variable(importer, target);
    if (variable->is_global && variable->type->is_const && variable->type->form != FORM_REAL &&
        fold_constant(importer, cursor, node)) {
        bool is_nameable = variable->is_user && is_identifier(variable->name) && !past_locals(importer, variable->name);
        if (is_nameable && node->kind == NODE_INTEGER)
            node->text = variable->name;
        return node;
    }
    if (starts_with(variable->name, "static ") && variable->type->is_const && fold_constant(importer, cursor, node))
        return node;

    node->kind = NODE_VARIABLE;
    node->variable = variable;
    node->text = variable->is_global ? past_locals(importer, variable->name) : NULL;
    return node;
}

static Node *object_of(Importer *importer, Node *base) {
    if (base->type->form != FORM_POINTER)
        return base;
    return node_of(importer->arena, NODE_UNARY, "*", base->type->target, base, NULL);
}

/* What stands before the dot or arrow, as an object. */
static Node *import_object(Importer *importer, CXCursor member, Span span) {
    Cursors parts = code_children(importer->arena, member);
    return parts.count ? object_of(importer, import_node(importer, parts.items[0])) : import_this(importer, span);
}

static Node *import_member(Importer *importer, CXCursor cursor, Node *node) {
    static const char *const builtins[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
    Arena *arena = importer->arena;
    if (libclang.getCursorReferenced(cursor).kind == CXCursor_VarDecl)
        return import_name(importer, cursor, node);

    Node *object = import_object(importer, cursor, node->span);
    node->text = take_string(arena, libclang.getCursorSpelling(cursor));

    const Node *name = without_casts(object);
    for (size_t i = 0; i < COUNT(builtins) && name->kind == NODE_VARIABLE && !name->variable->is_user; i++) {
        if (!equal(name->variable->name, builtins[i]))
            continue;
        *node = (Node){NODE_BUILTIN, &unsigned_type, node->span, builtins[i], .integer = node->text[0] - 'x'};
        return node;
    }

    bool is_qualified = object->type->has_base &&
                        ends_with(span_text(arena, node->span), arena_format(arena, "::%s", node->text)) &&
                        libclang.getCursorReferenced(cursor).kind == CXCursor_FieldDecl;
    node->kind = NODE_MEMBER;
    if (!*node->text || is_qualified) {
        node->kind = NODE_OTHER;
        node->text = "a member of an unnamed union, or one that is named with its class,";
    }
    LIST_PUSH(arena, node->children, object);
    return node;
}

static void add_arguments(Importer *importer, CXCursor call, int first, Node *node) {
    for (int i = first; i < libclang.Cursor_getNumArguments(call); i++) {
        Node *argument = import_node(importer, libclang.Cursor_getArgument(call, (unsigned)i));
        const Function *function = node->function;
        size_t position = (size_t)(i - first);
        if (argument->kind == NODE_DEFAULT && function && position < function->parameters.count &&
            function->parameters.items[position]->initializer)
            argument = function->parameters.items[position]->initializer;

        LIST_PUSH(importer->arena, node->children, argument);
    }
}

static bool is_launch_configuration(Arena *arena, CXCursor cursor) {
    if (cursor.kind != CXCursor_CallExpr)
        return false;
    const char *name = take_string(arena, libclang.getCursorSpelling(cursor));
    return equal(name, "__cudaPushCallConfiguration") || equal(name, "cudaConfigureCall");
}

/* Copying and assigning that the compiler or a vector type supplies is no more than a copy of the fields. */
static bool is_plain_copy(const Function *function, const CType *type, const Node *source) {
    if (!source || type->form != FORM_RECORD || source->type->form != FORM_RECORD ||
        !equal(type->canonical, source->type->canonical))
        return false;
    return (function->is_defaulted && !type->has_destructor) || (!function->is_user && !holds_pointers(type));
}

static Node *import_call(Importer *importer, CXCursor cursor, Node *node) {
    Arena *arena = importer->arena;
    Cursors parts = code_children(arena, cursor);
    CXCursor target = libclang.getCursorReferenced(cursor);
    if (is_function_cursor(target))
        node->function = import_function(importer, target);

    if (parts.count > 1 && is_launch_configuration(arena, parts.items[1])) {
        Function *kernel = node->function;
        node->function = NULL;
        add_arguments(importer, parts.items[1], 0, node);
        node->kind = NODE_LAUNCH;
        node->function = kernel;
        add_arguments(importer, cursor, 0, node);
        return node;
    }

    if (!node->function) {
        /* An elided copy has no callee of its own. */
        if (parts.count == 1 && libclang.Cursor_getNumArguments(cursor) == 1)
            return import_node(importer, parts.items[0]);
        return with_children(importer, node, NODE_CALL, parts);
    }

    node->kind = target.kind == CXCursor_Constructor ? NODE_CONSTRUCT : NODE_CALL;
    node->is_zeroing = node->kind == NODE_CONSTRUCT && strpbrk(span_text(arena, node->span), "({");
    node->text = past_locals(importer, node->function->full_name);

    int first = 0;
    if (node->kind == NODE_CALL && node->function->is_method) {
        first = libclang.Cursor_getNumArguments(cursor) > (int)node->function->parameters.count &&
                starts_with(node->function->name, "operator");
        Node *object;
        if (first)
            object = import_node(importer, libclang.Cursor_getArgument(cursor, 0));
        else if (parts.count)
            object = import_object(importer, parts.items[0], node->span);
        else
            object = node_new(arena, NODE_OTHER, node->type, node->span);
        LIST_PUSH(arena, node->children, object);
    }
    add_arguments(importer, cursor, first, node);

    if (node->kind == NODE_CONSTRUCT && node->children.count == 1 &&
        is_plain_copy(node->function, node->type, child(node, 0)))
        return child(node, 0);
    if (equal(node->function->name, "operator=") && is_plain_copy(node->function, node->type, child(node, 1)))
        return node_of(arena, NODE_ASSIGN, "=", node->type, child(node, 0), child(node, 1));
    return node;
}

/* libclang leaves out the absent parts of a for statement, so the semicolons must say which those are. */
static Node *import_for(Importer *importer, Node *node, Cursors parts) {
    Arena *arena = importer->arena;
    with_children(importer, node, NODE_LOOP, parts);
    if (parts.count == 4 && child(node, LOOP_CONDITION)->kind != NODE_DECLARE)
        return node;

    unsigned semicolons[2], found = 0;
    const SourceFile *file = node->span.file;
    Node *body = child(node, parts.count - 1), *slots[4] = {NULL, NULL, NULL, body};
    if (file && parts.count < 4 && starts_with(file->text.data + node->span.begin, "for"))
        for (unsigned at = node->span.begin; found < 2 && at < body->span.begin;
             at = skip_blanks(file, skip_token(file, at)))
            if (file->text.data[at] == ';')
                semicolons[found++] = at;

    if (found < 2) {
        node->kind = NODE_OTHER;
        node->text = "this loop";
        return node;
    }

    for (size_t i = 0; i + 1 < parts.count; i++)
        slots[(child(node, i)->span.begin > semicolons[0]) + (child(node, i)->span.begin > semicolons[1])] =
            child(node, i);

    node->children.count = 0;
    for (size_t i = 0; i < COUNT(slots); i++)
        LIST_PUSH(arena, node->children, slots[i]);
    return node;
}

static Node *import_declaration(Importer *importer, CXCursor cursor, Node *node) {
    node->kind = NODE_DECLARE;
    node->variable = import_variable(importer, cursor);
    CXCursor initializer = libclang.Cursor_getVarDeclInitializer(cursor);
    if (libclang.Cursor_isNull(initializer) || node->variable->is_global)
        return node;

    Node *value = import_node(importer, initializer);

    /* Device code may call a host function only to set a constexpr variable, which the new code does not declare. */
    const char *text = span_text(importer->arena, node->span);
    if (contains_word(text, strcspn(text, "=({"), "constexpr") && node_contains_kind(value, NODE_CALL)) {
        Node *folded = node_new(importer->arena, NODE_OTHER, node->variable->type, value->span);
        value = fold_constant(importer, initializer, folded) ? folded : value;
    }

    LIST_PUSH(importer->arena, node->children, value);
    return node;
}

/* A cast to a reference has the type that is referred to. It shows in that clang loads no value for it. */
static bool names_an_object(Arena *arena, CXCursor cursor) {
    while (cursor.kind == CXCursor_ParenExpr)
        cursor = code_children(arena, cursor).items[0];

    enum CXCursorKind named = libclang.getCursorReferenced(cursor).kind;
    if (cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_MemberRefExpr)
        return named == CXCursor_VarDecl || named == CXCursor_ParmDecl || named == CXCursor_FieldDecl;
    if (cursor.kind == CXCursor_CallExpr)
        return libclang.getCursorResultType(libclang.getCursorReferenced(cursor)).kind == CXType_LValueReference;
    return cursor.kind == CXCursor_ArraySubscriptExpr ||
           (cursor.kind == CXCursor_UnaryOperator && equal(cursor_operator(cursor), "*"));
}

static Node *import_conversion(Importer *importer, Node *node, CXCursor operand, bool is_implicit) {
    Node *inner = import_node(importer, operand);
    const CType *from = inner->type, *to = node->type;
    bool is_arithmetic = to->form == FORM_INTEGER || to->form == FORM_REAL || to->form == FORM_BOOL;
    bool changes = from && (from->form != to->form || !equal(from->canonical, to->canonical));
    bool is_needless = is_implicit ? !is_arithmetic : to->form == FORM_RECORD && !changes;
    if (is_needless || (is_implicit && !changes))
        return inner;

    node->kind = NODE_CAST;
    node->is_implicit = is_implicit;
    LIST_PUSH(importer->arena, node->children, inner);
    if (!is_implicit && to->form != FORM_VOID && names_an_object(importer->arena, operand)) {
        node->kind = NODE_OTHER;
        node->text = "a cast to a reference";
    }
    return node;
}

/* Designators are kept only where they change nothing: the fields are then all in their order. */
static Node *import_list(Importer *importer, Node *node, Cursors parts) {
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind != CXCursor_UnexposedExpr || libclang.getCursorType(parts.items[i]).kind != CXType_Void)
            continue;
        Cursors designated = cursor_children(importer->arena, parts.items[i]);
        if (designated.count != 2 || node->type->form != FORM_RECORD || i >= node->type->fields->count ||
            !equal(take_string(importer->arena, libclang.getCursorSpelling(designated.items[0])),
                   node->type->fields->items[i].name))
            return other(importer, node, "a designated initializer", parts);
    }

    return with_children(importer, node, NODE_LIST, parts);
}

/* Statements whose children need no more than importing, if there are that many. */
static const struct {
    enum CXCursorKind cursor;
    NodeKind kind;
    size_t least, most;
} plain_kinds[] = {
    {CXCursor_CompoundStmt, NODE_BLOCK, 0, SIZE_MAX},
    {CXCursor_NullStmt, NODE_BLOCK, 0, 0},

    {CXCursor_ConditionalOperator, NODE_CHOICE, 3, 3},
    {CXCursor_ArraySubscriptExpr, NODE_INDEX, 2, 2},
    {CXCursor_CXXThisExpr, NODE_THIS, 0, 0},
    {CXCursor_CXXNewExpr, NODE_NEW, 0, SIZE_MAX},
    {CXCursor_DoStmt, NODE_DO, 2, 2},
    {CXCursor_SwitchStmt, NODE_SWITCH, 2, 2},
    {CXCursor_CaseStmt, NODE_CASE, 2, 2},
    {CXCursor_ReturnStmt, NODE_RETURN, 0, 1},
    {CXCursor_BreakStmt, NODE_BREAK, 0, 0},
    {CXCursor_ContinueStmt, NODE_CONTINUE, 0, 0},
    {CXCursor_CXXThrowExpr, NODE_THROW, 0, 1},
    {CXCursor_GotoStmt, NODE_GOTO, 0, 0},
    {CXCursor_IndirectGotoStmt, NODE_GOTO, 0, 1},
};

static Node *import_operator(Importer *importer, CXCursor cursor, Node *node, Cursors parts) {
    const char *operation = cursor_operator(cursor);
    bool is_unary = cursor.kind == CXCursor_UnaryOperator;
    if (equal(operation, "?") || parts.count != (is_unary ? 1 : 2))
        return other(importer, node, "this operator", parts);

    node->text = operation;
    if (is_unary)
        return with_children(importer, node, NODE_UNARY, parts);
    bool assigns = cursor.kind == CXCursor_CompoundAssignOperator || equal(operation, "=");
    return with_children(importer, node, assigns ? NODE_ASSIGN : NODE_BINARY, parts);
}

static Node *import_by_kind(Importer *importer, CXCursor cursor, Node *node, Cursors parts) {
    Arena *arena = importer->arena;
    switch (cursor.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_UnaryExpr: /* sizeof */
        return fold_constant(importer, cursor, node) ? node : other(importer, node, "this constant", (Cursors){0});
    case CXCursor_CXXNullPtrLiteralExpr:
    case CXCursor_GNUNullExpr:
        node->kind = NODE_LITERAL;
        node->text = "nullptr";
        return node;
    case CXCursor_StringLiteral:
        node->kind = NODE_LITERAL;
        node->text = take_string(arena, libclang.getCursorSpelling(cursor));
        return node;

    case CXCursor_InitListExpr:
        return import_list(importer, node, parts);
    case CXCursor_DeclRefExpr:
        return import_name(importer, cursor, node);
    case CXCursor_MemberRefExpr:
        return import_member(importer, cursor, node);
    case CXCursor_CallExpr:
        return import_call(importer, cursor, node);
    case CXCursor_UnaryOperator:
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
        return import_operator(importer, cursor, node, parts);

    case CXCursor_ParenExpr:
    case CXCursor_UnexposedStmt: /* #pragma unroll */
        return parts.count ? import_node(importer, parts.items[parts.count - 1])
                           : other(importer, node, "this statement", parts);
    case CXCursor_UnexposedExpr:
        if (parts.count == 1)
            return import_conversion(importer, node, parts.items[0], true);
        if (parts.count)
            return other(importer, node, "this expression", parts);
        if (!fold_constant(importer, cursor, node))
            node->kind = NODE_DEFAULT;
        return node;

    case CXCursor_CStyleCastExpr:
    case CXCursor_CXXStaticCastExpr:
    case CXCursor_CXXReinterpretCastExpr:
    case CXCursor_CXXConstCastExpr:
    case CXCursor_CXXFunctionalCastExpr:
        return parts.count ? import_conversion(importer, node, parts.items[parts.count - 1], false)
                           : other(importer, node, "this cast", parts);

    case CXCursor_VarDecl:
        return import_declaration(importer, cursor, node);
    case CXCursor_DeclStmt:
        node->is_implicit = true;
        return with_children(importer, node, NODE_BLOCK, parts);

    case CXCursor_IfStmt:
        with_children(importer, node, NODE_IF, parts);
        if (!importer->is_c && (parts.count > 3 || !libclang.isExpression(parts.items[0].kind) ||
                                child(node, 0)->type->form != FORM_BOOL)) {
            node->kind = NODE_OTHER;
            node->text = "an if statement with a declaration";
        }
        return node;

    case CXCursor_WhileStmt:
        if (parts.count != 2)
            return other(importer, node, "this loop", parts);
        node->kind = NODE_LOOP;
        for (size_t i = 0; i < 4; i++)
            LIST_PUSH(arena, node->children, i % 2 ? import_node(importer, parts.items[i / 2]) : NULL);
        return node;
    case CXCursor_ForStmt:
        return import_for(importer, node, parts);

    case CXCursor_DefaultStmt:
        LIST_PUSH(arena, node->children, NULL);
        return with_children(importer, node, NODE_CASE, parts);
    case CXCursor_CXXTryStmt: /* its handlers are constructs of their own */
        node->is_try = true;
        return with_children(importer, node, NODE_BLOCK, parts);

    case CXCursor_LambdaExpr:
        return other(importer, node, "a lambda", parts);
    case CXCursor_CXXDeleteExpr:
        return other(importer, node, "delete", parts);
    case CXCursor_GCCAsmStmt:
        return other(importer, node, "inline assembly", parts);
    case CXCursor_LabelStmt:
        return other(importer, node, "a label", parts);
    default:
        return other(importer, node, "this construct", parts);
    }
}

/* Whether libclang may have given it an array type where C has a pointer. */
static bool may_need_decay(const Node *node) {
    switch (node->kind) {
    case NODE_VARIABLE:
        return node->variable->type->form == FORM_POINTER;
    case NODE_BINARY:
    case NODE_ASSIGN:
    case NODE_CHOICE:
    case NODE_CAST:
        return true;
    default:
        return is_increment(node);
    }
}

Node *import_node(Importer *importer, CXCursor cursor) {
    Arena *arena = importer->arena;
    Node *node = node_new(arena, NODE_OTHER, import_type(importer, libclang.getCursorType(cursor)),
                          import_span(importer, cursor));
    if (importer->scope->depth >= NESTING_LIMIT) {
        node->kind = NODE_GOTO; /* which, unlike NODE_OTHER, promises nothing about what it leaves out */
        node->text = "code that is nested more than 500 deep";
        return node;
    }

    importer->scope->depth++;
    Cursors parts = code_children(arena, cursor);

    size_t row = 0;
    while (row < COUNT(plain_kinds) && plain_kinds[row].cursor != cursor.kind)
        row++;
    if (row < COUNT(plain_kinds) && parts.count >= plain_kinds[row].least && parts.count <= plain_kinds[row].most)
        with_children(importer, node, plain_kinds[row].kind, parts);
    else
        node = import_by_kind(importer, cursor, node, parts);
    importer->scope->depth--;

    if (may_need_decay(node))
        node->type = decayed_type(arena, node->type);
    return node;
}
