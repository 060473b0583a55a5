/* The outline of a file's text: its conditionals, macros and declarations, in every branch of the preprocessor.
 * libclang shows only the branches that it took, so this is read from the tokens. */
#ifndef LATHE_FUSE_SOURCE_OUTLINE_H
#define LATHE_FUSE_SOURCE_OUTLINE_H

#include "base/c_tokens.h"
#include "fuse/source/ast.h"

/* From #if to #endif. */
typedef struct {
    Span span;
    Strings tested;    /* every name in its conditions */
    Strings evaluated; /* those of #if and #elif, whose values may count */
    bool has_code;     /* or macros, rather than only pragmas and includes */
    bool is_ragged;    /* some branch is not whole statements */
    const char *cause; /* the compiler's macro that decides it; NULL if every compiler takes the same branch */
} Conditional;

typedef enum { DEFINES_MACRO, UNDEFINES_MACRO, DEFINES_FUNCTION, DEFINES_OTHER } DefinitionKind;

/* A macro, or a declaration at file or namespace scope. */
typedef struct {
    DefinitionKind kind;
    Span span;
    Strings names;
    Strings words;       /* as span_words gives them */
    bool has_parameters; /* of a macro */
} Definition;

typedef struct {
    Span span;
    const char *name;
} IncludeLine;

typedef struct {
    SourceFile *file;
    LIST(Conditional *) conditionals;
    LIST(Definition) definitions;
    LIST(IncludeLine) includes;
} Outline;

Outline outline_file(Arena *arena, SourceFile *file);

/* The identifiers in a span's code and macro definitions, and "<<<" for each launch. */
Strings span_words(Arena *arena, Span span);
Span token_span(SourceFile *file, CToken token);

#endif
