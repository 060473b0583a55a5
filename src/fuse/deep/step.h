/* A time step of a stencil program, as either route of fusion describes it, and the kernels that run many in one pass.
 *
 * A step is a list of stages. A stage is a device function of one point, written by the route: it reads fields at
 * constant offsets, and may write them at the point itself. Inside, far from all boundaries, each read has one offset.
 * Near a boundary the stage's own index picks among several, which covers clamps, mirrors and ghost cells; and on an
 * axis that wraps, offsets are taken around the domain.
 *
 * Threads spread along x, and warps along y; the kernel streams along z. A grid of two dimensions has no y here: its
 * rows are z, though its stages still see them as p.y. */
#ifndef LATHE_FUSE_DEEP_STEP_H
#define LATHE_FUSE_DEEP_STEP_H

#include "base/text.h"
#include "fuse/deep/support/tiling.h"
#include "fuse/search/projection.h"

enum { DEEP_AXES = 3, MOST_DEEP_STEPS = 32, MOST_DEEP_OFFSET = 8, MOST_DEEP_FIELDS = 24 };

typedef struct {
    int along[DEEP_AXES];
} DeepOffset;

typedef LIST(DeepOffset) DeepOffsets;

/* An array by its role in the step. Programs swap pointers, so a buffer may have another role in the next step. */
typedef struct {
    const char *name, *type;
    int element_bytes;
    size_t next_role;
} DeepField;

typedef struct {
    size_t field;
    bool happens_inside;
    DeepOffset inside;
    DeepOffsets at_edges; /* `inside` first, if it is one of them; none if the stage then reads memory itself */
    const char *picker;   /* the name of the function that picks by index; NULL if the offset is always the same */
} DeepRead;

typedef struct {
    size_t field;
    bool happens_inside, always_happens_inside;
} DeepWrite;

/* Is called as function<inside>(steps.at(step), point). What it stores outside its box does not count. */
typedef struct {
    const char *function;
    LIST(DeepRead) reads;
    LIST(DeepWrite) writes;
    int open_tests;           /* each is written probed(p, number, test), and the probe tries all their outcomes */
    size_t box;               /* among the tiling's */
    bool reads_memory;        /* itself, and so must not be called outside its box */
    double slots, edge_slots; /* to issue; without its pickers */
} DeepStage;

typedef struct {
    int rank;
    bool wraps[DEEP_AXES];
    LIST(DeepField) fields;
    LIST(DeepStage) stages;
    size_t box_count;
} DeepStep;

/* A thread's share of a tile. */
typedef struct {
    int columns, rows;
} DeepShare;

/* One kernel. All forms give the same bits. */
typedef struct {
    int depth; /* steps in a pass */
    int warps, resident_blocks;
    DeepShare interior, edge;

    LathePassShape shape; /* which follows from the settings above */
    double rank_ns;       /* about a step's projected time, on the grid that it was last ranked for */
    bool is_tuned;        /* it was the fastest when the program was measured */
} DeepForm;

/* One of the numbers that tell forms apart, which the tuner or the user chooses. The least value is 1. */
typedef struct {
    const char *name;
    size_t offset; /* in a form */
    int most;
} DeepSetting;

enum { DEEP_SETTINGS = 7 };

typedef LIST(DeepForm) DeepForms;

/* The kernel for a grid that fits on the chip. It takes any number of steps. */
typedef struct {
    int warps;
    DeepShare share;
    int size[DEEP_AXES];                    /* of a tile, with its halo */
    int below[DEEP_AXES], above[DEEP_AXES]; /* how much of the halo each step uses up */
    double step_ns, round_ns;               /* projected; a round takes this beside its steps */
} DeepResidentForm;

typedef LIST(DeepResidentForm) DeepResidentForms;

/* step.c */

static inline int deep_axis(int rank, int axis) {
    return rank == 2 && axis == 1 ? 2 : axis;
}

bool deep_offsets_equal(DeepOffset a, DeepOffset b);
void deep_offsets_add(Arena *arena, DeepOffsets *offsets, DeepOffset offset); /* unless it is there */
/* Whether any stage writes the field, or another role of its buffer. */
bool deep_field_changes(const DeepStep *step, size_t field);
/* Whether a step overwrites all of the field's inside before it reads any of it. */
bool deep_field_is_overwritten(const DeepStep *step, size_t field);
bool deep_has_pickers(const DeepStep *step);
/* How many offsets its pickers have beyond one each. */
int deep_stage_picks(const DeepStage *stage);
/* What a pass must load and store for each point. */
int deep_point_bytes(const DeepStep *step);
/* The largest offset along an axis. */
int deep_reach(const DeepStep *step, int axis);

/* forms.c */

extern const DeepSetting deep_settings[DEEP_SETTINGS];
int *deep_setting(DeepForm *form, size_t setting);
bool deep_forms_equal(const DeepForm *a, const DeepForm *b);
/* Unless it is there. The deepest stays first. */
void deep_forms_add(Arena *arena, DeepForms *forms, DeepForm form);
/* Given its settings, works out the rest. Returns why it cannot be built, or NULL. */
const char *deep_complete_form(const DeepStep *step, const Gpu *gpu, DeepForm *form);

/* The bounds of a grid whose boundaries are as wide as the step's reach. */
LatheTiling deep_plain_grid(const DeepStep *step, const int *size);
/* All that fit a multiprocessor, the most promising for the grid first. */
DeepForms deep_ranked_forms(Arena *arena, const DeepStep *step, const Gpu *gpu, const LatheTiling *grid,
                            int most_depth);
/* Those of them that are worth timing. */
DeepForms deep_promising_forms(DeepForms ranked);
/* A few for grids of any size, the deepest first; none if no two steps fit a block. If `depth` is not 0, the first has
 * that depth, or the greatest below it that fits. */
DeepForms deep_forms(Arena *arena, const DeepStep *step, const Gpu *gpu, int depth, int most_depth);
/* For one step of one point of a large grid, in the best of the forms. */
double deep_large_point_ns(const DeepStep *step, const Gpu *gpu, DeepForms forms);
/* The smaller tile first. */
DeepResidentForms deep_resident_forms(Arena *arena, const DeepStep *step, const Gpu *gpu);

/* point.c */

/* How a stage names the LatheElement of a field at an offset. It may set only those of its own point. */
const char *deep_element_text(Arena *arena, const DeepStep *step, size_t field, DeepOffset offset);
/* struct LathePoint and the pickers, each of which is called as picker(p, index). The stages come after them. */
void deep_write_point(Text *out, const DeepStep *step);
/* misses(data, fields, tiling, x, y, z): whether an index at that point is none of those that its picker knows. */
void deep_write_probe(Text *out, const DeepStep *step);

/* pass.c: the device function NAME(steps, fields, tiling), for blocks of 32 * warps threads. It needs tiles.cuh. */
void deep_write_pass(Text *out, const DeepStep *step, const DeepForm *form, const char *name);
/* resident.c: the device function NAME(steps, fields, homes, tiling, rounds). It needs resident.cuh too. */
void deep_write_resident(Text *out, const DeepStep *step, const DeepResidentForm *form, const char *name);

#endif
