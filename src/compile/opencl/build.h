/* OpenCL C, which only a device's driver can build. */
#ifndef LATHE_COMPILE_OPENCL_BUILD_H
#define LATHE_COMPILE_OPENCL_BUILD_H

#include "compile/toolchain.h"

/* Fills in the text and the options that the driver is to get. */
Toolchain opencl_prepare;
/* NVIDIA's driver ignores #line, and warns of every kernel for something that it did itself. This corrects both. */
const char *opencl_users_log(Arena *arena, const Program *program, const char *log);
/* Fills in the kernels that are asked for, from the loaded module. */
bool opencl_describe(Arena *arena, Device *device, const Module *module, const CompileRequest *request,
                     Program *program, Error *err);

#endif
