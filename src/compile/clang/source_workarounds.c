#include "compile/clang/source_workarounds.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_tokens.h"

enum { LARGEST_SOURCE_BYTES = 1 << 30 };

/* Replaces `length` characters, which may be none. */
typedef struct {
    const char *start;
    size_t length;
    const char *replacement;
} SourceEdit;

/* One file as clang last read it. */
typedef struct {
    Arena *arena;
    const char *text;
    CTokens tokens;
    LIST(SourceEdit) edits;
} RejectedFile;

/* Clang repeats an error for each instantiation of a template, and an edit is wanted only once. */
static void add_edit(RejectedFile *file, const char *start, size_t length, const char *replacement) {
    LIST_EACH (edit, file->edits)
        if (edit->start == start && equal(edit->replacement, replacement))
            return;
    LIST_PUSH(file->arena, file->edits, (SourceEdit){start, length, replacement});
}

static const CToken *token_at(const RejectedFile *file, SourceLoc loc) {
    const char *line = file->text;
    for (int number = 1; number < loc.line && strchr(line, '\n'); number++)
        line = strchr(line, '\n') + 1;

    LIST_EACH (token, file->tokens)
        if (token->start - line == loc.column - 1)
            return token;
    return NULL;
}

static bool is_triple(const CToken *token, const char *bracket) {
    return c_token_is(token[0], bracket) && c_token_is(token[1], bracket) && c_token_is(token[2], bracket);
}

/* Moves the blanks and line breaks between three brackets behind them. */
static void join_triple(RejectedFile *file, const CToken *first) {
    size_t length = first[2].start + 1 - first->start;
    if (length == 3)
        return;

    Text joined = {.arena = file->arena};
    text_format(&joined, "%c%c%c", *first->start, *first->start, *first->start);
    for (const CToken *token = first; token < first + 2; token++)
        text_add_bytes(&joined, token->start + 1, token[1].start - token->start - 1);
    add_edit(file, first->start, length, joined.data);
}

/* nvcc reads a launch whose brackets have blanks in them, `k << <1, 2 >> > ()`, as some editors write it. */
static void join_launch_brackets(RejectedFile *file) {
    bool is_in_launch = false;
    for (size_t i = 1; i < file->tokens.count; i++) {
        const CToken *token = &file->tokens.items[i];
        bool opens = !is_in_launch && is_triple(token, "<") && !c_token_is(token[-1], "operator");
        bool closes = is_in_launch && is_triple(token, ">") && c_token_is(token[3], "(");
        if (opens || closes) {
            join_triple(file, token);
            is_in_launch = opens;
        }
    }
}

const char *with_joined_launch_brackets(Arena *arena, const char *text) {
    char *copy = arena_strdup(arena, text);
    RejectedFile file = {arena, text, c_tokenize(arena, text)};
    join_launch_brackets(&file);

    LIST_EACH (edit, file.edits)
        memcpy(copy + (edit->start - text), edit->replacement, edit->length);
    return copy;
}

static void escape_registers_in(RejectedFile *file, CToken string) {
    for (const char *at = string.start; at < string.start + string.length; at++) {
        if (starts_with(at, "%%"))
            at++;
        else if (*at == '%' && (isalpha((unsigned char)at[1]) || at[1] == '_'))
            add_edit(file, at, 0, "%");
    }
}

/* In an asm statement with operands, nvcc takes %laneid for %%laneid. */
static void escape_registers(RejectedFile *file) {
    LIST_EACH (token, file->tokens) {
        if (!c_token_is(*token, "asm") && !c_token_is(*token, "__asm__") && !c_token_is(*token, "__asm"))
            continue;

        const CToken *end = token;
        while (end->kind != C_TOKEN_END && !c_token_is(*end, ":") && !c_token_is(*end, ";") && !c_token_is(*end, ")"))
            end++;
        for (const CToken *part = token; part < end && c_token_is(*end, ":"); part++)
            if (part->kind == C_TOKEN_STRING)
                escape_registers_in(file, *part);
    }
}

/* From the `f` of `space::Class<T>::f`, goes back to `space`. */
static const CToken *start_of_qualified_name(const RejectedFile *file, const CToken *name) {
    const CToken *first = file->tokens.items;
    while (name - first >= 3 && starts_with(name[-2].start, "::")) {
        const CToken *scope = name - 3;
        for (int depth = 0; scope > first && (depth || c_token_is(*scope, ">")); scope--)
            depth += c_token_is(*scope, ">") - c_token_is(*scope, "<");
        if (scope->kind != C_TOKEN_IDENTIFIER)
            return name - 2;
        name = scope;
    }
    return name;
}

/* To nvcc, a function has the __host__ and __device__ of all its declarations. To clang, declarations that differ are
 * different functions. Returns the attribute that both need, if this error and the note after it say so. */
static const char *missing_attribute(const ClangDiagnostic *error) {
    const ClangDiagnostic *note = error + 1;
    if (error->is_note || !note->is_note)
        return NULL;

    if (strstr(error->message, "' cannot overload __") && !strstr(error->message, "__global__"))
        return " __attribute__((host, device)) ";
    if (starts_with(error->message, "out-of-line definition of ") &&
        equal(note->message, "member declaration nearly matches"))
        return " __attribute__((device)) ";
    return NULL;
}

static void add_attribute(RejectedFile *file, SourceLoc loc, const char *attribute) {
    const CToken *name = token_at(file, loc);
    if (!name)
        return;

    const char *start = start_of_qualified_name(file, name)->start;
    size_t length = strlen(attribute);
    bool has_it = (size_t)(start - file->text) >= length && starts_with(start - length, attribute);
    if (!has_it)
        add_edit(file, start, 0, attribute);
}

static bool is_statement_boundary(CToken token) {
    return token.in_directive || c_token_is(token, ";") || c_token_is(token, "{") || c_token_is(token, "}");
}

/* nvcc skips the constructor of a __shared__ variable, where clang refuses one. `__shared__ T v[4];` becomes a typedef,
 * storage of that type that is not constructed, and a reference named v. */
static void skip_shared_constructor(RejectedFile *file, SourceLoc loc) {
    const CToken *name = token_at(file, loc);
    if (!name || name->kind != C_TOKEN_IDENTIFIER)
        return;

    const CToken *start = name, *end = name, *shared = NULL;
    for (; start > file->tokens.items && !is_statement_boundary(start[-1]); start--)
        if (c_token_is(start[-1], "__shared__"))
            shared = start - 1;
    while (end->kind != C_TOKEN_END && !c_token_is(*end, ";") && !c_token_is(*end, "="))
        end++;
    if (!shared || !c_token_is(*end, ";"))
        return;

    for (const CToken *token = start; token < name; token++)
        if (c_token_is(*token, "static") || c_token_is(*token, "__device__"))
            add_edit(file, token->start, token->length, "");
    add_edit(file, shared->start, shared->length, "typedef");
    add_edit(file, name->start, 0, "__lathe_type_of_");
    add_edit(file, end->start + 1, 0,
             arena_format(file->arena, " __LATHE_UNCONSTRUCTED_SHARED(%s)", c_token_text(file->arena, *name)));
}

/* nvcc takes `__device__ __shared__` inside a function too. */
static void drop_device_attribute(RejectedFile *file, SourceLoc loc) {
    const CToken *token = token_at(file, loc);
    if (!token || !c_token_is(*token, "__device__"))
        return;

    if (c_token_is(token[-1], "__shared__") || c_token_is(token[1], "__shared__"))
        add_edit(file, token->start, token->length, "");
}

static const CToken *start_of_statement(const RejectedFile *file, const CToken *token) {
    while (token > file->tokens.items && !is_statement_boundary(token[-1]))
        token--;
    return token;
}

/* nvcc takes an `extern __shared__` variable that has a size for an ordinary one. */
static void drop_extern(RejectedFile *file, SourceLoc loc) {
    const CToken *name = token_at(file, loc);
    if (!name)
        return;

    for (const CToken *token = start_of_statement(file, name); token < name; token++)
        if (c_token_is(*token, "extern"))
            add_edit(file, token->start, token->length, "");
}

/* gcc takes `int counts[n] = {0};`. It becomes a declaration and a memset. */
static void clear_variable_array(RejectedFile *file, SourceLoc loc) {
    const CToken *token = token_at(file, loc), *name = NULL;
    if (!token)
        return;

    for (token = start_of_statement(file, token); !c_token_is(*token, "="); token++) {
        if (token->kind == C_TOKEN_END || c_token_is(*token, ";") || c_token_is(*token, ","))
            return;
        if (!name && c_token_is(token[1], "["))
            name = token;
    }
    if (!name || !c_token_is(token[1], "{"))
        return;

    const CToken *close = c_token_is(token[2], "0") ? token + 3 : token + 2;
    if (!c_token_is(*close, "}") || !c_token_is(close[1], ";") || close->line != token->line)
        return;
    add_edit(file, token->start, close->start + 1 - token->start,
             arena_format(file->arena, "; __LATHE_CLEAR_ARRAY(%s)", c_token_text(file->arena, *name)));
}

/* nvcc ignores `#pragma unroll 0`, which tuners generate, a second such pragma, and one that no loop follows. The
 * error points into the pragma or just behind it. */
static void drop_unroll_pragma(RejectedFile *file, SourceLoc loc) {
    const CToken *token = token_at(file, loc);
    if (token && token > file->tokens.items && !token->in_directive)
        token--;
    if (!token || !token->in_directive)
        return;

    while (!token->opens_directive)
        token--;
    if (c_token_is(token[1], "pragma") && c_token_is(token[2], "unroll"))
        add_edit(file, token[2].start, 0, "ignored_");
}

static int bracket_nesting(CToken token) {
    if (token.kind != C_TOKEN_PUNCTUATOR)
        return 0;
    if (strchr("([{", *token.start))
        return 1;
    return strchr(")]}", *token.start) ? -1 : 0;
}

/* nvcc takes `__shared__ alignas(16) float x[4]`, where clang wants alignas before all specifiers. */
static void move_alignment_to_front(RejectedFile *file, SourceLoc loc) {
    const CToken *keyword = token_at(file, loc);
    if (!keyword || !c_token_is(*keyword, "alignas"))
        return;

    const CToken *start = start_of_statement(file, keyword), *end = keyword + 1;
    for (int depth = bracket_nesting(*end); depth && end->kind != C_TOKEN_END; depth += bracket_nesting(*end))
        end++;
    if (start == keyword)
        return;

    size_t length = end->start + end->length - keyword->start;
    add_edit(file, start->start, 0, arena_format(file->arena, "%.*s ", (int)length, keyword->start));
    add_edit(file, keyword->start, length, "");
}

/* nvcc takes `k<<<{2, 2}, {8, 8}>>>()`, where clang needs the type's name before each list. */
static void name_launch_lists(RejectedFile *file) {
    LIST_EACH (opening, file->tokens) {
        if (!is_triple(opening, "<"))
            continue;

        int depth = 0;
        for (const CToken *token = opening + 3; token->kind != C_TOKEN_END && !c_token_is(*token, ";"); token++) {
            bool starts_argument = token == opening + 3 || c_token_is(token[-1], ",");
            if (!depth && starts_argument && c_token_is(*token, "{"))
                add_edit(file, token->start, 0, "dim3");

            depth += bracket_nesting(*token);
            if (!depth && is_triple(token, ">"))
                break;
        }
    }
}

/* Where the specifiers start of the function whose body `brace` opens, or NULL if `inline` is no use there. */
static const CToken *function_specifiers(const RejectedFile *file, const CToken *brace) {
    const CToken *start = brace;
    bool has_parameters = false, is_other = false;
    for (; start > file->tokens.items && !is_statement_boundary(start[-1]); start--) {
        const CToken *token = start - 1;
        is_other |= c_token_is(*token, "namespace") || c_token_is(*token, "template") || c_token_is(*token, "inline");
        is_other |= c_token_is(*token, "__global__");
        has_parameters |= c_token_is(*token, ")");
    }

    if (!has_parameters || is_other || start->kind != C_TOKEN_IDENTIFIER)
        return NULL;
    return c_token_is(*start, "extern") && start[1].kind == C_TOKEN_STRING ? start + 2 : start;
}

/* nvcc only warns of a __host__ __device__ function that uses something of the host's. Clang lets that pass in an
 * inline function that no kernel calls. */
static void make_function_inline(RejectedFile *file, SourceLoc loc) {
    const CToken *token = token_at(file, loc);
    const CToken *outermost = NULL;
    for (int depth = 0; token && token > file->tokens.items; token--) {
        depth += c_token_is(*token, "}");
        if (!c_token_is(*token, "{"))
            continue;

        if (depth)
            depth--;
        else if (function_specifiers(file, token))
            outermost = function_specifiers(file, token);
    }

    /* If the function is inline already, the outermost block with a head like a function's is a statement of it. */
    static const char *statements[] = {"if", "else", "for", "while", "switch", "case", "default"};
    if (outermost && !strings_contain((Strings){statements, COUNT(statements)}, c_token_text(file->arena, *outermost)))
        add_edit(file, outermost->start, 0, "inline ");
}

/* If the error is of that kind, returns the place in the function that only its linkage makes clang compile. The notes
 * after the error trace the calls back to it. */
static const SourceLoc *root_of_host_use(const ClangDiagnostic *error) {
    if (!starts_with(error->message, "reference to __host__ ") ||
        !ends_with(error->message, " in __host__ __device__ function"))
        return NULL;

    const SourceLoc *root = &error->loc;
    for (const ClangDiagnostic *note = error + 1; note->is_note; note++)
        if (starts_with(note->message, "called by "))
            root = &note->loc;
    return root;
}

/* Each by a part of clang's message. An edit does nothing unless the code there has the form that it knows. */
static const struct {
    const char *phrase;
    void (*edit)(RejectedFile *file, SourceLoc loc);
} repairs[] = {
    {"initialization is not supported for __shared__", skip_shared_constructor},
    {"not allowed on non-static local variables", drop_device_attribute},
    {"' cannot be 'extern'", drop_extern},
    {"variable-sized object may not be initialized", clear_variable_array},
    {"; must be positive", drop_unroll_pragma},
    {"to follow '#pragma unroll'", drop_unroll_pragma},
    {"duplicate directives '#pragma unroll", drop_unroll_pragma},
    {"", move_alignment_to_front}, /* each version words it in its own way */
};

static void find_edits(RejectedFile *file, const char *path, ClangDiagnostics diagnostics) {
    join_launch_brackets(file);
    name_launch_lists(file);
    escape_registers(file);

    LIST_EACH (diagnostic, diagnostics) {
        bool is_here = equal(diagnostic->loc.file, path);
        for (size_t i = 0; is_here && i < COUNT(repairs); i++)
            if (strstr(diagnostic->message, repairs[i].phrase))
                repairs[i].edit(file, diagnostic->loc);

        const SourceLoc *root = root_of_host_use(diagnostic);
        if (root && equal(root->file, path))
            make_function_inline(file, *root);

        const char *attribute = missing_attribute(diagnostic);
        if (attribute && is_here)
            add_attribute(file, diagnostic->loc, attribute);
        if (attribute && equal(diagnostic[1].loc.file, path))
            add_attribute(file, diagnostic[1].loc, attribute);
    }
}

static int compare_edits(const void *left, const void *right) {
    const SourceEdit *a = left, *b = right;
    if (a->start == b->start)
        return (a->length > b->length) - (a->length < b->length);
    return (a->start > b->start) - (a->start < b->start);
}

static const char *apply_edits(RejectedFile *file) {
    qsort(file->edits.items, file->edits.count, sizeof(SourceEdit), compare_edits);

    Text text = {.arena = file->arena};
    const char *copied_to = file->text;
    LIST_EACH (edit, file->edits) {
        if (edit->start < copied_to)
            continue;
        text_add_bytes(&text, copied_to, edit->start - copied_to);
        text_add(&text, edit->replacement);
        copied_to = edit->start + edit->length;
    }
    text_add(&text, copied_to);
    return text.data;
}

static bool rewrite_file(Arena *arena, const char *path, ClangDiagnostics diagnostics, SourceCopies *copies) {
    size_t index = 0;
    while (index < copies->paths.count && !equal(copies->paths.items[index], path))
        index++;
    bool has_copy = index < copies->paths.count;
    const char *copy = arena_format(arena, "%s/rewritten.%zu", copies->directory, index);

    Bytes source;
    Error ignored;
    if (!file_read(arena, has_copy ? copy : path, LARGEST_SOURCE_BYTES, &source, &ignored))
        return false;

    RejectedFile file = {arena, source.data, c_tokenize(arena, source.data)};
    find_edits(&file, path, diagnostics);
    if (!file.edits.count || !file_write_text(copy, apply_edits(&file), &ignored))
        return false;

    if (!has_copy) {
        LIST_PUSH(arena, copies->paths, path);
        STRINGS_ADD(arena, &copies->flags, "-Xclang", "-remap-file", "-Xclang",
                    arena_format(arena, "%s;%s", path, copy));
    }
    return true;
}

bool rewrite_rejected_sources(Arena *arena, ClangDiagnostics diagnostics, SourceCopies *copies) {
    Strings seen = {0};
    bool has_changed = false;
    LIST_EACH (diagnostic, diagnostics) {
        if (strings_contain(seen, diagnostic->loc.file))
            continue;
        LIST_PUSH(arena, seen, diagnostic->loc.file);
        has_changed |= rewrite_file(arena, diagnostic->loc.file, diagnostics, copies);
    }
    return has_changed;
}
