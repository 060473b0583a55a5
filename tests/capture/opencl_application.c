/* An application that knows nothing of being captured. It runs on the last platform that has a device. With an
 * argument, its buffer is the start of a large pool. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source =
    "#include \"factor.h\"\n"
    "__kernel void shift(int n, __global const float *from, __global float *to, __local float *staged, __global int "
    "*absent) {\n"
    "    staged[get_local_id(0)] = from[get_global_id(0)] * FACTOR + OFFSET;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    to[get_global_id(0)] = staged[get_local_size(0) - 1 - get_local_id(0)] + n + (absent != 0);\n"
    "}\n"
    "__kernel void sample(__read_only image2d_t image, sampler_t sampler, __global float *to) {\n"
    "    to[get_global_id(0)] = read_imagef(image, sampler, (float2)(get_global_id(0), 1)).x;\n"
    "}\n";

int main(int argc, char **argv) {
    enum { HALF = 1024 };
    static float values[2 * HALF], pool[1 << 22];
    (void)argv;
    for (int i = 0; i < 2 * HALF; i++)
        values[i] = pool[i] = (float)i;
    cl_platform_id platforms[8];
    cl_uint platform_count;
    cl_device_id device;
    if (clGetPlatformIDs(8, platforms, &platform_count))
        return 1;
    while (clGetDeviceIDs(platforms[--platform_count], CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        if (!platform_count)
            return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue_properties properties = getenv("OUT_OF_ORDER") ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    cl_command_queue queue = clCreateCommandQueue(context, device, properties, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl_int failed = clBuildProgram(program, 1, &device, "-I headers -DOFFSET=0.5f -cl-mad-enable", NULL, NULL);
    cl_mem whole = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, argc > 1 ? sizeof pool : sizeof values, pool, NULL);
    cl_mem upper = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                     &(cl_buffer_region){sizeof values / 2, sizeof values / 2}, NULL);

    cl_kernel shift = clCreateKernel(program, "shift", NULL);
    failed |= clSetKernelArg(shift, 1, sizeof whole, &whole) | clSetKernelArg(shift, 2, sizeof upper, &upper) |
              clSetKernelArg(shift, 3, 16, NULL) | clSetKernelArg(shift, 4, sizeof whole, NULL);
    for (int n = 1; n <= 3; n++)
        failed |= clSetKernelArg(shift, 0, sizeof n, &n) |
                  clEnqueueNDRangeKernel(queue, shift, 1, n == 3 ? (size_t[]){4} : NULL, (size_t[]){HALF - 4},
                                         (size_t[]){4}, 0, NULL, NULL);

    cl_mem image = clCreateImage(
        context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_FLOAT},
        &(cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 2}, values, NULL);
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, NULL);
    cl_kernel sample = clCreateKernel(program, "sample", NULL);
    failed |= clSetKernelArg(sample, 0, sizeof image, &image) | clSetKernelArg(sample, 1, sizeof sampler, &sampler) |
              clSetKernelArg(sample, 2, sizeof whole, &whole);
    failed |= clEnqueueNDRangeKernel(queue, sample, 1, NULL, (size_t[]){4}, (size_t[]){4}, 0, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    failed |= clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
    failed |= clEnqueueNDRangeKernel(queue, sample, 1, NULL, (size_t[]){4}, (size_t[]){4}, 0, NULL, NULL);
    failed |= clSetUserEventStatus(gate, CL_COMPLETE);
    failed |= clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
    printf("%g %g\n", values[1], values[HALF]);
    return failed != 0;
}
