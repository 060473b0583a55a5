/* NVRTC has no standard library: this is what device code uses of <stdlib.h>. */
#pragma once

/* malloc, free and abs are built in. */
#include <stddef.h>

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
