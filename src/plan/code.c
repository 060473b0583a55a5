#include "plan/code.h"

#include <string.h>

static const char *source_place(Arena *arena, const Case *subject, const char *level, bool prefers_opencl) {
    const char *place = place_join(arena, level, "source");
    const json_t *source = case_get(subject, place);
    if (!json_is_object(source))
        return source ? place : NULL;
    bool takes_opencl = json_object_get(source, "opencl") && (prefers_opencl || !json_object_get(source, "cuda"));
    return place_join(arena, place, takes_opencl ? "opencl" : "cuda");
}

static bool launch_origin(Arena *arena, const Case *subject, const char *scope, const char *launch, bool prefers_opencl,
                          Origin *origin, Error *err) {
    const char *host = place_join(arena, scope, "host");
    *origin = (Origin){.is_host_launch = case_text(subject, host) != NULL};
    const char *place = origin->is_host_launch ? host
                        : launch               ? source_place(arena, subject, launch, prefers_opencl)
                                               : NULL;
    place = place ? place : source_place(arena, subject, scope, prefers_opencl);
    const char *text = place ? case_text(subject, place) : NULL;
    /* A reference without a file, or one that is only a name, is in the case's own source. */
    if (*scope && (!text || (!strchr(text, '.') && !file_exists(case_path(arena, subject, place, text))))) {
        bool is_host_launch = origin->is_host_launch;
        if (!code_origin(arena, subject, "", prefers_opencl, origin, err))
            return false;
        *origin = (Origin){origin->path, text, is_host_launch};
        return true;
    }
    if (!text)
        return fail(err, STATUS_BAD_INPUT, "the case has no source; name a .cu, .cl, .ptx or .cubin file");
    origin->path = case_path(arena, subject, place, split_function(arena, text, &origin->function));
    return (file_exists(origin->path) && !is_directory(origin->path)) ||
           fail_at(err, STATUS_BAD_INPUT, case_locate(subject, place), "%s: there is no such file", origin->path);
}

bool code_origin(Arena *arena, const Case *subject, const char *scope, bool prefers_opencl, Origin *origin,
                 Error *err) {
    const char *first = place_join(arena, scope, "launches/0");
    return launch_origin(arena, subject, scope, case_get(subject, first) ? first : NULL, prefers_opencl, origin, err);
}

bool origin_is_cuda(Origin origin) {
    Language language;
    return language_of_file(origin.path, &language) && !file_is_opencl(origin.path) &&
           (origin.is_host_launch ? language == LANGUAGE_CUDA : true);
}

bool case_is_cuda(const Case *subject) {
    Arena arena = {0};
    Origin origin;
    Error ignored; /* preparing the case reports it */
    bool is_cuda = !code_origin(&arena, subject, "", false, &origin, &ignored) || origin_is_cuda(origin);
    arena_free(&arena);
    return is_cuda;
}

static bool add_macros(Names *names, CompileRequest *request, Error *err) {
    Arena *arena = names->arena;
    json_t *macros = json_keep(arena, json_object()), *value;
    /* A checker that states its macros is built once, whatever the kernel's are. */
    bool stands_alone = equal(names->scope, "checker") && case_get(names->subject, "checker/defines");
    json_object_update(macros, stands_alone ? NULL : case_get(names->subject, "defines"));
    json_object_update(macros, case_get(names->subject, place_join(arena, names->scope, "defines")));
    const char *name;
    json_object_foreach (stands_alone ? NULL : case_get(names->subject, "derived-defines"), name, value) {
        Names *owner = names->parent ? names->parent : names;
        Number number;
        if (json_object_get(macros, name))
            continue;
        if (names_number(owner, map_get(&owner->macros, name), &number, err))
            json_object_set_new(macros, name, json_text(number_format(arena, number)));
        else if (!names->options->compile_only || !owner->was_unknown)
            return false;
    }
    Strings required = case_list(arena, names->subject, "required-defines");
    LIST_EACH (needed, required)
        if (!stands_alone && !json_object_get(macros, *needed))
            return fail(err, STATUS_BAD_INPUT, "the macro %s must be defined; give it with -D %s=VALUE", *needed,
                        *needed);
    json_object_foreach (macros, name, value)
        LIST_PUSH(arena, request->defines,
                  json_is_null(value) ? name : arena_format(arena, "%s=%s", name, json_string_value(value)));
    return true;
}

static void add_paths(Names *names, const char *place, bool only_if_present, Strings *paths) {
    Strings typed = case_list(names->arena, names->subject, place);
    for (size_t i = 0; i < typed.count; i++) {
        const char *path =
            case_path(names->arena, names->subject, arena_format(names->arena, "%s/%zu", place, i), typed.items[i]);
        LIST_PUSH(names->arena, *paths, only_if_present && !file_exists(path) ? typed.items[i] : path);
    }
}

/* A reference in another language than the case's takes none of the case's compiler options. */
static const char *compiler_place(const Names *names, const char *key, bool inherits) {
    const char *place = inherits ? names_place(names, NULL, key) : NULL;
    return place ? place : place_join(names->arena, names->scope, key);
}

/* Captured machine code is not for editing, so any change in it is damage. */
static bool check_checksum(Names *names, const char *path, Error *err) {
    const char *place = place_join(names->arena, "capture/checksums", path_name(path)),
               *stated = case_text(names->subject, place);
    Hash checksum = {0};
    if (!stated || !same_file(path, case_path(names->arena, names->subject, place, path_name(path))))
        return true;
    return hash_add_file(&checksum, path, err) &&
           (equal(stated, hash_hex(names->arena, checksum)) ||
            fail(err, STATUS_BAD_INPUT,
                 "%s is damaged: its checksum is not the captured one; an edited copy needs another name", path));
}

static bool make_request(Names *names, const char *path, bool prefers_opencl, CompileRequest *request, Error *err) {
    Arena *arena = names->arena;
    const Case *subject = names->subject;
    *request = (CompileRequest){.path = path,
                                .checked = names->options->for_sanitizer && !names->parent,
                                .wants_intermediate = names->options->keep_intermediate};
    if (!language_of_file(path, &request->language) && names->options->like_peer)
        request->language = prefers_opencl ? LANGUAGE_OPENCL : LANGUAGE_CUDA;
    else if (!language_of_file(path, &request->language))
        return fail(err, STATUS_BAD_INPUT,
                    "%s: the kind of file is not known; a source ends in .cu, .cl, .ptx or .cubin, and a case in .yaml",
                    path);
    Origin main_origin;
    Error ignored;
    bool inherits = !names->parent || (code_origin(arena, subject, "", prefers_opencl, &main_origin, &ignored) &&
                                       equal(path_extension(main_origin.path), path_extension(path)));
    if (names->parent)
        add_paths(names, place_join(arena, names->scope, "include-dirs"), false, &request->include_dirs);
    add_paths(names, "include-dirs", false, &request->include_dirs);
    add_paths(names, compiler_place(names, "includes", inherits), true, &request->includes);
    request->options = case_list(arena, subject, compiler_place(names, "options", inherits));
    request->libraries = case_list(arena, subject, compiler_place(names, "libraries", inherits));
    request->standard = case_text(subject, compiler_place(names, "std", inherits));
    request->arch = case_text(subject, compiler_place(names, "arch", inherits));
    request->no_default_options = !case_flag(subject, "default-options", true) && inherits;
    request->debug = case_flag(subject, "debug", false) && !names->parent;
    request->line_info = case_flag(subject, "line-info", !request->no_default_options);
    return check_checksum(names, path, err) &&
           names_real_at(names, "compile-timeout", &request->timeout_seconds, err) && add_macros(names, request, err);
}

static bool plan_launch(Names *names, const char *place, bool prefers_opencl, bool as_host, Code *code, Error *err) {
    Arena *arena = names->arena;
    Origin origin;
    if (!launch_origin(arena, names->subject, names->scope, place, prefers_opencl, &origin, err))
        return false;
    const char *own_name =
        case_text(names->subject, place_join(arena, place ? place : names->scope, as_host ? "function" : "kernel"));
    const char *name = origin.is_host_launch ? origin.function : own_name ? own_name : origin.function;
    name = name || !place ? name : case_text(names->subject, place_join(arena, names->scope, "kernel"));
    Launch launch = {
        .place = place, .name = name, .host = as_host || origin.is_host_launch ? NEW(arena, HostFunction) : NULL};
    LIST_EACH (unit, code->units)
        if (name && (*unit)->request.kernels.count && equal((*unit)->request.path, origin.path))
            launch.unit = *unit;
    if (!launch.unit) {
        LIST_PUSH(arena, code->units, launch.unit = NEW(arena, Unit));
        if (!make_request(names, origin.path, prefers_opencl, &launch.unit->request, err))
            return false;
    }
    Strings *kernels = &launch.unit->request.kernels;
    while (launch.kernel_index < kernels->count && !equal(kernels->items[launch.kernel_index], name))
        launch.kernel_index++;
    if (name && launch.kernel_index == kernels->count)
        LIST_PUSH(arena, *kernels, name);
    LIST_PUSH(arena, code->launches, launch);
    return launch.host || launch.unit->request.language < LANGUAGE_C ||
           fail(err, STATUS_BAD_INPUT,
                "%s holds host code; to time a function that launches kernels, use --host FILE:FUNCTION", origin.path);
}

bool code_plan(Names *names, bool prefers_opencl, bool as_host, Code *code, Error *err) {
    const char *list = place_join(names->arena, names->scope, "launches");
    size_t count = json_array_size(case_get(names->subject, list));
    *code = (Code){0};
    if (count && case_text(names->subject, place_join(names->arena, names->scope, "host")))
        return fail(err, STATUS_BAD_INPUT, "a host function does all of the launching, so there can be no list") ||
               case_blame(names->subject, list, err);
    for (size_t i = 0; i < count; i++)
        if (!plan_launch(names, arena_format(names->arena, "%s/%zu", list, i), prefers_opencl, false, code, err))
            return false;
    return count || plan_launch(names, NULL, prefers_opencl, as_host, code, err);
}

bool code_compile(Names *names, Code *code, Text *log, Error *err) {
    HostFunction *host = code->launches.items[0].host;
    LIST_EACH (each, code->units) {
        Unit *unit = *each;
        bool ok = host ? host_compile(names->arena, &unit->request, names->device, host, err)
                       : compile_program(names->arena, &unit->request, names->device, &unit->program, err);
        LIST_PUSH(names->arena, *names->dependencies, unit->request.path);
        strings_add_all(names->arena, names->dependencies, host ? host->dependencies : unit->program.dependencies);
        if (unit->program.log)
            text_add(log, unit->program.log);
        if (!ok)
            return false;
    }
    return true;
}

Hash code_hash(const Code *code) {
    Hash hash = {0};
    const HostFunction *host = code->launches.items[0].host;
    Error ignored;
    LIST_EACH (unit, code->units) {
        hash_add(&hash, &(*unit)->program.code_hash, sizeof hash);
        if (host) { /* its machine code is not at hand, so all that went into it stands in */
            hash_add_strings(&hash, (*unit)->request.defines);
            hash_add_strings(&hash, (*unit)->request.options);
            hash_add_strings(&hash, (*unit)->request.kernels);
            LIST_EACH (path, host->dependencies)
                hash_add_file(&hash, *path, &ignored);
        }
    }
    return hash;
}

bool check_requirements(Names *names, bool early, Error *err) {
    Strings conditions = case_list(names->arena, names->subject, "require");
    for (size_t i = 0; i < conditions.count; i++) {
        const char *place = arena_format(names->arena, "require/%zu", i);
        Number holds;
        names->hides_buffers = early;
        bool is_known = names_evaluate(names, conditions.items[i], &holds, err);
        names->hides_buffers = false;
        if (!is_known) {
            if (early)
                continue;
            return case_blame(names->subject, place, err);
        }
        if (number_is_true(holds))
            continue;
        json_object_set_new(names->result, "unmet", json_text(conditions.items[i]));
        return fail_at(err, STATUS_BAD_INPUT, case_locate(names->subject, place),
                       "the case requires %s, which does not hold", conditions.items[i]);
    }
    return true;
}

bool check_derived_macros(Names *names, const Code *code, Error *err) {
    const char *name;
    json_t *expression;
    json_object_foreach (case_get(names->subject, "derived-defines"), name, expression) {
        Entry *macro = map_get(&names->macros, name);
        Number value;
        if (json_object_get(case_get(names->subject, "defines"), name))
            continue;
        if (!names_number(names, macro, &value, err))
            return false;
        if (!strings_contain(code->units.items[0]->request.defines,
                             arena_format(names->arena, "%s=%s", name, number_format(names->arena, value))))
            return fail(err, STATUS_BAD_INPUT,
                        "its value depends on a parameter's type, which is not known before the build; state that "
                        "under `parameters`") ||
                   case_blame(names->subject, macro->place, err);
    }
    return true;
}

bool case_precompile(Arena *arena, const Case *subject, const DeviceInfo *target, Hash *hash, Error *err) {
    Strings dependencies = {0};
    Names names = {.arena = arena,
                   .subject = subject,
                   .scope = "",
                   .device = target,
                   .options = &(TrialOptions){0},
                   .result = json_keep(arena, result_new()),
                   .dependencies = &dependencies};
    Code code;
    names_open(&names);
    if (!check_requirements(&names, true, err) ||
        !code_plan(&names, target->route == ROUTE_OPENCL, false, &code, err) ||
        !code_compile(&names, &code, &(Text){.arena = arena}, err))
        return false;
    if (hash)
        *hash = code_hash(&code);
    Names checker = names_inner(&names, "checker");
    return !case_get(subject, "checker") || (code_plan(&checker, target->route == ROUTE_OPENCL, true, &code, err) &&
                                             code_compile(&checker, &code, &(Text){.arena = arena}, err));
}
