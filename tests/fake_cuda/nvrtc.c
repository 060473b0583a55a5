/* NVRTC, by clang with Lathe's CUDA headers. A debug build for a virtual architecture, which is how Lathe asks for the
 * parameters' types, gives the DWARF of clang's host pass as the debug sections of a PTX text. */
#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/cuda/compilers.h"
#include "fake.h"

enum { NVRTC_ERROR_COMPILATION = 6, NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID = 10 };

typedef struct {
    Arena arena;
    const char *source, *name;
    Strings headers, header_names, expressions;
    CudaOutput output;
} FakeProgram;

static const char *copy_text(Arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text));
}

/* Before precompiled headers, which Lathe would ask for. */
EXPORTED(int, nvrtcVersion, (int *major, int *minor)) {
    *major = 12;
    *minor = 4;
    return 0;
}

EXPORTED(const char *, nvrtcGetErrorString, (int code)) {
    return code ? "an error of the stand-in NVRTC" : "NVRTC_SUCCESS";
}

EXPORTED(int, nvrtcCreateProgram,
         (FakeProgram * *program, const char *source, const char *name, int header_count, const char *const *headers,
          const char *const *header_names)) {
    Arena first = {0};
    *program = NEW(&first, FakeProgram);
    (*program)->arena = first;

    Arena *arena = &(*program)->arena;
    (*program)->source = copy_text(arena, source);
    (*program)->name = copy_text(arena, name ? name : "default_program");
    (*program)->output.log = "";
    for (int i = 0; i < header_count; i++) {
        LIST_PUSH(arena, (*program)->headers, copy_text(arena, headers[i]));
        LIST_PUSH(arena, (*program)->header_names, copy_text(arena, header_names[i]));
    }
    return 0;
}

EXPORTED(int, nvrtcDestroyProgram, (FakeProgram * *program)) {
    Arena arena = (*program)->arena;
    arena_free(&arena);
    *program = NULL;
    return 0;
}

EXPORTED(int, nvrtcAddNameExpression, (FakeProgram * program, const char *expression)) {
    LIST_PUSH(&program->arena, program->expressions, copy_text(&program->arena, expression));
    return 0;
}

/* What follows either spelling of an option, or NULL. */
static const char *option_value(const char *option, const char *long_prefix, const char *short_prefix) {
    if (starts_with(option, long_prefix))
        return option + strlen(long_prefix);
    return starts_with(option, short_prefix) ? option + strlen(short_prefix) : NULL;
}

/* Options that do not change what a kernel computes are dropped. */
static void read_option(Arena *arena, const char *option, CompileRequest *request) {
    const char *arch = option_value(option, "--gpu-architecture=", "-arch=");
    const char *standard = option_value(option, "--std=", "-std=");
    const char *define = option_value(option, "--define-macro=", "-D");
    const char *folder = option_value(option, "--include-path=", "-I");
    const char *include = option_value(option, "--pre-include=", "-include=");

    if (arch)
        request->arch = arch;
    else if (standard)
        request->standard = standard;
    else if (define)
        LIST_PUSH(arena, request->defines, define);
    else if (folder && !ends_with(folder, "share/lathe/nvrtc")) /* clang has the real standard headers */
        LIST_PUSH(arena, request->include_dirs, folder);
    else if (include)
        LIST_PUSH(arena, request->includes, include);
    else if (strstr(option, "fmad=") || strstr(option, "use_fast_math"))
        LIST_PUSH(arena, request->options, option);
    else if (equal(option, "--device-debug") || equal(option, "-G"))
        request->debug = true;
}

static bool write_sources(FakeProgram *program, const char *folder, CompileRequest *request, Error *err) {
    Arena *arena = &program->arena;
    for (size_t i = 0; i < program->headers.count; i++) {
        const char *path = path_join(arena, folder, program->header_names.items[i]);
        if (!make_directories(path_directory(arena, path), err) ||
            !file_write_text(path, program->headers.items[i], err))
            return false;
    }

    LIST_PUSH(arena, request->include_dirs, folder);
    LIST_PUSH(arena, request->include_dirs, path_directory(arena, path_absolute(arena, program->name)));
    request->path = path_join(arena, folder, "program.cu");
    return file_write_text(request->path, arena_format(arena, "#line 1 \"%s\"\n%s", program->name, program->source),
                           err);
}

static void add_debug_sections(Elf *elf, Text *ptx) {
    size_t names;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        const char *name = elf_strptr(elf, names, gelf_getshdr(section, &header)->sh_name);
        const Elf_Data *data = elf_getdata(section, NULL);
        if (!starts_with(name, ".debug_") || !data)
            continue;

        text_format(ptx, ".section %s\n{\n", name);
        for (size_t i = 0; i < data->d_size; i++)
            text_format(ptx, ".b8 %u\n", ((const unsigned char *)data->d_buf)[i]);
        text_add(ptx, "}\n");
    }
}

/* An object file's DWARF is wrong until it is relocated, which libdwfl does in memory. */
static bool write_debug_ptx(FakeProgram *program, const char *folder, Error *err) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    const char *path = path_join(&program->arena, folder, "types.o");
    if (!file_write(path, program->output.debug_elf.data, program->output.debug_elf.size_bytes, err))
        return false;

    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_offline(session, "types", path, -1);
    dwfl_report_end(session, NULL, NULL);
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);

    Text ptx = {.arena = &program->arena};
    if (dwarf)
        add_debug_sections(dwarf_getelf(dwarf), &ptx);
    program->output.ptx = (Bytes){text_string(&ptx), ptx.length};
    dwfl_end(session);
    return true;
}

static bool compile(FakeProgram *program, CompileRequest *request, Error *err) {
    Arena *arena = &program->arena;
    const char *folder = temporary_directory(arena, err);
    if (!folder || !write_sources(program, folder, request, err))
        return false;

    bool wants_cubin = request->arch && starts_with(request->arch, "sm_");
    CudaJob job = {.expressions = program->expressions, .for_types = request->debug && !wants_cubin};
    if (job.for_types)
        LIST_PUSH(arena, request->options, "-gdwarf-4"); /* version 5 has sections that NVRTC does not write */

    CompileRequest normal;
    job.request = &normal;
    if (!request_normalize(arena, request, &normal, err) || !clang_compile(arena, &job, &program->output, err))
        return false;

    if (job.for_types)
        return write_debug_ptx(program, folder, err);
    if (!wants_cubin)
        return true;

    const PtxModule *ptx = ptx_parse(arena, program->output.ptx.data, program->name, err);
    if (ptx)
        program->output.cubin = cubin_of_ptx(arena, program->output.ptx.data, ptx);
    return ptx != NULL;
}

EXPORTED(int, nvrtcCompileProgram, (FakeProgram * program, int option_count, const char *const *options)) {
    CompileRequest request = {.language = LANGUAGE_CUDA};
    for (int i = 0; i < option_count; i++)
        read_option(&program->arena, options[i], &request);

    Error err;
    int code = call_scripted(__func__);
    if (code || compile(program, &request, &err))
        return code;

    CudaOutput *output = &program->output;
    if (output->expression_failed)
        output->log = replace_all(&program->arena, output->log, "<kernel name>", "__nv_name_map");
    else if (!*output->log)
        output->log = copy_text(&program->arena, err.message);
    return NVRTC_ERROR_COMPILATION;
}

EXPORTED(int, nvrtcGetLoweredName, (FakeProgram * program, const char *expression, const char **symbol)) {
    for (size_t i = 0; i < program->output.symbols.count; i++)
        if (equal(program->expressions.items[i], expression)) {
            *symbol = program->output.symbols.items[i];
            return 0;
        }
    return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
}

/* A text's size counts its NUL. */
static Bytes terminated(const char *text) {
    return text ? (Bytes){text, strlen(text) + 1} : (Bytes){"", 1};
}

static int give_size(Bytes bytes, size_t *size_bytes) {
    *size_bytes = bytes.size_bytes;
    return 0;
}

static int give_bytes(Bytes bytes, char *to) {
    if (bytes.size_bytes)
        memcpy(to, bytes.data, bytes.size_bytes);
    return 0;
}

EXPORTED(int, nvrtcGetProgramLogSize, (FakeProgram * program, size_t *size_bytes)) {
    return give_size(terminated(program->output.log), size_bytes);
}

EXPORTED(int, nvrtcGetProgramLog, (FakeProgram * program, char *log)) {
    return give_bytes(terminated(program->output.log), log);
}

EXPORTED(int, nvrtcGetPTXSize, (FakeProgram * program, size_t *size_bytes)) {
    return give_size(terminated(program->output.ptx.data), size_bytes);
}

EXPORTED(int, nvrtcGetPTX, (FakeProgram * program, char *ptx)) {
    return give_bytes(terminated(program->output.ptx.data), ptx);
}

EXPORTED(int, nvrtcGetCUBINSize, (FakeProgram * program, size_t *size_bytes)) {
    return give_size(program->output.cubin, size_bytes);
}

EXPORTED(int, nvrtcGetCUBIN, (FakeProgram * program, char *cubin)) {
    return give_bytes(program->output.cubin, cubin);
}
