/* What exists for the sake of KFF's search program, logga: its parameter file, its cost models and a problem to try. */
#ifndef LATHE_FUSE_COMPAT_LOGGA_H
#define LATHE_FUSE_COMPAT_LOGGA_H

#include "fuse/search/projection.h"

/* parameter_file.c: `name = value` pairs in any order, with comments from # to the end of the line. */
typedef struct {
    GeneticSettings genetic;
    int64_t fitness_function, problem_size, pauses;
    int64_t max_incoming, allow_merge; /* accepted, and without effect */
    const char *output_stem, *stage_directory;
} LoggaParameters;

/* logga's own defaults, which follow the clock for a seed. */
LoggaParameters default_parameters(void);
/* Those of `lathe fuse`. */
LoggaParameters fusion_parameters(void);
/* Changes the parameters that the text sets. `path` is for messages. */
bool parameters_parse(Arena *arena, const char *path, const char *text, LoggaParameters *parameters, Error *err);
bool parameters_read(Arena *arena, const char *path, LoggaParameters *parameters, Error *err);
/* A table of description, identifier and type, with the defaults or else the given values. */
void parameters_describe(Text *text, const LoggaParameters *values);

/* cost_models.c: Roofline, simple, SC14 and Lathe's. */
enum { FITNESS_FUNCTION_COUNT = 4 };

extern CostModel *const fitness_functions[FITNESS_FUNCTION_COUNT];

typedef struct {
    double active_threads, block_threads, halo, active_blocks, blocks, shared_arrays;
} Sc14Kernel;

/* The bound of Wahib and Maruyama's "Scalable Kernel Fusion for Memory-Bound GPU Applications" (SC14). */
double sc14_gflops(const DeviceInfo *device, Sc14Kernel kernel);

/* generated_problem.c: a made-up stencil program of `count` kernels. */
Problem generated_problem(Arena *arena, size_t count, uint64_t seed, CostModel *model);

#endif
