/* Marks the places in host code where another compiler may build other statements: open conditionals, and uses of
 * names that have other definitions. Hidden code is known only by its words. It may do anything with the variables and
 * functions that those name, and jump away if one of them says so. */
#include <string.h>

#include "fuse/source/variants.h"

typedef struct {
    Arena *arena;
    Sources *sources;
    Function *function;
    Span span; /* of the conditional or the name */
    const char *cause;
    Strings words;
} HiddenCode;

static const CType statement_type = {.form = FORM_OTHER, .name = "", .canonical = ""};

/* Adds the words, and those of their other definitions. */
static void add_words(HiddenCode *hidden, Strings words) {
    LIST_EACH (word, words) {
        if (strings_contain(hidden->words, *word))
            continue;
        STRINGS_ADD(hidden->arena, &hidden->words, *word);

        const Alternative *alternative = map_get(&hidden->sources->variants->alternatives, *word);
        if (alternative)
            add_words(hidden, alternative->words);
        LIST_EACH (macro, hidden->sources->macros)
            if (equal(macro->name, *word))
                add_words(hidden, span_words(hidden->arena, macro->span));
    }
}

static bool names(const HiddenCode *hidden, const char *qualified_name) {
    const char *name = qualified_name + strlen(qualified_name);
    while (name > qualified_name && is_word_character(name[-1]))
        name--;
    return strings_contain(hidden->words, name);
}

static void add_variable(const HiddenCode *hidden, Node *marker, CVariable *variable) {
    const CType *type = variable->type;
    bool is_text = type->target && equal(type->target->canonical, "char") && type->target->is_const;
    bool is_fixed = type->is_const && !holds_pointers(type);
    if (!variable->is_user || is_text || is_fixed || !names(hidden, variable->name))
        return;

    Node *use = node_new(hidden->arena, NODE_VARIABLE, type, hidden->span);
    use->variable = variable;
    LIST_PUSH(hidden->arena, marker->children, use);
    if (holds_pointers(type) || variable->space != SPACE_LOCAL || type->is_reference)
        marker->integer |= HIDDEN_USES_DEVICE;
}

static void add_locals(const HiddenCode *hidden, Node *marker, const Node *node) {
    if (!node)
        return;
    if (node->kind == NODE_DECLARE)
        add_variable(hidden, marker, node->variable);
    LIST_EACH (part, node->children)
        add_locals(hidden, marker, *part);
}

static void add_object(const HiddenCode *hidden, Node *marker) {
    const CType *owner = hidden->function->owner;
    if (!owner || !owner->fields)
        return;

    bool is_named = names(hidden, "this") || owner->has_base || (marker->integer & HIDDEN_USES_DEVICE);
    LIST_EACH (field, *owner->fields)
        is_named |= names(hidden, field->name);
    if (is_named) {
        LIST_PUSH(hidden->arena, marker->children, node_new(hidden->arena, NODE_THIS, &long_type, hidden->span));
        marker->integer |= HIDDEN_USES_DEVICE;
    }
}

/* Such as cudaMemcpy or cublasSgemm, but not the names with which errors are reported. */
static bool is_cuda_function(const char *word) {
    static const char *const harmless[] = {"Error", "Result", "Status", "Success"};
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (strstr(word, harmless[i]))
            return false;
    return starts_with(word, "cu") && strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") && !ends_with(word, "_t");
}

static int effects_of_word(const char *word) {
    if (equal(word, "goto") || strstr(word, "longjmp"))
        return HIDDEN_GOES_ANYWHERE | HIDDEN_JUMPS;
    if (equal(word, "throw"))
        return HIDDEN_THROWS | HIDDEN_JUMPS;
    if (equal(word, "return") || equal(word, "break") || equal(word, "continue"))
        return HIDDEN_JUMPS;

    if (equal(word, "<<<") || equal(word, "thrust") || ends_with(word, "exit") || is_cuda_function(word))
        return HIDDEN_USES_DEVICE;
    return 0;
}

static Node *new_marker(const HiddenCode *hidden) {
    Sources *sources = hidden->sources;
    Node *marker = node_new(hidden->arena, NODE_HIDDEN, &statement_type, hidden->span);
    marker->text = hidden->cause;
    LIST_EACH (word, hidden->words)
        marker->integer |= effects_of_word(*word);
    strings_add_all(hidden->arena, &sources->hidden_words, hidden->words);

    /* The words of a function that has alternatives are already among these. */
    LIST_EACH (each, sources->functions) {
        Function *function = *each;
        if (!function->is_user || map_get(&sources->variants->alternatives, function->name) ||
            !strings_contain(hidden->words, function->name))
            continue;
        function->is_called_unseen = true;
        marker->integer |= HIDDEN_USES_DEVICE;
    }

    LIST_EACH (parameter, hidden->function->parameters)
        add_variable(hidden, marker, *parameter);
    add_locals(hidden, marker, hidden->function->body);
    LIST_EACH (global, sources->globals)
        add_variable(hidden, marker, *global);
    add_object(hidden, marker);
    return marker;
}

static bool surrounds(Span outer, Span inner) {
    return outer.file == inner.file && outer.begin < inner.begin && inner.end < outer.end;
}

/* The innermost block whose braces stand in the text around the span, or NULL. */
static Node *find_block(Node *node, Span span) {
    if (!node)
        return NULL;
    LIST_EACH (part, node->children) {
        Node *inner = find_block(*part, span);
        if (inner)
            return inner;
    }

    bool is_around = node->kind == NODE_BLOCK && !node->is_implicit && surrounds(node->span, span);
    return is_around && node->span.file->text.data[node->span.begin] == '{' ? node : NULL;
}

static void stop_following(Arena *arena, Node *statement) {
    Node *inner = arena_copy(arena, statement, sizeof *statement);
    *statement = *node_of(arena, NODE_OTHER, "code that depends on the compiler", &statement_type, inner, NULL);
}

static bool is_control_statement(const Node *node) {
    return node->kind == NODE_IF || node->kind == NODE_LOOP || node->kind == NODE_DO || node->kind == NODE_SWITCH;
}

/* Puts a marker before and after the statements that the hidden code touches. Returns whether it lies within a single
 * expression or declaration. */
static bool mark_statements(HiddenCode *hidden, Node *block) {
    Arena *arena = hidden->arena;
    size_t first = 0;
    while (first < block->children.count && child(block, first)->span.end <= hidden->span.begin)
        first++;
    size_t end = first;
    for (; end < block->children.count && child(block, end)->span.begin < hidden->span.end; end++)
        add_words(hidden, span_words(arena, child(block, end)->span));

    Node *marker = new_marker(hidden);
    Node *around = end == first + 1 && surrounds(child(block, first)->span, hidden->span) ? child(block, first) : NULL;
    bool is_in_header = around && is_control_statement(around);
    if (is_in_header && marker->integer)
        stop_following(arena, around);

    Node *marked = node_new(arena, NODE_BLOCK, NULL, block->span);
    for (size_t i = 0; i <= block->children.count; i++) {
        if (i == first || i == end)
            LIST_PUSH(arena, marked->children, marker);
        if (i < block->children.count)
            LIST_PUSH(arena, marked->children, child(block, i));
    }
    block->children = marked->children;
    return around && !is_in_header;
}

static void mark_conditional(Arena *arena, Sources *sources, Function *function, const Conditional *conditional) {
    Span span = conditional->span;
    bool holds_function = span.begin <= function->span.begin && function->span.end <= span.end;
    if (!spans_overlap(span, function->span) || holds_function)
        return;

    HiddenCode hidden = {arena, sources, function, span, conditional->cause};
    add_words(&hidden, span_words(arena, span));
    Node *block = find_block(function->body, span);
    bool is_in_expression = mark_statements(&hidden, block ? block : function->body);

    /* It may put the statements that follow under an if or a loop. */
    if (conditional->is_ragged && !is_in_expression) {
        stop_following(arena, function->body);
        function->body = node_of(arena, NODE_BLOCK, NULL, NULL, function->body, NULL);
    }
}

/* The text from a name to the end of its statement. A macro that is empty for the parser leaves no trace of its
 * arguments in the tree, although another compiler's version uses them. */
static Span rest_of_statement(Span name) {
    CLexer lexer = c_lexer(name.file->text.data + name.begin);
    Span rest = name;
    int depth = 0;

    for (CToken token = c_next_token(&lexer); token.kind; token = c_next_token(&lexer)) {
        depth += c_token_is(token, "(") - c_token_is(token, ")");
        bool is_boundary = c_token_is(token, ";") || c_token_is(token, "{") || c_token_is(token, "}");
        if (depth < 0 || (depth == 0 && is_boundary))
            break;
        rest.end = token_span(name.file, token).end;
    }
    return rest;
}

static void mark_alternatives(Arena *arena, Sources *sources, Function *function) {
    Span body = function->body->span;
    if (!body.file || !sources->variants->alternatives.count)
        return;

    CLexer lexer = c_lexer(body.file->text.data + body.begin);
    const char *end = body.file->text.data + body.end;
    for (CToken token = c_next_token(&lexer); token.kind && token.start < end; token = c_next_token(&lexer)) {
        const char *name = c_token_text(arena, token);
        const Alternative *alternative = map_get(&sources->variants->alternatives, name);
        if (!alternative || token.in_directive)
            continue;

        HiddenCode hidden = {arena, sources, function, token_span(body.file, token), alternative->cause};
        hidden.span.line += body.line - 1;
        add_words(&hidden, span_words(arena, rest_of_statement(hidden.span)));
        Node *block = find_block(function->body, hidden.span);
        mark_statements(&hidden, block ? block : function->body);
    }
}

void mark_hidden_code(Arena *arena, Sources *sources) {
    LIST_EACH (function, sources->functions) {
        if (!(*function)->body || (*function)->is_kernel)
            continue;
        mark_alternatives(arena, sources, *function);
        LIST_EACH (conditional, sources->variants->open)
            mark_conditional(arena, sources, *function, *conditional);
    }
}
