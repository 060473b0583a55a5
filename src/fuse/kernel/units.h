/* Turns a region's launches into units. */
#ifndef LATHE_FUSE_KERNEL_UNITS_H
#define LATHE_FUSE_KERNEL_UNITS_H

#include "fuse/region/region.h"

/* The launches must have their arguments bound. */
void make_units(Application *application, FusionRegion *region);

#endif
