// Programmatic dependent launch (sm_90): a kernel starts up while the one before it in the stream is still running.
//
// It applies to launches with cudaLaunchAttributeProgrammaticStreamSerialization. In any other launch, and on older
// GPUs, both calls do nothing.
#pragma once

namespace kat {
namespace hopper {

// Lets the next kernel's blocks be scheduled once every block of this one has called it or exited.
__device__ __forceinline__ void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900 && !defined(__LATHE_CC__)
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the previous kernel has ended and its writes are visible. Touch no global memory before it.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900 && !defined(__LATHE_CC__)
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

} // namespace hopper
} // namespace kat
