/* Builds a host function into a shared object. A unit includes the user's file and exports a pointer to the function;
 * everything else is hidden, so that the linker drops `main` and whatever only that needs. The pointer's relocation
 * then leads to the function's DWARF. */
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/build_cache.h"
#include "compile/clang/clang_cuda.h"
#include "compile/cuda/compilers.h"
#include "compile/environment.h"
#include "compile/host/host_code.h"
#include "compile/signature/demangle.h"
#include "compile/signature/dwarf.h"
#include "device/toolkit.h"

static const char names_file[] = "<function name>";

typedef enum { BY_CC, BY_CXX, BY_NVCC, BY_LATHE_CC } Builder;

typedef struct {
    Arena *arena;
    CompileRequest request;
    Builder builder;
    const char *compiler, *folder;
    Strings files_read;
    bool name_failed; /* the first error is in the function's name, not in the source */
} HostBuild;

static Builder choose_builder(Language language, const DeviceInfo *target) {
    if (language == LANGUAGE_C)
        return BY_CC;
    if (language == LANGUAGE_CXX)
        return BY_CXX;
    return device_capabilities(target)->has_nvidia_stack ? BY_NVCC : BY_LATHE_CC;
}

static const char *find_compiler(Arena *arena, Builder builder, Error *err) {
    static const char *const names[][4] = {
        [BY_CC] = {"cc", "gcc", "clang"}, [BY_CXX] = {"c++", "g++", "clang++"}, [BY_NVCC] = {"nvcc"}};
    if (builder == BY_LATHE_CC) {
        const char *newer = clang_find_newer(arena, false);
        return newer ? newer : clang_find(arena, err);
    }

    for (const char *const *name = names[builder]; *name; name++) {
        const char *path = builder == BY_NVCC ? toolkit_program(arena, *name) : find_program(arena, *name);
        if (path)
            return path;
    }
    fail(err, STATUS_BAD_INPUT, "a host function needs %s, which is not installed", names[builder][0]);
    return NULL;
}

static void add_export(const HostBuild *build, Text *unit, const char *name) {
    static const char exported[] = "__attribute__((visibility(\"default\")))";
    ReadableName wanted = name_split(build->arena, name);
    if (build->request.language == LANGUAGE_CUDA)
        text_format(unit,
                    "extern \"C\" %s const char *" HOST_ERROR_SYMBOL "() {\n"
                    "    cudaError_t lathe_code = cudaGetLastError();\n"
                    "    return lathe_code == cudaSuccess ? nullptr : cudaGetErrorString(lathe_code);\n}\n",
                    exported);

    text_format(unit, "#line 1 \"%s\"\n", names_file);
    if (build->builder == BY_CC) {
        text_format(unit, "%s __typeof__(%s) *" HOST_POINTER_SYMBOL " = &%s;\n", exported, wanted.name, wanted.name);
        return;
    }

    if (wanted.parameters)
        text_format(unit, "template <class R> constexpr auto lathe_pick(R (*f)(%s)) -> decltype(f) { return f; }\n",
                    wanted.parameters);
    text_format(unit, "extern \"C\" { %s auto " HOST_POINTER_SYMBOL " = %s(&%s); }\n", exported,
                wanted.parameters ? "lathe_pick" : "", wanted.name);
}

static const char *write_unit(const HostBuild *build, const char *name, Error *err) {
    static const char *const files[] = {"unit.c", "unit.cpp", "unit.cu", "unit.cu"};
    Text unit = {.arena = build->arena};
    request_preamble(&build->request, &unit);
    if (!request_include_source(&build->request, &unit, err))
        return NULL;
    if (name)
        add_export(build, &unit, name);

    const char *path = path_join(build->arena, build->folder, files[build->builder]);
    return file_write_text(path, text_string(&unit), err) ? path : NULL;
}

/* A reference shares its case's options, most of which are for the kernel's compiler. */
static bool suits_host_compiler(const char *option) {
    static const char *const others[] = {"-fmad", "-ftz", "-maxrregcount"};
    for (size_t i = 0; i < COUNT(others); i++)
        if (starts_with(option, others[i]))
            return false;
    return option[0] == '-' && option[1] && strchr("fmlLOUW", option[1]);
}

static bool start_nvcc_command(const HostBuild *build, Command *command, Error *err) {
    LIST_EACH (library, build->request.libraries) {
        const char *word = strchr(*library, '/') ? path_absolute(build->arena, *library) : *library;
        if (has_shell_characters(word))
            return fail(err, STATUS_BAD_INPUT, "nvcc would hand the library's name '%s' to a shell", *library);
    }
    return nvcc_command(build->arena, &build->request, build->folder, command, err);
}

static bool start_command(const HostBuild *build, Command *command, Error *err) {
    Arena *arena = build->arena;
    const CompileRequest *request = &build->request;
    *command = (Command){0};
    if (build->builder == BY_NVCC)
        return start_nvcc_command(build, command, err);

    LIST_PUSH(arena, command->environment, arena_format(arena, "TMPDIR=%s", build->folder));
    if (build->builder == BY_LATHE_CC)
        STRINGS_ADD(arena, &command->argv, install_path(arena, "bin/lathe"), "cc");
    else
        LIST_PUSH(arena, command->argv, build->compiler);

    bool names_cxx_dialect = request->standard && strstr(request->standard, "++");
    if (build->builder == BY_CC) /* so that a plain `inline` function has a body to point at */
        LIST_PUSH(arena, command->argv, "-fgnu89-inline");
    else
        LIST_PUSH(arena, command->argv,
                  arena_format(arena, "-std=%s", names_cxx_dialect ? request->standard : "c++17"));

    Strings folders = request_strict_search_path(arena, request);
    LIST_PUSH(arena, folders, own_headers(arena));
    LIST_EACH (folder, folders)
        STRINGS_ADD(arena, &command->argv, "-I", *folder);

    LIST_EACH (option, request->options)
        if (build->builder == BY_LATHE_CC ? !starts_with(*option, "-cl-") : suits_host_compiler(*option))
            LIST_PUSH(arena, command->argv, *option);
    return true;
}

/* nvcc and `lathe cc` need to be told whom an option is for. */
static void pass_on(const HostBuild *build, Command *command, const char *recipient, const char *option) {
    if (build->request.language == LANGUAGE_CUDA || equal(recipient, "-Xlinker"))
        LIST_PUSH(build->arena, command->argv, recipient);
    LIST_PUSH(build->arena, command->argv, option);
}

/* NVIDIA's libraries are all offered, and only those that are called are kept. */
static void add_toolkit_libraries(const HostBuild *build, Command *command) {
    static const char *const names[] = {"cublas", "cublasLt", "curand", "cufft", "cusparse", "cusolver", "stubs/cuda"};
    Arena *arena = build->arena;
    Strings folders = toolkit_library_dirs(arena);
    LIST_EACH (folder, folders) {
        pass_on(build, command, "-Xlinker", arena_format(arena, "-rpath=%s", *folder));
        LIST_PUSH(arena, command->argv, arena_format(arena, "-L%s", *folder));
        for (size_t i = 0; i < COUNT(names); i++) {
            const char *name = path_name(names[i]), *home = path_join(arena, *folder, path_directory(arena, names[i]));
            if (file_exists(arena_format(arena, "%s/lib%s.so", home, name)))
                LIST_PUSH(arena, command->argv, arena_format(arena, "-l%s", name));
        }
    }
}

static void add_linking(const HostBuild *build, Command *command) {
    Arena *arena = build->arena;
    STRINGS_ADD(arena, &command->argv, "-shared");
    static const char *const options[] = {"--gc-sections", "--as-needed", "--no-undefined", "--exclude-libs=ALL"};
    for (size_t i = 0; i < COUNT(options); i++)
        pass_on(build, command, "-Xlinker", options[i]);

    LIST_EACH (library, build->request.libraries)
        LIST_PUSH(arena, command->argv,
                  strchr(*library, '/') ? path_absolute(arena, *library) : arena_format(arena, "-l%s", *library));
    if (build->builder == BY_NVCC)
        add_toolkit_libraries(build, command);
    STRINGS_ADD(arena, &command->argv, "-lm");
}

static bool uses_openmp(const HostBuild *build) {
    Error ignored;
    const char *source = request_read_source(build->arena, &build->request, &ignored);
    return build->builder != BY_LATHE_CC && source && strstr(source, "<omp.h>");
}

static void add_code_options(const HostBuild *build, Command *command) {
    static const char *const options[] = {"-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"};
    for (size_t i = 0; i < COUNT(options); i++)
        pass_on(build, command, "-Xcompiler", options[i]);

    /* gcc would merge functions that are alike, and keep the parameter names of only one. */
    if (!strstr(path_absolute(build->arena, build->compiler), "clang"))
        pass_on(build, command, "-Xcompiler", "-fno-ipa-icf");
    if (uses_openmp(build))
        pass_on(build, command, "-Xcompiler", "-fopenmp");
}

/* With no name it makes a plain object, which is good only for listing the file's functions. */
static bool build_object(HostBuild *build, const char *name, Bytes *object, Error *err) {
    Arena *arena = build->arena;
    const char *unit = write_unit(build, name, err);
    Command command;
    if (!unit || !start_command(build, &command, err))
        return false;

    const char *output = path_join(arena, build->folder, name ? "unit.so" : "unit.o");
    const char *rule = path_join(arena, build->folder, "unit.d");
    add_code_options(build, &command);
    STRINGS_ADD(arena, &command.argv, "-g", name ? "-O2" : "-c", "-w", "-MD", "-MF", rule, "-o", output, unit);
    if (name)
        add_linking(build, &command);

    const char *log;
    if (run_compiler(arena, &build->request, command, &log, err)) {
        build->files_read = read_dependency_file(arena, rule, build->folder);
        return file_read(arena, output, LARGEST_OUTPUT_BYTES, object, err);
    }

    build->name_failed = starts_with(first_error(log), names_file);
    log = lines_without(arena, lines_without(arena, log, "collect2: "), "linker command failed");
    log = replace_all(arena, log, path_absolute(arena, build->request.path), build->request.path);
    if (error_is_from_log(err))
        fail_to_compile(err, &build->request, log);
    return false;
}

/* nvcc gives a kernel a host function of its own name, and a stub that is named after its symbol. */
static bool is_kernel(Arena *arena, DebugFunctions all, const DebugFunction *function) {
    const char *stub = arena_format(arena, "__device_stub_%s", function->symbol);
    LIST_EACH (other, all)
        if (equal(other->name, stub))
            return true;
    return function->is_kernel_stub;
}

/* Whether the user wrote the function in this file, and could mean it. */
static bool is_candidate(const HostBuild *build, DebugFunctions all, const DebugFunction *function) {
    const char *file = debug_function_file(function), *source = build->request.path;
    if (!file)
        return false;

    bool is_in_source = build->request.text ? equal(path_name(file), path_name(source)) : same_file(file, source);
    bool is_special =
        equal(function->name, "main") || starts_with(function->name, "_") || strstr(function->name, "operator");
    return is_in_source && !is_special && !is_kernel(build->arena, all, function);
}

static void fail_to_choose(const HostBuild *build, const char *typed, Strings best, Strings known, Error *err) {
    const char *path = build->request.path;
    if (best.count)
        fail(err, STATUS_BAD_INPUT, "%s has several such functions; name one, as in %s:NAME:\n  %s", path, path,
             strings_join(build->arena, best, "\n  "));
    else if (typed)
        fail(err, STATUS_BAD_INPUT, "%s has no host function '%s'%s", path, typed,
             suggestion(build->arena, typed, known));
    else
        fail(err, STATUS_BAD_INPUT, "%s has no host function; name a static one or a template, as in %s:NAME", path,
             path);
}

/* The function that the typed name fits best, or with no name the only one; external ones go before static ones. */
static const char *choose_function(HostBuild *build, const char *typed, Error *err) {
    Arena *arena = build->arena;
    Bytes object;
    if (!build_object(build, NULL, &object, err))
        return NULL;
    DebugInfo *debug = debug_info_open(arena, object);
    DebugFunctions all = debug ? debug_info_functions(debug) : (DebugFunctions){0};

    Strings known = {0}, best = {0};
    int best_fit = 1;
    LIST_EACH (function, all) {
        if (!is_candidate(build, all, function))
            continue;
        LIST_PUSH(arena, known, function->name);

        ReadableName readable = {function->name, name_demangle(arena, function->symbol).parameters};
        int fit = typed ? name_fit(arena, typed, readable) : 1 + function->is_external;
        if (fit > best_fit) {
            best = (Strings){0};
            best_fit = fit;
        }
        if (fit == best_fit)
            LIST_PUSH(arena, best, name_with_parameters(arena, readable));
    }

    if (best.count == 1)
        return best.items[0];
    fail_to_choose(build, typed, best, known, err);
    return NULL;
}

static bool build_function(HostBuild *build, const char *typed, Bytes *object, Error *err) {
    build->folder = temporary_directory(build->arena, err);
    if (!build->folder)
        return false;

    /* The name as typed may do. If the compiler does not know it, it may still lack only a namespace. */
    if (typed && build_object(build, typed, object, err))
        return true;
    if (typed && !build->name_failed)
        return false;

    const char *chosen = choose_function(build, typed, err);
    return chosen && build_object(build, chosen, object, err);
}

/* The next section of a type, or NULL. */
static Elf_Data *next_table(Elf *elf, Elf_Scn **section, GElf_Word type, GElf_Shdr *header) {
    while ((*section = elf_nextscn(elf, *section)))
        if (gelf_getshdr(*section, header) && header->sh_type == type)
            return elf_getdata(*section, NULL);
    return NULL;
}

/* Where the exported pointer points, before the object is loaded; 0 if that is outside it. */
static uint64_t function_address(Bytes object) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)object.data, object.size_bytes);
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    GElf_Rela relocation;
    uint64_t pointer = 0, address = 0;

    Elf_Data *symbols = next_table(elf, &section, SHT_DYNSYM, &header);
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (equal(elf_strptr(elf, header.sh_link, symbol.st_name), HOST_POINTER_SYMBOL))
            pointer = symbol.st_value;

    section = NULL;
    for (Elf_Data *table; (table = next_table(elf, &section, SHT_RELA, &header));)
        for (int i = 0; gelf_getrela(table, i, &relocation); i++)
            if (relocation.r_offset == pointer && gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
                address = symbol.st_value + (uint64_t)relocation.r_addend;
    elf_end(elf);
    return address;
}

static bool describe(Arena *arena, const char *path, const char *typed, Bytes object, HostFunction *function,
                     Error *err) {
    DebugInfo *debug = debug_info_open(arena, object);
    uint64_t address = function_address(object);
    const DebugFunction *found = debug && address ? debug_info_function_at(debug, address) : NULL;
    if (!found)
        return fail(err, STATUS_BAD_INPUT, "%s defines no host function '%s'", path, typed ? typed : "");
    if (is_kernel(arena, debug_info_functions(debug), found))
        return fail(err, STATUS_BAD_INPUT, "%s has no host function '%s': that is a kernel", path, typed);

    function->name = typed ? typed : found->name;
    function->parameters = debug_function_parameters(debug, found);
    function->result = debug_function_result(debug, found);
    function->code = NEW(arena, struct HostCode);
    function->code->object = object;
    return host_prepare_call(arena, function, err);
}

/* Stamps each file that the linker might take for a library: a static one becomes part of the object. */
static void hash_add_libraries(Arena *arena, const CompileRequest *request, Hash *key) {
    Strings folders = environment_library_dirs(arena), names = {0};
    Strings words = request_option_words(arena, request);
    strings_add_all(arena, &names, request->libraries);
    LIST_EACH (word, words) {
        if (equal(*word, "-L") && word[1])
            LIST_PUSH(arena, folders, word[1]);
        else if (starts_with(*word, "-L"))
            LIST_PUSH(arena, folders, *word + strlen("-L"));
        else if (starts_with(*word, "-l"))
            LIST_PUSH(arena, names, *word + strlen("-l"));
        else if (has_extension(*word, ".a") || has_extension(*word, ".o") || has_extension(*word, ".so"))
            hash_add_stamp(key, *word);
    }
    STRINGS_ADD(arena, &folders, "/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64",
                "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu");

    LIST_EACH (name, names) {
        hash_add_stamp(key, *name);
        LIST_EACH (folder, folders) {
            hash_add_stamp(key, arena_format(arena, "%s/lib%s.a", *folder, *name));
            hash_add_stamp(key, arena_format(arena, "%s/lib%s.so", *folder, *name));
        }
    }
}

static Hash build_key(const HostBuild *build, const SourceScan *scan) {
    Arena *arena = build->arena;
    Hash key = scan->hash;
    hash_add_strings(&key, build->request.kernels);
    hash_add_libraries(arena, &build->request, &key);

    hash_add_stamp(&key, build->compiler);
    if (build->builder == BY_NVCC)
        hash_add_stamp(&key, nvcc_host_compiler(arena));
    if (build->builder == BY_LATHE_CC) /* the object holds the path of this installation's runtime library */
        hash_add_string(&key, clang_cuda_identity(arena, build->compiler));
    return key;
}

bool host_compile(Arena *arena, const CompileRequest *given, const DeviceInfo *target, HostFunction *function,
                  Error *err) {
    *function = (HostFunction){0};
    LIST_PUSH(arena, function->dependencies, given->path);
    if (given->language != LANGUAGE_C && given->language != LANGUAGE_CXX && given->language != LANGUAGE_CUDA)
        return fail(err, STATUS_BAD_INPUT, "%s cannot hold a host function; expected a .c, .cpp or .cu file",
                    given->path);

    HostBuild build = {arena, .builder = choose_builder(given->language, target)};
    CompileRequest *request = &build.request;
    if (!request_normalize(arena, given, request, err))
        return false;
    request->arch = build.builder == BY_NVCC ? cuda_arch(arena, request, target) : NULL;
    build.compiler = find_compiler(arena, build.builder, err);

    SourceScan scan;
    if (!build.compiler || !request_scan(arena, request, &scan, err))
        return false;
    function->dependencies = scan.files;
    request->needs_own_folder = scan.needs_own_folder;

    const char *typed = request->kernels.count ? request->kernels.items[0] : NULL;
    Hash key = build_key(&build, &scan);
    Bytes object;
    if (!build_cache_load(arena, "host", key, &object)) {
        if (!build_function(&build, typed, &object, err))
            return false;
        if (scan_still_holds(request, &scan))
            build_cache_store("host", key, &scan, build.files_read, object);
    }
    return describe(arena, request->path, typed, object, function, err);
}

bool host_build_program(Arena *arena, const CompileRequest *request, Strings inputs, const DeviceInfo *target,
                        const char *executable, Error *err) {
    HostBuild build = {arena, *request, choose_builder(LANGUAGE_CUDA, target),
                       .folder = path_directory(arena, executable)};
    build.request.arch = build.builder == BY_NVCC ? cuda_arch(arena, request, target) : NULL;

    Command command;
    if (!start_command(&build, &command, err))
        return false;
    STRINGS_ADD(arena, &command.argv, "-o", executable);
    strings_add_all(arena, &command.argv, inputs);

    const char *log;
    return run_compiler(arena, &build.request, command, &log, err);
}
