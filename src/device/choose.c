/* From what the user asked for to one device and its route. */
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
    return info->route == ROUTE_CUDA ? arena_format(arena, "cuda:%d", info->index)
                                     : arena_format(arena, "opencl:%d:%d", info->platform, info->index);
}

static bool parse_index(const char *text, int *index) {
    char *end;
    long value = strtol(text, &end, 10);
    *index = (int)value;
    return end != text && !*end && value >= 0 && value < 1 << 20;
}

bool device_choice_parse(const char *text, DeviceChoice *choice, Error *err) {
    Arena arena = {0};
    Strings parts = split(&arena, text, ':');
    bool is_cuda = equal(parts.items[0], "cuda");
    *choice = (DeviceChoice){is_cuda ? ECOSYSTEM_CUDA : ECOSYSTEM_OPENCL, -1, -1};
    bool ok = is_cuda ? parts.count <= 2 : equal(parts.items[0], "opencl") && parts.count <= 3;
    for (size_t i = 1; ok && i < parts.count; i++)
        ok = parse_index(parts.items[i], is_cuda || i == 2 ? &choice->index : &choice->platform);
    arena_free(&arena);
    return ok ||
           fail(err, STATUS_BAD_INPUT, "'%s' is no device; expected cuda[:INDEX] or opencl[:PLATFORM[:INDEX]]", text);
}

/* The environment fills in what is open, as far as it agrees with the rest. */
static bool complete_from_environment(DeviceChoice *choice, Language language, Error *err) {
    const char *setting = getenv("LATHE_DEVICE");
    DeviceChoice preset;
    if (!setting || !*setting)
        return true;
    if (!device_choice_parse(setting, &preset, err))
        return error_context(err, "LATHE_DEVICE");
    if ((choice->ecosystem != ECOSYSTEM_ANY && choice->ecosystem != preset.ecosystem) ||
        (choice->platform >= 0 && choice->platform != preset.platform) ||
        (preset.ecosystem == ECOSYSTEM_CUDA && language == LANGUAGE_OPENCL))
        return true;
    *choice = (DeviceChoice){preset.ecosystem, preset.platform, choice->index >= 0 ? choice->index : preset.index};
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
    /* An index counts within one platform: the one given, or else that of the default device. */
    int platform = choice.platform >= 0 ? choice.platform : default_device(devices)->platform;
    Text known = {.arena = arena};
    LIST_EACH (device, devices) {
        if (device->platform == platform && device->index == MAX(choice.index, 0)) {
            *info = *device;
            return true;
        }
        text_format(&known, "\n  %s  %s", device_id(arena, device), device->name);
    }
    DeviceInfo wanted = {.route = devices.items[0].route, .platform = platform, .index = MAX(choice.index, 0)};
    return fail(err, STATUS_BAD_INPUT, "there is no device %s; there are:%s", device_id(arena, &wanted),
                text_string(&known));
}

static bool choose(Arena *arena, DeviceChoice choice, Language language, DeviceInfo *info, Error *err) {
    DeviceList devices = {0};
    Error no_cuda = {0};
    if (choice.ecosystem == ECOSYSTEM_CUDA && language == LANGUAGE_OPENCL)
        return fail(err, STATUS_BAD_INPUT, "OpenCL code cannot run on the CUDA driver; leave out --cuda");
    if (choice.ecosystem == ECOSYSTEM_CUDA && choice.platform >= 0)
        return fail(err, STATUS_BAD_INPUT, "a platform can be chosen only with OpenCL");
    if (language != LANGUAGE_OPENCL && choice.ecosystem != ECOSYSTEM_OPENCL && choice.platform < 0) {
        if (cuda_list_devices(arena, &devices, &no_cuda))
            return pick(arena, devices, choice, info, err);
        if (choice.ecosystem == ECOSYSTEM_CUDA)
            return fail(err, STATUS_BAD_INPUT, "%s; with --opencl, CUDA code runs on any OpenCL device",
                        no_cuda.message);
    }
    if (!opencl_list_devices(arena, &devices, err))
        return no_cuda.message[0] && error_context(err, "no device: %s", no_cuda.message);
    if (!pick(arena, devices, choice, info, err))
        return false;
    info->route = language == LANGUAGE_OPENCL ? ROUTE_OPENCL : ROUTE_TRANSLATED;
    return true;
}

bool device_select(DeviceChoice choice, Language language, DeviceInfo *info, Error *err) {
    Arena arena = {0};
    bool ok = complete_from_environment(&choice, language, err) && choose(&arena, choice, language, info, err);
    arena_free(&arena);
    return ok;
}

Device *device_open(const DeviceInfo *info, Error *err) {
    return routes[info->route].backend->open(info, err);
}
