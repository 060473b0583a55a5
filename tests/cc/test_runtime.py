"""What the runtime library does where OpenCL cannot do as CUDA does. Programs that hold under CUDA too are in programs/."""

import re

from support import BIN, LatheTest, main

OWN_MEMORY = {"LATHE_PLAIN_OPENCL": "1"}
SHOW = '#define SHOW(call) puts(cudaGetErrorName(call) + 4)\n'


class Runtime(LatheTest):
    def run_source(self, source, env=None):
        self.write("x.cu", SHOW + source)
        done = self.run_program(BIN / "cocl", "x.cu", "--run", env=env)
        return done.stdout.split(), done.stderr

    def test_host_and_kernel_in_copied_memory_at_once(self):
        words, said = self.run_source("""
            __global__ void set(int **where) { **where += 1; }
            __global__ void await(volatile int *flag) { while (!*flag) {} }
            int main() {
                int **where;
                cudaMallocManaged(&where, sizeof *where);
                cudaMallocManaged(where, 8 << 20);
                int *values = *where;
                for (int host_index = 1; host_index >= 0; host_index--) {
                    set<<<1, 1>>>(where);
                    values[host_index] += 2;
                    SHOW(cudaDeviceSynchronize());
                }
                set<<<1, 1>>>(where);
                values[2] = 1;
                await<<<1, 1>>>((int *)where);
                SHOW(cudaDeviceSynchronize());
            }""", OWN_MEMORY)
        self.assertEqual(words, ["Success", "ErrorNotSupported", "ErrorNotSupported"])
        self.assertRegex(said, r"^lathe: error: the host and a kernel both wrote .*\n"
                               r"lathe: warning: .*await.* may never end.*\n"
                               r"lathe: error: .*later kernels may not have seen.*\n$")

    def test_what_blocks_pass_to_each_other_is_moved_afresh_and_whole(self):
        words, _ = self.run_source("""
            __global__ void pass(ulong2 *pairs) {
                unsigned long flag, value;
                asm volatile("ld.cg.v2.u64 {%0, %1}, [%2];" : "=l"(flag), "=l"(value) : "l"(pairs));
                value += __ldcg(pairs + 1).y + __ldcg((double *)(pairs + 2));
                asm volatile("st.cg.v2.u64 [%0], {%1, %2};" ::"l"(pairs), "l"(flag + 1), "l"(value));
            }
            int main() {
                ulong2 *pairs;
                cudaMallocManaged(&pairs, 48);
                pairs[0] = {1, 2}, pairs[1] = {3, 4}, *(double *)(pairs + 2) = 5;
                pass<<<1, 1>>>(pairs);
                cudaDeviceSynchronize();
                printf("%lu %lu", pairs->x, pairs->y);
            }""", env={"COCL_DUMP_CL": "1", "TMPDIR": str(self.folder)})
        self.assertEqual(words, ["2", "11"])
        accesses = re.findall(r"\*\((volatile )?__global any_(\w+) \*\)", (self.folder / "0.cl").read_text())
        self.assertEqual([(bool(volatile), kind.replace("double", "ulong")) for volatile, kind in accesses],
                         [(True, "ulong2"), (True, "ulong2"), (True, "ulong"), (True, "ulong2")])

    def test_a_second_run_builds_kernels_before_they_are_launched(self):
        self.write("x.cu", SHOW + """
            #include <unistd.h>
            __global__ void greet() { printf("hello "); }
            int main() {
                cudaFree(0);
                printf("%s ", access("0.cl", F_OK) ? "late" : "ahead");
                SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4096));
                greet<<<1, 2>>>();
                cudaDeviceSynchronize();
            }""")
        self.run_program(BIN / "cocl", "x.cu", "-o", "x")
        for when, *arguments in ["late"], ["ahead"], ["ahead", "another"]:
            done = self.run_program(self.folder / "x", *arguments, env={"LATHE_DUMP_OPENCL": "1", "TMPDIR": str(self.folder)})
            self.assertEqual(done.stdout.split(), [when, "Success", "hello", "hello"])
            (self.folder / "0.cl").unlink()

    def test_a_first_run_builds_the_kernels_whose_blocks_are_constants(self):
        self.write("x.cu", """
            #include <unistd.h>
            template <int n> static __global__ void show() { if (threadIdx.x + threadIdx.y == n) printf("%d ", n); }
            void count_builds() {
                cudaDeviceSynchronize();
                printf("built=%d ", !access("0.cl", F_OK) + !access("1.cl", F_OK) + !access("2.cl", F_OK));
            }
            int main(int count, char **) {
                count_builds();
                show<3><<<count, dim3(2, 3)>>>();
                show<0><<<1, count>>>();
                if (count > 1) show<1><<<1, 4096>>>();
                count_builds();
            }""")
        self.run_program(BIN / "cocl", "-O2", "x.cu", "-o", "x")
        done = self.run_program(self.folder / "x", env={"LATHE_DUMP_OPENCL": "1", "TMPDIR": str(self.folder)})
        self.assertEqual(done.stdout.split(), ["built=1", "3", "0", "built=2"])

    def test_limits_and_faults(self):
        words, said = self.run_source("""
            __device__ int depth(int n) { volatile int kept[32] = {n}; return n ? depth(n - 1) + kept[0] : 0; }
            __global__ void run(int n, int (*function)(int)) { printf("%d\\n", function ? function(n) : depth(n)); }
            int main() {
                cudaEvent_t event;
                cudaEventCreate(&event);
                run<<<1, 1>>>(2, NULL);
                SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
                run<<<1, 1>>>(200, NULL);
                SHOW(cudaDeviceSynchronize());
                SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4096));
                run<<<1, 1>>>(0, (int (*)(int))12345);
                SHOW(cudaDeviceSynchronize());
                SHOW(cudaStreamQuery(0));
                cudaDeviceReset();
                SHOW(cudaEventRecord(event));
            }""")
        self.assertEqual(words, ["Success", "3", "20100", "Success", "ErrorInvalidValue", "ErrorInvalidPc",
                                 "ErrorInvalidPc", "ErrorInvalidResourceHandle"])
        self.assertIn("no function of that type", said)

    def test_small_work_groups_and_two_devices(self):
        words, _ = self.run_source("""
            __global__ void sum(int *total) {
                __shared__ int values[1024];
                values[threadIdx.x] = __shfl_xor_sync(~0U, threadIdx.x, 1);
                __syncthreads();
                atomicAdd(total, values[1023 - threadIdx.x]);
            }
            int main() {
                int *total;
                cudaStream_t stream;
                cudaEvent_t event;
                cudaEventCreate(&event);
                cudaSetDevice(1);
                cudaStreamCreate(&stream);
                cudaMallocManaged(&total, sizeof *total);
                sum<<<2, 1024, 0, stream>>>(total);
                cudaSetDevice(0);
                SHOW(cudaStreamSynchronize(stream));
                printf("%d\\n", *total);
                SHOW(cudaEventRecord(event, stream));
                cudaGetLastError();
                sum<<<1, 1024, 0, stream>>>(total);
                SHOW(cudaGetLastError());
            }""", {**OWN_MEMORY, "POCL_MAX_WORK_GROUP_SIZE": "256", "POCL_DEVICES": "pthread pthread",
                   "LATHE_DEVICE": self.pocl()})
        self.assertEqual(words, ["Success", str(1023 * 1024), *["ErrorInvalidResourceHandle"] * 2])

    def test_a_loop_that_all_threads_share_where_each_access_finds_its_window(self):
        words, _ = self.run_source("""
            __constant__ int rounds = 3;
            __global__ void mirror(int *out) {
                __shared__ int values[64];
                for (int i = 0; i < rounds; i++) {
                    values[threadIdx.x] = i * threadIdx.x;
                    __syncthreads();
                    out[threadIdx.x] = values[63 - threadIdx.x];
                    __syncthreads();
                }
            }
            int main() {
                int *out;
                cudaMallocManaged(&out, 256);
                mirror<<<1, 64>>>(out);
                cudaDeviceSynchronize();
                printf("%d", *out);
            }""", {"COCL_OFFSETS_32BIT": "1"})
        self.assertEqual(words, ["126"])

    def test_a_context_frees_its_memory(self):
        words, _ = self.run_source("""
            int main() {
                CUcontext context; CUdeviceptr kept, lost; size_t before, after, total;
                cuMemAlloc(&kept, 4);
                cuMemGetInfo(&before, &total);
                cuCtxCreate(&context, 0, 0);
                cuMemAlloc(&lost, 1 << 20);
                cuCtxDestroy(context);
                cuMemGetInfo(&after, &total);
                printf("%d %d %d", before == after, cuMemFree(lost), cuMemFree(kept));
            }""")
        self.assertEqual(words, ["1", "1", "0"])

    def pocl(self):
        lines = self.lathe("devices").stdout.splitlines()
        return next((line.split()[0] for line in lines if "Portable Computing" in line), None) or self.skipTest("no PoCL")


main()
