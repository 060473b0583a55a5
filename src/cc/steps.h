/* What the steps of a build share. */
#ifndef LATHE_CC_STEPS_H
#define LATHE_CC_STEPS_H

#include "cc/build.h"

typedef struct {
    Arena *arena;
    const Invocation *invocation;
    const BuildListener *listener;
    const char *scratch;
    Strings include_options; /* for Coriander's plugins */
    Text printed;            /* by -E and -M */
} CcBuild;

/* tools.c */

/* Shows a command under -v. */
void cc_show_command(CcBuild *build, Strings argv);
/* `failure` is the error's message if the tool fails. What the tool prints is added to `printed`. */
bool cc_run_tool(CcBuild *build, Strings argv, const char *failure, Error *err);
/* Starts `argv` with the host's C++ compiler. */
bool cc_start_host_command(CcBuild *build, Strings *argv, Error *err);
/* A folder, such as "lib64", of Lathe's stand-in for a CUDA toolkit. */
const char *cc_toolkit_path(Arena *arena, const char *name);

/* compile_cuda.c and compile_host.c: `output` is the object or PTX file to make. */

bool cc_compile_cuda(CcBuild *build, const char *path, const char *output, Error *err);
bool cc_compile_host(CcBuild *build, const Input *source, const char *output, Error *err);

/* link.c: `inputs` are objects, libraries and options of the linker. */

bool cc_link_program(CcBuild *build, Strings inputs, const char *output, Error *err);
bool cc_make_archive(CcBuild *build, Strings inputs, const char *output, Error *err);
bool cc_link_device_code(CcBuild *build, const char *output, Error *err);

#endif
