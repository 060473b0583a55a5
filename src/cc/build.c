#include "cc/build.h"

#include "base/scratch.h"
#include "cc/steps.h"

/* Where a source's object or PTX goes: to the user's folder if it is the goal, and otherwise out of sight. */
static const char *source_output(CcBuild *build, const Input *source) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    const char *stem = path_stem(arena, source->word);
    if (invocation->goal < GOAL_OBJECTS) {
        const char *folder = invocation->temps_directory ? invocation->temps_directory : build->scratch;
        return path_join(arena, folder, arena_format(arena, "%s.%td.o", stem, source - invocation->inputs.items));
    }

    if (invocation->output && (invocation->goal == GOAL_OBJECTS || invocation->goal == GOAL_PTX))
        return invocation->output;
    const char *extension = invocation->goal == GOAL_PTX ? "ptx" : "o";
    return path_join(arena, invocation->output_directory, arena_format(arena, "%s.%s", stem, extension));
}

/* Fills in `linked` with the inputs, each source replaced by its object. */
static bool compile_sources(CcBuild *build, Strings *linked, Error *err) {
    LIST_EACH (input, build->invocation->inputs) {
        if (input->kind == INPUT_LINKED) {
            LIST_PUSH(build->arena, *linked, input->word);
            continue;
        }

        const char *output = source_output(build, input);
        bool ok = input->kind == INPUT_CUDA ? cc_compile_cuda(build, input->word, output, err)
                                            : cc_compile_host(build, input, output, err);
        if (!ok)
            return false;
        LIST_PUSH(build->arena, *linked, output);
    }
    return true;
}

static bool deliver_printed(CcBuild *build, Error *err) {
    if (build->invocation->output)
        return file_write_text(build->invocation->output, text_string(&build->printed), err);

    build->listener->output(text_string(&build->printed));
    return true;
}

static bool prepare_folders(CcBuild *build, Error *err) {
    const Invocation *invocation = build->invocation;
    if (invocation->temps_directory && !make_directories(invocation->temps_directory, err))
        return false;
    if (invocation->output && !is_directory(path_directory(build->arena, invocation->output)))
        return fail(err, STATUS_BAD_INPUT, "cannot write %s: there is no such folder", invocation->output);

    build->scratch = temporary_directory(build->arena, err);
    return build->scratch != NULL;
}

static bool ask_host_compiler(CcBuild *build, Error *err) {
    Strings argv = {0};
    if (!cc_start_host_command(build, &argv, err))
        return false;

    strings_add_all(build->arena, &argv, build->invocation->cuda.host_options);
    if (!cc_run_tool(build, argv, "the host's compiler failed", err))
        return false;
    build->listener->output(text_string(&build->printed));
    return true;
}

bool cc_build(Arena *arena, const Invocation *invocation, const BuildListener *listener, const char **program,
              Error *err) {
    CcBuild build = {arena, invocation, listener, .printed = {.arena = arena}};
    if (invocation->goal == GOAL_HOST_VERSION)
        return ask_host_compiler(&build, err);

    Strings plugins = directory_entries(arena, install_path(arena, "include/coriander_plugins"));
    LIST_EACH (plugin, plugins)
        STRINGS_ADD(arena, &build.include_options, "-I", *plugin);

    Strings linked = {0};
    if (!prepare_folders(&build, err) || !compile_sources(&build, &linked, err))
        return false;

    const char *output = invocation->output;
    switch (invocation->goal) {
    case GOAL_LINK:
        *program = output ? output : "a.out";
        return cc_link_program(&build, linked, *program, err);
    case GOAL_ARCHIVE:
        return cc_make_archive(&build, linked, output ? output : "a.a", err);
    case GOAL_DEVICE_LINK:
        return cc_link_device_code(&build, output ? output : "a_dlink.o", err);
    case GOAL_PREPROCESS:
    case GOAL_DEPENDENCIES:
        return deliver_printed(&build, err);
    default:
        return true;
    }
}
