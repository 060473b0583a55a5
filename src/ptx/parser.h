/* What the parser's files share. A function named after a rule reads that rule, and returns false after an error. */
#ifndef LATHE_PTX_PARSER_H
#define LATHE_PTX_PARSER_H

#include "base/map.h"
#include "ptx/ptx.h"

/* A word includes its dots, so "ld.global.f32", ".reg" and "%tid.x" are one token each. */
typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_PUNCTUATION } TokenKind;

typedef struct {
    TokenKind kind;
    const char *start;
    size_t length;
    int line;
} Token;

typedef struct {
    const char *name;
    PtxOperand *operand;
    int line;
} LabelUse;

typedef struct {
    PtxFunction *first, *second;
} Alias;

/* The module, a function, or braces within one. */
typedef struct Scope {
    struct Scope *outer;
    Map names;           /* to a PtxOperand */
    Map register_ranges; /* from the "%r" of "%r<9>" to a RegisterRange */
    LIST(LabelUse) unresolved;
} Scope;

typedef struct {
    PtxType type;
    uint64_t count;
} RegisterRange;

typedef struct {
    Arena *arena;
    Error *err;
    PtxModule *module;
    Token token;
    Text word; /* the token's text */
    const char *next;
    int line, depth;
    bool in_call; /* where parentheses hold a list, and not an expression */
    Scope *scope;
    Scope *linked, *unit; /* names that all the files of the text share, and those of this one */
    Scope *home;          /* one of those two: where the declaration that is being read belongs */
    bool is_weak;
    bool follows_nounroll;
    PtxVariables initialized; /* by this file */
    PtxFunction *function;
    Map opcodes, files;
    LIST(Alias) aliases;
    SourceLoc source;
} Parser;

enum { MAX_PTX_DEPTH = 100 };

/* lexer.c */
void ptx_advance(Parser *parser);
bool ptx_at(const Parser *parser, const char *text);
bool ptx_accept(Parser *parser, const char *text);
bool ptx_expect(Parser *parser, const char *text);
/* Fails with "expected WHAT, not 'token'". */
bool ptx_expected(Parser *parser, const char *what);
bool ptx_fail(Parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
/* Consumes a word that is no directive, and copies it; NULL after an error. */
const char *ptx_take_name(Parser *parser);
void ptx_skip_line(Parser *parser);
/* Up to and including the next semicolon. */
void ptx_skip_statement(Parser *parser);

/* constant.c: the result is PTX_INTEGER, PTX_SINGLE or PTX_DOUBLE. */
bool ptx_parse_constant(Parser *parser, PtxOperand *constant);
bool ptx_parse_count(Parser *parser, uint64_t limit, uint64_t *count);

/* declaration.c */
bool ptx_at_declaration(const Parser *parser);
/* Registers or variables, with the closing semicolon. */
bool ptx_parse_declaration(Parser *parser, bool is_extern);
bool ptx_parse_parameters(Parser *parser, PtxVariables *parameters);
PtxOperand *ptx_declare(Parser *parser, Scope *scope, const char *name, PtxOperand meaning);
/* NULL for an unknown name. */
const PtxOperand *ptx_look_up(Parser *parser, const char *name);

/* body.c: from the opening brace on. */
bool ptx_parse_body(Parser *parser);

/* parser.c: the name of a .file, which is filled in when its directive has been read. */
const char **ptx_file_slot(Parser *parser, uint64_t number);

#endif
