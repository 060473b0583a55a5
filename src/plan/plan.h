/* A plan is a case with everything worked out: code, steps, buffers, settings and what counts as right. Only this
 * folder reads the case's tree, and nothing in it opens a device.
 *
 * Planning has two phases, with the build between them. Macros and conditions must be known before the build, and the
 * arguments can be bound only after it, once the signatures give their types:
 *
 *     plan_open, plan_check_values, plan_before_build, plan_compile, plan_after_build
 *
 * A reference and a checker have plans of their own, whose names lead back to those of the case's plan. */
#ifndef LATHE_PLAN_PLAN_H
#define LATHE_PLAN_PLAN_H

#include "compile/host/host.h"
#include "memory/draws.h"
#include "plan/scope.h"

enum { MOST_QUEUES = 32, MOST_SAMPLES = 1000000 };

/* One source file, built once for all of its kernels or for one host function. */
typedef struct {
    CompileRequest request;
    Program program;
    HostFunction *host; /* instead of the program */
    Module *module;     /* the worker's, once loaded */
} Unit;

/* A kernel or a host function, with its arguments. */
typedef struct {
    const char *place; /* of its own keys in the case, or NULL */
    const char *name;
    size_t step_index;
    Unit *unit;
    size_t kernel_index; /* in the unit's request */
    HostFunction *host;  /* instead of a kernel */
    Fields parameters;
    const KernelInfo *info;
    LaunchShape shape;
    Packed *values;           /* for each parameter */
    const char **bound_names; /* the name that each takes its value from */

    /* The worker's. */
    Kernel *kernel;
    KernelArg *args;
} Launch;

typedef struct {
    Link from, to; /* a fill has no `from` */
    size_t size_bytes;
    uint64_t pattern; /* of a fill */
    size_t pattern_bytes;
} Transfer;

typedef enum { STEP_LAUNCH, STEP_HOST_CALL, STEP_COPY, STEP_FILL } StepKind;

/* Steps on one queue run in order. Steps on different queues are ordered only by `predecessors`. */
typedef struct {
    StepKind kind;
    const char *place; /* in the case's list, or NULL where it has none */
    const char *name;  /* or NULL */
    unsigned queue;
    LIST(size_t) predecessors; /* earlier steps, by index */
    Launch *launch;            /* STEP_LAUNCH and STEP_HOST_CALL */
    Transfer transfer;         /* STEP_COPY and STEP_FILL */
} Step;

typedef struct {
    uint64_t samples; /* 0: until the figure is stable */
    uint64_t repeat;
    double timeout_seconds; /* for one step; 0: no limit */
    double python_seconds;  /* the limit for one call of a Python reference; 0: none */
    double flops, bytes;    /* the work of one run; negative where the case does not say */
    bool is_cold;           /* clear the cache before each sample */
    bool states_cache;
    bool states_arch;
    bool is_capture;
} Settings;

/* A file, and the function in it. */
typedef struct {
    const char *path;
    const char *function; /* or NULL */
    bool is_host_launch;
    bool states_cuda, states_opencl; /* by a key such as `source: {opencl: FILE}` */
} Origin;

typedef struct {
    Buffer *buffer;
    Buffer *values;
} Expected;

/* What the case says is right. Tolerances and conditions stand in each buffer. */
typedef struct {
    LIST(Expected) expected;
    bool has_reference;
    Origin reference;
    bool reference_is_function; /* the case says so; otherwise only the compiler knows */
    bool reference_has_arguments;
    bool has_checker;
    bool checker_takes_device_memory;
    const char *original; /* the case file of a capture's own kernel, or NULL */

    bool has_precision;
    Scalar precision; /* the narrowest type that the kernel may compute in */

    bool is_quick;
    bool varies_all;        /* floats from files and lists are drawn anew too */
    DrawKind stated_draw;   /* of the inputs that are timed */
    unsigned skipped_draws; /* a bit for each DrawKind */
    Thresholds thresholds;  /* those that the case states */
    double budget_seconds;  /* for the further draws */
    bool states_budget;
} Expectations;

typedef struct {
    const Buffer *buffer;
    const char *path;
    bool may_replace;
} Output;

typedef enum { PLAN_CASE, PLAN_REFERENCE, PLAN_CHECKER } PlanRole;
/* What a plan's source holds, and where a function's buffers lie. */
typedef enum { CODE_KERNELS, CODE_ON_HOST, CODE_ON_DEVICE_MEMORY } CodeKind;

typedef struct Plan {
    Arena *arena;
    PlanRole role;
    const struct Plan *parent;
    Names names;
    Language language; /* of kernels, where the case leaves it open: by a pair of sources, or an unknown suffix */

    /* Known before the build. */
    CodeKind code_kind;
    LIST(Unit *) units;
    LIST(Launch) launches;
    LIST(Step) steps;
    unsigned queue_count;

    /* Known after it. */
    Buffers buffers; /* those that the steps reach */
    Buffers swaps;   /* in pairs */
    Settings settings;
    Expectations expectations;
    LIST(Output) outputs;
    Origin receiver; /* an object of a running Python interpreter that takes all outputs; its path may be NULL */
    Buffers printed;
} Plan;

/* What a plan borrows. The device may be filled in later, but before plan_before_build. */
typedef struct {
    const Case *subject;
    const TrialOptions *options;
    const DeviceInfo *device;
    json_t *result; /* takes warnings */
    Strings *dependencies;
    Language language;
} PlanInputs;

/* Finds a variable in a unit's loaded module. Returns false if it is not there. */
typedef struct {
    bool (*find)(void *context, const Unit *unit, const char *symbol, Memory *memory);
    void *context;
} VariableFinder;

/* `parent` is the case's plan for the other two roles. The plan must not move afterwards. */
void plan_open(Plan *plan, Arena *arena, PlanInputs inputs, PlanRole role, Plan *parent);
/* Refuses every value that is wrong whatever the signatures and the device turn out to be. */
bool plan_check_values(Plan *plan, Error *err);
/* The source that decides the language: the plan's own, or that of its first launch. */
bool plan_main_source(const Plan *plan, Origin *origin, Error *err);
/* The kernel that the case names, or NULL. */
const char *plan_kernel_name(const Plan *plan);
bool plan_before_build(Plan *plan, CodeKind kind, Error *err);
/* Adds the files that were read to the dependencies, and the compilers' output to the log. */
bool plan_compile(Plan *plan, Text *log, Error *err);
/* Gives each launch its signature. Every program must know its kernels, which OpenCL's do only once they are loaded. */
bool plan_take_signatures(Plan *plan, Error *err);
bool plan_after_build(Plan *plan, VariableFinder variables, Error *err);

#endif
