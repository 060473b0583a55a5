// kat's Hopper bindings on their own: each shape of wgmma, bulk copies, tensor maps and a cluster's shared memory.
#include "testing.cuh"

using namespace kat::hopper;

__host__ __device__ inline int a_value(int row, int k) {
    return (row * 3 + k) % 7 - 3;
}

__host__ __device__ inline int b_value(int column, int k) {
    return (column + k * 5) % 9 - 4;
}

template <int N>
__global__ void __launch_bounds__(128) multiply_once(float *product) {
    __shared__ __align__(1024) __half a[64 * 64], b[256 * 64];
    for (int i = threadIdx.x; i < 256 * 16; i += 128) {
        const int line = i / 16, k = i % 16, at = swizzle_128(line, k * 2) / 2;
        if (line < 64)
            a[at] = a_value(line, k);
        b[at] = b_value(line, k);
    }
    fence_async_proxy();
    warpgroup::sync(1);
    float d[N / 2] = {};
    wgmma::pin(d);
    wgmma::begin();
    for (const bool accumulate : {false, true})
        wgmma::multiply<N, wgmma::input::f16>(d, wgmma::describe_k_major(shared_address(a)),
                                              wgmma::describe_k_major(shared_address(b)), accumulate);
    wgmma::commit();
    wgmma::wait();
    wgmma::pin(d);
#pragma unroll
    for (int i = 0; i < N / 2; i++)
        product[wgmma::accumulator_row(threadIdx.x, i) * N + wgmma::accumulator_column(threadIdx.x, i)] = d[i];
}

template <int N>
static void test_wgmma() {
    const DeviceArray<float> product(std::vector<float>(64 * N, NAN));
    multiply_once<N><<<1, 128>>>(product.data);
    const std::vector<float> got = product.read();
    int wrong = 0;
    for (int i = 0; i < 64 * N; i++) {
        int wanted = 0;
        for (int k = 0; k < 16; k++)
            wanted += 2 * a_value(i / N, k) * b_value(i % N, k);
        wrong += got[i] != wanted;
    }
    EXPECT(wrong == 0, "%d entries for N = %d", wrong, N);
}

// Each block loads an 8 by 8 box, adds its neighbour's box to it, and stores the sums as plain bytes.
__global__ void __cluster_dims__(2, 1, 1) add_boxes(const __grid_constant__ tensor_map map, int *sums) {
    __shared__ __align__(128) int box[64], sum[64];
    __shared__ mbarrier loaded;
    const unsigned rank = cluster::block_rank();
    if (threadIdx.x == 0) {
        loaded.init(1);
        fence_mbarrier_init();
        loaded.arrive_expecting(sizeof box);
        tma::load_box(shared_address(box), map, rank * 8, 0, loaded);
    }
    __syncthreads();
    loaded.wait(0);
    cluster::sync();
    sum[threadIdx.x] = box[threadIdx.x] + *cluster::map(&box[threadIdx.x], (rank + 1) % cluster::num_blocks());
    fence_async_proxy();
    cluster::sync();
    if (threadIdx.x == 0) {
        tma::store_bytes(sums + rank * 64, shared_address(sum), sizeof sum);
        tma::commit_stores();
        tma::wait_stores();
    }
}

static void test_copies() {
    constexpr int rows = 5, columns = 12;
    std::vector<int> values(rows * columns);
    for (int &value : values)
        value = random_int(1, 1000);
    const DeviceArray<int> matrix(values), sums(std::vector<int>(128, -1));
    tensor_map map;
    matrix_view view = {matrix.data, CU_TENSOR_MAP_DATA_TYPE_INT32, rows, columns, columns * sizeof(int)};
    MUST(make_tensor_map(map, view, 8, 8, CU_TENSOR_MAP_SWIZZLE_NONE));
    add_boxes<<<2, 64>>>(map, sums.data);
    const auto at = [&](int row, int column) {
        return row < rows && column < columns ? values[row * columns + column] : 0;
    };
    const std::vector<int> got = sums.read();
    for (int i = 0; i < 128; i++)
        EXPECT(got[i] == at(i % 64 / 8, i % 8) + at(i % 64 / 8, i % 8 + 8), "sum %d", i);

    view.pitch_bytes += 4;
    EXPECT(make_tensor_map(map, view, 8, 8, CU_TENSOR_MAP_SWIZZLE_NONE) == cudaErrorInvalidValue, "an odd pitch");
}

int main() {
    test_wgmma<32>();
    test_wgmma<64>();
    test_wgmma<128>();
    test_wgmma<192>();
    test_wgmma<256>();
    test_copies();
    return finish();
}
