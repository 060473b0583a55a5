/* Finds the toolkit headers that a source starts with. The user's own are never among them: NVRTC does not notice when
 * a header that it has precompiled changes. */
#include <string.h>

#include "compile/cuda/nvrtc.h"
#include "compile/request.h"

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return true;
    return false;
}

static const char *skip_comments(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n");
        const char *end = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (starts_with(at, "//") && strchr(at, '\n') && strchr(at, '\n')[-1] != '\\')
            at = strchr(at, '\n');
        else
            return at;
    }
}

static bool is_users(Arena *arena, const CompileRequest *request, const char *name) {
    Strings folders = request_search_path(arena, request);
    LIST_PUSH(arena, folders, own_headers(arena));
    LIST_EACH (folder, folders)
        if (file_exists(path_join(arena, *folder, name)))
            return true;
    return false;
}

/* The length of the opening lines, up to the last that includes a large header; 0 if there is none. */
static size_t heavy_start_length(Arena *arena, const CompileRequest *request, const char *text) {
    static const char *const large[] = {"cooperative_groups", "cub/",    "cuda/",  "thrust/", "curand",
                                        "type_traits",        "limits>", "utility"};
    size_t length = 0;
    for (const char *at = skip_comments(text); starts_with(at, "#include"); at = skip_comments(at)) {
        const char *name = at + strlen("#include");
        name += strspn(name, " \t");
        const char *end = strchr(name, '\n'), *close = strchr(name, '>');
        if (*name++ != '<' || !end || !close || close > end || memmem(name, (size_t)(end - name), "/*", 2) ||
            end[-1] == '\\' || is_users(arena, request, arena_copy(arena, name, (size_t)(close - name))))
            break;
        at = end + 1;
        if (starts_with_any(name, large, COUNT(large)))
            length = (size_t)(at - text);
    }
    return length;
}

bool nvrtc_arrange_source(Arena *arena, const CompileRequest *request, NvrtcSource *source, Error *err) {
    /* Macros like these are meant for the headers. Others, such as BLOCK_THREADS, could only break them. */
    static const char *const settings[] = {"_", "NDEBUG", "CU", "CCCL", "LIBCU", "NV", "THRUST", "QUALIFIERS"};
    const char *original = file_read_text(arena, request->path, LARGEST_SOURCE_BYTES, err);
    if (!original)
        return false;
    size_t length = request->includes.count ? 0 : heavy_start_length(arena, request, original);
    *source = (NvrtcSource){original, NULL, request->defines};
    if (length == 0)
        return true;
    CompileRequest late = {0};
    source->early_defines = (Strings){0};
    LIST_EACH (define, request->defines)
        STRINGS_ADD(arena, starts_with_any(*define, settings, COUNT(settings)) ? &source->early_defines : &late.defines,
                    *define);
    int next_line = 1;
    for (size_t i = 0; i < length; i++)
        next_line += original[i] == '\n';
    Text text = {.arena = arena};
    source->headers = arena_copy(arena, original, length);
    text_format(&text, "%s#pragma nv_hdrstop\n", source->headers);
    request_preamble(&late, &text);
    add_line_directive(&text, next_line, request->path);
    text_add(&text, original + length);
    source->text = text_string(&text);
    return true;
}
