/* Ways of writing that users expect to fuse. Each "report:" comment is a line that the report must have. */
#include <iostream>
#include <memory>
#include <vector>

#include "common.cuh"

#define ROW(type, base, pitch, y) ((type *)((char *)(base) + (y) * (pitch)))

__global__ void pitched_square(float *out, const float *in, size_t pitch, int width, int height) {
    const int x = THREAD, y = blockIdx.y;
    if (x < width)
        ROW(float, out, pitch, y)[x] = ROW(const float, in, pitch, y)[x] * ROW(const float, in, pitch, y)[x];
}

__global__ void pitched_slope(float *out, const float *in, size_t pitch, int width, int height) {
    const int x = THREAD, y = blockIdx.y;
    if (x < width && y + 1 < height)
        out[y * width + x] = ROW(const float, in, pitch, y + 1)[x] - ROW(const float, in, pitch, y)[x];
}

/* report: never stored: squares */
static void pitched(int width, int height) {
    float *image, *squares, *out = new_field(width * height, 1, 0, 1);
    size_t pitch;
    cudaMallocPitch(&image, &pitch, width * sizeof(float), height);
    cudaMallocPitch(&squares, &pitch, width * sizeof(float), height);
    cudaMemcpy(image, new_field(pitch / 4 * height, 2, 0, 1), pitch * height, cudaMemcpyDeviceToDevice);
    print_digest("start", image, 1);
    dim3 grid((unsigned)ceil(width / 64.0), height);
    pitched_square<<<grid, 64>>>(squares, image, pitch, width, height);
    pitched_slope<<<grid, 64>>>(out, squares, pitch, width, height);
    print_digest("pitched", out, width * height);
}

template <class T>
class Buffer {
  public:
    Buffer(size_t count, unsigned seed) : data_(new_field(count, seed, 0, 1)), count_(count) {}
    Buffer(const Buffer &) = delete;
    ~Buffer() { cudaFree(data_); }
    T *get() const { return data_; }
    size_t size() const { return count_; }

  private:
    T *data_;
    size_t count_;
};

struct AddOne {
    __device__ float operator()(float value) const { return value + 1; }
};
struct Times {
    float factor;
    __device__ float operator()(float value) const { return factor * value; }
};

template <class Operation>
__global__ void map(float *out, const float *in, size_t n, Operation operation) {
    for (size_t i = THREAD; i < n; i += size_t(blockDim.x) * gridDim.x)
        out[i] = operation(in[i]);
}

/* report: never stored: between */
static void functors(size_t n) {
    Buffer<float> in(n, 1), between(n, 2), out(n, 3);
    map<<<40, 64>>>(between.get(), in.get(), in.size(), AddOne());
    std::cout << "half way" << std::endl;
    map<<<40, 64>>>(out.get(), between.get(), out.size(), Times{3});
    print_digest("functors", out.get(), n);
}

__global__ void face_flux(float *flux, const float *cells, int nx, int ny) {
    const int face = THREAD, i = face / (ny + 1), j = face % (ny + 1);
    if (i < nx)
        flux[face] = cells[(i + 1) * (ny + 2) + j + 1] - cells[(i + 1) * (ny + 2) + j];
}

__global__ void divergence(float *change, const float *flux, int nx, int ny) {
    const int2 at = make_int2(blockIdx.y, THREAD);
    if (at.y < ny)
        change[at.x * ny + at.y] = flux[at.x * (ny + 1) + at.y + 1] - flux[at.x * (ny + 1) + at.y];
}

/* Arrays of three shapes. report: never stored: flux */
static void staggered(int nx, int ny) {
    float *cells = new_field((nx + 2) * (ny + 2), 1, 0, 1), *flux = new_field(nx * (ny + 1), 2, 0, 1);
    float *change = new_field(nx * ny, 3, 0, 1);
    face_flux<<<LINE(nx * (ny + 1))>>>(flux, cells, nx, ny);
    divergence<<<dim3((ny + 63) / 64, nx), 64>>>(change, flux, nx, ny);
    print_digest("staggered", change, nx * ny);
}

__global__ void scale_four(float4 *out, const float4 *in, int fours) {
    int i = THREAD;
    if (i < fours) {
        float4 v = in[i];
        v.x *= 2, v.y *= 3, v.z *= 4, v.w *= 5;
        out[i] = v;
    }
}

__global__ void sum_four(float *out, const float4 *in, int fours) {
    int i = THREAD;
    if (i < fours)
        out[i] = in[i].x + in[i].y + in[i].z + in[i].w;
}

/* report: never stored: scaled */
static void vectors(int n) {
    float4 *in = (float4 *)new_field(4 * n, 1, 0, 1), *scaled = (float4 *)new_field(4 * n, 2, 0, 1);
    float *out = new_field(n, 3, 0, 1);
    scale_four<<<LINE(n)>>>(scaled, in, n);
    sum_four<<<LINE(n)>>>(out, scaled, n);
    print_digest("vectors", out, n);
}

/* report: twice, smooth */
static void in_a_container(int n) {
    std::vector<float *> fields;
    for (int i = 0; i < 3; i++)
        fields.push_back(new_field(n, i, 0, 1));
    twice<<<LINE(n)>>>(fields[1], fields[0], n);
    smooth<<<LINE(n)>>>(fields[2], fields[1], n);
    print_digest("container", fields[2], n);
}

struct State {
    float *height, *speed;
    int count;
};

__global__ void accelerate(State state, float dt) {
    auto i = THREAD;
    if (i > 0 && i + 1 < state.count)
        state.speed[i] += dt * (state.height[i + 1] - 2 * state.height[i] + state.height[i - 1]);
}

__global__ void rise(State state, float dt) {
    long i = THREAD;
    if (i < state.count)
        state.height[i] += dt * state.speed[i];
}

/* report: accelerate, rise */
static void arguments_in_a_structure(int n) {
    State state = {.height = new_field(n, 1, 0, 1), .speed = new_field(n, 2, 0, 1), .count = n};
    for (float time = 0; time < 1; time += 0.125f) {
        accelerate<<<LINE(n)>>>(state, 0.125f);
        rise<<<LINE(n)>>>(state, 0.125f);
    }
    print_digest("structure", state.height, n);
}

__global__ void collide(float *out, const float *in, int n) {
    int i = THREAD;
    if (i >= n)
        return;
    float sum = 0;
    for (int q = 0; q < 3; q++)
        sum += in[q * n + i];
    for (int q = 0; q < 3; q++)
        out[q * n + i] = 0.5f * in[q * n + i] + sum / 6;
}

__global__ void density(float *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = in[i] + in[n + i] + in[2 * n + i];
}

/* report: collide, density */
static void fields_in_one_allocation(int n) {
    float *in = new_field(3 * n, 1, 0, 1), *after = new_field(3 * n, 2, 0, 1), *out = new_field(n, 3, 0, 1);
    collide<<<LINE(n)>>>(after, in, n);
    density<<<LINE(n)>>>(out, after, n);
    print_digest("fields", out, n);
}

__global__ void by_block_rows(float *out, const float *in, int n) {
    int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i] + 3;
}

/* report: by_block_rows, twice */
static void folded_grid(int n) {
    float *in = new_field(n, 1, 0, 1), *between = new_field(n, 2, 0, 1), *out = new_field(n, 3, 0, 1);
    by_block_rows<<<dim3(16, (n + 1023) / 1024), 64>>>(between, in, n);
    twice<<<LINE(n)>>>(out, between, n);
    print_digest("folded", out, n);
}

__global__ void block_per_row(float *out, const float *in, int width) {
    const float *row = in + blockIdx.x * width;
    for (int x = threadIdx.x; x < width; x += blockDim.x)
        out[blockIdx.x * width + x] = row[x] - row[0];
}

/* report: never stored: shifted */
static void rows(int width, int height) {
    const int n = width * height;
    float *in = new_field(n, 1, 0, 1), *shifted = new_field(n, 2, 0, 1), *out = new_field(n, 3, 0, 1);
    block_per_row<<<height, 32>>>(shifted, in, width);
    smooth<<<LINE(n)>>>(out, shifted, n);
    print_digest("rows", out, n);
}

template <class T>
class Matrix {
    T *data_;

  public:
    Matrix(T *data, int width, int height) : data_(data), width_(width), height_(height) {}
    __device__ T &operator()(int x, int y) const { return data_[index(x, y)]; }
    __device__ bool has(int x, int y) const { return x >= 0 && x < width_ && y >= 0 && y < height_; }

  private:
    __device__ int index(int x, int y) const { return y * width_ + x; }
    int width_, height_;
};

template <class T>
__global__ void difference(Matrix<T> out, const Matrix<T> in, int dx, int dy) {
    const int x = THREAD, y = blockIdx.y;
    if (out.has(x, y) && in.has(x + dx, y + dy))
        out(x, y) = in(x + dx, y + dy) - in(x, y);
}

/* report: difference, difference_2 */
static void private_fields(int width, int height) {
    float *result = new_field(width * height, 1, 0, 1);
    Matrix<float> image(new_field(width * height, 2, 0, 1), width, height), mixed(result, width, height);
    Matrix<float> across(new_field(width * height, 3, 0, 1), width, height);
    const dim3 grid((width + 63) / 64, height);
    difference<<<grid, 64>>>(across, image, 1, 0);
    difference<<<grid, 64>>>(mixed, across, 0, 1);
    print_digest("private", result, width * height);
}

template <class T, bool smooths>
__global__ void filter(T *out, const T *in, int n) {
    const int i = THREAD;
    if (i > 0 && i < n - 1)
        out[i] = smooths ? (in[i - 1] + in[i + 1]) / 2 : in[i] * 3;
}

template <class T>
__global__ void halve(T *out, const T *in, int n) {
    if (THREAD < n)
        out[THREAD] = in[THREAD] / 2;
}

/* Each line launches a kernel for each instance. report: filter, halve */
template <class T, bool smooths>
static void instance(int n) {
    T *a = (T *)new_field(2 * n, 1, 0, 1), *b = (T *)new_field(2 * n, 2, 0, 1);
    for (int step = 0; step < 7; step++) {
        filter<T, smooths><<<LINE(n)>>>(b, a, n);
        halve<<<LINE(n)>>>(a, b, n);
    }
    print_digest("instance", (float *)a, 2 * n);
}

__global__ void clamped_blur(float *out, const float *in, int width, int height) {
    const int x = THREAD, y = blockIdx.y, radius = 1;
    if (x >= width | y >= height)
        return;
    float sum = 0;
    int dx;
    for (int dy = -radius; dy <= radius; dy++)
        for (dx = -1; dx < 2; ++dx) {
            if (!dx && !dy)
                continue;
            sum += in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
        }
    out[y * width + x] = sum / 8 + dx;
}

/* report: twice, clamped_blur */
static void loops_over_neighbours(int width, int height) {
    const int n = width * height;
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c = new_field(n, 3, 0, 1);
    twice<<<LINE(n)>>>(b, a, n);
    clamped_blur<<<dim3((width + 63) / 64, height), 64>>>(c, b, width, height);
    print_digest("neighbours", c, n);
}

__global__ void march(float *out, const float *in, int width, int height) {
    int at = THREAD + width;
    if (THREAD >= width)
        return;
    in += THREAD;
    for (int y = 1; y < height - 1; y++) {
        in += width;
        out[at] = in[-width] + in[width];
        at += width;
    }
}

__global__ void march_past_names(float *out, int width, int height) {
    int at = THREAD;
    for (int y = 0; y < height; y++) {
        if (THREAD < width) {
            const int width = 2;
            out[at] += width;
        }
        at += width;
    }
}

/* report: : march, march_2 */
static void moving_indexes(int width, int height) {
    const int n = width * height;
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c = new_field(n, 3, 0, 1);
    march<<<LINE(width)>>>(b, a, width, height);
    march<<<LINE(width)>>>(c, b, width, height);
    march_past_names<<<LINE(width)>>>(c, width, height);
    print_digest("moving", c, n);
}

__global__ void turn_quads(float *out, const float *in, int quads) {
    const int i = THREAD;
    if (i < quads) {
        const float4 quad = ((const float4 *)in)[i];
        *(float4 *)(out + 4 * i) = {quad.y, quad.z, quad.w, quad.x + 1};
    }
}

/* report: never stored: turned */
static void floats_as_vectors(int n) {
    float *a = new_field(4 * n, 1, 0, 1), *turned = new_field(4 * n, 2, 0, 1);
    turn_quads<<<LINE(n)>>>(turned, a, n);
    turn_quads<<<LINE(n)>>>(a, turned, n);
    print_digest("quads", a, 4 * n);
}

__global__ void next_in_row(float *out, const float *in, dim3 size) {
    const dim3 at(THREAD, blockIdx.y);
    if (at.x + 1 < size.x)
        out[at.y * size.x + at.x] = in[at.y * size.x + at.x + 1];
}

struct Solver {
    float *a, *b, *c;
    dim3 size;
    void step() {
        const dim3 grid((size.x + 63) / 64, size.y);
        next_in_row<<<grid, 64>>>(b, a, size);
        next_in_row<<<grid, 64>>>(c, b, size);
        std::swap(a, c);
    }
};

/* report: next_in_row, next_in_row_2 */
static void behind_a_smart_pointer(int width, int height) {
    const int n = width * height;
    auto solver = std::make_unique<Solver>();
    *solver = {new_field(n, 1, 0, 1), new_field(n, 2, 0, 1), new_field(n, 3, 0, 1), dim3(width, height)};
    for (int step = 0; step < 7; step++)
        solver->step();
    print_digest("smart", solver->a, n);
}

int main(int argc, char **argv) {
    int width = argc > 1 ? atoi(argv[1]) : 4096, height = argc > 2 ? atoi(argv[2]) : 4096, n = width * height;
    pitched(width, height);
    functors(n);
    staggered(width, height);
    vectors(n);
    in_a_container(n);
    arguments_in_a_structure(n);
    fields_in_one_allocation(n);
    folded_grid(n);
    rows(width, height);
    private_fields(width, height);
    instance<float, true>(n);
    instance<float, false>(n);
    instance<double, true>(n);
    loops_over_neighbours(width, height);
    moving_indexes(width, height);
    floats_as_vectors(n);
    behind_a_smart_pointer(width, height);
}
