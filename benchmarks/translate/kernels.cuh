/* Everyday CUDA kernels. twins.cl has each as an OpenCL programmer would write it. */
#pragma once

#define KERNEL(name) __global__ void name(const float *a, const float *b, float *c, int n)

constexpr unsigned FULL = ~0U;

__constant__ float taps[9] = {1, 2, 3, 4, 5, 4, 3, 2, 1};

KERNEL(empty) {}

KERNEL(saxpy) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        c[i] = 2 * a[i] + b[i];
}

KERNEL(strided_triad) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        c[i] = a[i] + 3 * b[i];
}

KERNEL(stencil_2d) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        c[i] = 0.2F * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(stencil_3d) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, plane = n * n;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        return;
    for (int z = 1, i = plane + y * n + x; z < 15; z++, i += plane)
        c[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - plane] + a[i + plane] - 5 * a[i];
}

KERNEL(convolution) {
    __shared__ float row[256 + 8];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    row[t] = a[i];
    if (t < 8)
        row[256 + t] = i + 256 < n ? a[i + 256] : 0;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 9; k++)
        sum += taps[k] * row[t + k];
    c[i] = sum;
}

KERNEL(transpose) {
    __shared__ float tile[32][33];
    int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int k = 0; k < 32; k += 8)
        tile[y + k][x] = a[(top + y + k) * n + left + x];
    __syncthreads();
    for (int k = 0; k < 32; k += 8)
        c[(left + y + k) * n + top + x] = tile[x][y + k];
}

KERNEL(plain_product) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

KERNEL(tiled_product) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL(histogram) {
    __shared__ unsigned bins[256];
    int t = threadIdx.x;
    bins[t] = 0;
    __syncthreads();
    for (int k = 0; k < 16; k++)
        atomicAdd(&bins[(int)(a[blockIdx.x * 4096 + k * 256 + t] * 256)], 1);
    __syncthreads();
    c[blockIdx.x * 256 + t] = bins[t] * t;
}

KERNEL(tree_sum) {
    __shared__ float sums[256];
    int t = threadIdx.x;
    sums[t] = a[blockIdx.x * 256 + t];
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half)
            sums[t] += sums[t + half];
        __syncthreads();
    }
    if (t == 0)
        c[blockIdx.x] = sums[0];
}

KERNEL(block_scan) {
    __shared__ float sums[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    sums[t] = a[i];
    __syncthreads();
    for (int distance = 1; distance < 256; distance *= 2) {
        float earlier = t >= distance ? sums[t - distance] : 0;
        __syncthreads();
        sums[t] += earlier;
        __syncthreads();
    }
    c[i] = sums[t];
}

KERNEL(bitonic_sort) {
    __shared__ float keys[512];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    keys[t] = a[i], keys[t + 256] = a[i + 256];
    for (int size = 2; size <= 2 * blockDim.x; size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2) {
            __syncthreads();
            int low = 2 * t - (t & (stride - 1));
            float first = keys[low], second = keys[low + stride];
            if ((first > second) == ((low & size) == 0))
                keys[low] = second, keys[low + stride] = first;
        }
    __syncthreads();
    c[i] = keys[t] * t, c[i + 256] = keys[t + 256];
}

KERNEL(n_body) {
    __shared__ float4 others[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    float4 self = ((const float4 *)a)[i];
    float x = 0, y = 0, z = 0;
    for (int start = 0; start < n; start += 128) {
        others[threadIdx.x] = ((const float4 *)a)[start + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < 128; k++) {
            float4 other = others[k];
            float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01F), pull = other.w * inverse * inverse * inverse;
            x += dx * pull, y += dy * pull, z += dz * pull;
        }
        __syncthreads();
    }
    c[i] = x * x + y * y + z * z;
}

KERNEL(sparse_product) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, length = 1 + (int)(b[row] * 16);
    float sum = 0;
    for (int k = row * 16; k < row * 16 + length; k++)
        sum += a[k] * b[(row * 16 + (int)(b[k] * 4096)) & (n - 1)];
    c[row] = sum;
}

static __device__ float normal_below(float d) {
    float k = 1 / (1 + 0.2316419F * fabsf(d));
    float tail = 0.39894228F * expf(-0.5F * d * d) *
                 (k * (0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.8212560F + k * 1.3302744F)))));
    return d > 0 ? 1 - tail : tail;
}

KERNEL(black_scholes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float price = 5 + 25 * a[i], years = 0.25F + b[i], spread = 0.3F * sqrtf(years);
    float d = (logf(price / 20) + 0.065F * years) / spread;
    c[i] = price * normal_below(d) - 20 * expf(-0.02F * years) * normal_below(d - spread);
}

KERNEL(mandelbrot) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y, steps = 0;
    float real = 3.0F * column / n - 2, imaginary = 3.0F * row / n - 1.5F, x = 0, y = 0;
    for (; steps < 100 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary, x = next;
    }
    c[row * n + column] = steps;
}

static __device__ float warp_total(float value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(FULL, value, distance);
    return value;
}

KERNEL(shuffle_sum) {
    __shared__ float sums[8];
    int t = threadIdx.x;
    float sum = warp_total(a[blockIdx.x * 256 + t]);
    if (t % 32 == 0)
        sums[t / 32] = sum;
    __syncthreads();
    if (t < 32)
        sum = warp_total(t < 8 ? sums[t] : 0);
    if (t == 0)
        c[blockIdx.x] = sum;
}

KERNEL(shuffle_scan) {
    __shared__ float sums[8];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    float sum = a[i];
    for (int distance = 1; distance < 32; distance *= 2) {
        float earlier = __shfl_up_sync(FULL, sum, distance);
        sum += t % 32 >= distance ? earlier : 0;
    }
    if (t % 32 == 31)
        sums[t / 32] = sum;
    __syncthreads();
    for (int warp = 0; warp < t / 32; warp++)
        sum += sums[warp];
    c[i] = sum;
}

KERNEL(shuffle_softmax) {
    int row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (row >= n)
        return;
    float largest = 0, sum = 0;
    for (int k = lane; k < 128; k += 32)
        largest = fmaxf(largest, a[row * 128 + k]);
    for (int distance = 16; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(FULL, largest, distance));
    for (int k = lane; k < 128; k += 32)
        sum += expf(a[row * 128 + k] - largest);
    sum = warp_total(sum);
    for (int k = lane; k < 128; k += 32)
        c[row * 128 + k] = expf(a[row * 128 + k] - largest) / sum;
}

KERNEL(vote_count) {
    __shared__ unsigned total;
    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    unsigned votes = __ballot_sync(FULL, a[blockIdx.x * 256 + threadIdx.x] > 0.5F);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&total, __popc(votes));
    __syncthreads();
    if (threadIdx.x == 0)
        c[blockIdx.x] = total;
}
