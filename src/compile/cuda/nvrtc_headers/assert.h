/* NVRTC has no standard library: this is what device code uses of <assert.h>. */
#pragma once

/* assert is built in. */
