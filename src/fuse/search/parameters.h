/* The search's parameter file: `name = value` pairs in any order, with comments from # to the end of the line. */
#ifndef LATHE_FUSE_SEARCH_PARAMETERS_H
#define LATHE_FUSE_SEARCH_PARAMETERS_H

#include "fuse/search/projection.h"

typedef struct {
    GeneticSettings genetic;
    int64_t model, problem_size, pauses;
    int64_t max_incoming, allow_merge; /* accepted, and without effect */
    const char *output_stem, *stage_directory;
} Parameters;

/* logga's own defaults, which follow the clock for a seed. */
Parameters default_parameters(void);
/* Those of `lathe fuse`: a fixed seed, Lathe's model, and a search that is over in seconds. */
Parameters fusion_parameters(void);
/* Changes the parameters that the text sets. `path` is for messages. */
bool parameters_parse(Arena *arena, const char *path, const char *text, Parameters *parameters, Error *err);
bool parameters_read(Arena *arena, const char *path, Parameters *parameters, Error *err);
/* A table of description, identifier and type, with the defaults or else the given values. */
void parameters_describe(Text *text, const Parameters *values);

#endif
