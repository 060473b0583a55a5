/* A CUDA file goes through clang's two passes. Between them, its kernels are checked against the translator. */
#include <string.h>

#include "cc/steps.h"
#include "compile/signature/demangle.h"
#include "ptx/link.h"
#include "translate/translate.h"

static bool make_request(CcBuild *build, const char *path, ClangCuda *request, Error *err) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    *request = invocation->cuda;
    request->path = path;

    request->options = (Strings){0};
    STRINGS_ADD(arena, &request->options, "-I", cc_toolkit_path(arena, "unsupported"));
    strings_add_all(arena, &request->options, invocation->cuda.options);
    strings_add_all(arena, &request->options, build->include_options);
    if (invocation->standard && strstr(invocation->standard, "++"))
        STRINGS_ADD(arena, &request->options, invocation->standard);
    if (invocation->is_quiet)
        STRINGS_ADD(arena, &request->options, "-w");
    /* CMake compiles this file to learn whose command line its CUDA compiler takes. */
    if (equal(path_name(path), "CMakeCUDACompilerId.cu"))
        STRINGS_ADD(arena, &request->options, "-D__NVCC__");

    Strings dropped = {0};
    if (!clang_cuda_share_host_macros(arena, request, &dropped, err))
        return false;
    if (dropped.count && !invocation->is_quiet)
        build->listener->warning(arena_format(arena, "clang compiles the host code of %s, and ignores '%s'", path,
                                              strings_join(arena, dropped, " ")));
    return true;
}

static void add_make_word(Text *rule, const char *path) {
    for (const char *at = path; *at; at++) {
        if (*at == '$')
            text_add(rule, "$");
        else if (*at == ' ' || *at == '#')
            text_add(rule, "\\");
        text_add_bytes(rule, at, 1);
    }
}

static const char *format_rule(CcBuild *build, const char *target, Strings dependencies) {
    const Invocation *invocation = build->invocation;
    Text rule = {.arena = build->arena};
    if (invocation->rule_target)
        text_add(&rule, invocation->rule_target);
    else
        add_make_word(&rule, target);

    text_add(&rule, ":");
    LIST_EACH (path, dependencies) {
        text_add(&rule, " \\\n  ");
        add_make_word(&rule, *path);
    }
    text_add(&rule, "\n");

    for (size_t i = 1; invocation->adds_phony_rules && i < dependencies.count; i++) {
        add_make_word(&rule, dependencies.items[i]);
        text_add(&rule, ":\n");
    }
    return rule.data;
}

static bool write_rule(CcBuild *build, const char *source, const char *output, Strings dependencies, Error *err) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    const char *target =
        invocation->goal >= GOAL_OBJECTS ? output : arena_format(arena, "%s.o", path_stem(arena, source));
    const char *rule = format_rule(build, target, dependencies);

    if (invocation->rule_path)
        return file_write_text(invocation->rule_path, rule, err);
    if (invocation->goal == GOAL_DEPENDENCIES) {
        text_add(&build->printed, rule);
        return true;
    }
    int stem_length = (int)(strlen(target) - strlen(path_extension(target)));
    return file_write_text(arena_format(arena, "%.*s.d", stem_length, target), rule, err);
}

/* Such a file's kernels can be judged only once the program's files are linked. */
static bool needs_other_files(Arena *arena, const ClangCuda *request, Bytes ptx) {
    Map imports = {0};
    if (request->is_relocatable)
        ptx_find_imports(arena, ptx.data, &imports);
    return imports.count > 0;
}

static void warn_of_untranslatable(CcBuild *build, const ClangCuda *request, const PtxModule *module) {
    Arena *arena = build->arena;
    Untranslatables obstacles = find_untranslatable(arena, module);
    LIST_EACH (obstacle, obstacles) {
        const char *file = obstacle->loc.file ? obstacle->loc.file : request->path;
        build->listener->warning(arena_format(arena, "%s:%d: kernel %s will fail when it is launched: %s", file,
                                              obstacle->loc.line, name_demangle(arena, obstacle->kernel).name,
                                              obstacle->message));
    }
}

/* What a device really builds depends on it and on the launch; this is for a plain one, with blocks of 256. */
static bool keep_translations(Arena *arena, const PtxModule *module, const char *stem, Error *err) {
    TranslateTarget target = {.has_double = true,
                              .has_atomics_64 = true,
                              .windows = 1,
                              .max_parameter_bytes = 1024,
                              .stack_bytes = 1024,
                              .block = {256, 1, 1}};
    for (size_t i = 0; i < module->kernels.count; i++) {
        TranslatedKernel kernel;
        Error refusal;
        if (translate_kernel(arena, module, module->kernels.items[i], &target, &kernel, &refusal) &&
            !file_write_text(arena_format(arena, "%s.%zu.cl", stem, i), kernel.source, err))
            return false;
    }
    return true;
}

static bool keep_temps(CcBuild *build, const ClangCuda *request, Bytes ptx, const PtxModule *module, Error *err) {
    static const char *const pass_names[] = {[CLANG_DEVICE_PASS] = "device", [CLANG_HOST_PASS] = "host"};
    Arena *arena = build->arena;
    const char *stem = path_join(arena, build->invocation->temps_directory, path_stem(arena, request->path));
    if (!file_write(arena_format(arena, "%s.ptx", stem), ptx.data, ptx.size_bytes, err) ||
        !keep_translations(arena, module, stem, err))
        return false;

    for (ClangPass pass = CLANG_DEVICE_PASS; pass <= CLANG_HOST_PASS; pass++) {
        Bytes text;
        if (!clang_cuda_preprocess(arena, request, pass, &text, err) ||
            !file_write(arena_format(arena, "%s.%s.ii", stem, pass_names[pass]), text.data, text.size_bytes, err))
            return false;
    }
    return true;
}

static bool inspect_device_code(CcBuild *build, const ClangCuda *request, Bytes ptx, Error *err) {
    Arena *arena = build->arena;
    const PtxModule *module = ptx_parse(arena, ptx.data, arena_format(arena, "the PTX of %s", request->path), err);
    if (!module) {
        err->status = STATUS_COMPILE_FAILED;
        return false;
    }

    if (!build->invocation->is_quiet && !needs_other_files(arena, request, ptx))
        warn_of_untranslatable(build, request, module);
    return !build->invocation->temps_directory || keep_temps(build, request, ptx, module, err);
}

/* Shows a failed pass's diagnostics in full, which an Error has no room for. */
static bool show_failure(CcBuild *build, const ClangCuda *request, const char *log, Error *err) {
    build->listener->diagnostics(log);
    if (*log && err->status == STATUS_COMPILE_FAILED)
        fail(err, STATUS_COMPILE_FAILED, "%s does not compile", request->path);
    return false;
}

static void show_passes(CcBuild *build, const ClangCuda *request) {
    for (ClangPass pass = CLANG_DEVICE_PASS; pass <= CLANG_HOST_PASS; pass++) {
        Strings argv = {0};
        STRINGS_ADD(build->arena, &argv, "clang");
        strings_add_all(build->arena, &argv, clang_cuda_flags(build->arena, request, pass));
        STRINGS_ADD(build->arena, &argv, request->path);
        cc_show_command(build, argv);
    }
}

static bool preprocess(CcBuild *build, const ClangCuda *request, Error *err) {
    Bytes text;
    if (!clang_cuda_preprocess(build->arena, request, CLANG_DEVICE_PASS, &text, err))
        return false;

    text_add(&build->printed, text.data);
    return true;
}

bool cc_compile_cuda(CcBuild *build, const char *path, const char *output, Error *err) {
    Arena *arena = build->arena;
    Goal goal = build->invocation->goal;
    ClangCuda request;
    if (!make_request(build, path, &request, err))
        return false;
    if (goal == GOAL_PREPROCESS)
        return preprocess(build, &request, err);

    ClangOutput device, host = {.log = ""};
    show_passes(build, &request);
    if (!clang_cuda_ptx(arena, &request, &device, err))
        return show_failure(build, &request, device.log, err);
    if (!inspect_device_code(build, &request, device.ptx, err))
        return false;

    if (goal == GOAL_PTX && !file_write(output, device.ptx.data, device.ptx.size_bytes, err))
        return false;
    if (goal < GOAL_PTX && !clang_cuda_object(arena, &request, device.ptx, output, &host, err))
        return show_failure(build, &request, host.log, err);
    /* Both passes read all of the file, so the second's warnings repeat the first's. */
    build->listener->diagnostics(*host.log ? host.log : device.log);

    if (!build->invocation->writes_rule && goal != GOAL_DEPENDENCIES)
        return true;
    LIST_EACH (header, host.dependencies)
        if (!strings_contain(device.dependencies, *header))
            LIST_PUSH(arena, device.dependencies, *header);
    return write_rule(build, path, output, device.dependencies, err);
}
