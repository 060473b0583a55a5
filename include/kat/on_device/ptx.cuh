// Single PTX instructions and special registers.
#ifndef KAT_ON_DEVICE_PTX_CUH
#define KAT_ON_DEVICE_PTX_CUH

#include <kat/on_device/ptx/miscellany.cuh>
#include <kat/on_device/ptx/special_registers.cuh>
#include <kat/on_device/ptx/video_instructions.cuh>

#endif
