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
    X(Unknown, UNKNOWN, 999, "unknown error")
