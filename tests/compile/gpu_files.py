"""Compiled files on a GPU: PTX, cubins and NVIDIA's OpenCL binaries, and what `lathe inspect` says against the driver."""

from support import LatheTest, main

CUDA = "__global__ void __launch_bounds__(64) k(float *out, int n) { out[threadIdx.x] = n; }"
OPENCL = '#include "n.h"\n__kernel void k(__global float *out, int n) { out[get_local_id(0)] = n + EXTRA; }'
LAUNCH = "-b", "32", "-g", "1", "-n", "1", "-a", "0=out<f32>:32,1=7"


class Files(LatheTest):
    def test_ptx_and_cubin(self):
        self.write("k.cu", CUDA)
        self.write("k.ptx", self.lathe("inspect", "k.cu", "--ptx").stdout)
        self.run_program("nvcc", "-cubin", "-arch=native", "k.cu")
        for name in "k.ptx", "k.cubin":
            self.lathe("run", name, *LAUNCH, "--expect", "0=fill<f32>:32:7")

    def test_a_cubin_of_another_architecture(self):
        self.write("k.cu", CUDA)
        self.run_program("nvcc", "-cubin", "-arch=sm_75", "k.cu")
        if self.lathe_json("devices")["devices"][0]["arch"] != "sm_75":
            self.assertIn("another architecture", self.lathe("run", "k.cubin", *LAUNCH, code=2).stderr)

    def test_a_kernel_launches_a_kernel(self):
        self.write("k.cu", CUDA + "__global__ void parent(float *out, int n) { k<<<1, 32>>>(out, n); }")
        self.lathe("run", "k.cu", "-k", "parent", "-O", "-rdc=true", "-b", "1", "-g", "1", "-n", "3",
                   "-a", "out=out:32,n=7", "--expect", "out=fill:32:7")

    def test_machine_code(self):
        self.write("k.cu", CUDA + "__global__ void other() {}")
        listing = self.lathe("inspect", "k.cu", "-k", "k", "--sass").stdout
        self.assertIn("STG", listing)
        self.assertNotIn("other", listing)

    def test_opencl_sees_a_changed_header_and_takes_its_own_ptx(self):
        self.write("k.cl", OPENCL)
        for extra in 1, 2:
            self.write("n.h", f"#define EXTRA {extra}\n")
            self.lathe("run", "k.cl", *LAUNCH, "--expect", f"0=fill<f32>:32:{7 + extra}")
        self.write("k.clptx", self.lathe("inspect", "k.cl", "--ptx").stdout)
        result = self.lathe_json("run", "k.clptx", "--opencl", *LAUNCH, "--expect", "0=fill<f32>:32:9")
        self.assertEqual(result["device"]["route"], "opencl")

    def test_an_opencl_error_has_the_users_line(self):
        self.write("bad.cl", "__kernel void k(__global int *x) {\n    *x = absent;\n}\n")
        self.assertRegex(self.lathe("inspect", "bad.cl", "-DA=1", code=3).stderr, r"bad\.cl:2:.*absent")


if __name__ == "__main__":
    main(needs_gpu=True)
