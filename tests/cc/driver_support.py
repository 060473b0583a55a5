"""A small program in two languages, and running `lathe cc` on it."""

from support import BIN, LatheTest

KERNEL = """
__global__ void scale(float *values, float factor) { values[threadIdx.x] *= factor; }
extern "C" float scaled(float value) {
    float *device, host[2] = {1, value};
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
    scale<<<1, 2>>>(device, FACTOR);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    return cudaGetLastError() ? -1 : host[1];
}
"""
MAIN = '#include <stdio.h>\nfloat scaled(float);\nint main(void) { int new = 7; printf("%g\\n", scaled(new)); }\n'


class DriverTest(LatheTest):
    def cocl(self, *args, **settings):
        return self.run_program(BIN / "cocl", *args, **settings)

    def output(self, name="a.out", **settings):
        return self.run_program(self.folder / name, **settings).stdout

    def write_program(self):
        self.write("my include/factor.h", "#define FACTOR (BASE + 1)\n")
        self.write("kernel.cu", '\ufeff#include "factor.h"' + KERNEL.replace("\n", "\r\n"))
        self.write("main.c", MAIN)
