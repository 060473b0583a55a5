/* Wraps the driver's functions other than launches, whatever their parameters. */
#ifndef LATHE_INTERPOSE_OTHER_CALLS_H
#define LATHE_INTERPOSE_OTHER_CALLS_H

#include <stdbool.h>

enum { DRIVER_IS_MISSING = 3 };

/* What the application would have called by this name, or NULL. interpose.c has these two. */
void *find_next_function(const char *name);
/* The function's name with the suffix of its version, or "" if it has none. NULL for a function outside the driver. */
const char *name_in_driver(void *function);

/* Returns the function itself if the hooks need not know of its calls. */
void *wrap_other_function(const char *name, void *function);

#endif
