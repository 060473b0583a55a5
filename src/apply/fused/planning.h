/* `lathe fuse -- ./application`: records it, plans, measures the plan in a second run, and writes what is kept. Also
 * what `lathe apply` does with such a folder before and after the application runs. */
#ifndef LATHE_APPLY_FUSED_PLANNING_H
#define LATHE_APPLY_FUSED_PLANNING_H

#include "capture/ledger.h"
#include "fuse/built/format/plan.h"

typedef struct {
    Strings argv;
    const char *into;
    bool forces;
    double most_seconds; /* of the application's launches to record */
    void (*show_progress)(const char *text);
} FusionRequest;

/* Returns the report. Nothing to fuse is a success, with a plan that changes nothing. */
const char *fuse_application(Arena *arena, const FusionRequest *request, Strings *warnings, Error *err);

typedef struct {
    const char *folder;
    ProgramPlan plan;
    FusionSettings settings;
} PreparedFusion;

bool is_fusion_folder(Arena *arena, const char *path);
/* Refuses a plan that is damaged, or for another build of `program`. */
bool fusion_prepare(Arena *arena, const char *path, const char *program, PreparedFusion *fusion, Error *err);
/* After the application has ended: `plan`, `runs`, `declined`, `launches_before`, `launches_after` and `problem`. */
json_t *fusion_outcome(Arena *arena, const PreparedFusion *fusion, const Ledger *ledger);

#endif
