/* Finds the parts of calls and loops in the user's text. Each function fails where a macro hides them. */
#ifndef LATHE_FUSE_HOST_CALL_TEXT_H
#define LATHE_FUSE_HOST_CALL_TEXT_H

#include "fuse/source/ast.h"

typedef struct {
    Span name;          /* with any qualifiers and template arguments */
    Span configuration; /* between <<< and >>>; empty for a plain call */
    unsigned open;      /* the offset of the parenthesis */
    LIST(Span) arguments;
} CallText;

bool find_call_text(Arena *arena, const Node *call, CallText *text);
/* Whether the call's text is just a wait for the device or for the default stream, and no macro that does more. */
bool is_written_as_wait(const Node *call);
bool find_loop_condition(const Node *loop, Span *condition);
/* An empty span at which code runs first in one side of an if statement: after its brace, if it has one, and else
 * ahead of its only statement. */
bool find_branch_start(const Node *statement, bool is_else, Span *start);
/* The innermost declaration at file or namespace scope that holds the span, or NULL. */
const Span *enclosing_declaration(Span span);

#endif
