// Everyday kernels for bench_mutants.py. "run" gives the flags of a kernel that is mutated; its reference has its name,
// in references.py. "variant" marks another right kernel for the same job, and gives the flags that differ.

#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))

// run: -a n=5000,x=random:n:-6:6,y=out:n -b 128 -o n
__global__ void gelu(int n, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float v = x[i];
        y[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
    }
}

// variant:
__global__ void gelu_by_fast_exp(int n, const float *x, float *y) {
    if (THREAD < n) {
        float v = x[THREAD], e = __expf(2 * 0.7978845608f * (v + 0.044715f * v * v * v));
        y[THREAD] = 0.5f * v * (1 + __fdividef(e - 1, e + 1));
    }
}

// run: -a n=5000,x=normal:n:0:4,y=out:n -b 128 -g 7
__global__ void softplus(int n, const float *x, float *y) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = fmaxf(x[i], 0.0f) + log1pf(expf(-fabsf(x[i])));
}

// variant: -g ceil_div(n,128)
__global__ void softplus_that_cancels(int n, const float *x, float *y) {
    if (THREAD < n)
        y[THREAD] = __logf(1 + __expf(x[THREAD]));
}

// run: -a n=4001,rate=1e-5,momentum=0.9,g=random:n,v=random:n,w=random:n -b 128 -o n
__global__ void sgd(int n, float rate, float momentum, const float *g, float *v, float *w) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    v[i] = momentum * v[i] + g[i];
    w[i] -= rate * (g[i] + momentum * v[i]);
}

// variant:
__global__ void sgd_in_two_steps(int n, float rate, float momentum, const float *g, float *v, float *w) {
    if (THREAD >= n)
        return;
    v[THREAD] = fmaf(momentum, v[THREAD], g[THREAD]);
    w[THREAD] -= rate * g[THREAD];
    w[THREAD] -= rate * momentum * v[THREAD];
}

// run: -a n=4001,rate=1e-4,g=random:n,m=random:n,v=random:n:0:1,w=random:n -b 128 -o n
__global__ void adam(int n, float rate, const float *g, float *m, float *v, float *w) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    m[i] = 0.9f * m[i] + 0.1f * g[i];
    v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
    w[i] -= rate * (m[i] / (sqrtf(v[i]) + 1e-8f) + 0.01f * w[i]);
}

// variant:
__global__ void adam_by_lerp(int n, float rate, const float *g, float *m, float *v, float *w) {
    int i = THREAD;
    if (i >= n)
        return;
    m[i] += 0.1f * (g[i] - m[i]);
    v[i] += 0.001f * (g[i] * g[i] - v[i]);
    w[i] = w[i] * (1 - rate * 0.01f) - __fdividef(rate * m[i], sqrtf(v[i]) + 1e-8f);
}

// run: -a n=3000,dt=1e-3,force=random:3*n,state=random:6*n,energy=out:2*n -b 64 -o n
__global__ void particles(int n, float dt, const float *force, float *state, float *energy) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float kinetic = 0.0f;
    for (int axis = 0; axis < 3; axis++) {
        float speed = state[6 * i + 3 + axis] + dt * force[3 * i + axis];
        state[6 * i + 3 + axis] = speed;
        state[6 * i + axis] += dt * speed;
        kinetic += speed * speed;
    }
    energy[2 * i] = 9810.0f * (2.0f + state[6 * i + 2]);
    energy[2 * i + 1] = 5e-4f * kinetic;
}

// run: -a rows=40,pairs=48,x=random:[rows,2*pairs],y=out:[rows,2*pairs] -b 64 -g rows
__global__ void rotary(int rows, int pairs, const float *x, float *y) {
    int row = blockIdx.x, pair = threadIdx.x;
    if (pair >= pairs)
        return;
    float angle = row * powf(10000.0f, -(float)pair / pairs);
    int at = 2 * (row * pairs + pair);
    y[at] = x[at] * cosf(angle) - x[at + 1] * sinf(angle);
    y[at + 1] = x[at] * sinf(angle) + x[at + 1] * cosf(angle);
}

// variant:
__global__ void rotary_by_fast_sine(int rows, int pairs, const float *x, float *y) {
    if (threadIdx.x >= pairs)
        return;
    float sine, cosine;
    __sincosf(blockIdx.x * __expf(-9.210340372f * threadIdx.x / pairs), &sine, &cosine);
    float2 v = ((const float2 *)x)[blockIdx.x * pairs + threadIdx.x];
    ((float2 *)y)[blockIdx.x * pairs + threadIdx.x] = make_float2(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
}

// run: -a n=5000,scale=0.01,x=random:n:-2:2,q=out:n -b 128 -o n
__global__ void quantize(int n, float scale, const float *x, int *q) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        q[i] = min(max((int)rintf(x[i] / scale), -128), 127);
}

// variant:
__global__ void quantize_by_reciprocal(int n, float scale, const float *x, int *q) {
    if (THREAD < n)
        q[THREAD] = __float2int_rn(fminf(fmaxf(x[THREAD] * (1 / scale), -128), 127));
}

// run: -a n=5000,x=random:n,dy=random:n,dx=out:n -b 128 -o n
__global__ void leaky_relu_backward(int n, const float *x, const float *dy, float *dx) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        dx[i] = x[i] > 0.0f ? dy[i] : 0.01f * dy[i];
}
