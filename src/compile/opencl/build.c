/* The driver gives each parameter's name, address space and the name of its type. Only where that type is the user's
 * own, a struct or a typedef, is clang asked what it is. */
#include "compile/opencl/build.h"

#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/clock.h"
#include "base/scratch.h"
#include "compile/clang/clang_cuda.h"
#include "compile/compiler_process.h"
#include "compile/request.h"
#include "compile/signature/signature.h"
#include "device/opencl/opencl.h"

static void add_driver_options(Arena *arena, const CompileRequest *request, const DeviceInfo *target,
                               Strings *options) {
    if (request->standard && strncasecmp(request->standard, "CL", 2) == 0)
        LIST_PUSH(arena, *options, arena_format(arena, "-cl-std=CL%s", request->standard + 2));

    if (target->compute_major) { /* NVIDIA's driver */
        if (request->line_info || request->debug)
            LIST_PUSH(arena, *options, "-nv-line-info");
        LIST_PUSH(arena, *options, "-cl-nv-verbose");
    } else if (request->debug) {
        LIST_PUSH(arena, *options, "-g");
    }
    strings_add_all(arena, options, request->options);
}

bool opencl_prepare(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                    Program *program, Error *err) {
    const char *source = request_read_source(arena, request, err);
    if (!source)
        return false;

    Text text = {.arena = arena};
    request_preamble(request, &text);
    add_line_directive(&text, 1, request->path);
    text_format(&text, "%s\n", source);
    program->module.code = (Bytes){text.data, text.length};

    Strings *options = &program->module.options;
    LIST_PUSH(arena, *options, "-cl-kernel-arg-info");
    if (scan->files.count > 1 || !scan->is_complete) {
        Strings folders = request_search_path(arena, request);
        LIST_EACH (folder, folders)
            STRINGS_ADD(arena, options, "-I", *folder);
    }

    /* Lathe's cache of binaries and NVIDIA's go by the text and the options, so an option stands for the other inputs.
     * Where those are not all known, the clock makes it new each time. */
    Hash inputs = scan->hash, stamps = hash_of_stamps(scan_indirect_system_files(arena, scan));
    hash_add(&inputs, &stamps, sizeof stamps);
    if (!scan->is_complete)
        hash_add(&inputs, &(double){clock_seconds()}, sizeof(double));
    LIST_PUSH(arena, *options, arena_format(arena, "-DLATHE_HEADERS=0x%.16s", hash_hex(arena, inputs)));

    add_driver_options(arena, request, target, options);
    program->code_hash = scan->is_complete ? scan->meaning : inputs;
    return true;
}

const char *opencl_users_log(Arena *arena, const Program *program, const char *log) {
    static const char unnamed[] = "<kernel>:";
    const char *code = program->module.code.data, *directive = strstr(code, "#line 1 \"");
    long lines_before = 1;
    for (const char *at = code; at < directive; at++)
        lines_before += *at == '\n';

    Text text = {.arena = arena};
    for (const char *at = strstr(log, unnamed); at; at = strstr(log, unnamed)) {
        char *rest;
        long line = strtol(at + strlen(unnamed), &rest, 10) - lines_before;
        const char *file = line > 0 ? program->module.path : "<command line>";
        text_format(&text, "%.*s%s:%ld", (int)(at - log), log, file, MAX(line, 1));
        log = rest;
    }
    text_add(&text, log);
    return lines_without(arena, text_string(&text), "is a kernel, so overriding noinline");
}

static bool compile_for_types(Arena *arena, const CompileRequest *request, const Program *program, const char *clang,
                              Bytes *object, Error *err) {
    const char *folder = temporary_directory(arena, err), *log;
    if (!folder)
        return false;

    const char *source = path_join(arena, folder, "unit.cl"), *output = path_join(arena, folder, "unit.o");
    Command command = {0};
    STRINGS_ADD(arena, &command.argv, clang, "-x", "cl", "-cl-std=CL1.2", "-D__OPENCL_VERSION__=120",
                "-D__IMAGE_SUPPORT__=1", "-O0", "-g", "-w", "-c", "-o", output, source);
    Strings folders = request_search_path(arena, request);
    LIST_EACH (directory, folders)
        STRINGS_ADD(arena, &command.argv, "-I", *directory);
    LIST_EACH (option, request->options)
        if (starts_with(*option, "-cl-std="))
            LIST_PUSH(arena, command.argv, *option);

    if (!file_write_text(source, program->module.code.data, err) || !run_compiler(arena, request, command, &log, err))
        return false;
    return file_read(arena, output, LARGEST_OUTPUT_BYTES, object, err);
}

static DebugInfo *ask_clang(Arena *arena, const CompileRequest *request, const Program *program, Error *err) {
    const char *clang = clang_find(arena, err);
    if (!clang) {
        fail(err, STATUS_BAD_INPUT, "clang is not installed");
        return NULL;
    }

    Hash key = program->code_hash;
    hash_add_stamp(&key, clang);
    Bytes object;
    if (!cache_load(arena, "types", key, &object)) {
        if (!compile_for_types(arena, request, program, clang, &object, err))
            return NULL;
        cache_store("types", key, object.data, object.size_bytes);
    }
    return debug_info_open(arena, object);
}

typedef struct {
    Arena *arena;
    const CompileRequest *request;
    Program *program;
    bool has_asked;
    DebugInfo *debug;
} Describer;

/* NULL if clang cannot say. */
static const Type *own_type(Describer *describer, const char *kernel, size_t position) {
    Program *program = describer->program;
    if (!describer->has_asked && !describer->request->skip_signatures && !program->module.is_binary) {
        Error err = {0};
        describer->debug = ask_clang(describer->arena, describer->request, program, &err);
        if (!describer->debug)
            program->log = arena_format(describer->arena, "%snote: the layout of structs and typedefs is unknown: %s\n",
                                        program->log, err.message);
    }
    describer->has_asked = true;

    const DebugFunction *function = describer->debug ? debug_info_function(describer->debug, kernel) : NULL;
    if (!function)
        return NULL;
    Fields parameters = debug_function_parameters(describer->debug, function);
    return position < parameters.count ? parameters.items[position].type : NULL;
}

/* PoCL renames OpenCL's built-in functions by macros, which also catch a parameter or kernel such as `length`. */
static const char *as_written(const char *name) {
    return starts_with(name, "_cl_") ? name + strlen("_cl_") : name;
}

static const char *argument_text(Arena *arena, cl_kernel kernel, cl_uint index, cl_kernel_arg_info query) {
    char text[1024] = "";
    opencl.GetKernelArgInfo(kernel, index, query, sizeof text - 1, text, NULL);
    return arena_strdup(arena, as_written(text));
}

static cl_ulong argument_number(cl_kernel kernel, cl_uint index, cl_kernel_arg_info query) {
    cl_ulong value = 0;
    opencl.GetKernelArgInfo(kernel, index, query, sizeof value, &value, NULL);
    return value;
}

static const Type *pointee_type(Describer *describer, const KernelInfo *info, cl_uint index, const char *spelling) {
    const Type *spelled = type_from_spelling(describer->arena, spelling, true);
    bool is_pointer = spelled && spelled->kind == TYPE_POINTER;
    if (is_pointer && (spelled->element->kind != TYPE_VOID || equal(spelled->element->name, "void")))
        return spelled->element;

    const Type *own = own_type(describer, info->name, index);
    if (own && own->kind == TYPE_POINTER)
        return own->element;
    return is_pointer ? spelled->element : type_from_spelling(describer->arena, "void*", true)->element;
}

static const Type *pointer_type(Describer *describer, const KernelInfo *info, cl_kernel kernel, cl_uint index,
                                const char *spelling) {
    Arena *arena = describer->arena;
    cl_ulong space = argument_number(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
    cl_ulong qualifiers = argument_number(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER);
    bool is_constant = space == CL_KERNEL_ARG_ADDRESS_CONSTANT, is_local = space == CL_KERNEL_ARG_ADDRESS_LOCAL;
    Type *element = arena_copy(arena, pointee_type(describer, info, index, spelling), sizeof(Type));
    element->is_const |= is_constant || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);

    const char *prefix = is_local ? "__local" : "__global";
    if (is_constant)
        prefix = "__constant";
    else if (element->is_const)
        prefix = arena_format(arena, "%s const", prefix);
    const char *bare = element->name + (starts_with(element->name, "const ") ? strlen("const ") : 0);

    Type *pointer = NEW(arena, Type);
    *pointer = (Type){TYPE_POINTER, arena_format(arena, "%s %s *", prefix, bare), sizeof(uint64_t), .element = element,
                      .is_local = is_local};
    return pointer;
}

static const Type *parameter_type(Describer *describer, const KernelInfo *info, cl_kernel kernel, cl_uint index) {
    Arena *arena = describer->arena;
    const char *spelling = argument_text(arena, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
    cl_ulong access = argument_number(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    Type *type = NEW(arena, Type);

    if (starts_with(spelling, "image") && ends_with(spelling, "_t") && strchr("123", spelling[5])) {
        *type = (Type){TYPE_IMAGE, spelling, sizeof(cl_mem), access == CL_KERNEL_ARG_ACCESS_READ_ONLY,
                       .count = (size_t)(spelling[5] - '0')};
        return type;
    }
    if (equal(spelling, "sampler_t")) {
        *type = (Type){TYPE_SAMPLER, spelling, sizeof(cl_sampler)};
        return type;
    }
    if (ends_with(spelling, "*") ||
        argument_number(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER) != CL_KERNEL_ARG_ADDRESS_PRIVATE)
        return pointer_type(describer, info, kernel, index, spelling);

    const Type *known = type_from_spelling(arena, spelling, true);
    if (!known)
        known = own_type(describer, info->name, index);
    *type = (Type){TYPE_BYTES, spelling};
    return known ? known : type;
}

static bool describe_kernel(Describer *describer, OpenClDevice *device, cl_program handle, KernelInfo *info,
                            Error *err) {
    cl_int code;
    cl_kernel kernel = opencl.CreateKernel(handle, info->symbol, &code);
    if (!opencl_check(code, "create the kernel", err))
        return false;

    cl_uint count = 0;
    size_t required[3] = {0};
    opencl.GetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    opencl.GetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required,
                                  NULL);
    for (int axis = 0; axis < 3; axis++)
        info->required_block[axis] = (uint32_t)required[axis];
    opencl_kernel_usage(device, kernel, &info->usage);

    for (cl_uint i = 0; i < count; i++) {
        const char *name = argument_text(describer->arena, kernel, i, CL_KERNEL_ARG_NAME);
        LIST_PUSH(describer->arena, info->parameters,
                  (Field){*name ? name : NULL, parameter_type(describer, info, kernel, i)});
    }
    opencl.ReleaseKernel(kernel);
    return true;
}

bool opencl_describe(Arena *arena, Device *device, const Module *module, const CompileRequest *request,
                     Program *program, Error *err) {
    cl_program handle = opencl_module_program(module);
    size_t size_bytes = 0;
    opencl.GetProgramInfo(handle, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size_bytes);
    char *joined = arena_alloc(arena, size_bytes + 1);
    opencl.GetProgramInfo(handle, CL_PROGRAM_KERNEL_NAMES, size_bytes, joined, NULL);

    Strings names = split(arena, joined, ';');
    memset(&program->kernels, 0, sizeof program->kernels);
    LIST_EACH (name, names)
        if (**name)
            signature_add_kernel(arena, program, as_written(*name))->symbol = *name;
    if (!signature_select(arena, program, request->kernels, (Strings){0}, err))
        return false;

    Describer describer = {arena, request, program};
    LIST_EACH (kernel, program->kernels)
        if (!describe_kernel(&describer, opencl_device(device), handle, kernel, err))
            return false;

    bool wants_binary = request->wants_intermediate || device->info.is_gpu;
    return !wants_binary || opencl_program_binary(arena, handle, &program->intermediate, err);
}
