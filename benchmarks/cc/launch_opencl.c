/* The twin of launch.cu in bare OpenCL: launch_opencl COUNT DEVICE_NAME BINARY_FILE. Like a program with a cache, it
 * builds its kernel from the binary that its first run saved. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *source = "__kernel void add(__global int *total, int amount) { *total += amount; }";
static unsigned char binary[1 << 22];

static cl_device_id find_device(const char *wanted) {
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    clGetPlatformIDs(16, platforms, &platform_count);
    for (cl_uint i = 0; i < platform_count; i++) {
        cl_device_id devices[16];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 16, devices, &count);
        for (cl_uint k = 0; k < count; k++) {
            char name[256];
            clGetDeviceInfo(devices[k], CL_DEVICE_NAME, sizeof name, name, NULL);
            if (strstr(name, wanted))
                return devices[k];
        }
    }
    exit(1);
}

static cl_program build(cl_context context, cl_device_id device, const char *path) {
    FILE *saved = fopen(path, "rb");
    const unsigned char *bytes = binary;
    size_t size = saved ? fread(binary, 1, sizeof binary, saved) : 0;
    cl_program program = saved ? clCreateProgramWithBinary(context, 1, &device, &size, &bytes, NULL, NULL)
                               : clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (!saved && (saved = fopen(path, "wb"))) {
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
        if (size <= sizeof binary && !clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL))
            fwrite(binary, 1, size, saved);
    }
    if (saved)
        fclose(saved);
    return program;
}

static void launch(cl_command_queue queue, cl_kernel kernel, cl_mem total, int amount) {
    size_t one = 1;
    clSetKernelArg(kernel, 0, sizeof total, &total);
    clSetKernelArg(kernel, 1, sizeof amount, &amount);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[1]), back = 0;
    cl_device_id device = find_device(argv[2]);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = clCreateKernel(build(context, device, argv[3]), "add", NULL);
    cl_mem total = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof back, &back, NULL);
    launch(queue, kernel, total, 1);
    clFinish(queue);
    double start = now_us();
    for (int i = 0; i < count; i++)
        launch(queue, kernel, total, 1);
    clEnqueueReadBuffer(queue, total, CL_TRUE, 0, sizeof back, &back, 0, NULL, NULL);
    printf("%s\n%f\n", argv[2], (now_us() - start) / count);
    return back != count + 1;
}
