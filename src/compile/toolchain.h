/* What builds one language for one route. compile.c has the table of them. */
#ifndef LATHE_COMPILE_TOOLCHAIN_H
#define LATHE_COMPILE_TOOLCHAIN_H

#include "compile/scan.h"

/* Fills in the program's module and log, and as much of its signatures as is known before a driver loads it. The
 * request is normalized, and `scan` is its scan. */
typedef bool Toolchain(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                       Program *program, Error *err);

#endif
