// Kernels with faults that one draw of inputs and one tolerance hide. `bug` picks a fault; with 0 each is right.

static float to_half(float x) {
    return as_float((as_int(x) + 0x1000) & ~0x1fff);
}

kernel void largest(int bug, int n, global const float *x, global float *y) {
    float top = bug == 1 ? 0 : -INFINITY;
    for (int i = bug == 2; i < n - (bug == 3); i++)
        top = fmax(top, x[i]);
    *y = bug == 4 ? fmax(top, x[n] * 1e-3f - 1) : top;
}

kernel void argmax(int bug, int n, global const float *x, global int *y) {
    int at = 0;
    for (int i = 1; i < n; i++)
        if (x[i] > x[at] || (bug && x[i] == x[at]))
            at = i;
    *y = at;
}

kernel void dot_product(int bug, int n, global const float *x, global const float *w, global float *y) {
    float total = 0;
    for (int i = 0; i < n - (bug == 1); i++) {
        float product = (bug == 2 ? to_half(x[i]) : x[i]) * w[i];
        total += bug == 3 ? to_half(product) : product;
    }
    *y = total;
}

kernel void normalize_row(int bug, int n, global const float *x, global float *y) {
    float total = 0, squares = 0;
    for (int i = 0; i < n; i++) {
        total += x[i];
        squares += x[i] * x[i];
    }
    float mean = total / n, variance = squares / (n - (bug == 2) * n * 2e-4f) - mean * mean;
    for (int i = 0; i < n; i++)
        y[i] = (x[i] - mean) * rsqrt(variance + (bug == 1 ? 1e-6f : 1e-5f));
}

kernel void columns(int bug, int n, global const float *x, global float *y) {
    for (int i = 0; i < n; i++) {
        y[3 * i] = 1e5f * (2 + x[i]);
        y[3 * i + 1] = 1e5f * (2 - x[i]);
        y[3 * i + 2] = (bug ? -1e-2f : 1e-2f) * x[i];
    }
}

kernel void descend(int bug, int n, float rate, global const float *x, global float *y) {
    for (int i = 0; i < n && bug != 2; i++)
        y[i] -= (bug ? -rate : rate) * x[i];
}

// These are right, with errors that are large beside some of their results.
kernel void gelu(int n, global const float *x, global float *y) {
    for (int i = 0; i < n; i++)
        y[i] = 0.5f * x[i] * (1 + erf(x[i] * 0.70710678f));
}

kernel void modulate(int n, global const float *x, global float *y) {
    for (int i = 0; i < n; i++)
        y[i] = x[i] * sin(i * 0.1f);
}

kernel void softmax(int n, global const float *x, global float *y) {
    float total = 0;
    for (int i = 0; i < n; i++)
        total += exp(x[i]);
    for (int i = 0; i < n; i++)
        y[i] = exp(x[i]) / total;
}

/* One explicit step of the heat equation, in another order than the reference's. Bug 1 only copies. */
kernel void diffuse(int bug, int n, global const float *x, global float *y) {
    const float rates[] = {1e-5f, 0, 1.5e-5f};
    for (int i = 0; i < n; i++)
        y[i] = (1 - 2 * rates[bug]) * x[i] + rates[bug] * (x[(i + n - 1) % n] + x[(i + 1) % n]);
}

kernel void sigmoid(int n, global const float *x, global float *y) {
    for (int i = 0; i < n; i++)
        y[i] = 0.5f + 0.5f * tanh(x[i] / 2);
}

kernel void quantize(int n, global const float *x, global int *y) {
    for (int i = 0; i < n; i++)
        y[i] = floor(x[i] * 1000);
}
