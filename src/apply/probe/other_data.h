/* Data that take the original into branches which the captured launch may not have taken. They are made from the
 * captured values, since a kernel may count on their order or their ratios. */
#ifndef LATHE_APPLY_PROBE_OTHER_DATA_H
#define LATHE_APPLY_PROBE_OTHER_DATA_H

#include "apply/probe/variation.h"

/* Returns false to stop, with an error. */
typedef bool DataVisitor(void *context, const Variation *data, Agreement agreement, Error *err);

/* Compares the two cases on each kind of data, and shows the outcome to `visit`. */
bool visit_other_data(Prober *prober, DataVisitor *visit, void *context, Error *err);
/* For each of the pattern's pointers, whether the capture has anything but zeros there. */
json_t *find_pointers_to_data(const Prober *prober, Error *err);

#endif
