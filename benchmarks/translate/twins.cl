/* The kernels of kernels.cuh in plain OpenCL 1.2, which has local memory where CUDA has warps. */
#define KERNEL(name) __kernel void name(__global const float *a, __global const float *b, __global float *c, int n)

__constant float taps[9] = {1, 2, 3, 4, 5, 4, 3, 2, 1};

KERNEL(empty) {}

KERNEL(saxpy) {
    int i = get_global_id(0);
    if (i < n)
        c[i] = 2 * a[i] + b[i];
}

KERNEL(strided_triad) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        c[i] = a[i] + 3 * b[i];
}

KERNEL(stencil_2d) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        c[i] = 0.2F * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(stencil_3d) {
    int x = get_global_id(0), y = get_global_id(1), plane = n * n;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        return;
    for (int z = 1, i = plane + y * n + x; z < 15; z++, i += plane)
        c[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - plane] + a[i + plane] - 5 * a[i];
}

KERNEL(convolution) {
    __local float row[256 + 8];
    int t = get_local_id(0), i = get_global_id(0);
    row[t] = a[i];
    if (t < 8)
        row[256 + t] = i + 256 < n ? a[i + 256] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < 9; k++)
        sum += taps[k] * row[t + k];
    c[i] = sum;
}

KERNEL(transpose) {
    __local float tile[32][33];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int k = 0; k < 32; k += 8)
        tile[y + k][x] = a[(top + y + k) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 32; k += 8)
        c[(left + y + k) * n + top + x] = tile[x][y + k];
}

KERNEL(plain_product) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

KERNEL(tiled_product) {
    __local float a_tile[16][16], b_tile[16][16];
    int x = get_local_id(0), y = get_local_id(1), row = get_group_id(1) * 16 + y, column = get_group_id(0) * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

KERNEL(histogram) {
    __local unsigned bins[256];
    int t = get_local_id(0);
    bins[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++)
        atomic_inc(&bins[(int)(a[get_group_id(0) * 4096 + k * 256 + t] * 256)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    c[get_global_id(0)] = bins[t] * t;
}

KERNEL(tree_sum) {
    __local float sums[256];
    int t = get_local_id(0);
    sums[t] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        if (t < reach)
            sums[t] += sums[t + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0)
        c[get_group_id(0)] = sums[0];
}

KERNEL(block_scan) {
    __local float sums[256];
    int t = get_local_id(0), i = get_global_id(0);
    sums[t] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = 1; distance < 256; distance *= 2) {
        float earlier = t >= distance ? sums[t - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[t] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[i] = sums[t];
}

KERNEL(bitonic_sort) {
    __local float keys[512];
    int t = get_local_id(0), i = get_group_id(0) * 512 + t;
    keys[t] = a[i], keys[t + 256] = a[i + 256];
    for (int size = 2; size <= 2 * get_local_size(0); size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int low = 2 * t - (t & (stride - 1));
            float first = keys[low], second = keys[low + stride];
            if ((first > second) == ((low & size) == 0))
                keys[low] = second, keys[low + stride] = first;
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    c[i] = keys[t] * t, c[i + 256] = keys[t + 256];
}

KERNEL(n_body) {
    __local float4 others[128];
    int i = get_global_id(0);
    float4 self = ((__global const float4 *)a)[i];
    float x = 0, y = 0, z = 0;
    for (int start = 0; start < n; start += 128) {
        others[get_local_id(0)] = ((__global const float4 *)a)[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 128; k++) {
            float4 other = others[k];
            float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
            float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01F), pull = other.w * inverse * inverse * inverse;
            x += dx * pull, y += dy * pull, z += dz * pull;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[i] = x * x + y * y + z * z;
}

KERNEL(sparse_product) {
    int row = get_global_id(0), length = 1 + (int)(b[row] * 16);
    float sum = 0;
    for (int k = row * 16; k < row * 16 + length; k++)
        sum += a[k] * b[(row * 16 + (int)(b[k] * 4096)) & (n - 1)];
    c[row] = sum;
}

float normal_below(float d) {
    float k = 1 / (1 + 0.2316419F * fabs(d));
    float tail = 0.39894228F * exp(-0.5F * d * d) *
                 (k * (0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.8212560F + k * 1.3302744F)))));
    return d > 0 ? 1 - tail : tail;
}

KERNEL(black_scholes) {
    int i = get_global_id(0);
    float price = 5 + 25 * a[i], years = 0.25F + b[i], spread = 0.3F * sqrt(years);
    float d = (log(price / 20) + 0.065F * years) / spread;
    c[i] = price * normal_below(d) - 20 * exp(-0.02F * years) * normal_below(d - spread);
}

KERNEL(mandelbrot) {
    int column = get_global_id(0), row = get_global_id(1), steps = 0;
    float real = 3.0F * column / n - 2, imaginary = 3.0F * row / n - 1.5F, x = 0, y = 0;
    for (; steps < 100 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary, x = next;
    }
    c[row * n + column] = steps;
}

/* tree_sum and block_scan are the twins of shuffle_sum and shuffle_scan too. */

KERNEL(shuffle_softmax) {
    __local float parts[256];
    int t = get_local_id(0), row = get_group_id(0) * 8 + t / 32, lane = t % 32;
    float largest = 0, sum = 0;
    for (int k = lane; k < 128; k += 32)
        largest = fmax(largest, a[row * 128 + k]);
    parts[t] = largest;
    for (int distance = 16; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < distance)
            parts[t] = fmax(parts[t], parts[t + distance]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    largest = parts[t - lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = lane; k < 128; k += 32)
        sum += exp(a[row * 128 + k] - largest);
    parts[t] = sum;
    for (int distance = 16; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < distance)
            parts[t] += parts[t + distance];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = lane; k < 128; k += 32)
        c[row * 128 + k] = exp(a[row * 128 + k] - largest) / parts[t - lane];
}

KERNEL(vote_count) {
    __local uint counts[256];
    int t = get_local_id(0);
    counts[t] = a[get_global_id(0)] > 0.5F;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t == 0) {
        uint total = 0;
        for (int k = 0; k < 256; k++)
            total += counts[k];
        c[get_group_id(0)] = total;
    }
}
