#include "fuse/host/call_text.h"

#include <string.h>

static Span trimmed_span(Span span, unsigned begin, unsigned end) {
    return (Span){span.file, MIN(skip_blanks(span.file, begin), end), end, span.line};
}

/* The offset of the first of the `stops` that stands outside brackets; `limit` if there is none. */
static unsigned scan_to(const SourceFile *file, unsigned at, unsigned limit, const char *const stops[2]) {
    const char *text = file->text.data;
    for (int depth = 0; (at = skip_blanks(file, at)) < limit; at = skip_token(file, at)) {
        if (text[at] == '#')
            return limit;
        if (!depth && (starts_with(text + at, stops[0]) || starts_with(text + at, stops[1])))
            return at;
        depth += (strchr("([{", text[at]) != NULL) - (strchr(")]}", text[at]) != NULL);
    }
    return limit;
}

bool find_call_text(Arena *arena, const Node *call, CallText *text) {
    Span span = call->span;
    if (!span.file || span.file->is_c || !call->function)
        return false;
    if (span.end <= span.begin || span.file->text.data[span.end - 1] != ')')
        return false;

    const char *source = span.file->text.data;
    bool is_launch = call->kind == NODE_LAUNCH;
    unsigned at = scan_to(span.file, span.begin, span.end, (const char *[]){"(", "<<<"});
    *text = (CallText){.name = {span.file, span.begin, at, span.line}};
    if (at == span.end || (source[at] == '<') != is_launch ||
        !contains_word(source + span.begin, at - span.begin, call->function->name))
        return false;

    if (is_launch) {
        unsigned close = scan_to(span.file, at + 3, span.end, (const char *[]){">>>", ">>>"});
        text->configuration = (Span){span.file, at + 3, close, span.line};
        if (close == span.end)
            return false;
        at = skip_blanks(span.file, close + 3);
        if (source[at] != '(')
            return false;
    }

    text->open = at;
    while (source[at] != ')') {
        unsigned end = scan_to(span.file, at + 1, span.end, (const char *[]){",", ")"});
        if (end == span.end)
            return false;

        Span argument = trimmed_span(span, at + 1, end);
        if (argument.begin < argument.end)
            LIST_PUSH(arena, text->arguments, argument);
        at = end;
    }
    return at == span.end - 1;
}

bool is_written_as_wait(const Node *call) {
    static const char *const names[] = {"cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaStreamSynchronize"};
    Span span = call->span;
    if (!span.file || span.file->is_c || span.end <= span.begin)
        return false;

    /* An argument must not be skipped if it does something. */
    if (call->children.count && node_may_have_effect(child(call, 0)))
        return false;

    const char *source = span.file->text.data;
    unsigned name_end = skip_token(span.file, span.begin);
    for (size_t i = 0; i < COUNT(names); i++)
        if (name_end - span.begin == strlen(names[i]) && starts_with(source + span.begin, names[i]))
            return source[span.end - 1] == ')';
    return false;
}

static bool find_do_condition(const Node *loop, Span *condition) {
    Span span = loop->span, body = child(loop, 0)->span;
    if (!span.file || span.file->is_c || body.file != span.file || body.end >= span.end)
        return false;

    const char *source = span.file->text.data;
    unsigned at = skip_blanks(span.file, body.end);
    if (!starts_with(source + span.begin, "do") || !starts_with(source + at, "while"))
        return false;

    at = skip_blanks(span.file, at + 5);
    unsigned end = scan_to(span.file, at + 1, span.end, (const char *[]){")", ")"});
    *condition = trimmed_span(span, at + 1, end);
    return source[at] == '(' && end == span.end - 1;
}

bool find_loop_condition(const Node *loop, Span *condition) {
    if (loop->kind == NODE_DO)
        return find_do_condition(loop, condition);

    Span span = loop->span;
    if (!span.file || span.file->is_c || loop->kind != NODE_LOOP || !child(loop, LOOP_CONDITION))
        return false;

    const char *source = span.file->text.data;
    bool is_for = starts_with(source + span.begin, "for");
    if (!is_for && !starts_with(source + span.begin, "while"))
        return false;

    unsigned at = skip_blanks(span.file, span.begin + (is_for ? 3 : 5));
    if (source[at] != '(')
        return false;
    if (is_for)
        at = scan_to(span.file, at + 1, span.end, (const char *[]){";", ";"});
    if (at == span.end)
        return false;

    unsigned end = scan_to(span.file, at + 1, span.end, (const char *[]){";", ")"});
    *condition = trimmed_span(span, at + 1, end);
    return end < span.end;
}

/* The offset after the parenthesis that closes the test; 0 if the text is not that of an if statement. */
static unsigned end_of_test(Span statement) {
    const char *source = statement.file->text.data;
    if (!starts_with(source + statement.begin, "if"))
        return 0;
    unsigned open = skip_blanks(statement.file, statement.begin + 2);
    if (source[open] != '(')
        return 0;

    unsigned close = scan_to(statement.file, open + 1, statement.end, (const char *[]){")", ")"});
    return close < statement.end ? close + 1 : 0;
}

/* The offset after the word `else` that the side follows at once; or 0. */
static unsigned end_of_else(Span statement, Span side) {
    const SourceFile *file = statement.file;
    for (unsigned at = statement.begin; side.file == file && at < side.begin;) {
        unsigned end = skip_token(file, at), next = skip_blanks(file, end);
        if (next == side.begin && end - at == strlen("else") && starts_with(file->text.data + at, "else"))
            return end;
        at = MAX(next, at + 1);
    }
    return 0;
}

bool find_branch_start(const Node *statement, bool is_else, Span *start) {
    Span span = statement->span;
    if (!span.file || span.file->is_c || !end_of_test(span))
        return false;

    /* A label of a switch around the statement would lead past the start. */
    const Node *side = child(statement, is_else ? 2 : 1);
    if (!side || (node_contains_kind(side, NODE_CASE) && !node_contains_kind(side, NODE_SWITCH)))
        return false;

    unsigned at = is_else ? end_of_else(span, side->span) : end_of_test(span);
    if (!at)
        return false;

    unsigned next = skip_blanks(span.file, at);
    if (span.file->text.data[next] == '{')
        at = next + 1;
    *start = (Span){span.file, at, at, span.line};
    return true;
}

const Span *enclosing_declaration(Span span) {
    const Span *found = NULL;
    LIST_EACH (declaration, span.file->declarations)
        if (declaration->begin <= span.begin && span.begin < declaration->end &&
            (!found || declaration->begin > found->begin))
            found = declaration;
    return found;
}
