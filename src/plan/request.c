#include "plan/request.h"

#include "plan/python/python_process.h"
#include "plan/python/torch_headers.h"

static bool add_derived_macros(Names *names, json_t *macros, Error *err) {
    Names *owner = names->parent ? names->parent : names;
    const char *name;
    json_t *expression;
    json_object_foreach (case_get(names->subject, "derived-defines"), name, expression) {
        if (json_object_get(macros, name))
            continue;

        Number number;
        if (names_number(owner, map_get(&owner->macros, name), &number, err))
            json_object_set_new(macros, name, json_text(number_format(names->arena, number)));
        else if (!names->options->compile_only || err->code != ERROR_UNKNOWN_NAME)
            return false; /* but compiling alone needs no arguments */
    }
    return true;
}

static bool check_required_macros(Names *names, const json_t *macros, Error *err) {
    Strings required = case_list(names->arena, names->subject, "required-defines");
    LIST_EACH (name, required)
        if (!json_object_get(macros, *name))
            return fail(err, STATUS_BAD_INPUT, "the macro %s must be defined; give it with -D %s=VALUE", *name, *name);
    return true;
}

static bool add_macros(Names *names, CompileRequest *request, Error *err) {
    Arena *arena = names->arena;
    json_t *macros = json_keep(arena, json_object());

    /* A checker that states its macros is built once, whatever the kernel's are. */
    bool takes_the_kernels = !equal(names->scope, "checker") || !case_get(names->subject, "checker/defines");
    if (takes_the_kernels)
        json_object_update(macros, case_get(names->subject, "defines"));
    json_object_update(macros, case_get(names->subject, place_join(arena, names->scope, "defines")));
    if (takes_the_kernels && (!add_derived_macros(names, macros, err) || !check_required_macros(names, macros, err)))
        return false;

    const char *name;
    json_t *value;
    json_object_foreach (macros, name, value)
        LIST_PUSH(arena, request->defines,
                  json_is_null(value) ? name : arena_format(arena, "%s=%s", name, json_string_value(value)));
    return true;
}

static void add_paths(Names *names, const char *place, bool only_if_present, Strings *paths) {
    Strings typed = case_list(names->arena, names->subject, place);
    for (size_t i = 0; i < typed.count; i++) {
        const char *item_place = arena_format(names->arena, "%s/%zu", place, i);
        const char *path = case_path(names->arena, names->subject, item_place, typed.items[i]);
        LIST_PUSH(names->arena, *paths, only_if_present && !file_exists(path) ? typed.items[i] : path);
    }
}

static const char *compiler_place(const Names *names, const char *key, bool inherits) {
    const char *place = inherits ? names_place(names, NULL, key) : NULL;
    return place ? place : place_join(names->arena, names->scope, key);
}

/* Captured machine code is not for editing, so any change in it is damage. */
static bool check_checksum(Names *names, const char *path, Error *err) {
    const char *place = place_join(names->arena, "capture/checksums", path_name(path));
    const char *stated = case_text(names->subject, place);
    if (!stated || !same_file(path, case_path(names->arena, names->subject, place, path_name(path))))
        return true;

    Hash checksum = {0};
    if (!hash_add_file(&checksum, path, err))
        return false;
    if (!equal(stated, hash_hex(names->arena, checksum)))
        return fail(err, STATUS_BAD_INPUT,
                    "%s is damaged: its checksum is not the captured one; an edited copy needs another name", path);
    return true;
}

static bool is_named_at(const Names *names, const char *place, const char *path) {
    const char *stated = case_text(names->subject, place);
    return stated && equal(path, case_path(names->arena, names->subject, place, stated));
}

static bool choose_language(const Names *names, Language preferred, CompileRequest *request, Error *err) {
    if (python_is_served(request->path)) {
        request->language = LANGUAGE_C; /* host code, for which nothing is built */
        return true;
    }

    bool is_known = language_of_file(request->path, &request->language);
    if (is_known && request->language != LANGUAGE_C && request->language != LANGUAGE_CXX)
        return true;

    /* `source: {opencl: FILE}` states the language, whatever the file is called. */
    if (is_named_at(names, "source/opencl", request->path)) {
        request->language = LANGUAGE_OPENCL;
        return true;
    }
    if (is_named_at(names, "source/cuda", request->path)) {
        request->language = LANGUAGE_CUDA;
        return true;
    }

    if (is_known)
        return true;
    if (!names->options->any_source_suffix)
        return fail(err, STATUS_BAD_INPUT,
                    "%s: the kind of file is not known; a source ends in .cu, .cl, .ptx or .cubin, and a case in .yaml",
                    request->path);

    request->language = preferred;
    return true;
}

bool make_request(Names *untyped, const char *path, const char *main_path, Language preferred, CompileRequest *request,
                  Error *err) {
    Arena *arena = untyped->arena;
    const Case *subject = untyped->subject;
    bool is_the_cases = !untyped->parent;
    *request = (CompileRequest){.path = path,
                                .checked = untyped->options->for_sanitizer && is_the_cases,
                                .wants_intermediate = untyped->options->keep_intermediate};
    if (!choose_language(untyped, preferred, request, err))
        return false;

    /* A reference in another language than the case's takes none of the case's compiler options. */
    bool inherits = is_the_cases || equal(path_extension(main_path), path_extension(path));
    if (!is_the_cases)
        add_paths(untyped, place_join(arena, untyped->scope, "include-dirs"), false, &request->include_dirs);
    add_paths(untyped, "include-dirs", false, &request->include_dirs);
    add_paths(untyped, compiler_place(untyped, "includes", inherits), true, &request->includes);

    request->options = case_list(arena, subject, compiler_place(untyped, "options", inherits));
    request->libraries = case_list(arena, subject, compiler_place(untyped, "libraries", inherits));
    request->standard = case_text(subject, compiler_place(untyped, "std", inherits));
    request->arch = case_text(subject, compiler_place(untyped, "arch", inherits));
    request->no_default_options = inherits && !case_flag(subject, "default-options", true);
    request->debug = is_the_cases && case_flag(subject, "debug", false);
    request->line_info = case_flag(subject, "line-info", !request->no_default_options);

    if (!check_checksum(untyped, path, err) ||
        !names_real_at(untyped, "compile-timeout", &request->timeout_seconds, err))
        return false;
    return add_torch_headers(arena, request, err) && add_macros(untyped, request, err);
}
