/* The error codes, which the runtime and the driver API share: X(runtime name, driver name, code, meaning). */
#pragma once

#define __LATHE_ERRORS(X)                                                                                              \
    X(InvalidValue, INVALID_VALUE, 1, "invalid argument")                                                              \
    X(MemoryAllocation, OUT_OF_MEMORY, 2, "out of memory")                                                             \
    X(InitializationError, NOT_INITIALIZED, 3, "initialization error")                                                 \
    X(CudartUnloading, DEINITIALIZED, 4, "driver shutting down")                                                       \
    X(InvalidConfiguration, INVALID_CONFIGURATION, 9, "invalid configuration argument")                                \
    X(InvalidPitchValue, INVALID_PITCH_VALUE, 12, "invalid pitch argument")                                            \
    X(InvalidSymbol, INVALID_SYMBOL, 13, "invalid device symbol")                                                      \
    X(InvalidHostPointer, INVALID_HOST_POINTER, 16, "invalid host pointer")                                            \
    X(InvalidDevicePointer, INVALID_DEVICE_POINTER, 17, "invalid device pointer")                                      \
    X(InvalidTexture, INVALID_TEXTURE, 18, "invalid texture reference")                                                \
    X(InvalidTextureBinding, INVALID_TEXTURE_BINDING, 19, "texture is not bound to a pointer")                         \
    X(InvalidChannelDescriptor, INVALID_CHANNEL_DESCRIPTOR, 20, "invalid channel descriptor")                          \
    X(InvalidMemcpyDirection, INVALID_MEMCPY_DIRECTION, 21, "invalid copy direction for memcpy")                       \
    X(InvalidFilterSetting, INVALID_FILTER_SETTING, 26, "linear filtering not supported for non-float type")           \
    X(InvalidNormSetting, INVALID_NORM_SETTING, 27, "read as normalized float not supported for data type")            \
    X(NotYetImplemented, NOT_YET_IMPLEMENTED, 31, "feature not yet implemented")                                       \
    X(InsufficientDriver, INSUFFICIENT_DRIVER, 35, "CUDA driver version is insufficient for CUDA runtime version")     \
    X(InvalidSurface, INVALID_SURFACE, 37, "invalid surface reference")                                                \
    X(DevicesUnavailable, DEVICE_UNAVAILABLE, 46, "CUDA-capable device(s) is/are busy or unavailable")                 \
    X(MissingConfiguration, MISSING_CONFIGURATION, 52, "__global__ function call is not configured")                   \
    X(InvalidDeviceFunction, INVALID_DEVICE_FUNCTION, 98, "invalid device function")                                   \
    X(NoDevice, NO_DEVICE, 100, "no CUDA-capable device is detected")                                                  \
    X(InvalidDevice, INVALID_DEVICE, 101, "invalid device ordinal")                                                    \
    X(StartupFailure, STARTUP_FAILURE, 127, "startup failure in cuda runtime")                                         \
    X(InvalidKernelImage, INVALID_IMAGE, 200, "device kernel image is invalid")                                        \
    X(DeviceUninitialized, INVALID_CONTEXT, 201, "invalid device context")                                             \
    X(NoKernelImageForDevice, NO_BINARY_FOR_GPU, 209, "no kernel image is available for execution on the device")      \
    X(ECCUncorrectable, ECC_UNCORRECTABLE, 214, "uncorrectable ECC error encountered")                                 \
    X(UnsupportedLimit, UNSUPPORTED_LIMIT, 215, "limit is not supported on this architecture")                         \
    X(DeviceAlreadyInUse, CONTEXT_ALREADY_IN_USE, 216, "exclusive-thread device already in use by a different thread") \
    X(PeerAccessUnsupported, PEER_ACCESS_UNSUPPORTED, 217, "peer access is not supported between these two devices")   \
    X(InvalidPtx, INVALID_PTX, 218, "a PTX JIT compilation failed")                                                    \
    X(InvalidSource, INVALID_SOURCE, 300, "invalid source")                                                            \
    X(FileNotFound, FILE_NOT_FOUND, 301, "file not found")                                                             \
    X(OperatingSystem, OPERATING_SYSTEM, 304, "OS call failed or operation not supported on this OS")                  \
    X(InvalidResourceHandle, INVALID_HANDLE, 400, "invalid resource handle")                                           \
    X(IllegalState, ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")                      \
    X(SymbolNotFound, NOT_FOUND, 500, "named symbol not found")                                                        \
    X(NotReady, NOT_READY, 600, "device not ready")                                                                    \
    X(IllegalAddress, ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                                \
    X(LaunchOutOfResources, LAUNCH_OUT_OF_RESOURCES, 701, "too many resources requested for launch")                   \
    X(LaunchTimeout, LAUNCH_TIMEOUT, 702, "the launch timed out and was terminated")                                   \
    X(PeerAccessAlreadyEnabled, PEER_ACCESS_ALREADY_ENABLED, 704, "peer access is already enabled")                    \
    X(PeerAccessNotEnabled, PEER_ACCESS_NOT_ENABLED, 705, "peer access has not been enabled")                          \
    X(SetOnActiveProcess, PRIMARY_CONTEXT_ACTIVE, 708, "cannot set while device is active in this process")            \
    X(ContextIsDestroyed, CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                           \
    X(Assert, ASSERT, 710, "device-side assert triggered")                                                             \
    X(HostMemoryAlreadyRegistered, HOST_MEMORY_ALREADY_REGISTERED, 712,                                                \
      "part or all of the requested memory range is already mapped")                                                   \
    X(HostMemoryNotRegistered, HOST_MEMORY_NOT_REGISTERED, 713,                                                        \
      "pointer does not correspond to a registered memory region")                                                     \
    X(HardwareStackError, HARDWARE_STACK_ERROR, 714, "hardware stack error")                                           \
    X(IllegalInstruction, ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")                          \
    X(MisalignedAddress, MISALIGNED_ADDRESS, 716, "misaligned address")                                                \
    X(LaunchFailure, LAUNCH_FAILED, 719, "unspecified launch failure")                                                 \
    X(CooperativeLaunchTooLarge, COOPERATIVE_LAUNCH_TOO_LARGE, 720, "too many blocks in cooperative launch")           \
    X(NotPermitted, NOT_PERMITTED, 800, "operation not permitted")                                                     \
    X(NotSupported, NOT_SUPPORTED, 801, "operation not supported")                                                     \
    X(StreamCaptureUnsupported, STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")   \
    X(StreamCaptureInvalidated, STREAM_CAPTURE_INVALIDATED, 901,                                                       \
      "operation failed due to a previous error during capture")                                                       \
    X(StreamCaptureImplicit, STREAM_CAPTURE_IMPLICIT, 906,                                                             \
      "the default stream would have to wait for a capturing one")                                                     \
    X(CapturedEvent, CAPTURED_EVENT, 907, "the event was last recorded in a capturing stream")                         \
    X(GraphExecUpdateFailure, GRAPH_EXEC_UPDATE_FAILURE, 910, "the graph update was not performed")                    \
    X(Unknown, UNKNOWN, 999, "unknown error")                                                                          \
    __LATHE_UNUSED_ERRORS(X)

/* Lathe never returns these, but programs have switches that name them. */
#define __LATHE_UNUSED_ERRORS(X)                                                                                       \
    X(ProfilerDisabled, PROFILER_DISABLED, 5, "profiler disabled")                                                     \
    X(ProfilerNotInitialized, PROFILER_NOT_INITIALIZED, 6, "profiler not initialized")                                 \
    X(ProfilerAlreadyStarted, PROFILER_ALREADY_STARTED, 7, "profiler already started")                                 \
    X(ProfilerAlreadyStopped, PROFILER_ALREADY_STOPPED, 8, "profiler already stopped")                                 \
    X(AddressOfConstant, ADDRESS_OF_CONSTANT, 22, "address of constant")                                               \
    X(TextureFetchFailed, TEXTURE_FETCH_FAILED, 23, "texture fetch failed")                                            \
    X(TextureNotBound, TEXTURE_NOT_BOUND, 24, "texture not bound")                                                     \
    X(SynchronizationError, SYNCHRONIZATION_ERROR, 25, "synchronization error")                                        \
    X(MixedDeviceExecution, MIXED_DEVICE_EXECUTION, 28, "mixed device execution")                                      \
    X(MemoryValueTooLarge, MEMORY_VALUE_TOO_LARGE, 32, "memory value too large")                                       \
    X(StubLibrary, STUB_LIBRARY, 34, "stub library")                                                                   \
    X(DuplicateVariableName, DUPLICATE_VARIABLE_NAME, 43, "duplicate variable name")                                   \
    X(DuplicateTextureName, DUPLICATE_TEXTURE_NAME, 44, "duplicate texture name")                                      \
    X(DuplicateSurfaceName, DUPLICATE_SURFACE_NAME, 45, "duplicate surface name")                                      \
    X(IncompatibleDriverContext, INCOMPATIBLE_DRIVER_CONTEXT, 49, "incompatible driver context")                       \
    X(PriorLaunchFailure, PRIOR_LAUNCH_FAILURE, 53, "prior launch failure")                                            \
    X(LaunchMaxDepthExceeded, LAUNCH_MAX_DEPTH_EXCEEDED, 65, "launch max depth exceeded")                              \
    X(LaunchFileScopedTex, LAUNCH_FILE_SCOPED_TEX, 66, "launch file scoped tex")                                       \
    X(LaunchFileScopedSurf, LAUNCH_FILE_SCOPED_SURF, 67, "launch file scoped surf")                                    \
    X(SyncDepthExceeded, SYNC_DEPTH_EXCEEDED, 68, "sync depth exceeded")                                               \
    X(LaunchPendingCountExceeded, LAUNCH_PENDING_COUNT_EXCEEDED, 69, "launch pending count exceeded")                  \
    X(ContextAlreadyCurrent, CONTEXT_ALREADY_CURRENT, 202, "context already current")                                  \
    X(MapBufferObjectFailed, MAP_FAILED, 205, "map buffer object failed")                                              \
    X(UnmapBufferObjectFailed, UNMAP_FAILED, 206, "unmap buffer object failed")                                        \
    X(ArrayIsMapped, ARRAY_IS_MAPPED, 207, "array is mapped")                                                          \
    X(AlreadyMapped, ALREADY_MAPPED, 208, "already mapped")                                                            \
    X(AlreadyAcquired, ALREADY_ACQUIRED, 210, "already acquired")                                                      \
    X(NotMapped, NOT_MAPPED, 211, "not mapped")                                                                        \
    X(NotMappedAsArray, NOT_MAPPED_AS_ARRAY, 212, "not mapped as array")                                               \
    X(NotMappedAsPointer, NOT_MAPPED_AS_POINTER, 213, "not mapped as pointer")                                         \
    X(InvalidGraphicsContext, INVALID_GRAPHICS_CONTEXT, 219, "invalid graphics context")                               \
    X(NvlinkUncorrectable, NVLINK_UNCORRECTABLE, 220, "nvlink uncorrectable")                                          \
    X(JitCompilerNotFound, JIT_COMPILER_NOT_FOUND, 221, "jit compiler not found")                                      \
    X(UnsupportedPtxVersion, UNSUPPORTED_PTX_VERSION, 222, "unsupported ptx version")                                  \
    X(SharedObjectSymbolNotFound, SHARED_OBJECT_SYMBOL_NOT_FOUND, 302, "shared object symbol not found")               \
    X(SharedObjectInitFailed, SHARED_OBJECT_INIT_FAILED, 303, "shared object init failed")                             \
    X(LaunchIncompatibleTexturing, LAUNCH_INCOMPATIBLE_TEXTURING, 703, "launch incompatible texturing")                \
    X(TooManyPeers, TOO_MANY_PEERS, 711, "too many peers")                                                             \
    X(InvalidAddressSpace, INVALID_ADDRESS_SPACE, 717, "invalid address space")                                        \
    X(InvalidPc, INVALID_PC, 718, "invalid pc")                                                                        \
    X(SystemNotReady, SYSTEM_NOT_READY, 802, "system not ready")                                                       \
    X(SystemDriverMismatch, SYSTEM_DRIVER_MISMATCH, 803, "system driver mismatch")                                     \
    X(Timeout, TIMEOUT, 909, "timeout")                                                                                \
    X(ApiFailureBase, API_FAILURE_BASE, 10000, "api failure base")
