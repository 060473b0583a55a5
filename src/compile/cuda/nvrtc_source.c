/* Finds the toolkit headers that a source starts with. The user's own are never among them: NVRTC does not notice when
 * a header that it has precompiled changes. */
#include <string.h>

#include "base/c_tokens.h"
#include "compile/cuda/nvrtc.h"
#include "compile/request.h"

static bool is_large_header(const char *name) {
    static const char *const prefixes[] = {"<cooperative_groups", "<cub/",    "<cuda/",  "<thrust/", "<curand",
                                           "<type_traits",        "<limits>", "<utility"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

static bool is_users_header(Arena *arena, const CompileRequest *request, const char *name) {
    Strings folders = request_search_path(arena, request);
    LIST_PUSH(arena, folders, own_headers(arena));
    LIST_EACH (folder, folders)
        if (file_exists(path_join(arena, *folder, name)))
            return true;
    return false;
}

/* The length of the opening lines, up to the end of the last #include of a large header; 0 if there is none. */
static size_t heavy_start_length(Arena *arena, const CompileRequest *request, const char *text) {
    size_t length = 0;
    CLexer lexer = c_lexer(text);
    for (CToken token = c_next_token(&lexer); token.opens_directive; token = c_next_token(&lexer)) {
        CDirective directive = c_read_directive(arena, &lexer, token);
        if (!equal(directive.name, "include") || directive.operands.count != 1)
            break;

        CToken header = directive.operands.items[0];
        if (header.kind != C_TOKEN_HEADER_NAME || *header.start != '<')
            break;
        if (is_users_header(arena, request, arena_copy(arena, header.start + 1, header.length - 2)))
            break;
        if (is_large_header(header.start))
            length = (size_t)(directive.end - text);
    }
    return length;
}

bool nvrtc_arrange_source(Arena *arena, const CompileRequest *request, NvrtcSource *source, Error *err) {
    const char *original = request_read_source(arena, request, err);
    if (!original)
        return false;
    size_t length = request->includes.count ? 0 : heavy_start_length(arena, request, original);
    *source = (NvrtcSource){original, NULL, request->defines};
    if (length == 0)
        return true;

    /* Macros that are not meant for the headers, such as BLOCK_THREADS, could only break them. */
    CompileRequest late = {0};
    source->early_defines = (Strings){0};
    LIST_EACH (define, request->defines)
        STRINGS_ADD(arena, define_configures_libraries(*define) ? &source->early_defines : &late.defines, *define);

    int line = 1;
    for (size_t i = 0; i < length; i++)
        line += original[i] == '\n';

    Text text = {.arena = arena};
    source->headers = arena_copy(arena, original, length);
    text_format(&text, "%s\n#pragma nv_hdrstop\n", source->headers);
    request_preamble(&late, &text);
    add_line_directive(&text, line, request->path);
    text_add(&text, original + length);
    source->text = text_string(&text);
    return true;
}
