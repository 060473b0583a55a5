#include "capture/record/code_files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "capture/captured_case.h"
#include "compile/request.h"
#include "compile/scan.h"
#include "explain/source/find_ptx.h"

/* A module with more variables than this is taken for a library's, whose constants a case need not list. */
enum { MOST_LISTED_VARIABLES = 8 };

bool recording_add_file(Recording *recording, const char *name, Bytes contents) {
    if (name[0] == '/' || starts_with(name, "../") || strstr(name, "/../"))
        return fail(&recording->err, STATUS_BAD_INPUT, "the file %s would lie outside the case's folder", name);

    const char *path = path_join(&recording->arena, recording->directory, name);
    if (!make_directories(path_directory(&recording->arena, path), &recording->err))
        return false;
    return file_write(path, contents.data, contents.size_bytes, &recording->err);
}

static bool copy_header(Recording *recording, const char *path, Strings folders) {
    Arena *arena = &recording->arena;
    const char *absolute = path_absolute(arena, path);
    if (starts_with(absolute, arena_format(arena, "%s/", path_absolute(arena, recording->directory))))
        return true;

    LIST_EACH (folder, folders) {
        const char *relative = path_relative(arena, absolute, *folder);
        if (starts_with(relative, "../"))
            continue;

        Bytes contents;
        if (!file_read(arena, path, LARGEST_SOURCE_BYTES, &contents, &recording->err))
            return false;
        return recording_add_file(recording, path_join(arena, "include", relative), contents);
    }

    recording_warn(recording, "the header %s is outside the folders that the source was built with, and is not copied",
                   path);
    return true;
}

static bool copy_headers(Recording *recording, CompileRequest request) {
    Arena *arena = &recording->arena;
    Strings folders = {0};
    LIST_EACH (folder, request.include_dirs)
        if (!file_exists(path_join(arena, *folder, "cuda_runtime.h"))) /* a replay has its own toolkit */
            LIST_PUSH(arena, folders, *folder);
    LIST_PUSH(arena, folders, ".");

    SourceScan scan;
    request.include_dirs = folders;
    if (!request_scan(arena, &request, &scan, &recording->err))
        return false;
    LIST_EACH (path, scan.files)
        if (!copy_header(recording, *path, folders))
            return false;

    bool has_headers = is_directory(path_join(arena, recording->directory, "include"));
    if (has_headers && !case_get(&recording->subject, "include-dirs"))
        case_append(&recording->subject, "include-dirs", "include");
    return true;
}

bool recording_add_options(Recording *recording, const char *source_name, Strings options) {
    Arena *arena = &recording->arena;
    Case *subject = &recording->subject;
    CompileRequest given = {.path = path_join(arena, recording->directory, source_name), .options = options};
    CompileRequest request;
    language_of_file(source_name, &given.language);
    if (!request_normalize(arena, &given, &request, &recording->err) || !copy_headers(recording, request))
        return false;

    LIST_EACH (macro, request.defines) {
        const char *equals = strchrnul(*macro, '=');
        const char *name = arena_copy(arena, *macro, (size_t)(equals - *macro));
        case_set_entry(subject, "defines", name, *equals ? equals + 1 : "1");
    }

    case_set(subject, "options", NULL);
    case_set(subject, "includes", NULL);
    LIST_EACH (option, request.options)
        case_append(subject, "options", *option);
    LIST_EACH (header, request.includes)
        case_append(subject, "includes", *header);
    case_set(subject, "std", request.standard);
    return true;
}

/* A source is there to be edited, so it has no checksum, and the original case has a copy of its own. */
static bool write_source(Recording *recording, const RecordedModule *module) {
    Arena *arena = &recording->arena;
    if (recording->modules.count) {
        const char *first = strings_join(arena, recording->modules.items[0]->code.options, " ");
        if (!equal(first, strings_join(arena, module->code.options, " ")))
            return fail(&recording->err, STATUS_BAD_INPUT, "its programs were built with different options");
    }

    if (!recording_add_file(recording, original_source_name(arena, module->file), module->code.bytes))
        return false;
    return recording_add_options(recording, module->file, module->code.options);
}

/* For `lathe explain`, which looks for it beside the cubin. */
static bool write_ptx(Recording *recording, const RecordedModule *module) {
    Arena *arena = &recording->arena;
    bool is_cubin = has_extension(module->file, ".cubin");
    const char *ptx = is_cubin ? ptx_in_executable(arena, "/proc/self/exe", &module->code.outline) : NULL;
    if (!ptx)
        return true;
    return recording_add_file(recording, arena_format(arena, "%s.ptx", path_stem(arena, module->file)),
                              (Bytes){ptx, strlen(ptx)});
}

static bool write_module(Recording *recording, const RecordedModule *module) {
    Arena *arena = &recording->arena;
    if (!recording_add_file(recording, module->file, module->code.bytes) || !write_ptx(recording, module))
        return false;

    case_set_entry(&recording->subject, "capture/code", module->file, hash_hex(arena, module->code.hash));
    if (queue_kind(&recording->queue)->code_is_source)
        return write_source(recording, module);

    Hash checksum = {0};
    if (!hash_add_file(&checksum, path_join(arena, recording->directory, module->file), &recording->err))
        return false;
    case_set_entry(&recording->subject, "capture/checksums", module->file, hash_hex(arena, checksum));
    return true;
}

static void add_variable(Recording *recording, const AppCode *code, const AppVariable *variable) {
    Region region = {REGION_VARIABLE, variable->name, variable->memory, .variable = variable};
    LIST_EACH (known, recording->regions)
        region.is_namesake |= (*known)->kind == REGION_VARIABLE && equal((*known)->name, variable->name);

    region.may_be_implied =
        variable->has_initial && (region.is_namesake || code->variables.count > MOST_LISTED_VARIABLES);
    recording_add_region(recording, region);
}

static void retarget(Arena *arena, json_t *record, const char *key, const char *offset_key, const Region *old,
                     const Region *variable) {
    const char *offset = json_get_string(record, offset_key);
    Place place = place_plus(old->memory.start, offset ? strtoull(offset, NULL, 10) : 0);
    if (!equal(json_get_string(record, key), old->name) || !allocation_holds(variable->memory, place))
        return;

    json_object_set_new(record, key, json_text(variable->name));
    json_object_set_new(record, offset_key,
                        json_string(arena_format(arena, "%" PRIu64, place.address - variable->memory.start.address)));
}

/* A copy may reach a variable before any launch has shown its module, and is then taken to reach other memory. */
static void claim_earlier_transfers(Recording *recording) {
    LIST_EACH (old, recording->regions)
        LIST_EACH (variable, recording->regions) {
            bool overlaps = allocation_holds((*old)->memory, (*variable)->memory.start) ||
                            allocation_holds((*variable)->memory, (*old)->memory.start);
            if ((*old)->kind != REGION_OTHER || (*variable)->kind != REGION_VARIABLE || !overlaps)
                continue;

            size_t index;
            json_t *step;
            json_array_foreach (recording->steps, index, step) {
                retarget(&recording->arena, json_object_get(step, "copy"), "from", "from-offset", *old, *variable);
                retarget(&recording->arena, json_object_get(step, "copy"), "to", "to-offset", *old, *variable);
                retarget(&recording->arena, json_object_get(step, "fill"), "to", "offset", *old, *variable);
            }
            (*old)->is_withdrawn = (*variable)->is_transferred = true;
        }
}

static RecordedModule *find_or_add_module(Recording *recording, const AppLaunch *launch) {
    Arena *arena = &recording->arena;
    RecordedModule *module = NEW(arena, RecordedModule);
    if (!launch->queue.backend->describe_code(arena, launch, &module->code, &recording->err))
        return NULL;

    LIST_EACH (known, recording->modules)
        if (hash_equal((*known)->code.hash, module->code.hash) &&
            (*known)->code.bytes.size_bytes == module->code.bytes.size_bytes &&
            memcmp((*known)->code.bytes.data, module->code.bytes.data, module->code.bytes.size_bytes) == 0)
            return *known;

    const char *suffix = recording->modules.count ? arena_format(arena, "%zu", recording->modules.count + 1) : "";
    module->file = arena_format(arena, "kernel%s%s", suffix, module->code.extension);
    if (!write_module(recording, module))
        return NULL;

    if (module->code.warning)
        recording_warn(recording, "%s", module->code.warning);
    LIST_EACH (variable, module->code.variables)
        add_variable(recording, &module->code, variable);
    if (json_array_size(recording->steps))
        claim_earlier_transfers(recording);

    LIST_PUSH(arena, recording->modules, module);
    return module;
}

const RecordedModule *recording_add_module(Recording *recording, const AppLaunch *launch) {
    const char *key = arena_format(&recording->arena, "%" PRIx64, launch->kernel->family);
    RecordedModule *module = map_get(&recording->module_by_kernel, key);
    if (module)
        return module;

    module = find_or_add_module(recording, launch);
    if (module)
        map_put(&recording->arena, &recording->module_by_kernel, key, module);
    return module;
}
