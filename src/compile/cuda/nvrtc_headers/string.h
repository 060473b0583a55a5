/* NVRTC has no standard library: this is what device code uses of <string.h>. */
#pragma once

/* memcpy and memset are built in. */
#include <stddef.h>
