/* Building and searching the trees, and spelling their types as C++. */
#include "fuse/source/ast.h"

#include <ctype.h>
#include <string.h>

#include "base/c_tokens.h"

const CType int_type = {.form = FORM_INTEGER, .name = "int", .canonical = "int", .size_bytes = 4};
const CType unsigned_type = {
    .form = FORM_INTEGER, .name = "unsigned", .canonical = "unsigned int", .size_bytes = 4, .is_unsigned = true};
const CType long_type = {.form = FORM_INTEGER, .name = "long long", .canonical = "long long", .size_bytes = 8};
const CType bool_type = {.form = FORM_BOOL, .name = "bool", .canonical = "bool", .size_bytes = 1};

Node *node_new(Arena *arena, NodeKind kind, const CType *type, Span span) {
    Node *node = NEW(arena, Node);
    *node = (Node){.kind = kind, .type = type, .span = span};
    return node;
}

Node *node_of(Arena *arena, NodeKind kind, const char *text, const CType *type, Node *first, Node *second) {
    Node *node = node_new(arena, kind, type, first ? first->span : (Span){0});
    node->text = text;

    if (first)
        LIST_PUSH(arena, node->children, first);
    if (second)
        LIST_PUSH(arena, node->children, second);

    return node;
}

Node *node_copy(Arena *arena, const Node *node) {
    if (!node)
        return NULL;

    Node *copy = arena_copy(arena, node, sizeof *node);
    copy->found = NULL;
    copy->children.items = NEW_ARRAY(arena, Node *, node->children.count + 1);
    copy->children.capacity = node->children.count + 1;

    for (size_t i = 0; i < node->children.count; i++)
        copy->children.items[i] = node_copy(arena, node->children.items[i]);
    return copy;
}

Node *without_casts(const Node *node) {
    while (node && node->kind == NODE_CAST)
        node = child(node, 0);
    return (Node *)node;
}

bool node_is(const Node *node, NodeKind kind, const char *text) {
    return node && node->kind == kind && equal(node->text, text);
}

bool is_increment(const Node *node) {
    return node && node->kind == NODE_UNARY && (ends_with(node->text, "++") || ends_with(node->text, "--"));
}

bool node_contains(const Node *node, bool (*test)(const Node *node, const void *context), const void *context) {
    if (!node)
        return false;
    if (test(node, context))
        return true;

    LIST_EACH (part, node->children)
        if (node_contains(*part, test, context))
            return true;
    return false;
}

static bool has_kind(const Node *node, const void *kind) {
    return node->kind == *(const NodeKind *)kind;
}

bool node_contains_kind(const Node *node, NodeKind kind) {
    return node_contains(node, has_kind, &kind);
}

bool runs_once(const Node *loop) {
    const Node *condition = without_casts(child(loop, 1));
    bool is_false = condition->kind == NODE_INTEGER && !condition->integer;
    return is_false && !node_contains_kind(loop, NODE_BREAK) && !node_contains_kind(loop, NODE_CONTINUE);
}

static bool calls_or_assigns(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_ASSIGN || node->kind == NODE_CALL || node->kind == NODE_OTHER || is_increment(node);
}

bool node_may_have_effect(const Node *node) {
    return node_contains(node, calls_or_assigns, NULL);
}

static bool is_use_of(const Node *node, const void *variable) {
    return node->kind == NODE_VARIABLE && node->variable == variable;
}

bool node_mentions(const Node *node, const CVariable *variable) {
    return node_contains(node, is_use_of, variable);
}

const CType *parameter_type(const Node *call, size_t index) {
    const Function *function = call->function;
    if (!function)
        return NULL;

    size_t first = call->kind == NODE_CALL && function->is_method;
    if (index < first || index - first >= function->parameters.count)
        return NULL;
    return function->parameters.items[index - first]->type;
}

const CType *element_type(const CType *type) {
    if (type->form == FORM_POINTER)
        type = type->target;

    while (type->form == FORM_ARRAY)
        type = type->target;
    return type;
}

bool holds_pointers(const CType *type) {
    if (type->form == FORM_ARRAY)
        return holds_pointers(type->target);
    if (type->form != FORM_RECORD)
        return type->form == FORM_POINTER;

    LIST_EACH (field, *type->fields)
        if (field->type->is_reference || holds_pointers(field->type))
            return true;
    return type->has_base;
}

const char *declarator(Arena *arena, const CType *type, const char *name) {
    if (type->is_reference)
        name = arena_format(arena, type->form == FORM_ARRAY ? "(&%s)" : "&%s", name);

    if (type->form == FORM_ARRAY) {
        const char *count = type->count < 0 ? "" : arena_format(arena, "%lld", (long long)type->count);
        return declarator(arena, type->target, arena_format(arena, "%s[%s]", name, count));
    }
    if (type->form == FORM_POINTER) {
        const char *shape = type->target->form == FORM_ARRAY ? "(*%s%s)" : "*%s%s";
        return declarator(arena, type->target, arena_format(arena, shape, type->is_const ? "const " : "", name));
    }

    const char *constness = type->is_const ? "const " : "";
    const char *volatility = type->is_volatile ? "volatile " : "";
    const char *gap = *name ? " " : "";
    return arena_format(arena, "%s%s%s%s%s", constness, volatility, type->name, gap, name);
}

const char *plain_declarator(Arena *arena, const CType *type, const char *name) {
    CType plain = *type;
    plain.is_const = plain.is_volatile = plain.is_reference = false;
    return declarator(arena, &plain, name);
}

const char *span_text(Arena *arena, Span span) {
    if (!span.file || span.begin > span.end)
        return "";
    return arena_copy(arena, span.file->text.data + span.begin, span.end - span.begin);
}

const char *span_place(Arena *arena, Span span) {
    return span.file ? arena_format(arena, "%s:%d", span.file->path, span.line) : "a library header";
}

bool spans_overlap(Span a, Span b) {
    return a.file == b.file && a.begin < b.end && b.begin < a.end;
}

static CToken token_at(const SourceFile *file, unsigned offset) {
    CLexer lexer = c_lexer(file->text.data + offset);
    return c_next_token(&lexer);
}

unsigned skip_blanks(const SourceFile *file, unsigned offset) {
    return (unsigned)(token_at(file, offset).start - file->text.data);
}

unsigned skip_token(const SourceFile *file, unsigned offset) {
    CToken token = token_at(file, offset);
    return (unsigned)(token.start + token.length - file->text.data);
}

bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 128;
}

bool contains_word(const char *text, size_t length, const char *word) {
    size_t size = strlen(word);
    const char *end = text + length;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), word, size)); at++) {
        bool starts_word = at == text || !is_word_character(at[-1]);
        bool ends_word = at + size == end || !is_word_character(at[size]);
        if (starts_word && ends_word)
            return true;
    }
    return false;
}

const Annotation *annotation_before(const Sources *sources, Span span, const char *word) {
    LIST_EACH (annotation, sources->annotations)
        if (annotation->span.file == span.file && annotation->next_offset == span.begin &&
            equal(annotation->word, word))
            return annotation;
    return NULL;
}
