/* Runs one launch of a case under an existing tool: compute-sanitizer, ncu and cuda-gdb on the CUDA driver, and
 * Oclgrind elsewhere. The tool starts `lathe run --once --in-process` on a copy of the case. */
#ifndef LATHE_RUNNER_SANITIZERS_H
#define LATHE_RUNNER_SANITIZERS_H

#include "runner/runner.h"

typedef struct {
    const Case *subject;
    Strings options; /* for the tool */
} ToolRequest;

typedef enum { TOOL_PROFILER, TOOL_DEBUGGER } Tool;

/* Adds what the sanitizer found to a prepared trial, and returns whether that is still ok. The trial fails too if the
 * tool is missing, or could not run the case. */
bool trial_sanitize(Arena *arena, Runner *runner, Trial *trial, const ToolRequest *request);
/* The tool gets this process's terminal. */
bool tool_take_over(Arena *arena, Runner *runner, Tool tool, const ToolRequest *request, int *exit_code, Error *err);
/* Runs the case under ncu, and returns what that printed; or NULL. */
const char *tool_profile(Arena *arena, Runner *runner, const ToolRequest *request, Error *err);

#endif
