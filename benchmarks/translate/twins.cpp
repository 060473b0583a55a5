/* A bare OpenCL program that times twins.cl, on the device that $LATHE_DEVICE names as opencl:PLATFORM:INDEX. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <fstream>
#include <sstream>
#include <string>

#include "workloads.h"

static void check(cl_int code, const char *doing) {
    if (code == CL_SUCCESS)
        return;
    fprintf(stderr, "cannot %s: OpenCL error %d\n", doing, code);
    exit(1);
}

struct Queue {
    cl_command_queue queue;
    cl_mem buffers[3];

    void clear() {
        check(clEnqueueFillBuffer(queue, buffers[2], "\0\0\0", 4, 0, 4UL * count, 0, nullptr, nullptr), "fill");
    }
    void finish() { check(clFinish(queue), "finish"); }
    void read(std::vector<float> &values) {
        check(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, 4UL * count, values.data(), 0, nullptr, nullptr),
              "read");
    }
    void launch(cl_kernel kernel, int n, size_t grid_x, size_t grid_y, size_t block_x, size_t block_y) {
        size_t global[] = {grid_x * block_x, grid_y * block_y}, local[] = {block_x, block_y};
        for (int i = 0; i < 3; i++)
            check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "pass a buffer");
        check(clSetKernelArg(kernel, 3, sizeof n, &n), "pass the size");
        check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global, local, 0, nullptr, nullptr), "launch");
    }
};

static cl_device_id chosen_device() {
    cl_platform_id platforms[16];
    cl_device_id devices[16];
    cl_uint platform = 0, index = 0, found;
    if (getenv("LATHE_DEVICE"))
        std::istringstream(getenv("LATHE_DEVICE")).ignore(7) >> platform,
            index = atoi(strrchr(getenv("LATHE_DEVICE"), ':') + 1);
    check(clGetPlatformIDs(16, platforms, &found), "list platforms");
    check(platform < found ? clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, 16, devices, &found) : -1,
          "list devices");
    check(index < found ? 0 : -1, "find the device");
    return devices[index];
}

static cl_kernel find_kernel(cl_program program, const std::string &name) {
    cl_int code;
    const char *twin = name == "shuffle_sum" ? "tree_sum" : name == "shuffle_scan" ? "block_scan" : name.c_str();
    cl_kernel kernel = clCreateKernel(program, twin, &code);
    check(code, "find a kernel");
    return kernel;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    cl_int code;
    cl_device_id device = chosen_device();
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code);
    check(code, "make a context");
    Queue queue = {clCreateCommandQueue(context, device, 0, &code)};
    for (int i = 0; i < 3; i++) {
        queue.buffers[i] =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4UL * count, random_floats(i + 1).data(), &code);
        check(code, "make a buffer");
    }
    std::ostringstream file;
    file << std::ifstream("twins.cl").rdbuf();
    std::string text = side ? file.str() : file.str().substr(0, file.str().find("KERNEL(saxpy)"));
    const char *source = text.c_str();
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, &code);
    /* CUDA's division and square root are correctly rounded. */
    check(clBuildProgram(program, 1, &device, "-cl-fp32-correctly-rounded-divide-sqrt", nullptr, nullptr),
          "build twins.cl");

    cl_kernel kernel = find_kernel(program, "empty");
    queue.launch(kernel, 0, 1, 1, 32, 1);
    queue.finish();
    if (!side)
        return 0;
    measure("empty", queue, [&] { queue.launch(kernel, 0, 1, 1, 32, 1); });
#define MEASURE(name, ...)                                                                                             \
    kernel = find_kernel(program, #name);                                                                              \
    measure(#name, queue, [&] { queue.launch(kernel, __VA_ARGS__); });
    EACH_TWIN(MEASURE)
}
