/* What a case launches, and the sources that have to be built for it. Nothing here needs an open device. */
#ifndef LATHE_PLAN_CODE_H
#define LATHE_PLAN_CODE_H

#include "compile/host/host.h"
#include "plan/scope.h"

typedef struct {
    CompileRequest request;
    Program program;
    Module *module;
} Unit;

typedef struct {
    const char *place; /* of its own keys, or NULL */
    const char *name;
    Unit *unit;
    size_t kernel_index; /* in the unit's request */
    HostFunction *host;  /* instead of a kernel */
    Fields parameters;
    const KernelInfo *info;
    Kernel *kernel;
    LaunchShape shape;
    Packed *values; /* for each parameter */
    KernelArg *args;
} Launch;

typedef struct {
    LIST(Unit *) units;
    LIST(Launch) launches;
} Code;

typedef struct {
    const char *path;
    const char *function; /* or NULL */
    bool is_host_launch;
} Origin;

/* The file of a scope, or of its first launch. `prefers_opencl` picks among a pair of sources. */
bool code_origin(Arena *arena, const Case *subject, const char *scope, bool prefers_opencl, Origin *origin, Error *err);
bool origin_is_cuda(Origin origin);
/* With `as_host`, the scope's source holds a host function rather than kernels. */
bool code_plan(Names *names, bool prefers_opencl, bool as_host, Code *code, Error *err);
/* Adds the files that it read to the names' dependencies, and the compilers' output to the log. */
bool code_compile(Names *names, Code *code, Text *log, Error *err);
Hash code_hash(const Code *code);
/* With `early`, conditions that use names which are not yet known are passed over. */
bool check_requirements(Names *names, bool early, Error *err);
/* Once the names have their types: that the macros which the code was built with still have those values. */
bool check_derived_macros(Names *names, const Code *code, Error *err);

#endif
