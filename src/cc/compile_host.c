/* C and C++ files go to the host's compiler. */
#include <string.h>

#include "cc/steps.h"
#include "compile/request.h"

static void add_source_options(CcBuild *build, const Input *source, Strings *argv) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    bool is_cxx = source->kind == INPUT_CXX;
    STRINGS_ADD(arena, argv, "-x", is_cxx ? "c++" : "c", "-fPIC", "-D__LATHE_CC__", "-I",
                clang_cuda_include_directory(arena), "-I", cc_toolkit_path(arena, "unsupported"), "-isystem",
                own_headers(arena));

    if (invocation->standard && is_cxx == (strstr(invocation->standard, "++") != NULL))
        STRINGS_ADD(arena, argv, invocation->standard);
    if (invocation->is_quiet)
        STRINGS_ADD(arena, argv, "-w");

    strings_add_all(arena, argv, invocation->cuda.options);
    strings_add_all(arena, argv, build->include_options);
    strings_add_all(arena, argv, invocation->cuda.host_options);
    STRINGS_ADD(arena, argv, source->word);
}

static void add_output_options(CcBuild *build, const char *output, Strings *argv) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    if (invocation->goal == GOAL_PREPROCESS)
        STRINGS_ADD(arena, argv, "-E");
    else if (invocation->goal == GOAL_DEPENDENCIES)
        STRINGS_ADD(arena, argv, "-MM");
    else
        STRINGS_ADD(arena, argv, "-c", "-o", output);

    if (invocation->writes_rule && invocation->goal != GOAL_DEPENDENCIES)
        STRINGS_ADD(arena, argv, "-MMD");
    if (invocation->rule_path)
        STRINGS_ADD(arena, argv, "-MF", invocation->rule_path);
    if (invocation->rule_target)
        STRINGS_ADD(arena, argv, "-MT", invocation->rule_target);
    if (invocation->adds_phony_rules)
        STRINGS_ADD(arena, argv, "-MP");
}

bool cc_compile_host(CcBuild *build, const Input *source, const char *output, Error *err) {
    if (build->invocation->goal == GOAL_PTX)
        return fail(err, STATUS_BAD_INPUT, "%s is not CUDA, so it has no PTX", source->word);

    Strings argv = {0};
    if (!cc_start_host_command(build, &argv, err))
        return false;
    add_source_options(build, source, &argv);
    add_output_options(build, output, &argv);
    return cc_run_tool(build, argv, arena_format(build->arena, "%s does not compile", source->word), err);
}
