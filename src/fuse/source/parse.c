/* Parses each file of a program as the host compiler sees it, against Lathe's own CUDA headers. */
#include <string.h>

#include "compile/clang/clang_cuda.h"
#include "compile/clang/source_workarounds.h"
#include "fuse/source/import.h"
#include "fuse/source/variants.h"

enum { DIAGNOSTIC_LIMIT = 12, MOST_EXPANSION_ROUNDS = 4 };

/* Without `sources` the text is generated, so its places would mean nothing to the user: one bare error is enough. */
static bool check_diagnostics(const Importer *importer, CXTranslationUnit unit, Error *err) {
    Arena *arena = importer->arena;
    size_t limit = importer->sources ? DIAGNOSTIC_LIMIT : 1;
    Strings errors = {0};
    for (unsigned i = 0; i < libclang.getNumDiagnostics(unit) && errors.count < limit; i++) {
        CXDiagnostic diagnostic = libclang.getDiagnostic(unit, i);
        unsigned style = CXDiagnostic_DisplaySourceLocation | CXDiagnostic_DisplayColumn;
        if (libclang.getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error) {
            CXString text = importer->sources ? libclang.formatDiagnostic(diagnostic, style)
                                              : libclang.getDiagnosticSpelling(diagnostic);
            STRINGS_ADD(arena, &errors, take_string(arena, text));
        }
        libclang.disposeDiagnostic(diagnostic);
    }

    return !errors.count || fail(err, STATUS_COMPILE_FAILED, "%s", strings_join(arena, errors, "\n"));
}

static void import_macro(Importer *importer, CXCursor cursor, Span span) {
    Arena *arena = importer->arena;
    Macro macro = {.name = take_string(arena, libclang.getCursorSpelling(cursor)), .span = span};
    const char *text = macro.text = span_text(arena, span);
    if (!libclang.Cursor_isMacroFunctionLike(cursor) && starts_with(text, macro.name))
        macro.body = trimmed(arena, text + strlen(macro.name), strlen(text) - strlen(macro.name));
    LIST_PUSH(arena, importer->sources->macros, macro);
}

static bool is_system_header(CXTranslationUnit unit, CXFile file) {
    return libclang.Location_isInSystemHeader(libclang.getLocationForOffset(unit, file, 0));
}

static void import_inclusion(Importer *importer, CXCursor cursor, Span span) {
    Arena *arena = importer->arena;
    LIST_EACH (known, span.file->inclusions)
        if (known->span.begin == span.begin)
            return;

    CXFile file = libclang.getIncludedFile(cursor);
    if (!file || is_system_header(importer->translation_unit, file))
        return;

    SourceFile *included = import_file(importer, file);
    if (included)
        LIST_PUSH(arena, span.file->inclusions,
                  (Inclusion){span, take_string(arena, libclang.getCursorSpelling(cursor)), included});
}

static void import_declarations(Importer *importer, CXCursor parent, Map *library_macros) {
    Arena *arena = importer->arena;
    Cursors cursors = cursor_children(arena, parent);

    LIST_EACH (cursor, cursors) {
        Span span = cursor->kind == CXCursor_MacroExpansion ? (Span){0} : import_span(importer, *cursor);
        if (!span.file) {
            if (cursor->kind == CXCursor_MacroDefinition &&
                libclang.Location_isInSystemHeader(libclang.getCursorLocation(*cursor)))
                map_put(arena, library_macros, take_string(arena, libclang.getCursorSpelling(*cursor)), importer);
            continue;
        }

        if ((libclang.isTranslationUnit(parent.kind) || parent.kind == CXCursor_Namespace) &&
            libclang.isDeclaration(cursor->kind))
            LIST_PUSH(arena, span.file->declarations, span);

        switch (cursor->kind) {
        case CXCursor_MacroDefinition:
            import_macro(importer, *cursor, span);
            break;
        case CXCursor_InclusionDirective:
            import_inclusion(importer, *cursor, span);
            break;
        case CXCursor_FunctionDecl:
        case CXCursor_CXXMethod:
        case CXCursor_Constructor:
        case CXCursor_Destructor:
            /* A member of a class template is imported where it is used, once for each instance. */
            if (libclang.getCursorSemanticParent(*cursor).kind != CXCursor_ClassTemplate)
                import_function(importer, *cursor);
            break;
        case CXCursor_VarDecl:
            import_variable(importer, *cursor);
            break;
        case CXCursor_Namespace:
        case CXCursor_UnexposedDecl:
        case CXCursor_LinkageSpec:
        case CXCursor_StructDecl:
        case CXCursor_ClassDecl:
            import_declarations(importer, *cursor, library_macros);
            break;
        default:
            break;
        }
    }
}

static void import_skipped_ranges(Importer *importer) {
    CXSourceRangeList *ranges = libclang.getAllSkippedRanges(importer->translation_unit);
    for (unsigned i = 0; i < ranges->count; i++) {
        Span span = import_range(importer, ranges->ranges[i]);
        if (span.file)
            LIST_PUSH(importer->arena, span.file->skipped, span);
    }
    libclang.disposeSourceRangeList(ranges);
}

static void import_unit(Importer *importer, CXTranslationUnit unit, const char *path, Map *library_macros) {
    Function file_scope = {0};
    FunctionScope scope = {.function = &file_scope};
    importer->scope = &scope;
    importer->types = (Map){0};
    importer->translation_unit = unit;
    importer->unit = import_file(importer, libclang.getFile(unit, path));
    importer->unit->is_main = true;

    import_declarations(importer, libclang.getTranslationUnitCursor(unit), library_macros);
    import_skipped_ranges(importer);
    importer->scope = NULL;
}

bool is_c_source(Arena *arena, const char *path) {
    Error ignored;
    const char *text = ends_with(path, ".c") ? file_read_text(arena, path, SOURCE_LIMIT_BYTES, &ignored) : NULL;
    return text && !strstr(text, "<<<") && !find_word(text, "__global__") && !find_word(text, "__device__");
}

static Strings parser_flags(Arena *arena, Strings flags, bool is_c) {
    Strings all_flags = {0};
    if (is_c) {
        STRINGS_ADD(arena, &all_flags, "-x", "c", "-w", "-I", clang_cuda_include_directory(arena));
        LIST_EACH (flag, flags)
            if (!starts_with(*flag, "-std="))
                STRINGS_ADD(arena, &all_flags, *flag);
    } else {
        all_flags = clang_cuda_flags(arena, &(ClangCuda){.options = flags}, CLANG_HOST_PASS);
        /* threadIdx.x and the like are then plain fields rather than properties, whose names libclang does not give. */
        STRINGS_ADD(arena, &all_flags, "-D__declspec(...)=", "-Wno-keyword-macro");
    }

    const char *resources = libclang_resource_directory(arena);
    if (resources)
        STRINGS_ADD(arena, &all_flags, "-resource-dir", resources);
    return all_flags;
}

/* NULL if libclang could not even start. */
static CXTranslationUnit run_parser(const Importer *importer, CXIndex index, const char *path, Strings flags) {
    size_t count = importer->rewrites->count;
    struct CXUnsavedFile *files = NEW_ARRAY(importer->arena, struct CXUnsavedFile, count + 1);
    for (size_t i = 0; i < count; i++) {
        const Rewrite *rewrite = &importer->rewrites->items[i];
        files[i] = (struct CXUnsavedFile){rewrite->path, rewrite->text, strlen(rewrite->text)};
    }

    CXTranslationUnit unit = NULL;
    libclang.parseTranslationUnit2(index, path, flags.items, (int)flags.count, files, (unsigned)count,
                                   CXTranslationUnit_DetailedPreprocessingRecord, &unit);
    return unit;
}

static void join_brackets_in_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data) {
    (void)stack;
    (void)depth;
    Importer *importer = data;
    Arena *arena = importer->arena;
    const char *path = take_string(arena, libclang.getFileName(file));
    if (is_system_header(importer->translation_unit, file) || rewritten_text(importer->rewrites, path))
        return;

    Error ignored;
    Bytes stored;
    if (!file_read(arena, path, SOURCE_LIMIT_BYTES, &stored, &ignored))
        return;
    const char *joined = with_joined_launch_brackets(arena, stored.data);
    if (!equal(joined, stored.data))
        add_rewrite(arena, importer->rewrites, path, joined);
}

/* nvcc reads `k << <1, 2 >> > ()` as a launch, and clang does not. Returns whether any of the unit's files has that. */
static bool join_brackets(Importer *importer, CXTranslationUnit unit) {
    size_t known = importer->rewrites->count;
    importer->translation_unit = unit;
    libclang.getInclusions(unit, join_brackets_in_file, importer);
    return importer->rewrites->count > known;
}

static bool parse_unit(Importer *importer, const char *path, Strings user_flags, Map *library_macros, Error *err) {
    Arena *arena = importer->arena;
    Bytes readable;
    if (!file_read(arena, path, SOURCE_LIMIT_BYTES, &readable, err))
        return false;
    importer->is_c = is_c_source(arena, path);
    Strings flags = parser_flags(arena, user_flags, importer->is_c);

    CXIndex index = libclang.createIndex(0, 0);
    CXTranslationUnit unit = run_parser(importer, index, path, flags);
    Error first_errors;
    if (unit && !check_diagnostics(importer, unit, &first_errors) && join_brackets(importer, unit)) {
        libclang.disposeTranslationUnit(unit);
        unit = run_parser(importer, index, path, flags);
    }

    bool ok = unit ? check_diagnostics(importer, unit, err)
                   : fail(err, STATUS_COMPILE_FAILED, "libclang could not parse %s with these options", path);
    if (ok && importer->sources)
        import_unit(importer, unit, path, library_macros);

    if (unit)
        libclang.disposeTranslationUnit(unit);
    libclang.disposeIndex(index);
    return ok;
}

bool source_compiles(Arena *arena, const char *path, Strings flags, Error *err) {
    return parse_unit(&(Importer){.arena = arena, .rewrites = &(Rewrites){0}}, path, flags, NULL, err);
}

static bool parse_all(Arena *arena, Strings paths, Strings flags, Rewrites *rewrites, Sources *sources, Error *err) {
    *sources = (Sources){0};
    Importer importer = {arena, sources, rewrites, .own_headers = clang_cuda_include_directory(arena)};
    Map library_macros = {0};
    LIST_EACH (path, paths)
        if (!parse_unit(&importer, *path, flags, &library_macros, err))
            return false;

    find_variants(arena, sources, flags, &library_macros);
    return true;
}

bool sources_parse(Arena *arena, Strings paths, Strings flags, Sources *sources, Error *err) {
    Rewrites rewrites = {0};
    if (!libclang_load(arena, err) || !parse_all(arena, paths, flags, &rewrites, sources, err))
        return false;

    /* An expansion that does not parse, as within another macro's arguments, leaves the sources as they were. */
    for (int round = 0; round < MOST_EXPANSION_ROUNDS && expand_hiding_macros(arena, sources, &rewrites); round++) {
        Sources expanded;
        Error ignored;
        if (!parse_all(arena, paths, flags, &rewrites, &expanded, &ignored))
            break;
        *sources = expanded;
    }

    LIST_EACH (file, sources->files) {
        hash_add(&sources->hash, (*file)->stored.data, (*file)->stored.size_bytes);
        if (!read_annotations(arena, *file, sources, err))
            return false;
    }
    LIST_EACH (flag, flags)
        if (starts_with(*flag, "-D") || starts_with(*flag, "-U"))
            hash_add_string(&sources->hash, *flag);

    mark_hidden_code(arena, sources);
    return true;
}
