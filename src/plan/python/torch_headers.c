#include "plan/python/torch_headers.h"

#include <string.h>

#include "compile/request.h"
#include "plan/python/python_process.h"

enum { TORCH_COMPILE_SECONDS = 600 };

/* The first of PyTorch's headers that the source includes itself, or NULL. */
static const char *torch_header(Arena *arena, const char *path) {
    static const char *const folders[] = {"torch/", "ATen/", "c10/"};
    Error ignored; /* compiling reports it */
    const char *text = file_read_text(arena, path, LARGEST_SOURCE_BYTES, &ignored);
    if (!text || (!strstr(text, "torch/") && !strstr(text, "ATen/") && !strstr(text, "c10/")))
        return NULL;

    Strings lines = split(arena, text, '\n');
    LIST_EACH (line, lines) {
        const char *at = *line + strspn(*line, " \t");
        if (*at != '#' || !starts_with(at + 1 + strspn(at + 1, " \t"), "include"))
            continue;

        at += strcspn(at, "<\"");
        for (size_t i = 0; *at && i < COUNT(folders); i++)
            if (starts_with(at + 1, folders[i]))
                return arena_copy(arena, at + 1, strcspn(at + 1, ">\""));
    }
    return NULL;
}

static bool is_found(Arena *arena, const CompileRequest *request, const char *header) {
    LIST_EACH (folder, request->include_dirs)
        if (file_exists(path_join(arena, *folder, header)))
            return true;
    return file_exists(path_join(arena, path_directory(arena, request->path), header));
}

bool add_torch_headers(Arena *arena, CompileRequest *request, Error *err) {
    const char *header = request->language == LANGUAGE_CUDA ? torch_header(arena, request->path) : NULL;
    if (!header || is_found(arena, request, header))
        return true;

    json_t *reply;
    if (!python_ask(arena, json_keep(arena, json_pack("{ss}", "ask", "torch-headers")), &reply, err))
        return error_context(err, "%s includes %s", request->path, header);

    /* As system headers, they are not scanned or hashed as the user's own are, so a macro ties the cached build
     * to this installation. */
    Strings folders = json_to_strings(arena, json_object_get(reply, "folders"));
    LIST_EACH (folder, folders)
        STRINGS_ADD(arena, &request->options, "-isystem", *folder);
    STRINGS_ADD(arena, &request->options, "--expt-relaxed-constexpr", "-DTORCH_EXTENSION_NAME=extension",
                "-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__",
                "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
                arena_format(arena, "-DLATHE_TORCH_INSTALLED_AT=%lld", json_get_integer(reply, "installed_at")));
    if (!request->timeout_seconds)
        request->timeout_seconds = TORCH_COMPILE_SECONDS;
    return true;
}
