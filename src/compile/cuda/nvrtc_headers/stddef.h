/* NVRTC has no standard library: this is what device code uses of <stddef.h>. */
#pragma once

/* CCCL defines the same macros in other words. */
#pragma nv_diag_suppress 47

#ifndef NULL
#define NULL 0
#endif
#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
