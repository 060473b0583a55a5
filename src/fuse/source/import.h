/* The state that the files of the parser share while they turn libclang's cursors into trees. */
#ifndef LATHE_FUSE_SOURCE_IMPORT_H
#define LATHE_FUSE_SOURCE_IMPORT_H

#include "fuse/source/ast.h"
#include "fuse/source/libclang.h"

typedef struct {
    CXCursor cursor;
    CVariable *variable;
} LocalVariable;

typedef struct {
    Function *function;
    LIST(LocalVariable) locals;
    int depth;
} FunctionScope;

/* The text that the parser gets in place of a file's own. */
typedef struct {
    const char *path, *text;
} Rewrite;

typedef LIST(Rewrite) Rewrites;

typedef struct {
    Arena *arena;
    Sources *sources;
    Rewrites *rewrites;
    bool is_c; /* the translation unit */
    CXTranslationUnit translation_unit;
    SourceFile *unit;          /* its main file */
    Map files, types, records; /* by path and by spelling */
    Map functions, globals;    /* by clang's unified symbol names */
    FunctionScope *scope;
    const char *own_headers;
} Importer;

SourceFile *import_file(Importer *importer, CXFile file);
/* A span's file is NULL in a library's header. */
Span import_range(Importer *importer, CXSourceRange range);
Span import_span(Importer *importer, CXCursor cursor);
const CType *import_type(Importer *importer, CXType written);
/* libclang gives a parameter that is written as an array, and what is computed from it, the type of that array. */
const CType *decayed_type(Arena *arena, const CType *type);
bool is_in_function(CXCursor declaration);
Function *import_function(Importer *importer, CXCursor declaration);
CVariable *import_variable(Importer *importer, CXCursor declaration);
Node *import_this(Importer *importer, Span span); /* *this */
Node *import_node(Importer *importer, CXCursor cursor);

/* rewrites.c */
const char *rewritten_text(const Rewrites *rewrites, const char *path); /* or NULL */
void add_rewrite(Arena *arena, Rewrites *rewrites, const char *path, const char *text);
/* Writes out, one level deep, the macros in host code that hide a launch or an allocation. Returns whether it found
 * any. */
bool expand_hiding_macros(Arena *arena, const Sources *sources, Rewrites *rewrites);

/* annotations.c */
bool read_annotations(Arena *arena, SourceFile *file, Sources *sources, Error *err);

#endif
