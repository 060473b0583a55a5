/* Writes the fused program: the user's text, with launches turned into calls, and the new code at the end. */
#ifndef LATHE_FUSE_EMIT_EMIT_H
#define LATHE_FUSE_EMIT_EMIT_H

#include "fuse/plan/plan.h"

/* The new text of each main file, in the order of the sources' files. */
typedef struct {
    const SourceFile *source;
    Bytes text;
} FusedSource;

typedef LIST(FusedSource) FusedSources;

/* `defines` are the NAME or NAME=VALUE that the sources were parsed with. */
bool emit_program(Application *application, FusionPlan plan, Strings defines, FusedSources *outputs, Error *err);

/* The rest is shared by this folder's files. */

/* A line of the user's that launches a kernel, and the function that takes its place. */
typedef struct {
    const Event *event;
    const char *name;
    const SourceFile *unit;
} Site;

typedef struct {
    Application *application;
    Arena *arena;
    FusionPlan plan;
    LIST(Site) sites;
    TracedBuffers swapped; /* whose data may be in a second buffer */
    bool tracks_allocations, has_time_loops;
} Emitter;

/* member.c: a member as a device function, after the copies of the functions that it calls. */
void print_member(Text *out, const FusedGroup *group, const FusionUnit *unit);
/* The same as a stage of a pass. */
void print_stage(Text *out, const TimeLoop *loop, const FusionUnit *unit);

/* spelling.c */
const char *version_name(Arena *arena, const FusedGroup *group, const Version *version);
const char *array_address(Arena *arena, const Array *array);

/* products.c */
typedef struct {
    NodeList stored; /* as they are */
    NodeList steady; /* of values that depend on no array, and added to one that does */
} Products;

Products find_products(Arena *arena, const FusionUnit *unit);
bool products_hold(NodeList products, const Node *node);

/* time_loop.c */
void emit_time_loop(const Emitter *emitter, Text *out, const RegionPlan *plan);

/* preamble.c */
bool add_preamble(const Emitter *emitter, Text *out, const SourceFile *file, Strings defines, Error *err);
/* A header may define a switch under one compiler only, which shows at the end of the file. */
void add_late_switch_tests(const Sources *sources, Text *out, Strings defines);
/* The name of a -D option such as ROWS=8, if it would change code of ours; else NULL. */
const char *clashing_define(Arena *arena, const char *define, const Text *code);

/* wrap.c: breaks lines that are too long, at spaces. */
const char *wrap_lines(Arena *arena, const char *text);

/* kernel.c: the group's namespace, with its kernel and the host function that finds its box. */
void emit_group(Text *out, const FusedGroup *group);
void add_group_facts(const FusedGroup *group, Polys *facts);

/* site.c */
const Site *site_of(const Emitter *emitter, const Event *event);
/* What stands ahead of the user's function for the sites at one place. */
const char *site_declarations(Arena *arena, const Site *sites, size_t count);
void emit_site_arguments(const Emitter *emitter, Text *out, const Site *site);
void emit_site_function(const Emitter *emitter, Text *out, const Site *site);

/* region.c */
void emit_region(const Emitter *emitter, Text *out, const RegionPlan *plan);
/* The number of the macro that turns the group on. */
size_t switch_number(const RegionPlan *plan, const FusedGroup *group);
bool keeps_last_step(const RegionPlan *plan);
/* Whether the region's launches may be waiting when the host needs their results. */
bool has_catch_up(const RegionPlan *plan);
/* Declares the inputs that `code` uses, and adds to `settings` what sets them. `need` is the macro for a test. */
void emit_inputs(Text *out, const FusionRegion *region, const char *code, const char *need, Text *settings);
/* Nested calls of `function`, which is "least" or "greatest". */
const char *extreme_of(Arena *arena, const char *function, Polys values);
extern const char stand_in_for_waits[];

#endif
