#include <cstdio>
#include <vector>

__global__ void kernel(float *x) {
    x[0] = 1;
}

static void scale_cpu(float *out, const float *in, int n, float factor) {
    std::vector<float> copy(in, in + n);
    for (int i = 0; i < n; i++)
        out[i] = copy[i] * factor;
}

void defined_elsewhere();

int main() {
    float x = 1;
    scale_cpu(&x, &x, 1, 2);
    kernel<<<1, 1>>>(nullptr);
    defined_elsewhere();
}
