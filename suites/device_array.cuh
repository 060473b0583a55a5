// Device memory for the checkers' own results.
#pragma once

#include <cuda_runtime.h>
#include <vector>

template <typename T>
struct DeviceArray {
    T *data = nullptr; // stays null where the device has no room
    size_t count;

    explicit DeviceArray(size_t count) : count(count) {
        if (cudaMalloc(&data, count * sizeof(T)) != cudaSuccess)
            data = nullptr;
    }
    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) {
        cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
    }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() { cudaFree(data); }

    // Waits for the kernels that fill it. Returns null, or what failed.
    const char *read(std::vector<T> &values) const {
        values.resize(count);
        cudaError_t status = cudaGetLastError();
        if (status == cudaSuccess)
            status = cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost);
        return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
    }
};
