// Launches that only the CUDA driver can make.
#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

__global__ void large_shared(int n, const float *x, float *y) {
    extern __shared__ float staged[];
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        staged[i] = x[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        y[i] = staged[n - 1 - i];
}

__global__ void cluster_neighbour(int *y) {
    __shared__ int own;
    cg::cluster_group cluster = cg::this_cluster();
    own = blockIdx.x;
    cluster.sync();
    y[blockIdx.x] = *cluster.map_shared_rank(&own, cluster.block_rank() ^ 1);
    cluster.sync();
}

__global__ void grid_reverse(int *staged, int *y) {
    staged[blockIdx.x] = blockIdx.x;
    cg::this_grid().sync();
    y[blockIdx.x] = staged[gridDim.x - 1 - blockIdx.x];
}

// Stores a box of 2 rows and 4 columns at row 1, column 4.
__global__ void store_box(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) float box[8];
    for (int i = 0; i < 8; i++)
        box[i] = i + 1;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {4, 1}], [%1];" ::"l"(&map),
                 "r"((unsigned)__cvta_generic_to_shared(box))
                 : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
