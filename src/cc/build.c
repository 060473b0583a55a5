#include "cc/build.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/scratch.h"
#include "compile/request.h"
#include "compile/signature/demangle.h"
#include "translate/translate.h"

typedef struct {
    Arena *arena;
    const Invocation *invocation;
    const BuildListener *listener;
    const char *scratch;
    Strings include_options; /* the plugins' */
    Text printed;            /* by -E and -M */
} Build;

static bool run_tool(Build *build, Strings argv, const char *failure, Bytes *output, Error *err) {
    Outcome outcome;
    if (build->invocation->is_verbose)
        build->listener->diagnostics(arena_format(build->arena, "#$ %s\n", strings_join(build->arena, argv, " ")));
    if (!process_run(build->arena, &(Command){.argv = argv}, &outcome, err))
        return false;
    build->listener->diagnostics(outcome.errors.data);
    if (output)
        *output = outcome.output;
    return !outcome.exit_code || fail(err, STATUS_COMPILE_FAILED, "%s", failure);
}

/* The system's compiler, as under nvcc; clang where it is the only one. */
static bool start_host_command(Build *build, Strings *argv, Error *err) {
    const Invocation *invocation = build->invocation;
    const char *compiler = invocation->host_compiler ? invocation->host_compiler : find_program(build->arena, "g++");
    if (compiler)
        STRINGS_ADD(build->arena, argv, compiler);
    else if ((compiler = invocation->cuda.clang ? invocation->cuda.clang : clang_find(build->arena, err)))
        STRINGS_ADD(build->arena, argv, compiler, "--driver-mode=g++");
    return compiler;
}

static bool start_host_compile(Build *build, const Input *source, Strings *argv, Error *err) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    if (!start_host_command(build, argv, err))
        return false;
    STRINGS_ADD(arena, argv, "-x", source->kind == INPUT_C ? "c" : "c++", "-fPIC", "-D__LATHE_CC__", "-I",
                clang_cuda_include_directory(arena), "-isystem", own_headers(arena));
    if (invocation->standard && (source->kind == INPUT_CXX) == (strstr(invocation->standard, "++") != NULL))
        STRINGS_ADD(arena, argv, invocation->standard);
    if (invocation->is_quiet)
        STRINGS_ADD(arena, argv, "-w");
    strings_add_all(arena, argv, invocation->cuda.options);
    strings_add_all(arena, argv, build->include_options);
    strings_add_all(arena, argv, invocation->cuda.host_options);
    STRINGS_ADD(arena, argv, source->word);
    return true;
}

static ClangCuda cuda_request(Build *build, const char *path) {
    const Invocation *invocation = build->invocation;
    ClangCuda request = invocation->cuda;
    request.path = path;
    request.options = (Strings){0};
    strings_add_all(build->arena, &request.options, invocation->cuda.options);
    strings_add_all(build->arena, &request.options, build->include_options);
    if (invocation->standard && strstr(invocation->standard, "++"))
        STRINGS_ADD(build->arena, &request.options, invocation->standard);
    if (invocation->is_quiet)
        STRINGS_ADD(build->arena, &request.options, "-w");
    if (invocation->is_relocatable)
        STRINGS_ADD(build->arena, &request.options, "-D__CUDACC_RDC__");
    return request;
}

static const char *renamed(Arena *arena, const char *source, const char *extension) {
    return arena_format(arena, "%s%s", path_stem(arena, source), extension);
}

static void add_make_word(Text *rule, const char *path) {
    for (const char *at = path; *at; at++)
        text_format(rule, "%s%c", *at == '$' ? "$" : *at == ' ' || *at == '#' ? "\\" : "", *at);
}

static bool write_rule(Build *build, const char *target, Strings dependencies, Error *err) {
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
    if (invocation->goal == GOAL_DEPENDENCIES && !invocation->rule_path)
        return text_add(&build->printed, rule.data), true;
    int stem_length = (int)(strlen(target) - strlen(path_extension(target)));
    return file_write_text(invocation->rule_path ? invocation->rule_path
                                                 : arena_format(build->arena, "%.*s.d", stem_length, target),
                           rule.data, err);
}

/* Whether a kernel's obstacle is only that it uses something which another file may define. */
static bool may_be_linked(const PtxModule *module, const Untranslatable *obstacle) {
    LIST_EACH (function, module->functions)
        if (!(*function)->is_defined && !starts_with((*function)->name, "__lathe_") &&
            strstr(obstacle->message, (*function)->name))
            return true;
    LIST_EACH (variable, module->variables)
        if ((*variable)->is_extern && strstr(obstacle->message, (*variable)->name))
            return true;
    return false;
}

static void warn_of_untranslatable(Build *build, const char *path, const PtxModule *module) {
    Arena *arena = build->arena;
    Untranslatables obstacles = build->invocation->is_quiet ? (Untranslatables){0} : find_untranslatable(arena, module);
    LIST_EACH (obstacle, obstacles)
        if (!build->invocation->is_relocatable || !may_be_linked(module, obstacle))
            build->listener->warning(arena_format(arena, "%s:%d: kernel %s will fail when it is launched: %s",
                                                  obstacle->loc.file ? obstacle->loc.file : path, obstacle->loc.line,
                                                  name_demangle(arena, obstacle->kernel).name, obstacle->message));
}

/* Clang exports the static variables that the host uses. Their linker names have an L after their namespaces. */
static bool is_private_name(const char *symbol) {
    if (!starts_with(symbol, "_Z"))
        return false;
    char *at = (char *)symbol + strlen(starts_with(symbol, "_ZN") ? "_ZN" : "_Z");
    for (size_t length; (length = strtoul(at, &at, 10)) && length < strlen(at);)
        at += length;
    return *at == 'L' || *at == 'Z' || strstr(symbol, "_GLOBAL__N");
}

/* Host code knows a device variable by a stand-in, which clang hides from other files. */
static bool export_variables(Build *build, const PtxModule *module, const char *object, Error *err) {
    Arena *arena = build->arena;
    Strings argv = {0};
    STRINGS_ADD(arena, &argv, "objcopy", path_absolute(arena, object));
    size_t fixed_count = argv.count;
    LIST_EACH (each, module->variables)
        if (variable_has_storage(*each) && (*each)->is_exported && !is_private_name((*each)->name))
            STRINGS_ADD(arena, &argv, "--globalize-symbol", (*each)->name);
    return argv.count == fixed_count ||
           run_tool(build, argv, arena_format(arena, "cannot write %s", object), NULL, err);
}

static bool keep_temps(Build *build, const ClangCuda *request, Bytes ptx, const PtxModule *module, Error *err) {
    Arena *arena = build->arena;
    const char *directory = build->invocation->temps_directory;
    const char *stem = path_join(arena, directory, path_stem(arena, request->path));
    if (!make_directories(directory, err) ||
        !file_write(arena_format(arena, "%s.ptx", stem), ptx.data, ptx.size_bytes, err))
        return false;
    /* What a device really builds depends on it and on the launch; this is for a plain one, with blocks of 256. */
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
    Bytes text;
    return clang_cuda_preprocess(arena, request, CLANG_DEVICE_PASS, &text, err) &&
           file_write(arena_format(arena, "%s.device.ii", stem), text.data, text.size_bytes, err) &&
           clang_cuda_preprocess(arena, request, CLANG_HOST_PASS, &text, err) &&
           file_write(arena_format(arena, "%s.host.ii", stem), text.data, text.size_bytes, err);
}

/* Shows a pass's diagnostics in full, which an Error has no room for. */
static bool show_log(Build *build, bool ok, const char *log, const char *path, Error *err) {
    build->listener->diagnostics(log);
    return ok || (*log && err->status == STATUS_COMPILE_FAILED &&
                  fail(err, STATUS_COMPILE_FAILED, "%s does not compile", path));
}

static bool compile_cuda(Build *build, const char *path, const char *output, Error *err) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    ClangCuda request = cuda_request(build, path);
    ClangOutput device, host = {.log = ""};
    if (invocation->goal == GOAL_PREPROCESS) {
        Bytes text;
        return clang_cuda_preprocess(arena, &request, CLANG_DEVICE_PASS, &text, err) &&
               (text_add(&build->printed, text.data), true);
    }
    for (ClangPass pass = CLANG_DEVICE_PASS; invocation->is_verbose && pass <= CLANG_HOST_PASS; pass++)
        build->listener->diagnostics(arena_format(
            arena, "#$ clang %s %s\n", strings_join(arena, clang_cuda_flags(arena, &request, pass), " "), path));
    if (!clang_cuda_ptx(arena, &request, &device, err))
        return show_log(build, false, device.log, path, err);
    const PtxModule *module = ptx_parse(arena, device.ptx.data, arena_format(arena, "the PTX of %s", path), err);
    if (!module) {
        err->status = STATUS_COMPILE_FAILED;
        return false;
    }
    warn_of_untranslatable(build, path, module);
    bool ok = !invocation->temps_directory || keep_temps(build, &request, device.ptx, module, err);
    if (ok && invocation->goal == GOAL_PTX)
        ok = file_write(output, device.ptx.data, device.ptx.size_bytes, err);
    else if (ok && invocation->goal != GOAL_DEPENDENCIES)
        ok = clang_cuda_object(arena, &request, device.ptx, output, &host, err) &&
             (!invocation->is_relocatable || export_variables(build, module, output, err));
    /* Both passes read all of the file, so the second's diagnostics repeat the first's. */
    if (!show_log(build, ok, *host.log ? host.log : ok ? device.log : "", path, err))
        return false;
    LIST_EACH (header, host.dependencies)
        if (!strings_contain(device.dependencies, *header))
            LIST_PUSH(arena, device.dependencies, *header);
    bool wants_rule = invocation->writes_rule || invocation->goal == GOAL_DEPENDENCIES;
    const char *target = invocation->goal >= GOAL_OBJECTS ? output : renamed(arena, path, ".o");
    return !wants_rule || write_rule(build, target, device.dependencies, err);
}

static bool compile_host(Build *build, const Input *source, const char *output, Error *err) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    Goal goal = invocation->goal;
    Strings argv = {0};
    Bytes printed;
    if (goal == GOAL_PTX)
        return fail(err, STATUS_BAD_INPUT, "%s is not CUDA, so it has no PTX", source->word);
    if (!start_host_compile(build, source, &argv, err))
        return false;
    if (goal == GOAL_PREPROCESS || goal == GOAL_DEPENDENCIES)
        STRINGS_ADD(arena, &argv, goal == GOAL_PREPROCESS ? "-E" : "-MM");
    else
        STRINGS_ADD(arena, &argv, "-c", "-o", output);
    if (invocation->writes_rule && goal != GOAL_DEPENDENCIES)
        STRINGS_ADD(arena, &argv, "-MMD");
    if (invocation->rule_path)
        STRINGS_ADD(arena, &argv, "-MF", invocation->rule_path);
    if (invocation->rule_target)
        STRINGS_ADD(arena, &argv, "-MT", invocation->rule_target);
    if (invocation->adds_phony_rules)
        STRINGS_ADD(arena, &argv, "-MP");
    return run_tool(build, argv, arena_format(arena, "%s does not compile", source->word), &printed, err) &&
           (text_add(&build->printed, printed.data), true);
}

/* Linkers and archivers write in place, so they write in the scratch folder and the result is copied. */
static bool make_whole(Build *build, Strings argv, const char *partial, const char *output, Error *err) {
    return run_tool(build, argv, arena_format(build->arena, "cannot link %s", output), NULL, err) &&
           file_copy(partial, output, err);
}

/* Clang's OpenMP code calls LLVM's library, which lies beside clang and serves gcc's code too. */
static void add_openmp_library(Build *build, Strings inputs, Strings *argv) {
    Arena *arena = build->arena;
    Error ignored;
    if (!strings_contain(build->invocation->link_options, "-fopenmp") && !strings_contain(inputs, "-lgomp"))
        return;
    const char *clang = build->invocation->cuda.clang ? build->invocation->cuda.clang : clang_find(arena, &ignored);
    const char *folder = clang ? path_join(arena, path_directory(arena, path_absolute(arena, clang)), "../lib") : NULL;
    if (folder && file_exists(path_join(arena, folder, "libomp.so")))
        STRINGS_ADD(arena, argv, "-Wl,--push-state,--no-as-needed", path_join(arena, folder, "libomp.so"),
                    "-Wl,--pop-state", "-Xlinker", "-rpath", "-Xlinker", folder);
}

static bool link_program(Build *build, Strings inputs, const char *output, Error *err) {
    Arena *arena = build->arena;
    const char *partial = path_join(arena, build->scratch, "linked"), *libraries = install_path(arena, "lib");
    Strings argv = {0};
    if (!start_host_command(build, &argv, err))
        return false;
    STRINGS_ADD(arena, &argv, "-o", partial);
    if (IS_SANITIZED) /* the runtime needs it, and it must load before the C library */
        STRINGS_ADD(arena, &argv, "-Wl,--push-state,--no-as-needed", "-lasan", "-Wl,--pop-state");
    strings_add_all(arena, &argv, build->invocation->link_options);
    add_openmp_library(build, inputs, &argv);
    strings_add_all(arena, &argv, inputs);
    const char *plugins = path_join(arena, libraries, "coriander_plugins");
    Strings entries = directory_entries(arena, plugins);
    LIST_EACH (entry, entries)
        if (ends_with(*entry, ".so"))
            STRINGS_ADD(arena, &argv, *entry, "-Xlinker", "-rpath", "-Xlinker", plugins);
    STRINGS_ADD(arena, &argv, path_join(arena, libraries, "liblathe_runtime.so"), "-Xlinker", "-rpath", "-Xlinker",
                libraries, "-pthread", "-ldl");
    return make_whole(build, argv, partial, output, err);
}

static bool make_archive(Build *build, Strings inputs, const char *output, Error *err) {
    const char *partial = path_join(build->arena, build->scratch, "archive");
    Strings argv = {0};
    STRINGS_ADD(build->arena, &argv, "ar", "qcs", partial);
    LIST_EACH (input, inputs)
        if (**input != '-' && !is_directory(*input))
            STRINGS_ADD(build->arena, &argv, *input);
    return make_whole(build, argv, partial, output, err);
}

/* The runtime library links device code, so the object of this step has nothing to hold. */
static bool make_empty_object(Build *build, const char *output, Error *err) {
    Strings argv = {0};
    if (!start_host_command(build, &argv, err))
        return false;
    STRINGS_ADD(build->arena, &argv, "-x", "c", "-c", "/dev/null", "-o", output);
    return run_tool(build, argv, arena_format(build->arena, "cannot write %s", output), NULL, err);
}

static const char *source_output(Build *build, const Input *source) {
    Arena *arena = build->arena;
    const Invocation *invocation = build->invocation;
    bool is_final = invocation->goal == GOAL_OBJECTS || invocation->goal == GOAL_PTX;
    const char *name = renamed(arena, source->word, invocation->goal == GOAL_PTX ? ".ptx" : ".o");
    if (invocation->goal >= GOAL_OBJECTS)
        return is_final && invocation->output ? invocation->output
                                              : path_join(arena, invocation->output_directory, name);
    name = arena_format(arena, "%s.%td.o", path_stem(arena, source->word), source - invocation->inputs.items);
    return path_join(arena, invocation->temps_directory ? invocation->temps_directory : build->scratch, name);
}

bool cc_build(Arena *arena, const Invocation *invocation, const BuildListener *listener, const char **program,
              Error *err) {
    Build build = {arena, invocation, listener, temporary_directory(arena, err), .printed = {.arena = arena}};
    const char *output = invocation->output;
    if (!build.scratch || (invocation->temps_directory && !make_directories(invocation->temps_directory, err)))
        return false;
    if (output && !is_directory(path_directory(arena, output)))
        return fail(err, STATUS_BAD_INPUT, "cannot write %s: there is no such folder", output);
    Strings plugins = directory_entries(arena, install_path(arena, "include/coriander_plugins")), linked = {0};
    LIST_EACH (plugin, plugins)
        STRINGS_ADD(arena, &build.include_options, "-I", *plugin);
    LIST_EACH (input, invocation->inputs) {
        const char *made = input->kind == INPUT_LINKED ? input->word : source_output(&build, input);
        if (input->kind == INPUT_CUDA ? !compile_cuda(&build, input->word, made, err)
                                      : input->kind != INPUT_LINKED && !compile_host(&build, input, made, err))
            return false;
        LIST_PUSH(arena, linked, made);
    }
    switch (invocation->goal) {
    case GOAL_LINK:
        return link_program(&build, linked, *program = output ? output : "a.out", err);
    case GOAL_ARCHIVE:
        return make_archive(&build, linked, output ? output : "a.a", err);
    case GOAL_DEVICE_LINK:
        return make_empty_object(&build, output ? output : "a_dlink.o", err);
    case GOAL_PREPROCESS:
    case GOAL_DEPENDENCIES:
        return output ? file_write_text(output, text_string(&build.printed), err)
                      : (listener->output(text_string(&build.printed)), true);
    default:
        return true;
    }
}
