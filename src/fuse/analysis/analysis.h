/* application_analyse, and its steps in order. The units come from kernel/units.h. */
#ifndef LATHE_FUSE_ANALYSIS_ANALYSIS_H
#define LATHE_FUSE_ANALYSIS_ANALYSIS_H

#include "fuse/region/region.h"

/* Finds the regions and analyses them. If `most_steps` is 2, only those whose steps can be paired are analysed. */
void application_analyse(Application *application, size_t most_steps);

/* regions.c: cuts the trace into regions, and says why it cuts where it does. */
void find_regions(Application *application, size_t most_steps);
/* steps.c: makes two iterations of the region's loop one region, with a third that is only recorded, to show what is
 * overwritten; or sets `why_unpaired`. */
void pair_steps(Application *application, FusionRegion *region);
/* arguments.c: makes the launches, and gives arguments that are equal in every instance one array or input. Unless
 * `uses_values`, nothing is assumed of their values. */
void bind_arguments(Application *application, FusionRegion *region, bool uses_values);
/* aliases.c: finds the tests that keep arrays apart, and fixes the units for whose arrays there is none. */
void separate_arrays(Application *application, FusionRegion *region);
/* lifetimes.c: which units use each array, and who may see each store. */
void find_array_users(Application *application, FusionRegion *region);
void find_lifetimes(Application *application, FusionRegion *region);

/* The least and greatest index at which the region touches the array; false if they are not known. */
bool array_footprint(FusionRegion *region, const Array *array, Polys *least, Polys *greatest, Polys *facts);
/* Whether one annotation with this word names both arrays. */
bool is_annotated(const Application *application, const FusionRegion *region, const char *word, const Array *a,
                  const Array *b);

/* sites.c. A site is a place in the text and a kernel: in a template, one place launches a kernel for each instance. */
bool is_same_place(const Event *a, const Event *b);
bool is_same_site(const Event *a, const Event *b);
/* One event for each site at the place of this launch, itself first. */
Events sites_at_place(Application *application, const Event *launch);
bool is_site_of(const FusionRegion *region, const Event *event);

/* How to name the kernel of a launch at file scope; NULL if there is no way. */
const char *kernel_spelling(Arena *arena, const Event *launch);
/* Whether the emitted program can replace this call of cudaMalloc or cudaFree with its own. */
bool is_trackable(Arena *arena, const Node *call);
/* The text of the argument that a use stands for; false if a macro or a structure hides it. */
bool find_use_text(Arena *arena, const Use *use, Span *text);

#endif
