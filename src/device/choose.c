/* The table of routes, and the way from what the user asked for to one device on one of them. */
#include <stdlib.h>
#include <string.h>

#include "device/device.h"

static const struct {
    const char *name;
    const Backend *backend;
    Capabilities capabilities;
} routes[] = {
    [ROUTE_CUDA] = {"cuda",
                    &cuda_backend,
                    {LANGUAGE_CUDA, .has_addresses = true, .has_dynamic_shared = true, .has_nvidia_stack = true}},
    [ROUTE_OPENCL] = {"opencl", &opencl_backend, {LANGUAGE_OPENCL, .builds_at_first_launch = true}},
    [ROUTE_TRANSLATED] = {"translated",
                          &translated_backend,
                          {LANGUAGE_CUDA, .has_addresses = true, .has_dynamic_shared = true,
                           .builds_at_first_launch = true}},
};

const char *route_name(Route route) {
    return routes[route].name;
}

const Capabilities *device_capabilities(const DeviceInfo *info) {
    return &routes[info->route].capabilities;
}

const char *device_id(Arena *arena, const DeviceInfo *info) {
    if (info->route == ROUTE_CUDA)
        return arena_format(arena, "cuda:%d", info->index);
    return arena_format(arena, "opencl:%d:%d", info->platform, info->index);
}

/* A part that is absent is fine, and leaves the index as it is. */
static bool parse_index(Strings parts, size_t position, int *index) {
    if (position >= parts.count)
        return true;

    char *end;
    long value = strtol(parts.items[position], &end, 10);
    *index = (int)value;
    return end != parts.items[position] && !*end && value >= 0 && value < 1 << 20;
}

static bool parse_choice(Strings parts, DeviceChoice *choice) {
    *choice = ANY_DEVICE;
    if (equal(parts.items[0], "cuda") && parts.count <= 2) {
        choice->ecosystem = ECOSYSTEM_CUDA;
        return parse_index(parts, 1, &choice->index);
    }

    if (equal(parts.items[0], "opencl") && parts.count <= 3) {
        choice->ecosystem = ECOSYSTEM_OPENCL;
        return parse_index(parts, 1, &choice->platform) && parse_index(parts, 2, &choice->index);
    }
    return false;
}

bool device_choice_parse(const char *text, DeviceChoice *choice, Error *err) {
    Arena arena = {0};
    bool ok = parse_choice(split(&arena, text, ':'), choice);
    arena_free(&arena);

    return ok ||
           fail(err, STATUS_BAD_INPUT, "'%s' is no device; expected cuda[:INDEX] or opencl[:PLATFORM[:INDEX]]", text);
}

static bool contradicts(DeviceChoice preset, DeviceChoice choice, Language language) {
    if (choice.ecosystem != ECOSYSTEM_ANY && choice.ecosystem != preset.ecosystem)
        return true;
    if (choice.platform >= 0 && choice.platform != preset.platform)
        return true;
    return preset.ecosystem == ECOSYSTEM_CUDA && language == LANGUAGE_OPENCL;
}

/* $LATHE_DEVICE fills in what the choice leaves open, unless it contradicts the choice or the language. */
static bool complete_from_environment(DeviceChoice *choice, Language language, Error *err) {
    const char *setting = getenv("LATHE_DEVICE");
    if (!setting || !*setting)
        return true;

    DeviceChoice preset;
    if (!device_choice_parse(setting, &preset, err))
        return error_context(err, "LATHE_DEVICE");
    if (contradicts(preset, *choice, language))
        return true;

    if (choice->index >= 0)
        preset.index = choice->index;
    *choice = preset;
    return true;
}

/* A device that can be opened comes before one that cannot, and then a GPU before a CPU. */
static int preference(const DeviceInfo *device) {
    return 2 * !device->is_too_old + device->is_gpu;
}

static const DeviceInfo *default_device(DeviceList devices) {
    const DeviceInfo *best = &devices.items[0];
    LIST_EACH (device, devices)
        if (preference(device) > preference(best))
            best = device;
    return best;
}

static bool pick(Arena *arena, DeviceList devices, DeviceChoice choice, DeviceInfo *info, Error *err) {
    if (choice.platform < 0 && choice.index < 0) {
        *info = *default_device(devices);
        return true;
    }

    /* An index counts within one platform: the one given, or else that of the default device. */
    int platform = choice.platform >= 0 ? choice.platform : default_device(devices)->platform;
    int index = MAX(choice.index, 0);

    Text known = {.arena = arena};
    LIST_EACH (device, devices) {
        if (device->platform == platform && device->index == index) {
            *info = *device;
            return true;
        }
        text_format(&known, "\n  %s  %s", device_id(arena, device), device->name);
    }

    DeviceInfo wanted = {.route = devices.items[0].route, .platform = platform, .index = index};
    return fail(err, STATUS_BAD_INPUT, "there is no device %s; there are:%s", device_id(arena, &wanted),
                text_string(&known));
}

static bool choose(Arena *arena, DeviceChoice choice, Language language, DeviceInfo *info, Error *err) {
    if (choice.ecosystem == ECOSYSTEM_CUDA && language == LANGUAGE_OPENCL)
        return fail(err, STATUS_BAD_INPUT, "OpenCL code cannot run on the CUDA driver; leave out --cuda");
    if (choice.ecosystem == ECOSYSTEM_CUDA && choice.platform >= 0)
        return fail(err, STATUS_BAD_INPUT, "a platform can be chosen only with OpenCL");

    DeviceList devices = {0};
    Error no_cuda = {0};
    bool tries_cuda = language != LANGUAGE_OPENCL && choice.ecosystem != ECOSYSTEM_OPENCL && choice.platform < 0;
    if (tries_cuda && cuda_list_devices(arena, &devices, &no_cuda))
        return pick(arena, devices, choice, info, err);
    if (choice.ecosystem == ECOSYSTEM_CUDA)
        return fail(err, STATUS_BAD_INPUT, "%s; with --opencl, CUDA code runs on any OpenCL device", no_cuda.message);

    if (!opencl_list_devices(arena, &devices, err)) {
        if (tries_cuda)
            error_context(err, "no device: %s", no_cuda.message);
        return false;
    }
    if (!pick(arena, devices, choice, info, err))
        return false;

    info->route = language == LANGUAGE_OPENCL ? ROUTE_OPENCL : ROUTE_TRANSLATED;
    return true;
}

bool device_select(DeviceChoice choice, Language language, DeviceInfo *info, Error *err) {
    if (!complete_from_environment(&choice, language, err))
        return false;

    Arena arena = {0};
    bool ok = choose(&arena, choice, language, info, err);
    arena_free(&arena);
    return ok;
}

Device *device_open(const DeviceInfo *info, Error *err) {
    return routes[info->route].backend->open(info, err);
}
