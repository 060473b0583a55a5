// All of kat, but for kat/hopper, which needs sm_90a.
#ifndef KAT_KAT_CUH
#define KAT_KAT_CUH

#include <kat/common.hpp>
#include <kat/containers/array.hpp>
#include <kat/containers/span.hpp>
#include <kat/on_device/atomics.cuh>
#include <kat/on_device/builtins.cuh>
#include <kat/on_device/c_standard_library/printf.cuh>
#include <kat/on_device/c_standard_library/string.cuh>
#include <kat/on_device/collaboration/block.cuh>
#include <kat/on_device/collaboration/grid.cuh>
#include <kat/on_device/collaboration/warp.cuh>
#include <kat/on_device/grid_info.cuh>
#include <kat/on_device/math.cuh>
#include <kat/on_device/miscellany.cuh>
#include <kat/on_device/non-builtins.cuh>
#include <kat/on_device/ptx.cuh>
#include <kat/on_device/ranges.cuh>
#include <kat/on_device/sequence_ops/block.cuh>
#include <kat/on_device/sequence_ops/grid.cuh>
#include <kat/on_device/sequence_ops/warp.cuh>
#include <kat/on_device/shared_memory.cuh>
#include <kat/on_device/shuffle.cuh>
#include <kat/on_device/streams/printfing_ostream.cuh>
#include <kat/on_device/time.cuh>
#include <kat/on_device/unaligned.cuh>
#include <kat/pair.hpp>
#include <kat/ranges.hpp>
#include <kat/reference_wrapper.hpp>
#include <kat/tuple.hpp>
#include <kat/utility.hpp>

#endif
