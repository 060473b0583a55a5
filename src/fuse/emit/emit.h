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
/* The program with a timer of probe.cuh around each launch of a region. `sites` gets them in the order of their ids. */
FusedSources emit_timed_program(Application *application, Events *sites);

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
    bool tracks_allocations;
} Emitter;

const Site *site_of(const Emitter *emitter, const Event *event);

/* print.c: a member as a device function, after the copies of the functions that it calls. */
void print_member(Text *out, const FusedGroup *group, const FusionUnit *unit);
const char *member_name(Arena *arena, const FusionUnit *unit);
const char *version_name(Arena *arena, const FusedGroup *group, const Version *version);
const char *array_address(Arena *arena, const Array *array);

/* wrap.c: breaks lines that are too long, at spaces. */
const char *wrap_lines(Arena *arena, const char *text);

/* kernel.c: the group's namespace, with its kernel and the host function that finds its box. */
void emit_group(Text *out, const FusedGroup *group);
void add_group_facts(const FusedGroup *group, Polys *facts);

/* site.c */
/* What stands ahead of the user's function for the sites at one place. */
const char *site_declarations(Arena *arena, const Site *sites, size_t count);
void emit_site_arguments(const Emitter *emitter, Text *out, const Site *site);
void emit_site_function(const Emitter *emitter, Text *out, const Site *site);

/* region.c */
void emit_region(const Emitter *emitter, Text *out, const RegionPlan *plan);
bool has_whole_launches(const FusedGroup *group);
/* The number of the macro that turns the group on. */
size_t switch_number(const RegionPlan *plan, const FusedGroup *group);
bool keeps_last_step(const RegionPlan *plan);

#endif
