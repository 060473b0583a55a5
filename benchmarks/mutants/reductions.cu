// Sums, maxima and scans for bench_mutants.py; elementwise.cu explains the comments.

#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))

// run: -a n=200003,x=random:n:0:1,total=zeros:1 -b 128 -g 8
__global__ void sum(int n, const float *x, float *total) {
    __shared__ float partial[128];
    float own = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        own += x[i];
    partial[threadIdx.x] = own;
    __syncthreads();
    for (int half = 64; half > 0; half /= 2) {
        if (threadIdx.x < half)
            partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        atomicAdd(&total[0], partial[0]);
}

// variant: -g ceil_div(n,128)
__global__ void sum_by_atomics(int n, const float *x, float *total) {
    if (THREAD < n)
        atomicAdd(total, x[THREAD]);
}

// variant: -b 1 -g 1
__global__ void sum_in_order(int n, const float *x, float *total) {
    float own = 0;
    for (int i = 0; i < n; i++)
        own += x[i];
    *total = own;
}

// run: -a n=50021,x=random:n,y=random:n,total=zeros:1 -b 64 -g 4
__global__ void dot(int n, const float *x, const float *y, float *total) {
    float own = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        own += x[i] * y[i];
    for (int offset = 16; offset > 0; offset /= 2)
        own += __shfl_down_sync(~0u, own, offset);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&total[0], own);
}

// variant: -b 1 -g 1
__global__ void dot_backwards(int n, const float *x, const float *y, float *total) {
    float own = 0;
    while (n--)
        own += x[n] * y[n];
    *total = own;
}

// run: -a n=100003,x=random:n,result=out:1 -b 128 -g 1
__global__ void largest(int n, const float *x, float *result) {
    __shared__ float partial[128];
    float own = -INFINITY;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        own = fmaxf(own, x[i]);
    partial[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int i = 1; i < 128; i++)
            own = fmaxf(own, partial[i]);
        result[0] = own;
    }
}

// run: -a rows=50,columns=700,x=random:[rows,columns],where=out:rows -b 32 -o rows
__global__ void argmax(int rows, int columns, const float *x, int *where) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float best = -INFINITY;
    int at = -1;
    for (int column = 0; column < columns; column++)
        if (x[row * columns + column] > best) {
            best = x[row * columns + column];
            at = column;
        }
    where[row] = at;
}

// variant:
__global__ void argmax_backwards(int rows, int columns, const float *x, int *where) {
    if (THREAD >= rows)
        return;
    int at = columns - 1;
    for (int column = at; column >= 0; column--)
        at = x[THREAD * columns + column] >= x[THREAD * columns + at] ? column : at;
    where[THREAD] = at;
}

// run: -a rows=12,columns=9001,x=random:[rows,columns]:-4:4,y=out:[rows,columns] -b 32 -g rows
__global__ void softmax(int rows, int columns, const float *x, float *y) {
    const float *in = x + blockIdx.x * columns;
    float top = -INFINITY, total = 0.0f;
    for (int i = threadIdx.x; i < columns; i += 32)
        top = fmaxf(top, in[i]);
    for (int offset = 16; offset > 0; offset /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, offset));
    for (int i = threadIdx.x; i < columns; i += 32)
        total += expf(in[i] - top);
    for (int offset = 16; offset > 0; offset /= 2)
        total += __shfl_xor_sync(~0u, total, offset);
    for (int i = threadIdx.x; i < columns; i += 32)
        y[blockIdx.x * columns + i] = expf(in[i] - top) / total;
}

// variant: -b 1
__global__ void softmax_online(int rows, int columns, const float *x, float *y) {
    float top = -INFINITY, total = 0;
    x += blockIdx.x * columns;
    for (int i = 0; i < columns; i++) {
        float next = fmaxf(top, x[i]);
        total = total * __expf(top - next) + __expf(x[i] - next);
        top = next;
    }
    for (int i = 0; i < columns; i++)
        y[blockIdx.x * columns + i] = __expf(x[i] - top) * (1 / total);
}

// run: -a rows=24,columns=6000,x=random:[rows,columns],gain=random:columns,y=out:[rows,columns] -b 8 -o rows
__global__ void layernorm(int rows, int columns, const float *x, const float *gain, float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float mean = 0.0f, variance = 0.0f;
    for (int i = 0; i < columns; i++)
        mean += x[row * columns + i];
    mean /= columns;
    for (int i = 0; i < columns; i++)
        variance += (x[row * columns + i] - mean) * (x[row * columns + i] - mean);
    float scale = 1.0f / sqrtf(variance / columns + 1e-5f);
    for (int i = 0; i < columns; i++)
        y[row * columns + i] = (x[row * columns + i] - mean) * scale * gain[i];
}

// variant:
__global__ void layernorm_in_one_pass(int rows, int columns, const float *x, const float *gain, float *y) {
    float total = 0, squares = 0;
    x += THREAD * columns;
    for (int i = 0; i < columns; i++) {
        total += x[i];
        squares += x[i] * x[i];
    }
    float mean = total / columns, scale = rsqrtf(squares / columns - mean * mean + 1e-5f);
    for (int i = 0; i < columns; i++)
        y[THREAD * columns + i] = (x[i] * scale - mean * scale) * gain[i];
}

// variant:
__global__ void layernorm_by_welford(int rows, int columns, const float *x, const float *gain, float *y) {
    float mean = 0, squares = 0;
    x += THREAD * columns;
    for (int i = 0; i < columns; i++) {
        float step = x[i] - mean;
        mean += step / (i + 1);
        squares += step * (x[i] - mean);
    }
    for (int i = 0; i < columns; i++)
        y[THREAD * columns + i] = (x[i] - mean) * rsqrtf(squares / columns + 1e-5f) * gain[i];
}

// run: -a rows=20,columns=1000,x=normal:rows*columns,y=out:rows*columns -b 64 -g rows
__global__ void rmsnorm(int rows, int columns, const float *x, float *y) {
    __shared__ float squares;
    if (threadIdx.x == 0)
        squares = 0.0f;
    __syncthreads();
    float own = 0.0f;
    for (int i = threadIdx.x; i < columns; i += blockDim.x)
        own += x[blockIdx.x * columns + i] * x[blockIdx.x * columns + i];
    atomicAdd(&squares, own);
    __syncthreads();
    for (int i = threadIdx.x; i < columns; i += blockDim.x)
        y[blockIdx.x * columns + i] = x[blockIdx.x * columns + i] * rsqrtf(squares / columns + 1e-6f);
}

// run: -a n=30011,x=random:n:0:256,counts=zeros:64 -b 64 -g 6
__global__ void histogram(int n, const int *x, int *counts) {
    __shared__ int own[64];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[x[i] / 4], 1);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

// run: -a rows=30,x=random:[rows,128],y=out:[rows,128] -b 128 -g rows
__global__ void prefix_sums(int rows, const float *x, float *y) {
    __shared__ float sums[128];
    int t = threadIdx.x;
    sums[t] = x[blockIdx.x * 128 + t];
    for (int offset = 1; offset < 128; offset *= 2) {
        __syncthreads();
        float earlier = t >= offset ? sums[t - offset] : 0.0f;
        __syncthreads();
        sums[t] += earlier;
    }
    y[blockIdx.x * 128 + t] = sums[t];
}

// run: -a n=20000,limit=0.9,x=random:n,flags=zeros:ceil_div(n,16) -b 128 -o n
__global__ void any_above(int n, float limit, const float *x, int *flags) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && fabsf(x[i]) > limit)
        flags[i / 16] = 1;
}

// run: -a n=100000,z=random:n:-3:3,label=integers:n:0:2,loss=zeros:1 -b 64 -g 2
__global__ void logistic_loss(int n, const float *z, const float *label, float *loss) {
    float own = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        own += logf(1.0f + expf(z[i])) - label[i] * z[i];
    atomicAdd(&loss[0], own / n);
}

// variant: -b 1 -g 1
__global__ void logistic_loss_in_order(int n, const float *z, const float *label, float *loss) {
    float own = 0;
    for (int i = 0; i < n; i++)
        own -= __logf(1 / (1 + __expf(label[i] ? -z[i] : z[i])));
    *loss = own / n;
}
