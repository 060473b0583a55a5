/* `lathe cc` and `cocl`: nvcc's command line, for any OpenCL device. */
#include <stdio.h>

#include "cc/build.h"
#include "cli/command.h"

static const Option options[] = {
    {0, 'o', "output-file", "FILE", "the output; a.out by default"},
    {1, 'c', "compile", NULL, "make object files and do not link"},
    {2, 'g', "debug", NULL, "make host code debuggable"},
    {3, 'O', "optimize", "LEVEL", "optimise host code; device code always is"},
    {4, 'D', "define-macro", "NAME[=VALUE]", "define a macro"},
    {5, 'I', "include-path", "FOLDER", "look for headers here"},
    {6, 'L', "library-path", "FOLDER", "look for libraries here"},
    {7, 'l', "library", "NAME", "link a library; cudart, cuda and cublas are always there"},
    {8, 0, "shared", NULL, "make a shared library"},
    {9, 0, "lib", NULL, "make a static library"},
    {10, 0, "ptx", NULL, "write the device code, for cuModuleLoad"},
    {11, 0, "std", "STANDARD", "c++11, c++14, c++17 (the default) or c++20"},
    {12, 0, "gpu-architecture", "sm_NN", "set __CUDA_ARCH__, which is 700 unless this is higher"},
    {13, 0, "relocatable-device-code", "true", "let files use each other's device functions and variables"},
    {14, 0, "fmad", "false", "do not fuse products and sums"},
    {15, 0, "use_fast_math", NULL, "use the approximate sinf, expf, logf and their kin; implies -ftz=true"},
    {16, 0, "compiler-options", "LIST", "options for the host's compiler; also -Xcompiler"},
    {17, 0, "linker-options", "LIST", "options for the linker; also -Xlinker"},
    {18, 0, "clang-home", "FOLDER", "use this installation of clang"},
    {19, 0, "save-temps", NULL, "keep the preprocessed source, the PTX, each kernel's OpenCL and the objects"},
    {20, 0, "run", NULL, "run the program once it is built"},
    {21, 'v', "verbose", NULL, "show each step's command"},
};

static const OptionTable table = {"Options", options, COUNT(options)};

static void show_diagnostics(const char *text) {
    fputs(text, stderr);
}

static void show_warning(const char *text) {
    warn("%s", text);
}

static void show_output(const char *text) {
    fputs(text, stdout);
}

static int run_program(Arena *arena, const char *path, Strings arguments, Error *err) {
    Command command = {0};
    STRINGS_ADD(arena, &command.argv, path_absolute(arena, path));
    strings_add_all(arena, &command.argv, arguments);

    Outcome outcome;
    if (!process_hand_over(arena, command, &outcome, err))
        return err->status;
    return outcome.exit_code;
}

/* Makefiles look for the release number, and CMake for the words that nvcc's own output starts with. */
static void print_version(void) {
    puts("lathe cc " LATHE_VERSION ", for OpenCL devices");
    puts("Takes the command line of nvcc: NVIDIA (R) Cuda compiler driver");
    puts("Compatible with the Cuda compilation tools, release 11.8, V11.8.0");
}

static int run(Arena *arena, const CommandLine *line, Error *err) {
    static const BuildListener listener = {show_diagnostics, show_warning, show_output};
    if (line->words.count == 1 && equal(line->words.items[0], "-h")) {
        extern const CliCommand cc_command;
        command_print_help(&cc_command);
        return STATUS_OK;
    }

    /* CMake asks for the settings with -v and a file that does not exist. */
    Invocation invocation;
    bool is_valid = invocation_parse(arena, line->words, &invocation, err);
    if (invocation.is_verbose)
        show_diagnostics(cc_describe_toolkit(arena));
    if (!is_valid)
        return err->status;

    if (invocation.goal == GOAL_VERSION) {
        print_version();
        return STATUS_OK;
    }

    const char *program = NULL;
    if (!cc_build(arena, &invocation, &listener, &program, err))
        return err->status;
    if (program && invocation.runs_program)
        return run_program(arena, program, invocation.run_arguments, err);
    return STATUS_OK;
}

const CliCommand cc_command = {
    .name = "cc",
    .second_name = "cocl",
    .usage = "[OPTION...] FILE...",
    .summary = "Compile a CUDA program for any OpenCL 1.2 device",
    .details = "It takes nvcc's other common options too, so `make NVCC=cocl` works.\n\n"
               "Example:\n  lathe cc -O2 -o saxpy saxpy.cu && LATHE_TRACE=1 ./saxpy",
    .tables = (const OptionTable *const[]){&table, NULL},
    .parses_itself = true,
    .run = run,
};
