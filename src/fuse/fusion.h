/* The whole of `lathe fuse`, as stages that each leave a file for the user to edit:
 *
 *     source -> metadata.yaml -> ddg.dot, oeg.dot -> plan.yaml -> NAME.new.cu -> verification
 *
 * Every stage parses the source again, and checks what it reads against it. An edit can therefore forbid a fusion or
 * force a legal one, and can never permit an illegal one. */
#ifndef LATHE_FUSE_FUSION_H
#define LATHE_FUSE_FUSION_H

#include "base/document.h"
#include "fuse/emit/emit.h"

enum { FUSE_FORMAT_VERSION = 1 };

/* How to build and run the program. */
typedef struct {
    Strings paths;
    Strings flags;       /* -I, -D and the like: for the parser and the compiler */
    Strings build_flags; /* for the compiler alone */
    Strings arguments;
    double timeout_seconds;
} ProgramSpec;

typedef struct {
    Arena *arena;
    ProgramSpec program;
    const char *directory; /* of the stage files */
    Parameters parameters;
    size_t steps; /* of a time loop to fuse: 1 or 2, or 0 for whichever is projected faster */
    Gpu gpu;
    bool is_measured;
    Application application;
    LIST(Region *) alternatives; /* each region with the other number of steps, where there is a choice */
    Plan plan;
    Strings warnings;
} Fusion;

/* fusion.c. Parses and analyses. */
bool fusion_open(Fusion *fusion, Error *err);
/* Makes the search problems, once the metadata and graphs have had their say. */
void fusion_pose(Fusion *fusion);
void fusion_search(Fusion *fusion);
/* The new sources, once they have been seen to parse. */
bool fusion_generate(Fusion *fusion, Outputs *outputs, Error *err);
/* stages/report.c */
const char *fusion_report(Fusion *fusion);

/* stages/metadata.c */
bool metadata_write(const Fusion *fusion, Error *err);
bool metadata_read(Fusion *fusion, Error *err);
/* Sets the program's paths and flags from the metadata in the stage folder. */
bool metadata_read_program(Fusion *fusion, Error *err);
const char *describe_offsets(Arena *arena, const Unit *unit, const Array *array, bool stores);

/* stages/graphs.c. With a plan, writes ddg.new.dot and oeg.new.dot. */
bool graphs_write(Fusion *fusion, bool shows_plan, Error *err);
bool graphs_read(Fusion *fusion, Error *err);

/* stages/plan_file.c */
bool plan_write(const Fusion *fusion, Error *err);
bool plan_read(Fusion *fusion, Error *err);

/* stages/files.c: what the YAML files share. */
json_t *stage_file_new(const Fusion *fusion);
bool stage_file_write(const Fusion *fusion, const char *name, const char *comment, const json_t *root, Error *err);
/* Refuses a later version, and unless the sources are yet to be parsed, a file made from other sources. */
bool stage_file_read(const Fusion *fusion, const char *name, Document *document, Error *err);
/* These leave the result alone where the key is absent. `place` is the object's. */
bool stage_number(const Document *document, const char *place, const json_t *object, const char *key, double least,
                  double most, double *number, Error *err);
bool stage_switch(const Document *document, const char *place, const json_t *object, const char *key, bool *is_on,
                  Error *err);
/* The entry of `regions` whose number is the region's, with its place; or NULL. */
const json_t *stage_region(Arena *arena, const Document *document, size_t number, const char **place);
/* The units that a name stands for: one, or all of a launch's. */
bool find_units(Arena *arena, const Region *region, const char *name, Set *units, Error *err);

/* stages/trials.c: these build and run the program. */
bool fusion_measure(Fusion *fusion, Error *err);
/* Needs no libclang. Turns off, in `new_paths`, the kernels that measure slower. */
bool fusion_verify(Arena *arena, const ProgramSpec *program, Strings new_paths, Text *report, Error *err);

#endif
