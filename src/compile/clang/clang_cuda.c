/* The passes. Each is one run of clang, unless a workaround has to edit its IR; then it is two. */
#include "compile/clang/clang_cuda.h"

#include "compile/clang/constant_conversions.h"
#include "compile/clang/ir_workarounds.h"
#include "compile/clang/mbarrier.h"
#include "compile/clang/merged_stores.h"
#include "compile/clang/ptx_workarounds.h"
#include "compile/clang/run.h"
#include "ptx/stamp.h"

bool clang_cuda_preprocess(Arena *arena, const ClangCuda *request, ClangPass pass, Bytes *text, Error *err) {
    ClangRun run;
    if (!clang_run_start(arena, request, pass, &run, err))
        return false;

    Command command = clang_run_command(arena, &run);
    STRINGS_ADD(arena, &command.argv, "-E", "-o", "-", request->path);
    Outcome outcome;
    if (!process_run(arena, &command, &outcome, err))
        return false;

    *text = outcome.output;
    return !outcome.exit_code || fail(err, STATUS_COMPILE_FAILED, "%s", outcome.errors.data);
}

/* Runs the pass as far as its IR. */
static const char *emit_ir(Arena *arena, ClangRun *run, ClangOutput *output, Error *err) {
    const char *path = path_join(arena, run->scratch, "emitted.ll");
    STRINGS_ADD(arena, &run->output_flags, "-S", "-emit-llvm", "-o", path);
    if (!clang_run(arena, run, output, err))
        return NULL;
    return file_read_text(arena, path, CLANG_LARGEST_OUTPUT_BYTES, err);
}

/* The first two optimisations that this turns off split vector loads and hide strides from the driver's compiler, which
 * unrolls for itself. */
static void add_optimizer_flags(Arena *arena, Strings *flags) {
    STRINGS_ADD(arena, flags, "-mllvm", "-unroll-runtime=false", "-mllvm", "-simplifycfg-sink-common=false");

    /* After `if (lane == 0) x = v;` the other lanes must load x later, and not in an `else` of the optimiser's making.
     */
    STRINGS_ADD(arena, flags, "-mllvm", "-enable-load-pre=false");
}

/* Writes the PTX again if the IR needs correcting. After a crash, the likely cause is 128-bit arithmetic, or a
 * pointer's initial value. */
static bool compile_corrected_ir(Arena *arena, ClangRun run, const Map *merged_lines, const char *ptx_path,
                                 ClangOutput *output, Error *err) {
    bool follows_crash = run.has_crashed;
    run.output_flags = (Strings){0};
    STRINGS_ADD(arena, &run.output_flags, "-Xclang", "-disable-llvm-passes", SATURATING_CONVERSIONS_FLAG);
    if (follows_crash)
        STRINGS_ADD(arena, &run.code_flags, "-D__LATHE_WIDE_HELPERS__");

    ClangOutput first_output = *output;
    const char *ir = emit_ir(arena, &run, output, err);
    if (!ir)
        return false;

    bool has_folded;
    ir = fold_constant_conversions(arena, ir, &has_folded);
    const char *corrected = correct_device_ir(arena, ir, follows_crash);
    if (!corrected && !has_folded && !merged_lines->count) {
        *output = first_output;
        return !follows_crash;
    }
    ir = keep_stores_on_lines(arena, corrected ? corrected : ir, merged_lines);

    Strings flags = {0};
    STRINGS_ADD(arena, &flags, "-cc1", "-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_70", "-target-feature",
                "+ptx63", "-O3", "-vectorize-loops", "-vectorize-slp", "-fno-verbose-asm", "-no-integrated-as",
                "-fno-dwarf-directory-asm", "-mllvm",
                run.request->disables_fma ? "-nvptx-fma-level=0" : "-nvptx-fma-level=2", "-S", "-o", ptx_path);
    add_optimizer_flags(arena, &flags);
    return clang_run_on_ir(arena, &run, ir, flags, output, err);
}

bool clang_cuda_ptx(Arena *arena, const ClangCuda *request, ClangOutput *output, Error *err) {
    ClangRun run;
    *output = (ClangOutput){.log = ""};
    if (!clang_run_start(arena, request, CLANG_DEVICE_PASS, &run, err))
        return false;

    const char *path = path_join(arena, run.scratch, "device.ptx");
    STRINGS_ADD(arena, &run.code_flags, "-O3", "-gline-directives-only");

    /* Lanes often pass a shuffle a variable that only one of them has set. Clang would take that for undefined
     * behaviour, and have all lanes run the branch that sets it. */
    int version = clang_major_version(arena, run.clang);
    STRINGS_ADD(arena, &run.code_flags, "-Xclang",
                version == 14 ? "-disable-noundef-analysis" : "-no-enable-noundef-analysis");

    add_optimizer_flags(arena, &run.output_flags);
    STRINGS_ADD(arena, &run.output_flags, "-S", "-o", path);
    if (!clang_run(arena, &run, output, err) && !run.has_crashed)
        return false;

    const char *first_ptx = run.has_crashed ? "" : file_read_text(arena, path, CLANG_LARGEST_OUTPUT_BYTES, err);
    if (!first_ptx)
        return false;

    Map merged_lines = find_merged_stores(arena, first_ptx);
    bool may_need_correcting = run.has_crashed || merged_lines.count || has_narrow_conversion(first_ptx) ||
                               names_unfit_float(arena, output->dependencies) ||
                               (version < 17 && has_unnamed_namespace(arena, output->dependencies));
    if (may_need_correcting && !compile_corrected_ir(arena, run, &merged_lines, path, output, err))
        return false;

    Bytes written;
    if (!file_read(arena, path, CLANG_LARGEST_OUTPUT_BYTES, &written, err))
        return false;
    Text ptx = {.arena = arena};
    ptx_write_stamp(&ptx, request->arch, request->is_relocatable);
    correct_clang_ptx(&ptx, lower_mbarriers(arena, written.data));
    output->ptx = (Bytes){ptx.data, ptx.length};
    return true;
}

static bool compile_relocatable_object(Arena *arena, ClangRun *run, const char *object_path, ClangOutput *output,
                                       Error *err) {
    const PtxModule *module = ptx_parse(arena, output->ptx.data, run->request->path, err);
    const char *ir = module ? emit_ir(arena, run, output, err) : NULL;
    if (!ir)
        return false;

    /* The IR is optimised and instrumented already, so of the host's options only code generation still counts. */
    Strings flags = {0};
    strings_add_all(arena, &flags, run->request->host_options);
    STRINGS_ADD(arena, &flags, "-Xclang", "-disable-llvm-passes", "-w", "-fPIC", "-c", "-o", object_path);
    return clang_run_on_ir(arena, run, expose_device_symbols(arena, ir, module), flags, output, err);
}

bool clang_cuda_object(Arena *arena, const ClangCuda *request, Bytes ptx, const char *object_path, ClangOutput *output,
                       Error *err) {
    ClangRun run;
    *output = (ClangOutput){.ptx = ptx, .log = ""};
    if (!clang_run_start(arena, request, CLANG_HOST_PASS, &run, err))
        return false;

    /* The image has no length field, and only some versions of clang end it with a NUL. */
    const char *image = path_join(arena, run.scratch, "device.image");
    if (!file_write(image, ptx.data, ptx.size_bytes + 1, err))
        return false;

    STRINGS_ADD(arena, &run.code_flags, "-fPIC");
    STRINGS_ADD(arena, &run.output_flags, "-Xclang", "-fcuda-include-gpubinary", "-Xclang", image);
    if (request->is_relocatable)
        return compile_relocatable_object(arena, &run, object_path, output, err);
    STRINGS_ADD(arena, &run.output_flags, "-c", "-o", object_path);
    return clang_run(arena, &run, output, err);
}

bool clang_cuda_debug_object(Arena *arena, const ClangCuda *request, const char *object_path, ClangOutput *output,
                             Error *err) {
    ClangRun run;
    *output = (ClangOutput){.log = ""};
    if (!clang_run_start(arena, request, CLANG_HOST_PASS, &run, err))
        return false;

    STRINGS_ADD(arena, &run.code_flags, "-O0", "-g", "-fstandalone-debug");
    STRINGS_ADD(arena, &run.output_flags, "-w", "-c", "-o", object_path);
    return clang_run(arena, &run, output, err);
}
