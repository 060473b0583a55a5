/* Which memory a step can touch. With CUDA nothing says which bytes are pointers, so every aligned word that points
 * into an allocation is taken for one, as a conservative garbage collector does. A replay puts each allocation back at
 * its old address, so no word has to be changed, and a wrong guess only saves too much. */
#ifndef LATHE_CAPTURE_RECORD_REACH_H
#define LATHE_CAPTURE_RECORD_REACH_H

#include "capture/record/recording.h"

/* Adds regions for the new allocations that the arguments, or the regions that are not yet saved, lead to, and saves
 * all that are not. `launch` may be NULL. */
bool reach_and_save(Recording *recording, const AppLaunch *launch);
/* The region that holds a place, which is added if need be but not saved. NULL if no allocation holds the place. */
Region *reach_place(Recording *recording, Place place);
/* The region of device memory that holds a place, or NULL. */
Region *region_at(const Recording *recording, Place place);
/* Whether a pointer that is stored in memory leads into the place's allocation. */
bool is_pointed_to(const Recording *recording, Place place);
/* Where a whole argument points, if it has the form of a pointer. */
bool argument_place(const AppArgument *argument, Place *place);

/* What a framework knows of the tensor that starts at an address: an object with `bytes`, and perhaps `name`, `type`
 * and `shape`; or NULL. The caller takes the reference. */
extern json_t *(*describe_tensor)(uint64_t address);

#endif
