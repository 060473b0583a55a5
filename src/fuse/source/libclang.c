#include "fuse/source/libclang.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/process.h"

enum { OLDEST_VERSION = 14, NEWEST_VERSION = 30 };

Libclang libclang;

#define SYMBOL(name) {"clang_" #name, offsetof(Libclang, name), false},
static const LibrarySymbol symbols[] = {
    {"clang_getCursorBinaryOperatorKind", offsetof(Libclang, getCursorBinaryOperatorKind), true},
    {"clang_getCursorUnaryOperatorKind", offsetof(Libclang, getCursorUnaryOperatorKind), true},
    EACH_LIBCLANG_FUNCTION(SYMBOL)};

/* In the order of clang's own enumerations. */
static const char *const binary_operators[] = {"?",  "?",  "*",  "/",  "%",  "+",   "-",   "<<", ">>", "?",  "<",
                                               ">",  "<=", ">=", "==", "!=", "&",   "^",   "|",  "&&", "||", "=",
                                               "*=", "/=", "%=", "+=", "-=", "<<=", ">>=", "&=", "^=", "|=", ","};
static const char *const unary_operators[] = {"x++", "x--", "++", "--", "&", "*", "+", "-", "~", "!"};

const char *take_string(Arena *arena, CXString string) {
    const char *text = libclang.getCString(string);
    text = arena_strdup(arena, text ? text : "");
    libclang.disposeString(string);
    return text;
}

typedef struct {
    Arena *arena;
    Cursors cursors;
} Collector;

static enum CXChildVisitResult collect(CXCursor cursor, CXCursor parent, CXClientData data) {
    (void)parent;
    Collector *collector = data;
    LIST_PUSH(collector->arena, collector->cursors, cursor);
    return CXChildVisit_Continue;
}

Cursors cursor_children(Arena *arena, CXCursor cursor) {
    Collector collector = {.arena = arena};
    libclang.visitChildren(cursor, collect, &collector);
    return collector.cursors;
}

const char *cursor_operator(CXCursor cursor) {
    bool is_unary = cursor.kind == CXCursor_UnaryOperator;
    size_t code;

    if (libclang.getCursorBinaryOperatorKind) {
        code = (size_t)(is_unary ? libclang.getCursorUnaryOperatorKind : libclang.getCursorBinaryOperatorKind)(cursor);
        code--;
    } else {
        /* Versions 14 to 16 have no call for this, and tokens do not tell inside a macro. All three keep the code in
         * the node's first word, after the 18 bits common to expressions. libclang_load checks that they do. */
        uint32_t bits;
        memcpy(&bits, cursor.data[1], sizeof bits);
        code = bits >> 18 & (is_unary ? 31 : 63);
    }

    if (is_unary)
        return code < COUNT(unary_operators) ? unary_operators[code] : "?";
    return code < COUNT(binary_operators) ? binary_operators[code] : "?";
}

static enum CXChildVisitResult list_operators(CXCursor cursor, CXCursor parent, CXClientData text) {
    (void)parent;
    if (cursor.kind == CXCursor_UnaryOperator || cursor.kind == CXCursor_BinaryOperator ||
        cursor.kind == CXCursor_CompoundAssignOperator)
        text_format(text, "%s ", cursor_operator(cursor));
    return CXChildVisit_Recurse;
}

static bool reads_operators(Arena *arena) {
    static const char probe[] = "void f(int a) { a * a; a - a; a < a; a || a; a = a; a |= a; a, a; a++; -a; !a; }";
    struct CXUnsavedFile file = {"probe.cpp", probe, sizeof probe - 1};
    CXIndex index = libclang.createIndex(0, 0);
    CXTranslationUnit unit = NULL;
    Text found = {.arena = arena};

    if (libclang.parseTranslationUnit2(index, file.Filename, NULL, 0, &file, 1, 0, &unit) == CXError_Success) {
        libclang.visitChildren(libclang.getTranslationUnitCursor(unit), list_operators, &found);
        libclang.disposeTranslationUnit(unit);
    }

    libclang.disposeIndex(index);
    return equal(text_string(&found), "* - < || = |= , x++ - ! ");
}

static Strings library_candidates(Arena *arena) {
    Strings candidates = {0};
    if (getenv("LATHE_LIBCLANG")) {
        STRINGS_ADD(arena, &candidates, getenv("LATHE_LIBCLANG"));
        return candidates;
    }

    if (getenv("CLANG_HOME"))
        STRINGS_ADD(arena, &candidates, path_join(arena, getenv("CLANG_HOME"), "lib/libclang.so"));
    for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
        const char *path = arena_format(arena, "/usr/lib/llvm-%d/lib/libclang.so.1", version);
        if (file_exists(path))
            STRINGS_ADD(arena, &candidates, path);
    }

    STRINGS_ADD(arena, &candidates, "libclang.so", "libclang.so.13");
    for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--)
        STRINGS_ADD(arena, &candidates, arena_format(arena, "libclang-%d.so.%d", version, version),
                    arena_format(arena, "libclang-%d.so.1", version));
    return candidates;
}

bool libclang_load(Arena *arena, Error *err) {
    if (libclang.createIndex)
        return true;

    Libclang loaded = {0};
    if (!library_load("libclang", library_candidates(arena), symbols, COUNT(symbols), &loaded, err))
        return error_append(err, "; install version %d or later, or set LATHE_LIBCLANG to its path", OLDEST_VERSION);

    libclang = loaded;
    if (reads_operators(arena))
        return true;

    libclang = (Libclang){0};
    return fail(err, STATUS_BAD_INPUT, "this libclang does not tell operators apart; install version 17 or later");
}

const char *libclang_resource_directory(Arena *arena) {
    Dl_info library;
    void *address;
    memcpy(&address, &libclang.createIndex, sizeof address);
    if (!dladdr(address, &library))
        return NULL;

    Strings versions = directory_entries(arena, path_join(arena, path_directory(arena, library.dli_fname), "clang"));
    LIST_EACH (version, versions)
        if (file_exists(path_join(arena, *version, "include/stddef.h")))
            return *version;
    return NULL;
}
