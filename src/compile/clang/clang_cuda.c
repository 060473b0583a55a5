/* The passes. The device pass stops at the unoptimised IR, which is corrected before a second run of clang goes on. */
#include "compile/clang/clang_cuda.h"

#include "compile/clang/float_conversions.h"
#include "compile/clang/ir_workarounds.h"
#include "compile/clang/launch_blocks.h"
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

static const char *emit_device_ir(Arena *arena, ClangRun run, bool has_wide_helpers, ClangOutput *output, Error *err) {
    run.output_flags = (Strings){0};
    STRINGS_ADD(arena, &run.output_flags, "-Xclang", "-disable-llvm-passes", SATURATING_CONVERSIONS_FLAG);
    if (has_wide_helpers)
        STRINGS_ADD(arena, &run.code_flags, "-D__LATHE_WIDE_HELPERS__");

    const char *ir = emit_ir(arena, &run, output, err);
    if (!ir)
        return NULL;

    int version = clang_major_version(arena, run.clang);
    return correct_device_ir(arena, convert_floats_as_nvcc(arena, ir), version, has_wide_helpers);
}

static const char *generate_ptx(Arena *arena, ClangRun *run, const char *ir, ClangOutput *output, Error *err) {
    const char *path = path_join(arena, run->scratch, "device.ptx");
    Strings flags = {0};
    STRINGS_ADD(arena, &flags, "-cc1", "-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_70", "-target-feature",
                "+ptx63", "-O3", "-vectorize-loops", "-vectorize-slp", "-fno-verbose-asm", "-no-integrated-as",
                "-fno-dwarf-directory-asm", "-mllvm",
                run->request->disables_fma ? "-nvptx-fma-level=0" : "-nvptx-fma-level=2", "-S", "-o", path);

    /* These two split vector loads and hide strides from the driver's compiler, which unrolls for itself. */
    STRINGS_ADD(arena, &flags, "-mllvm", "-unroll-runtime=false", "-mllvm", "-simplifycfg-sink-common=false");
    /* After `if (lane == 0) x = v;` the other lanes must load x later, not in an `else` of the optimiser's making. */
    STRINGS_ADD(arena, &flags, "-mllvm", "-enable-load-pre=false");
    if (run->request->unrolling_limit)
        STRINGS_ADD(arena, &flags, "-mllvm",
                    arena_format(arena, "-pragma-unroll-threshold=%d", run->request->unrolling_limit));

    if (!clang_run_on_ir(arena, run, ir, flags, output, err))
        return NULL;
    return file_read_text(arena, path, CLANG_LARGEST_OUTPUT_BYTES, err);
}

static const char *compile_to_ptx(Arena *arena, ClangRun *run, bool has_wide_helpers, ClangOutput *output, Error *err) {
    const char *ir = emit_device_ir(arena, *run, has_wide_helpers, output, err);
    const char *ptx = ir ? generate_ptx(arena, run, ir, output, err) : NULL;
    if (!ptx)
        return NULL;

    Map merged_lines = find_merged_stores(arena, ptx);
    if (!merged_lines.count)
        return ptx;
    return generate_ptx(arena, run, keep_stores_on_lines(arena, ir, &merged_lines), output, err);
}

bool clang_cuda_ptx(Arena *arena, const ClangCuda *request, ClangOutput *output, Error *err) {
    ClangRun run;
    *output = (ClangOutput){.log = ""};
    if (!clang_run_start(arena, request, CLANG_DEVICE_PASS, &run, err))
        return false;
    STRINGS_ADD(arena, &run.code_flags, "-O3", "-gline-directives-only");

    /* Lanes often pass a shuffle a variable that only one of them has set. Clang would take that for undefined
     * behaviour, and have all lanes run the branch that sets it. */
    int version = clang_major_version(arena, run.clang);
    STRINGS_ADD(arena, &run.code_flags, "-Xclang",
                version == 14 ? "-disable-noundef-analysis" : "-no-enable-noundef-analysis");

    /* Where the back end crashes, the likely cause is 128-bit arithmetic. */
    const char *written = compile_to_ptx(arena, &run, false, output, err);
    if (!written && run.has_crashed)
        written = compile_to_ptx(arena, &run, true, output, err);
    if (!written)
        return false;

    Text ptx = {.arena = arena};
    ptx_write_stamp(&ptx, request->arch, request->is_relocatable);
    correct_clang_ptx(&ptx, lower_mbarriers(arena, written));
    output->ptx = (Bytes){ptx.data, ptx.length};
    return true;
}

/* Only the optimiser makes constants of launches' blocks. These options do not survive a stop at the IR. */
static bool may_record_blocks(Strings host_options) {
    bool is_optimised = false;
    LIST_EACH (option, host_options) {
        if (starts_with(*option, "-flto") || starts_with(*option, "-fprofile-") || equal(*option, "--coverage") ||
            equal(*option, "-gsplit-dwarf"))
            return false;
        if (starts_with(*option, "-O"))
            is_optimised = !equal(*option, "-O0");
    }
    return is_optimised;
}

static bool compile_object_through_ir(Arena *arena, ClangRun *run, const char *object_path, ClangOutput *output,
                                      Error *err) {
    const ClangCuda *request = run->request;
    const char *ir = emit_ir(arena, run, output, err);
    if (!ir)
        return false;

    if (may_record_blocks(request->host_options))
        ir = record_launch_blocks(arena, ir);
    if (request->is_relocatable) {
        const PtxModule *module = ptx_parse(arena, output->ptx.data, request->path, err);
        if (!module)
            return false;
        ir = expose_device_symbols(arena, ir, module);
    }

    /* The IR is optimised and instrumented already, so of the host's options only code generation still counts. */
    Strings flags = {0};
    strings_add_all(arena, &flags, request->host_options);
    STRINGS_ADD(arena, &flags, "-Xclang", "-disable-llvm-passes", "-w", "-fPIC", "-c", "-o", object_path);
    return clang_run_on_ir(arena, run, ir, flags, output, err);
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
    if (request->is_relocatable || may_record_blocks(request->host_options))
        return compile_object_through_ir(arena, &run, object_path, output, err);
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
