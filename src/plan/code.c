#include "plan/code.h"

#include <string.h>

#include "plan/python/python_process.h"
#include "plan/request.h"

static const char *source_place(Arena *arena, const Case *subject, const char *level, Language preferred) {
    const char *place = place_join(arena, level, "source");
    const json_t *source = case_get(subject, place);
    if (!json_is_object(source))
        return source ? place : NULL;

    bool takes_opencl =
        json_object_get(source, "opencl") && (preferred == LANGUAGE_OPENCL || !json_object_get(source, "cuda"));
    return place_join(arena, place, takes_opencl ? "opencl" : "cuda");
}

/* The key that names a launch's file: its own before the scope's, and at each level `host` before `source`. */
static const char *origin_place(Arena *arena, const Case *subject, const char *scope, const char *launch,
                                Language preferred, bool *is_host_launch) {
    const char *levels[] = {launch ? launch : scope, scope};
    for (size_t i = 0; i < COUNT(levels); i++) {
        const char *host = place_join(arena, levels[i], "host");
        *is_host_launch = case_text(subject, host) != NULL;

        const char *place = *is_host_launch ? host : source_place(arena, subject, levels[i], preferred);
        if (place)
            return place;
    }
    return NULL;
}

static bool launch_origin(Arena *arena, const Case *subject, const char *scope, const char *launch, Language preferred,
                          Origin *origin, Error *err) {
    bool is_host_launch;
    const char *place = origin_place(arena, subject, scope, launch, preferred, &is_host_launch);
    const char *text = place ? case_text(subject, place) : NULL;

    /* A reference without a file, or one that is only a name, is in the case's own source. */
    bool names_a_file = text && (strchr(text, '.') || file_exists(case_path(arena, subject, place, text)));
    if (*scope && !names_a_file) {
        if (!code_origin(arena, subject, "", preferred, origin, err))
            return false;
        *origin = (Origin){origin->path, text, is_host_launch};
        return true;
    }
    if (!text)
        return fail(err, STATUS_BAD_INPUT, "the case has no source; name a .cu, .cl, .ptx or .cubin file");

    *origin = (Origin){.is_host_launch = is_host_launch,
                       .states_cuda = ends_with(place, "source/cuda"),
                       .states_opencl = ends_with(place, "source/opencl")};
    origin->path = case_path(arena, subject, place, split_function(arena, text, &origin->function));
    if (!file_exists(origin->path) || is_directory(origin->path))
        return fail_at(err, STATUS_BAD_INPUT, case_locate(subject, place), "%s: there is no such file", origin->path);
    return true;
}

bool code_origin(Arena *arena, const Case *subject, const char *scope, Language preferred, Origin *origin, Error *err) {
    const char *list = place_join(arena, scope, "launches"), *first = NULL;
    size_t index;
    const json_t *item;
    json_array_foreach (case_get(subject, list), index, item)
        if (!first && !case_step_is_transfer(item))
            first = arena_format(arena, "%s/%zu", list, index);

    return launch_origin(arena, subject, scope, first, preferred, origin, err);
}

Language origin_language(Origin origin, Language otherwise) {
    if (origin.states_cuda || origin.states_opencl)
        return origin.states_cuda ? LANGUAGE_CUDA : LANGUAGE_OPENCL;

    Language language;
    if (python_is_served(origin.path))
        return LANGUAGE_CUDA; /* which has a device wherever anything has */
    if (!language_of_file(origin.path, &language))
        return otherwise;

    /* A host function in C or C++ queues its work through OpenCL. */
    if (file_is_opencl(origin.path) || (origin.is_host_launch && language != LANGUAGE_CUDA))
        return LANGUAGE_OPENCL;
    return LANGUAGE_CUDA;
}

Language case_language(const Case *subject) {
    Arena arena = {0};
    Origin origin;
    Error ignored; /* preparing the case reports it */
    Language language = LANGUAGE_CUDA;
    if (code_origin(&arena, subject, "", LANGUAGE_CUDA, &origin, &ignored))
        language = origin_language(origin, LANGUAGE_OPENCL);

    arena_free(&arena);
    return language;
}

/* The name that a launch's keys give its function, or NULL where the file's only one is meant. */
static const char *function_name(const Plan *plan, const char *place, Origin origin) {
    const Names *names = &plan->names;
    if (origin.is_host_launch)
        return origin.function;

    const char *key = plan->code_kind == CODE_KERNELS ? "kernel" : "function";
    const char *own = case_text(names->subject, place_join(plan->arena, place ? place : names->scope, key));
    if (own)
        return own;
    if (origin.function || !place)
        return origin.function;
    return case_text(names->subject, place_join(plan->arena, names->scope, "kernel"));
}

/* The named kernels of one file share a unit. A host function has one to itself. */
static Unit *find_unit(const Plan *plan, const char *path, const char *name, bool is_host) {
    LIST_EACH (each, plan->units) {
        Unit *unit = *each;
        if (!name || !unit->request.kernels.count || !equal(unit->request.path, path))
            continue;

        bool is_same_function = unit->host && is_host && equal(unit->request.kernels.items[0], name);
        if (is_same_function || (!unit->host && !is_host))
            return unit;
    }
    return NULL;
}

bool add_launch(Plan *plan, Names *untyped, const char *place, Error *err) {
    Arena *arena = plan->arena;
    Origin origin;
    if (!launch_origin(arena, untyped->subject, untyped->scope, place, plan->language, &origin, err))
        return false;

    bool is_host = origin.is_host_launch || plan->code_kind != CODE_KERNELS;
    const char *name = function_name(plan, place, origin);
    Unit *unit = find_unit(plan, origin.path, name, is_host);
    if (!unit) {
        unit = NEW(arena, Unit);
        unit->host = is_host ? NEW(arena, HostFunction) : NULL;
        LIST_PUSH(arena, plan->units, unit);

        const char *main_path = plan->parent ? plan->parent->units.items[0]->request.path : origin.path;
        if (!make_request(untyped, origin.path, main_path, plan->language, &unit->request, err))
            return false;
    }

    if (!is_host && unit->request.language >= LANGUAGE_C)
        return fail(err, STATUS_BAD_INPUT,
                    "%s holds host code; to time a function that launches kernels, use --host FILE:FUNCTION",
                    origin.path);

    Launch launch = {.place = place, .name = name, .step_index = plan->steps.count, .unit = unit, .host = unit->host};
    Strings *kernels = &unit->request.kernels;
    while (launch.kernel_index < kernels->count && !equal(kernels->items[launch.kernel_index], name))
        launch.kernel_index++;
    if (name && launch.kernel_index == kernels->count)
        LIST_PUSH(arena, *kernels, name);

    LIST_PUSH(arena, plan->launches, launch);
    return true;
}

bool plan_compile(Plan *plan, Text *log, Error *err) {
    Arena *arena = plan->arena;
    const DeviceInfo *device = plan->names.device;
    Strings *dependencies = plan->names.dependencies;

    LIST_EACH (each, plan->units) {
        Unit *unit = *each;
        if (python_is_served(unit->request.path))
            continue;

        bool ok = unit->host ? host_compile(arena, &unit->request, device, unit->host, err)
                             : compile_program(arena, &unit->request, device, &unit->program, err);

        LIST_PUSH(arena, *dependencies, unit->request.path);
        strings_add_all(arena, dependencies, unit->host ? unit->host->dependencies : unit->program.dependencies);
        if (unit->program.log)
            text_add(log, unit->program.log);
        if (!ok)
            return false;
    }
    return true;
}

static bool refuse_unnamed_kernel(Arena *arena, const Unit *unit, Error *err) {
    Strings names = {0};
    LIST_EACH (kernel, unit->program.kernels)
        LIST_PUSH(arena, names, kernel->name);

    if (!names.count)
        return fail(err, STATUS_BAD_INPUT, "%s has no kernel; a template needs its arguments, as in -k 'name<float>'",
                    unit->request.path);
    return fail(err, STATUS_BAD_INPUT, "%s has %zu kernels; name one with -k: %s", unit->request.path, names.count,
                strings_join(arena, names, ", "));
}

bool plan_take_signatures(Plan *plan, Error *err) {
    LIST_EACH (launch, plan->launches) {
        const Program *program = &launch->unit->program;
        if (launch->host) {
            launch->name = launch->host->name;
            launch->parameters = launch->host->parameters;
        } else if (launch->name || program->kernels.count == 1) {
            launch->info = &program->kernels.items[launch->kernel_index];
            launch->name = launch->info->name;
            launch->parameters = launch->info->parameters;
        } else if (!plan->names.options->compile_only) {
            return refuse_unnamed_kernel(plan->arena, launch->unit, err);
        }
    }
    return true;
}

Hash plan_code_hash(const Plan *plan) {
    Hash hash = {0};
    LIST_EACH (each, plan->units) {
        const Unit *unit = *each;
        hash_add(&hash, &unit->program.code_hash, sizeof hash);
        if (!unit->host)
            continue;

        /* A host function's machine code is not at hand, so all that went into it stands in. */
        hash_add_strings(&hash, unit->request.defines);
        hash_add_strings(&hash, unit->request.options);
        hash_add_strings(&hash, unit->request.kernels);
        Error ignored;
        LIST_EACH (path, unit->host->dependencies)
            hash_add_file(&hash, *path, &ignored);
    }
    return hash;
}

bool check_derived_macros(Plan *plan, Error *err) {
    Names *names = &plan->names;
    const char *name;
    json_t *expression;
    json_object_foreach (case_get(names->subject, "derived-defines"), name, expression) {
        if (json_object_get(case_get(names->subject, "defines"), name))
            continue;

        Entry *macro = map_get(&names->macros, name);
        Number value;
        if (!names_number(names, macro, &value, err))
            return false;

        const char *define = arena_format(plan->arena, "%s=%s", name, number_format(plan->arena, value));
        if (!strings_contain(plan->units.items[0]->request.defines, define)) {
            fail(err, STATUS_BAD_INPUT,
                 "its value depends on a parameter's type, which is not known before the build; state that under "
                 "`parameters`");
            return case_blame(names->subject, macro->place, err);
        }
    }
    return true;
}
