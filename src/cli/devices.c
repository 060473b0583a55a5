/* `lathe devices`: the devices and compilers of this machine, and why any is missing. */
#include <stdio.h>

#include "base/json.h"
#include "cli/command.h"
#include "compile/clang/clang_cuda.h"
#include "compile/cuda/nvrtc.h"
#include "device/cuda/cupti.h"
#include "device/toolkit.h"

enum { DEVICES_FORMAT = 1 };
enum { JSON = 1 };

static const Option options[] = {{JSON, 0, "json", "FILE", "write the list as JSON; - is standard output"}};
static const OptionTable table = {"Options", options, COUNT(options)};

static json_t *device_to_json(Arena *arena, const DeviceInfo *info) {
    json_t *object = json_pack(
        "{s:s, s:o, s:o, s:o, s:o, s:b, s:i, s:i, s:I, s:I, s:I, s:i, s:b}", "id", device_id(arena, info), "name",
        json_text(info->name), "platform", json_text(info->platform_name), "vendor", json_text(info->vendor), "driver",
        json_text(info->driver_version), "is_gpu", info->is_gpu, "multiprocessors", info->multiprocessors, "clock_mhz",
        info->clock_mhz, "memory_bytes", (json_int_t)info->memory_bytes, "l2_bytes", (json_int_t)info->l2_bytes,
        "max_shared_bytes", (json_int_t)info->max_shared_bytes, "max_block_threads", info->max_block_threads,
        "has_double", info->has_double);

    if (info->compute_major)
        json_object_set_new(object, "arch", json_sprintf("sm_%d%d", info->compute_major, info->compute_minor));
    return object;
}

/* `found` says what there is; if it is NULL, `why_not` says why there is nothing. */
static void add_part(json_t *report, const char *name, const char *purpose, const char *found, const char *why_not) {
    json_array_append_new(json_ensure_array(report, "parts"),
                          json_pack("{s:s, s:s, s:b, s:o}", "name", name, "purpose", purpose, "present", found != NULL,
                                    "detail", json_text(found ? found : why_not)));
}

static void add_driver(Arena *arena, json_t *report, const char *name, const char *purpose,
                       bool (*list)(Arena *arena, DeviceList *devices, Error *err)) {
    DeviceList devices = {0};
    Error err = {0};
    bool is_present = list(arena, &devices, &err);
    LIST_EACH (info, devices)
        json_array_append_new(json_object_get(report, "devices"), device_to_json(arena, info));

    const char *count = arena_format(arena, "%zu device%s", devices.count, devices.count == 1 ? "" : "s");
    add_part(report, name, purpose, is_present ? count : NULL, err.message);
}

static void add_tools(Arena *arena, json_t *report) {
    Error err = {0};
    const char *nvrtc = nvrtc_version(arena, &err);
    add_part(report, "NVRTC", "compiles CUDA kernels", nvrtc, err.message);
    add_part(report, "nvcc", "compiles CUDA files that have host code", toolkit_program(arena, "nvcc"),
             "not on PATH, nor in a toolkit that CUDA_HOME names");

    const char *cupti = cupti_load(&err) ? "found" : NULL;
    add_part(report, "CUPTI", "times CUDA kernels more closely than events", cupti, err.message);
    add_part(report, "cuobjdump", "shows machine code", toolkit_program(arena, "cuobjdump"),
             "not on PATH, nor in the toolkit");

    const char *clang = clang_find(arena, &err);
    add_part(report, "clang", "compiles CUDA for OpenCL devices", clang, err.message);
}

static json_t *default_device(Arena *arena, Language language) {
    DeviceInfo info;
    Error err;
    if (!device_select(ANY_DEVICE, language, &info, &err))
        return json_pack("{s:o}", "problem", json_text(err.message));
    return json_pack("{s:s, s:s}", "id", device_id(arena, &info), "route", route_name(info.route));
}

static json_t *survey(Arena *arena) {
    json_t *report = json_keep(arena, json_pack("{s:i, s:[]}", "lathe", DEVICES_FORMAT, "devices"));
    add_driver(arena, report, "CUDA", "runs CUDA on NVIDIA GPUs", cuda_list_devices);
    add_driver(arena, report, "OpenCL", "runs OpenCL, and CUDA by translation", opencl_list_devices);
    add_tools(arena, report);

    json_t *defaults = json_ensure_object(report, "defaults");
    json_object_set_new(defaults, "cuda", default_device(arena, LANGUAGE_CUDA));
    json_object_set_new(defaults, "opencl", default_device(arena, LANGUAGE_OPENCL));
    return report;
}

static void print_device(Arena *arena, const json_t *device) {
    printf("%-11s %s (%s %s)\n", json_get_string(device, "id"), json_get_string(device, "name"),
           json_get_string(device, "platform"), json_get_string(device, "driver"));

    bool is_gpu = json_get_bool(device, "is_gpu");
    const char *kind = json_get_string(device, "arch");
    if (!kind)
        kind = is_gpu ? "GPU" : "CPU";
    printf("%-11s %s, %lld %s, %s of memory, %s shared and %lld threads a block\n", "", kind,
           json_get_integer(device, "multiprocessors"), is_gpu ? "multiprocessors" : "cores",
           format_bytes(arena, (uint64_t)json_get_integer(device, "memory_bytes")),
           format_bytes(arena, (uint64_t)json_get_integer(device, "max_shared_bytes")),
           json_get_integer(device, "max_block_threads"));
}

static void print_default(const char *extension, const json_t *choice) {
    if (json_get_string(choice, "problem")) {
        printf("A %s file cannot run: %s\n", extension, json_get_string(choice, "problem"));
        return;
    }

    bool is_translated = equal(json_get_string(choice, "route"), "translated");
    printf("A %s file runs on %s%s\n", extension, json_get_string(choice, "id"),
           is_translated ? ", by translation" : "");
}

static void print_part(const json_t *part) {
    const char *name = json_get_string(part, "name"), *detail = json_get_string(part, "detail");
    if (json_get_bool(part, "present"))
        printf("%-11s %s\n", name, detail);
    else
        printf("%-11s missing: %s. It %s.\n", name, detail, json_get_string(part, "purpose"));
}

static void print_report(Arena *arena, const json_t *report) {
    size_t i;
    json_t *item;
    const json_t *devices = json_object_get(report, "devices");
    json_array_foreach (devices, i, item)
        print_device(arena, item);
    puts(json_array_size(devices) ? "" : "No devices.\n");

    const json_t *defaults = json_object_get(report, "defaults");
    print_default(".cu", json_object_get(defaults, "cuda"));
    print_default(".cl", json_object_get(defaults, "opencl"));
    puts("");

    json_array_foreach (json_object_get(report, "parts"), i, item)
        print_part(item);
}

static int run(Arena *arena, const CommandLine *line, Error *err) {
    if (line->words.count) {
        fail(err, STATUS_BAD_INPUT, "unexpected argument '%s'", line->words.items[0]);
        return STATUS_BAD_INPUT;
    }

    const json_t *report = survey(arena);
    const char *json_path = option_value(line, JSON);
    if (!equal(json_path, "-"))
        print_report(arena, report);

    if (json_path && !json_write_file(json_path, report, err))
        return STATUS_BAD_INPUT;
    return STATUS_OK;
}

const CliCommand devices_command = {
    .name = "devices",
    .usage = "[OPTION...]",
    .summary = "List devices, and say why a driver or compiler is missing",
    .details = "LATHE_DEVICE=ID makes a device the default.",
    .tables = (const OptionTable *const[]){&table, NULL},
    .run = run,
};
