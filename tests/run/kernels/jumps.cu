// Kernels whose results jump, and faults that hide below any tolerance. `bug` picks a fault, and 0 is none.
#define EACH for (int i = 0; i < n; i++)

__global__ void quantize(int bug, int n, const float *x, int *y) {
    EACH y[i] = floorf(x[i] * 1000) + (bug == 1 && i == 777) + (bug == 2 && x[i] > 0.4f && x[i] < 0.401f);
}

__global__ void round_to_steps(int bug, int n, const float *x, float *y) {
    EACH y[i] = rintf(x[i] * (bug ? 333.34f : 1 / 0.003f)) * 0.003f;
}

__global__ void histogram(int bug, int n, const float *x, int *y) {
    EACH y[min((int)((x[i] + 1) * 5), 9)] += !bug || i < n - 1;
}

__global__ void gate(int bug, int n, float limit, const float *x, float *y) {
    EACH {
        bool is_positive = bug == 1 ? x[i] >= 0 : x[i] > 0;
        bool is_small = bug == 2 ? x[i] <= 6 : x[i] < 6;
        bool is_far = bug == 3 ? fabsf(x[i]) >= limit : fabsf(x[i]) > limit;
        y[i] = is_positive + 2 * is_small + 4 * is_far;
    }
}

__global__ void bucket(int bug, int n, const float *x, const float *borders, int *y) {
    EACH {
        y[i] = 0;
        for (int border = 0; border < 3; border++)
            y[i] += bug ? x[i] > borders[border] : x[i] >= borders[border];
    }
}

__global__ void copy(int bug, int n, const volatile float *x, float *y) {
    EACH y[i] = x[i];
    float unused = x[n - 1 + bug];
}

__global__ void heat(int bug, int n, const float *x, const float *power, float *y) {
    EACH {
        float narrow_power = __int_as_float(__float_as_int(power[i]) & ~0x1fff);
        float narrow_x = __int_as_float(__float_as_int(x[i]) & ~0x1fff);
        y[i] = 0.85f * x[i] + 0.05f * (bug == 2 ? narrow_x : x[i]) + 0.3f * (bug == 1 ? narrow_power : power[i]);
    }
}

__global__ void loss(int bug, int n, const float *x, float *y) {
    float parts[64] = {0};
    for (int i = bug == 1; i < n - (bug == 2); i++)
        parts[i % 64] += 1 + x[i] * x[i];
    *y = 0;
    for (float part : parts)
        *y += part;
}
