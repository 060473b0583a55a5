/* NVRTC, by way of `lathe cc`, so the machine that runs the program needs clang too. The PTX is for Lathe's runtime
 * alone, and a "cubin" is the same PTX. */
#ifndef __NVRTC_H__
#define __NVRTC_H__

#include <stddef.h>

#include "host_defines.h"

/* clang-format off */
#define __LATHE_NVRTC_ERRORS(X) \
    X(OUT_OF_MEMORY) X(PROGRAM_CREATION_FAILURE) X(INVALID_INPUT) X(INVALID_PROGRAM) X(INVALID_OPTION) X(COMPILATION) \
    X(BUILTIN_OPERATION_FAILURE) X(NO_NAME_EXPRESSIONS_AFTER_COMPILATION) X(NO_LOWERED_NAMES_BEFORE_COMPILATION) \
    X(NAME_EXPRESSION_NOT_VALID) X(INTERNAL_ERROR)
/* clang-format on */
#define __LATHE_NVRTC_ERROR(name) NVRTC_ERROR_##name,

typedef enum { NVRTC_SUCCESS, __LATHE_NVRTC_ERRORS(__LATHE_NVRTC_ERROR) } nvrtcResult;
typedef struct _nvrtcProgram *nvrtcProgram;

#pragma GCC visibility push(default)
__LATHE_BEGIN_C

const char *nvrtcGetErrorString(nvrtcResult result);
nvrtcResult nvrtcVersion(int *major, int *minor);
nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names);
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program);
nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *expression);
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options);
nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *expression, const char **name);
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size);
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *text);
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size);
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *text);
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size);
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *text);

__LATHE_END_C
#pragma GCC visibility pop

#endif
