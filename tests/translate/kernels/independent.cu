/* Kernels whose lanes never meet between two sync points, in the ways that programs usually index memory. None may get
 * a sync point for lockstep, which would cost it speed. They are studied for 256 threads and typical sizes. */

__global__ void in_place_with_a_grid_stride(float *x, const float *y, size_t count) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        x[i] = 2 * x[i] + y[i];
}

__global__ void tree_with_barriers(float *out, const float *in) {
    extern __shared__ float sums[];
    sums[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();

    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = sums[0];
}

__global__ void bitonic_sort(int *keys) {
    __shared__ int tile[256];
    unsigned t = threadIdx.x;
    tile[t] = keys[t];
    __syncthreads();

    for (unsigned run = 2; run <= 256; run *= 2)
        for (unsigned distance = run / 2; distance; distance /= 2) {
            if ((t ^ distance) > t && (tile[t] > tile[t ^ distance]) == !(t & run)) {
                int own = tile[t];
                tile[t] = tile[t ^ distance];
                tile[t ^ distance] = own;
            }
            __syncthreads();
        }
    keys[t] = tile[t];
}

__global__ void up_sweep(float *out, const float *in, int count) {
    extern __shared__ float tree[];
    int t = threadIdx.x, stride = 1;
    tree[2 * t] = in[2 * t];
    tree[2 * t + 1] = in[2 * t + 1];

    for (int pairs = count / 2; pairs > 0; pairs /= 2, stride *= 2) {
        __syncthreads();
        if (t < pairs)
            tree[stride * (2 * t + 2) - 1] += tree[stride * (2 * t + 1) - 1];
    }
    __syncthreads();
    out[t] = tree[t];
}

__global__ void running_sums_down_columns(float *matrix, int rows, int pitch) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    for (int row = 1; row < rows; row++)
        matrix[row * pitch + column] += matrix[(row - 1) * pitch + column];
}

__global__ void running_sums_along_rows(float *matrix, int columns, int pitch) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int column = 1; column < columns; column++)
        matrix[row * pitch + column] += matrix[row * pitch + column - 1];
}

__global__ void two_halves_of_one_array(float *x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        x[i] += x[count + i];
        x[count + i] *= 2;
    }
}

__global__ void update_of_a_tile_for_each_thread(float *matrix, int rows, int columns) {
    int top = blockIdx.y * 64 + threadIdx.x / 16 * 4, left = blockIdx.x * 64 + threadIdx.x % 16 * 4;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            if (top + i < rows && left + j < columns)
                matrix[(top + i) * columns + left + j] *= 2;
}

__global__ void histogram(unsigned *totals, const unsigned char *bytes, int count) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();

    for (int i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&bins[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
}

__global__ void scatter(float *x, const float *y, const int *places, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        x[places[i]] = y[i];
}

__global__ void maximum_by_compare_and_swap(int *largest, const float *x, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        for (int seen = *largest, expected = ~seen; seen != expected && __int_as_float(seen) < x[i];) {
            expected = seen;
            seen = atomicCAS(largest, expected, __float_as_int(x[i]));
        }
}

__global__ void halo(float *out, const float *in, int radius) {
    extern __shared__ float line[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    line[t + radius] = in[i];
    if (t < radius) {
        line[t] = in[i - radius];
        line[t + radius + blockDim.x] = in[i + blockDim.x];
    }
    __syncthreads();

    for (int k = 0; k <= 2 * radius; k++)
        out[i] += line[t + k];
}

__global__ void flat_index_into_padded_rows(float *x, int count, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        x[i / width * (width + 4) + i % width] *= 2;
}

__global__ void tree_whose_stride_doubles(float *out) {
    extern __shared__ float sums[];
    for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
        __syncthreads();
        if (threadIdx.x % (2 * stride) == 0)
            sums[threadIdx.x] += sums[threadIdx.x + stride];
    }
    __syncthreads();
    out[threadIdx.x] = sums[0];
}

__global__ void row_that_a_table_gives(float *x, const int *starts, int count) {
    if (threadIdx.x < count)
        x[starts[blockIdx.x] + threadIdx.x] *= 2;
}

__global__ void flags_for_neighbours(bool *flags, const int *neighbours, int count) {
    for (int i = 0; i < count; i++)
        flags[neighbours[threadIdx.x * count + i]] = true;
}
