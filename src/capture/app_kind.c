#include "capture/app_kind.h"

#include "base/file.h"

const AppKind app_kinds[APP_KIND_COUNT] = {
    {ROUTE_CUDA, LANGUAGE_CUDA, ECOSYSTEM_CUDA, ".cubin", .has_addresses = true, .has_variables = true,
     .lists_queues = true, .holds_launches = true, .needs_interposer = true},
    {ROUTE_TRANSLATED, LANGUAGE_CUDA, ECOSYSTEM_OPENCL, ".ptx", .has_addresses = true, .has_variables = true,
     .holds_launches = true},
    {ROUTE_OPENCL, LANGUAGE_OPENCL, ECOSYSTEM_OPENCL, ".cl", .code_is_source = true, .queues_overlap = true},
};

const AppKind *app_kind(Route route) {
    for (size_t i = 0; i < APP_KIND_COUNT; i++)
        if (app_kinds[i].route == route)
            return &app_kinds[i];
    return app_kinds;
}

const AppKind *app_kind_of_code(const char *path) {
    for (size_t i = 0; i < APP_KIND_COUNT; i++)
        if (has_extension(path, app_kinds[i].extension))
            return &app_kinds[i];
    return app_kinds;
}
