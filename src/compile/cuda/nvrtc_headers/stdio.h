/* NVRTC has no standard library: this is what device code uses of <stdio.h>. */
#pragma once

/* printf is built in. */
#include <stddef.h>
