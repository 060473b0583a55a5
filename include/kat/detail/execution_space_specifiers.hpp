// Short names for execution spaces: F is force-inlined, I is inline, D is device, H is host. Without a CUDA compiler
// they leave plain C++.
#ifndef KAT_DETAIL_EXECUTION_SPACE_SPECIFIERS_HPP
#define KAT_DETAIL_EXECUTION_SPACE_SPECIFIERS_HPP

#if defined(__CUDACC__) || defined(__CUDA__)
#define KAT_IF_CUDA(...) __VA_ARGS__
#define KAT_FORCE_INLINE __forceinline__
#else
#define KAT_IF_CUDA(...)
#define KAT_FORCE_INLINE inline
#endif

#ifndef KAT_DEV
#define KAT_DEV KAT_IF_CUDA(__device__)
#endif
#ifndef KAT_HOST
#define KAT_HOST KAT_IF_CUDA(__host__)
#endif
#ifndef KAT_HD
#define KAT_HD KAT_IF_CUDA(__host__ __device__)
#endif
#ifndef KAT_FD
#define KAT_FD KAT_FORCE_INLINE KAT_DEV
#endif
#ifndef KAT_FH
#define KAT_FH KAT_FORCE_INLINE KAT_HOST
#endif
#ifndef KAT_FHD
#define KAT_FHD KAT_FORCE_INLINE KAT_HD
#endif
#ifndef KAT_ID
#define KAT_ID inline KAT_DEV
#endif
#ifndef KAT_IH
#define KAT_IH inline KAT_HOST
#endif
#ifndef KAT_IHD
#define KAT_IHD inline KAT_HD
#endif

// Precedes a host-and-device template that may be given host-only types, such as std::string, in host code.
#if defined(__NVCC__) && defined(__CUDACC__) && !defined(__CUDACC_RTC__) && !defined(__LATHE_CC__)
#define KAT_ANY_SPACE _Pragma("nv_exec_check_disable")
#else
#define KAT_ANY_SPACE
#endif

// clang and NVRTC give a deduction guide an execution space, as they do a function.
#if defined(__CUDACC_RTC__) || (defined(__clang__) && defined(__CUDA__))
#define KAT_DEDUCTION_GUIDE KAT_HD
#else
#define KAT_DEDUCTION_GUIDE
#endif

// NVRTC has neither host code nor a standard library.
#ifdef __CUDACC_RTC__
#define KAT_HAS_STD 0
#else
#define KAT_HAS_STD 1
#endif

#endif
