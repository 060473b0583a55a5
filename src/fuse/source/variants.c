/* Finds the open conditionals, and the names whose meaning depends on them. */
#include "fuse/source/variants.h"

#include <string.h>

enum { MOST_MACRO_DEPTH = 8 };

/* A key among the causes: something may change the meaning of any name. */
static const char any_name[] = "*";

typedef struct {
    Arena *arena;
    Sources *sources;
    Variants *variants;
    Strings flags;
    const Map *library_macros;
    LIST(Outline *) outlines;
    Map macro_words;   /* Strings, for each macro that the user's text defines in any branch */
    Map parsed_macros; /* the user's macros in the branches that were parsed */
    bool has_grown;
} VariantFinder;

static bool is_compiler_macro(const char *name) {
    static const char *const prefixes[] = {"__NVCC",        "__CUDACC_", "__CUDA_ARCH", "__CUDA__",
                                           "__GNUC",        "__clang",   "_MSC_VER",    "__LATHE_",
                                           "__CORIANDERCC", "_OPENMP",   "_OPENACC",    "__NVCOMPILER"};
    static const char *versions[] = {"CUDART_VERSION", "CUDA_VERSION", "THRUST_VERSION", "CUB_VERSION"};

    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return !equal(name, "__CUDACC__");
    return strings_contain((Strings){versions, COUNT(versions)}, name);
}

/* Whether a toolkit or a system could define it, although the headers that were parsed do not. */
static bool is_reserved_name(const char *name) {
    return *name == '_' || starts_with(name, "CU") || starts_with(name, "cu") || strstr(name, "VERSION");
}

static bool is_given(const VariantFinder *finder, const char *name) {
    LIST_EACH (flag, finder->flags)
        if (starts_with(*flag, "-D") && equal(arena_copy(finder->arena, *flag + 2, strcspn(*flag + 2, "=(")), name))
            return true;
    return false;
}

/* The compiler's macro that decides whether the name is defined, or with `depth` to spare, what its value is. */
static const char *cause_of_test(const VariantFinder *finder, const char *name, int depth) {
    const char *cause = map_get(&finder->variants->causes, name);
    if (cause && map_get(&finder->macro_words, name))
        return cause;
    if (is_given(finder, name) || equal(name, "__CUDACC__"))
        return NULL;
    if (equal(name, "__cplusplus"))
        return depth ? name : NULL;
    if (is_compiler_macro(name))
        return name;

    const Strings *words = map_get(&finder->macro_words, name);
    for (size_t i = 0; words && depth && i < words->count; i++) {
        cause = cause_of_test(finder, words->items[i], depth - 1);
        if (cause)
            return cause;
    }

    /* An include guard, or a default such as that for M_PI. */
    bool is_library_macro = map_get(finder->library_macros, name);
    if (map_get(&finder->parsed_macros, name) || (words && is_library_macro && !is_reserved_name(name)))
        return NULL;
    return is_library_macro || is_reserved_name(name) ? name : NULL;
}

static const char *cause_of_conditional(const VariantFinder *finder, const Conditional *conditional) {
    LIST_EACH (name, conditional->tested) {
        bool is_evaluated = strings_contain(conditional->evaluated, *name);
        const char *cause = cause_of_test(finder, *name, is_evaluated ? MOST_MACRO_DEPTH : 0);
        if (cause)
            return cause;
    }
    return NULL;
}

static const char *cause_of_words(const Variants *variants, Strings words) {
    LIST_EACH (word, words) {
        const char *cause = is_compiler_macro(*word) ? *word : map_get(&variants->causes, *word);
        if (cause)
            return cause;
    }
    return NULL;
}

static const char *cause_at(const Variants *variants, Span span) {
    LIST_EACH (conditional, variants->open)
        if (spans_overlap((*conditional)->span, span))
            return (*conditional)->cause;
    return NULL;
}

static bool is_skipped(Span span) {
    LIST_EACH (skipped, span.file->skipped)
        if (spans_overlap(*skipped, span))
            return true;
    return false;
}

static void add_cause(VariantFinder *finder, const char *name, const char *cause) {
    if (map_get(&finder->variants->causes, name))
        return;
    map_put(finder->arena, &finder->variants->causes, name, (void *)cause);
    finder->has_grown = true;
}

static Outline *add_outline(VariantFinder *finder, SourceFile *file) {
    Arena *arena = finder->arena;
    Outline *outline = NEW(arena, Outline);
    *outline = outline_file(arena, file);
    LIST_PUSH(arena, finder->outlines, outline);

    LIST_EACH (definition, outline->definitions) {
        if (definition->kind != DEFINES_MACRO)
            continue;
        const char *name = definition->names.items[0];
        if (!map_get(&finder->macro_words, name))
            map_put(arena, &finder->macro_words, name, NEW(arena, Strings));
        strings_add_all(arena, map_get(&finder->macro_words, name), definition->words);
    }
    return outline;
}

static const char *find_header(const VariantFinder *finder, const IncludeLine *line) {
    Arena *arena = finder->arena;
    const char *path = path_join(arena, path_directory(arena, line->span.file->path), line->name);
    LIST_EACH (flag, finder->flags)
        if (!file_exists(path) && starts_with(*flag, "-I"))
            path = path_join(arena, *flag + 2, line->name);
    return file_exists(path) ? path : NULL;
}

/* The outline of a header of the user's, which is read now if the parser skipped its #include; or NULL. */
static Outline *outline_of_header(VariantFinder *finder, const IncludeLine *line) {
    Arena *arena = finder->arena;
    const char *path = find_header(finder, line);
    if (!path)
        return NULL;
    LIST_EACH (outline, finder->outlines)
        if (same_file((*outline)->file->path, path))
            return *outline;

    Error ignored;
    SourceFile *file = NEW(arena, SourceFile);
    file->path = path;
    if (!is_skipped(line->span) || !file_read(arena, path, SOURCE_LIMIT_BYTES, &file->text, &ignored))
        return NULL;
    LIST_PUSH(arena, file->skipped, (Span){file, 0, (unsigned)file->text.size_bytes});
    return add_outline(finder, file);
}

/* All of a header is as open as the conditional around its #include. */
static void open_header(VariantFinder *finder, const IncludeLine *line, const char *cause) {
    Outline *header = outline_of_header(finder, line);
    if (!header || cause_at(finder->variants, (Span){header->file, 0, 1}))
        return;

    /* Nothing changes if the parsed program has the header from elsewhere. */
    bool was_parsed = !is_skipped((Span){header->file, 0, (unsigned)header->file->text.size_bytes});
    if (was_parsed && is_skipped(line->span))
        return;

    Conditional *whole = NEW(finder->arena, Conditional);
    *whole = (Conditional){{header->file, 0, (unsigned)header->file->text.size_bytes, 1}, .cause = cause};
    LIST_PUSH(finder->arena, header->conditionals, whole);
    LIST_PUSH(finder->arena, finder->variants->open, whole);
    finder->has_grown = true;
}

static void open_conditionals(VariantFinder *finder, const Outline *outline) {
    for (size_t i = 0; i < outline->conditionals.count; i++) {
        Conditional *conditional = outline->conditionals.items[i];
        if (!conditional->cause) {
            conditional->cause = cause_of_conditional(finder, conditional);
            if (conditional->cause && conditional->has_code)
                LIST_PUSH(finder->arena, finder->variants->open, conditional);
        }

        LIST_EACH (line, outline->includes)
            if (conditional->cause && spans_overlap(conditional->span, line->span))
                open_header(finder, line, conditional->cause);
    }
}

static bool changes_lookup(const Definition *definition) {
    Strings words = definition->words;
    return definition->kind == DEFINES_OTHER && words.count > 2 && equal(words.items[0], "using") &&
           equal(words.items[1], "namespace") && !equal(words.items[2], "std");
}

static void spread_causes(VariantFinder *finder, const Outline *outline) {
    LIST_EACH (definition, outline->definitions) {
        /* The analysis follows calls by itself, but not those that the parser has folded into constants. */
        bool is_followed = definition->kind == DEFINES_FUNCTION && !strings_contain(definition->words, "constexpr");
        Span head = {outline->file, definition->span.begin, definition->span.begin + 1};
        const char *cause = cause_at(finder->variants, is_followed ? head : definition->span);
        if (cause && changes_lookup(definition))
            add_cause(finder, any_name, cause);
        if (!cause && !is_followed)
            cause = cause_of_words(finder->variants, definition->words);

        if (!cause)
            continue;

        bool is_constant = !is_followed && !definition->has_parameters;
        LIST_EACH (name, definition->names) {
            add_cause(finder, *name, cause);
            if (is_constant)
                map_put(finder->arena, &finder->variants->constants, *name, (void *)cause);
        }
    }
}

/* Whether some compiler may use this definition, or lack it, and still build the program. */
static bool has_alternative(const VariantFinder *finder, const Definition *definition) {
    Span head = {definition->span.file, definition->span.begin, definition->span.begin + 1};
    Span span = definition->kind == DEFINES_FUNCTION ? head : definition->span;
    return cause_at(finder->variants, span) && (is_skipped(span) || definition->kind == UNDEFINES_MACRO);
}

static void add_alternative(VariantFinder *finder, const char *name) {
    if (map_get(&finder->variants->alternatives, name))
        return;
    Alternative *alternative = NEW(finder->arena, Alternative);
    alternative->cause = map_get(&finder->variants->causes, name);
    map_put(finder->arena, &finder->variants->alternatives, name, alternative);
    finder->has_grown = true;
}

static void spread_alternatives(VariantFinder *finder, const Outline *outline) {
    LIST_EACH (definition, outline->definitions) {
        bool varies = has_alternative(finder, definition);
        LIST_EACH (word, definition->words)
            varies |= definition->kind == DEFINES_MACRO && map_get(&finder->variants->alternatives, *word);

        LIST_EACH (name, definition->names)
            if (varies && map_get(&finder->variants->causes, *name))
                add_alternative(finder, *name);
    }
}

static void collect_alternative_words(VariantFinder *finder, const Definition *definition) {
    static const char *local_jumps[] = {"return", "break", "continue", "goto"};
    bool is_macro = definition->kind == DEFINES_MACRO;

    LIST_EACH (name, definition->names) {
        Alternative *alternative = map_get(&finder->variants->alternatives, *name);
        LIST_EACH (word, definition->words)
            if (alternative && (is_macro || !strings_contain((Strings){local_jumps, COUNT(local_jumps)}, *word)))
                STRINGS_ADD(finder->arena, &alternative->words, *word);
    }
}

/* The other conditionals test the user's own macros, and the output refuses to build if those have changed. */
static void add_switches(VariantFinder *finder, const Conditional *conditional) {
    Sources *sources = finder->sources;
    LIST_EACH (name, conditional->tested) {
        bool is_own = **name != '_' && !map_get(finder->library_macros, *name) && !cause_of_test(finder, *name, 0);
        if (is_own && !strings_contain(sources->switches, *name))
            STRINGS_ADD(finder->arena, &sources->switches, *name);
    }
}

static bool declares_constant(Strings words) {
    static const char *const keywords[] = {"const", "constexpr", "enum", "typedef", "using"};
    for (size_t i = 0; i < COUNT(keywords); i++)
        if (strings_contain(words, keywords[i]))
            return true;
    return false;
}

static const char *find_varying_constant(Arena *arena, const Variants *variants, const Function *function) {
    Strings words = span_words(arena, function->span);
    LIST_EACH (word, words) {
        const char *cause = is_compiler_macro(*word) ? *word : map_get(&variants->constants, *word);
        if (cause)
            return cause;
    }

    LIST_EACH (conditional, variants->open) {
        Span span = (*conditional)->span;
        if (spans_overlap(span, function->span) && declares_constant(span_words(arena, span)))
            return (*conditional)->cause;
    }
    return NULL;
}

void find_variants(Arena *arena, Sources *sources, Strings flags, const Map *library_macros) {
    sources->variants = NEW(arena, Variants);
    VariantFinder finder = {arena, sources, sources->variants, flags, library_macros};
    LIST_EACH (macro, sources->macros)
        map_put(arena, &finder.parsed_macros, macro->name, macro);
    LIST_EACH (file, sources->files)
        add_outline(&finder, *file);

    do {
        finder.has_grown = false;
        for (size_t i = 0; i < finder.outlines.count; i++) {
            open_conditionals(&finder, finder.outlines.items[i]);
            spread_causes(&finder, finder.outlines.items[i]);
            spread_alternatives(&finder, finder.outlines.items[i]);
        }
    } while (finder.has_grown);

    LIST_EACH (outline, finder.outlines) {
        LIST_EACH (definition, (*outline)->definitions)
            collect_alternative_words(&finder, definition);
        LIST_EACH (conditional, (*outline)->conditionals)
            add_switches(&finder, *conditional);
    }
    LIST_EACH (function, sources->functions)
        (*function)->varying_constant = find_varying_constant(arena, sources->variants, *function);
}

const char *compiler_dependence(Arena *arena, const Sources *sources, const Function *function) {
    const Variants *variants = sources->variants;
    if (!function->is_user)
        return NULL;

    const char *cause = cause_at(variants, function->span);
    if (!cause)
        cause = cause_of_words(variants, span_words(arena, function->span));
    return cause ? cause : map_get(&variants->causes, any_name);
}
