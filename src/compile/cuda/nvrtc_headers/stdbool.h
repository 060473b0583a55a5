/* NVRTC has no standard library: this is what device code uses of <stdbool.h>. */
#pragma once

/* bool is built in. */
