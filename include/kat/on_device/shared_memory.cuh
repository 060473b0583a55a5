// Shared memory: its size, typed access to it, and filling it.
#ifndef KAT_ON_DEVICE_SHARED_MEMORY_CUH
#define KAT_ON_DEVICE_SHARED_MEMORY_CUH

#include <kat/on_device/shared_memory/basic.cuh>
#include <kat/on_device/shared_memory/operations.cuh>

#endif
