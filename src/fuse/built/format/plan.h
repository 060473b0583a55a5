/* The plan that `lathe fuse` makes for a built program, and `lathe apply` carries out. docs/fuse-programs.md describes
 * its file.
 *
 * A pattern is a list of launches. While the application's launches follow one they are held back, and when it is whole
 * and its guards hold, its stretches run in their place. A plan that is still to be measured offers several choices for
 * a stretch and several forms for a step. A finished plan has at most one of each. */
#ifndef LATHE_FUSE_BUILT_FORMAT_PLAN_H
#define LATHE_FUSE_BUILT_FORMAT_PLAN_H

#include "base/json.h"
#include "device/device.h"

#define FUSION_PLAN_NAME "plan.json"

enum {
    FUSION_PLAN_FORMAT = 1,
    MOST_PATTERNS = 64,
    MOST_FUSED_LAUNCHES = 256,
    MOST_BLOCK_THREADS = 1024,
    MOST_UNORDERED_BYTES = 1 << 20,
    FUSED_BLOCK_THREADS = 256,
    NO_ARRAY = -1
};

typedef LIST(size_t) Indices;

/* A copy or a fill within the device counts as a launch of one of these. Its arguments are the target, and then the
 * source or the pattern. Its grid holds its size, and the width of a fill's pattern. */
#define COPY_SYMBOL "cudaMemcpy"
#define FILL_SYMBOL "cudaMemset"

enum { TRANSFER_LOW_BITS = 30 };

static inline LaunchShape transfer_shape(uint64_t size_bytes, unsigned width) {
    uint32_t low = (uint32_t)(size_bytes % (1U << TRANSFER_LOW_BITS));
    return (LaunchShape){{low, (uint32_t)(size_bytes >> TRANSFER_LOW_BITS), width}, {1, 1, 1}};
}

static inline uint64_t transfer_bytes(const LaunchShape *shape) {
    return ((uint64_t)shape->grid[1] << TRANSFER_LOW_BITS) + shape->grid[0];
}

static inline unsigned transfer_width(const LaunchShape *shape) {
    return shape->grid[2];
}

typedef enum {
    GUARD_ARGUMENT, /* bytes of argument `source` of the launch */
    GUARD_VARIABLE, /* the address of `symbol`, in the module of the launch */
    GUARD_TABLE,    /* bytes of array `source` */
} GuardKind;

/* Something that the new kernels were built for. The first guard that points into an array says where that array is. */
typedef struct {
    GuardKind kind;
    size_t launch, source, at_bytes, size_bytes;
    const char *symbol;
    int array;      /* that the bytes must point into, or NO_ARRAY */
    uint64_t value; /* the offset in that array, or else the bytes themselves */
} PatternGuard;

typedef LIST(PatternGuard) PatternGuards;

/* A whole allocation, or a __device__ or __constant__ variable. Different arrays must not overlap. */
typedef struct {
    const char *name;
    size_t size_bytes;
    size_t float_bytes; /* the size of its elements if they are floats that can take any values; else 0 */
} PatternArray;

typedef struct {
    const char *symbol, *code_hash;
    LaunchShape shape;
    bool is_followed_by_wait; /* for the device, which the launch may be held across */
} PatternLaunch;

typedef enum {
    PASS_ARRAY,
    /* The array's other buffer, which the kernel fills whole. The array is in that buffer from then on, and is copied
     * back at the end of the stretch if it is not back by then. */
    PASS_SPARE,
    PASS_SCALAR, /* bytes of an argument of the pattern */
} PassKind;

typedef struct {
    PassKind kind;
    size_t array;
    size_t launch, argument, at_bytes, size_bytes;
} StepParameter;

typedef struct {
    const char *kernel; /* also the stem of its files; NULL where the launches store nothing that is ever read */
    size_t block_count, block_threads;
} StepForm;

typedef struct {
    Indices launches;
    LIST(StepForm) forms; /* with none, the launches run as they are */
    LIST(StepParameter) parameters;
    double pass_bytes; /* that it moves, if it is a pass of many time steps; for the report, and not in the file */
} FusedStep;

typedef struct {
    LIST(FusedStep) steps;
} StretchChoice;

/* Consecutive launches. With no choice, they run as they are. */
typedef struct {
    size_t first, count;
    Indices arrays;         /* all that they read or write */
    Indices unordered_sums; /* those of them to which the last launch adds floats by atomics */
    bool may_be_stirred;    /* no address depends on a float, so a check may change the floats */
    LIST(StretchChoice) choices;
} Stretch;

typedef struct {
    LIST(PatternLaunch) launches;
    LIST(PatternArray) arrays;
    PatternGuards guards; /* in the order of their launches */
    LIST(Stretch) stretches;
    bool goes_as_graph;
    size_t measured_instance; /* while measuring: how often it comes before it is measured */
} FusedPattern;

typedef struct {
    const char *program, *program_hash; /* the executable that was recorded */
    const char *device;                 /* its name */
    const char *code_extension;         /* of the compiled kernels */
    LIST(FusedPattern) patterns;
    const json_t *tree; /* of the file that it was read from */
} ProgramPlan;

/* Everything is checked, so that carrying out a damaged plan cannot reach outside its lists. */
bool program_plan_read(Arena *arena, const char *folder, ProgramPlan *plan, Error *err);
/* Refuses a plan that was read if its kernels are missing, or if it or they have changed since they were written. */
bool program_plan_check_files(Arena *arena, const char *folder, const ProgramPlan *plan, Error *err);
/* Its compiled kernels must be in the folder already. */
bool program_plan_write(Arena *arena, const char *folder, const ProgramPlan *plan, Error *err);
json_t *fused_pattern_json(const FusedPattern *pattern);
/* Each once. */
Strings plan_kernel_names(Arena *arena, const ProgramPlan *plan);
/* Of a finished plan: how many kernels run in place of the pattern's launches. */
size_t pattern_launches_after(const FusedPattern *pattern);
/* The file of a kernel in the plan's folder. */
const char *fused_kernel_path(Arena *arena, const char *folder, const char *kernel, const char *extension);

#endif
