/* Builds a host function into a shared object. A unit includes the user's file and exports a pointer to the function;
 * everything else is hidden, so that the linker drops `main` and whatever only that needs. The pointer's relocation
 * then leads to the function's DWARF. */
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/scratch.h"
#include "compile/clang/clang_cuda.h"
#include "compile/cuda/compilers.h"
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
    const char *folder;
    bool name_failed;
} HostBuild;

static const char *find_compiler(Arena *arena, Builder builder, Error *err) {
    static const char *const names[][3] = {[BY_CC] = {"cc", "gcc", "clang"}, [BY_CXX] = {"c++", "g++", "clang++"}};
    if (builder == BY_LATHE_CC)
        return clang_find(arena, err);
    const char *path = builder == BY_NVCC ? toolkit_program(arena, "nvcc") : NULL;
    for (size_t i = 0; builder != BY_NVCC && !path && i < COUNT(names[0]); i++)
        path = find_program(arena, names[builder][i]);
    if (!path)
        fail(err, STATUS_BAD_INPUT, "a host function needs %s, which is not installed",
             builder == BY_NVCC ? "nvcc" : names[builder][0]);
    return path;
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
    if (!add_include_line(&unit, build->request.path, err))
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

static bool start_command(const HostBuild *build, Command *command, Error *err) {
    Arena *arena = build->arena;
    CompileRequest request = build->request;
    *command = (Command){0};
    LIST_EACH (library, request.libraries)
        if (build->builder == BY_NVCC &&
            has_shell_characters(strchr(*library, '/') ? path_absolute(arena, *library) : *library))
            return fail(err, STATUS_BAD_INPUT, "nvcc would hand the library's name '%s' to a shell", *library);
    if (build->builder == BY_NVCC)
        return nvcc_command(arena, &request, build->folder, command, err);
    LIST_PUSH(arena, command->environment, arena_format(arena, "TMPDIR=%s", build->folder));
    if (build->builder == BY_LATHE_CC)
        STRINGS_ADD(arena, &command->argv, install_path(arena, "bin/lathe"), "cc");
    else
        LIST_PUSH(arena, command->argv, find_compiler(arena, build->builder, err));
    if (build->builder == BY_CC) /* so that a plain `inline` function has a body to point at */
        LIST_PUSH(arena, command->argv, "-fgnu89-inline");
    else
        LIST_PUSH(arena, command->argv,
                  arena_format(arena, "-std=%s",
                               request.standard && strstr(request.standard, "++") ? request.standard : "c++17"));
    Strings folders = request_strict_search_path(arena, &request);
    LIST_PUSH(arena, folders, own_headers(arena));
    LIST_EACH (folder, folders)
        STRINGS_ADD(arena, &command->argv, "-I", *folder);
    LIST_EACH (option, request.options)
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
    const char *source = file_read_text(build->arena, build->request.path, LARGEST_SOURCE_BYTES, &ignored);
    return build->builder != BY_LATHE_CC && source && strstr(source, "<omp.h>");
}

/* With no name it makes a plain object, which is good only for listing the file's functions. */
static bool build_object(HostBuild *build, const char *name, Bytes *object, Error *err) {
    static const char *const options[] = {"-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"};
    Arena *arena = build->arena;
    const char *unit = write_unit(build, name, err),
               *output = path_join(arena, build->folder, name ? "unit.so" : "unit.o");
    Command command;
    if (!unit || !start_command(build, &command, err))
        return false;
    for (size_t i = 0; i < COUNT(options); i++)
        pass_on(build, &command, "-Xcompiler", options[i]);
    /* gcc would merge functions that are alike, and keep the parameter names of only one. */
    if (!strstr(path_absolute(arena, find_compiler(arena, build->builder, err)), "clang"))
        pass_on(build, &command, "-Xcompiler", "-fno-ipa-icf");
    if (uses_openmp(build))
        pass_on(build, &command, "-Xcompiler", "-fopenmp");
    STRINGS_ADD(arena, &command.argv, "-g", name ? "-O2" : "-c", "-w", "-o", output, unit);
    if (name)
        add_linking(build, &command);
    const char *log;
    if (run_compiler(arena, &build->request, command, &log, err))
        return file_read(arena, output, LARGEST_OUTPUT_BYTES, object, err);
    build->name_failed = starts_with(first_error(log), names_file);
    log = lines_without(arena, lines_without(arena, log, "collect2: "), "linker command failed");
    log = replace_all(arena, log, path_absolute(arena, build->request.path), build->request.path);
    return strstr(err->message, "does not compile") && fail_to_compile(err, &build->request, log);
}

/* nvcc gives a kernel a host function of its own name, and a stub that is named after its symbol. */
static bool is_kernel(Arena *arena, DebugFunctions all, const DebugFunction *function) {
    const char *stub = arena_format(arena, "__device_stub_%s", function->symbol);
    LIST_EACH (other, all)
        if (equal(other->name, stub))
            return true;
    return function->is_kernel_stub;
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
        const char *file = debug_function_file(function);
        if (!file || !same_file(file, build->request.path) || equal(function->name, "main") ||
            starts_with(path_name(function->name), "_") || strstr(function->name, "operator") ||
            is_kernel(arena, all, function))
            continue;
        ReadableName readable = {function->name, name_demangle(arena, function->symbol).parameters};
        int fit = typed ? name_fit(arena, typed, readable) : 1 + function->is_external;
        if (fit > best_fit)
            best = (Strings){0}, best_fit = fit;
        if (fit == best_fit)
            LIST_PUSH(arena, best,
                      readable.parameters ? arena_format(arena, "%s(%s)", readable.name, readable.parameters)
                                          : readable.name);
        LIST_PUSH(arena, known, function->name);
    }
    const char *path = build->request.path;
    if (best.count == 1)
        return best.items[0];
    if (best.count)
        fail(err, STATUS_BAD_INPUT, "%s has several such functions; name one, as in %s:NAME:\n  %s", path, path,
             strings_join(arena, best, "\n  "));
    else if (typed)
        fail(err, STATUS_BAD_INPUT, "%s has no host function '%s'%s", path, typed,
             known.count ? suggestion(arena, typed, known) : "");
    else
        fail(err, STATUS_BAD_INPUT, "%s has no host function; name a static one or a template, as in %s:NAME", path,
             path);
    return NULL;
}

static bool build_function(HostBuild *build, const char *typed, Bytes *object, Error *err) {
    if (!(build->folder = temporary_directory(build->arena, err)))
        return false;
    if (typed && (build_object(build, typed, object, err) || !build->name_failed))
        return object->data != NULL;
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

static Hash build_key(const HostBuild *build, const SourceScan *scan, const char *compiler) {
    Arena *arena = build->arena;
    Hash key = scan->hash;
    hash_add_stamp(&key, compiler);
    hash_add_strings(&key, build->request.kernels);
    LIST_EACH (library, build->request.libraries)
        hash_add_stamp(&key, *library);
    if (build->builder == BY_LATHE_CC) /* the object holds the path of this installation's runtime library */
        hash_add_string(&key, clang_cuda_identity(arena, compiler));
    return key;
}

bool host_compile(Arena *arena, const CompileRequest *request, const DeviceInfo *target, HostFunction *function,
                  Error *err) {
    *function = (HostFunction){0};
    LIST_PUSH(arena, function->dependencies, request->path);
    HostBuild build = {arena};
    CompileRequest *normal = &build.request;
    if (!request_normalize(arena, request, normal, err))
        return false;
    if (normal->language != LANGUAGE_C && normal->language != LANGUAGE_CXX && normal->language != LANGUAGE_CUDA)
        return fail(err, STATUS_BAD_INPUT, "%s cannot hold a host function; expected a .c, .cpp or .cu file",
                    request->path);
    build.builder = normal->language == LANGUAGE_C     ? BY_CC
                    : normal->language == LANGUAGE_CXX ? BY_CXX
                    : target->route == ROUTE_CUDA      ? BY_NVCC
                                                       : BY_LATHE_CC;
    normal->arch = build.builder == BY_NVCC ? cuda_arch(arena, normal, target) : NULL;
    const char *compiler = find_compiler(arena, build.builder, err);
    SourceScan scan;
    if (!compiler || !request_scan(arena, normal, &scan, err))
        return false;
    function->dependencies = scan.files;
    normal->needs_own_folder = scan.needs_own_folder || !scan.is_complete;
    const char *typed = normal->kernels.count ? normal->kernels.items[0] : NULL;
    Hash key = build_key(&build, &scan, compiler);
    Bytes object = {0};
    if (!cache_load(arena, "host", key, &object)) {
        object = (Bytes){0};
        if (!build_function(&build, typed, &object, err))
            return false;
        if (scan_still_holds(normal, &scan))
            cache_store("host", key, object.data, object.size_bytes);
    }
    return describe(arena, normal->path, typed, object, function, err);
}
