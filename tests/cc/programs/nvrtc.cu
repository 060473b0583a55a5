/* Compiling at run time, and loading the result through the driver API. */
#include <cuda.h>
#include <nvrtc.h>
#include <string>

#include "check.h"

static const char source[] = R"(
#include "tools/twice.h"
namespace demo {
__device__ int offset = 1;
template <class T> __global__ void apply(T *value) { *value = twice(*value) + offset + EXTRA; }
}
)";

static void compile_and_run() {
    const char *header = "template <class T> T twice(T x) { return 2 * x; }", *header_name = "tools/twice.h";
    const char *options[] = {"--std=c++17", "-DEXTRA=100", "-default-device", "--gpu-architecture=compute_80"};
    const char *kernel_name, *variable_name;
    nvrtcProgram program;
    OK(nvrtcCreateProgram(&program, source, "demo.cu", 1, &header, &header_name));
    OK(nvrtcAddNameExpression(program, "demo::apply<int>"));
    OK(nvrtcAddNameExpression(program, "&demo::offset"));
    OK(nvrtcCompileProgram(program, 4, options));
    OK(nvrtcGetLoweredName(program, "demo::apply<int>", &kernel_name));
    OK(nvrtcGetLoweredName(program, "&demo::offset", &variable_name));

    size_t size = 0;
    OK(nvrtcGetPTXSize(program, &size));
    std::string ptx(size, 0);
    OK(nvrtcGetPTX(program, &ptx[0]));

    int *value = managed<int>(1), offset = 20;
    void *arguments[] = {&value};
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr variable;
    *value = 3;
    OK(cuModuleLoadDataEx(&module, ptx.c_str(), 0, NULL, NULL));
    OK(cuModuleGetFunction(&kernel, module, kernel_name));
    OK(cuModuleGetGlobal(&variable, NULL, module, variable_name));
    OK(cuMemcpyHtoD(variable, &offset, sizeof offset));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, NULL));
    wait_for_kernels();
    CHECK(*value == 126);
    OK(nvrtcDestroyProgram(&program));
}

static void mistakes() {
    nvrtcProgram program;
    const char *option = "--no-such-option";
    OK(nvrtcCreateProgram(&program, "__global__ void k() { absent(); }", "bad.cu", 0, NULL, NULL));
    CHECK(nvrtcCompileProgram(program, 1, &option) == NVRTC_ERROR_INVALID_OPTION);
    CHECK(nvrtcCompileProgram(program, 0, NULL) == NVRTC_ERROR_COMPILATION);

    size_t size = 0;
    OK(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, 0);
    OK(nvrtcGetProgramLog(program, &log[0]));
    CHECK(log.find("bad.cu") != log.npos && log.find("absent") != log.npos);
}

int main() {
    compile_and_run();
    mistakes();
    return verdict();
}
