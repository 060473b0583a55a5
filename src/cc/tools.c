/* Running the host's tools, and showing the commands as `nvcc -v` does. */
#include <string.h>

#include "cc/steps.h"
#include "ptx/stamp.h"

static const char *quoted_if_needed(Arena *arena, const char *word) {
    return strchr(word, ' ') ? arena_format(arena, "\"%s\"", word) : word;
}

void cc_show_command(CcBuild *build, Strings argv) {
    if (!build->invocation->is_verbose)
        return;

    Text line = {.arena = build->arena};
    text_add(&line, "#$");
    LIST_EACH (word, argv)
        text_format(&line, " %s", quoted_if_needed(build->arena, *word));
    text_add(&line, "\n");
    build->listener->diagnostics(line.data);
}

bool cc_run_tool(CcBuild *build, Strings argv, const char *failure, Error *err) {
    Outcome outcome;
    cc_show_command(build, argv);
    if (!process_run(build->arena, &(Command){.argv = argv}, &outcome, err))
        return false;

    build->listener->diagnostics(outcome.errors.data);
    text_add(&build->printed, outcome.output.data);
    return !outcome.exit_code || fail(err, STATUS_COMPILE_FAILED, "%s", failure);
}

/* The system's compiler, as under nvcc; clang where it is the only one. */
bool cc_start_host_command(CcBuild *build, Strings *argv, Error *err) {
    const Invocation *invocation = build->invocation;
    const char *compiler = invocation->host_compiler ? invocation->host_compiler : find_program(build->arena, "g++");
    if (compiler) {
        STRINGS_ADD(build->arena, argv, compiler);
        return true;
    }

    const char *clang = clang_cuda_compiler(build->arena, &invocation->cuda, err);
    if (!clang)
        return false;
    STRINGS_ADD(build->arena, argv, clang, "--driver-mode=g++");
    return true;
}

const char *cc_toolkit_path(Arena *arena, const char *name) {
    return path_join(arena, install_path(arena, "share/lathe/cuda"), name);
}

const char *cc_describe_toolkit(Arena *arena) {
    const char *includes = arena_format(arena, "-I%s", cc_toolkit_path(arena, "include"));
    const char *libraries = arena_format(arena, "-L%s", cc_toolkit_path(arena, "lib64"));

    Text text = {.arena = arena};
    text_format(&text, "#$ TOP=%s\n", install_path(arena, "share/lathe/cuda"));
    text_format(&text, "#$ PATH=%s:/usr/bin:/bin\n", cc_toolkit_path(arena, "bin"));
    text_format(&text, "#$ INCLUDES=%s\n", quoted_if_needed(arena, includes));
    text_format(&text, "#$ LIBRARIES=%s\n", quoted_if_needed(arena, libraries));
    text_format(&text, "#$ DEFAULTS=-arch compute_%d\n", PTX_BASE_ARCH);
    return text.data;
}
