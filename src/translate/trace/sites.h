/* What a kernel's code says of each of its accesses. By this the search for races tells idioms from faults. */
#ifndef LATHE_TRANSLATE_TRACE_SITES_H
#define LATHE_TRANSLATE_TRACE_SITES_H

#include "ptx/flow.h"
#include "translate/trace/trace.h"

/* Of a load, a store or an atomic: all but the site's place, space and size. */
TraceSite site_of_access(const PtxFlow *flow, unsigned index);
/* Whether the access is in a loop that only looks at its value, and so waits for another thread. */
bool access_waits(const PtxFlow *flow, unsigned index);

#endif
