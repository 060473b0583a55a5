/* What the stages read and write: their files, the report, and runs of the program. */
#ifndef LATHE_FUSE_STAGES_STAGES_H
#define LATHE_FUSE_STAGES_STAGES_H

#include "base/document.h"
#include "fuse/fusion.h"

enum { FUSE_FORMAT_VERSION = 1 };

/* report.c */
const char *fusion_report(Fusion *fusion);

/* metadata.c */
bool metadata_write(const Fusion *fusion, Error *err);
bool metadata_read(Fusion *fusion, Error *err);
/* Sets the program's paths and flags from the metadata in the stage folder. */
bool metadata_read_program(Fusion *fusion, Error *err);
/* As estimated, before any correction. */
double launch_points(const FusionRegion *region, const RegionLaunch *launch);

/* graphs.c. With a plan, writes ddg.new.dot and oeg.new.dot. */
bool graphs_write(Fusion *fusion, bool shows_plan, Error *err);
bool graphs_read(Fusion *fusion, Error *err);

/* plan_file.c */
bool plan_file_write(const Fusion *fusion, Error *err);
/* Plans the time loops too. */
bool plan_file_read(Fusion *fusion, Error *err);

/* passes.c: the forms of a time loop's passes, in plan.yaml and under --measure. */
json_t *passes_json(const TimeLoop *loop);
bool passes_read(const Fusion *fusion, const Document *document, RegionPlan *plan, Error *err);
bool fusion_tune_passes(Fusion *fusion, Error *err);

/* files.c: what the YAML files share. */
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
bool find_units(Arena *arena, const FusionRegion *region, const char *name, Set *units, Error *err);

/* measure.c and verify.c: these build and run the program. */
bool fusion_measure(Fusion *fusion, Error *err);
/* Needs no libclang. Turns off, in `new_paths`, the kernels that measure slower. */
bool fusion_verify(Arena *arena, const ProgramSpec *program, Strings new_paths, Text *report, Error *err);

#endif
