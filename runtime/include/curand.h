/* Lathe has none of cuRAND's host interface. Programs often include this header for the device interface alone. */
#include "cuda_runtime.h"
