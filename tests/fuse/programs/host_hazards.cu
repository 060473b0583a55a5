/* Host code that is easy to fuse wrongly. */
#include <functional>

#include "common.cuh"

static void double_it(float *out, const float *in, int n) {
    twice<<<LINE(n)>>>(out, in, n);
}

__global__ void scatter(float *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        out[(i + (in[0] > 5)) % n] = in[i] / 2;
}

/* One launch ends a region that stays as it is, and starts another. */
static void shared_wrapper(int n, int steps) {
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c = new_field(n, 3, 0, 1);
    for (int step = 0; step < steps; step++) {
        scatter<<<LINE(n)>>>(b, a, n);
        double_it(a, b, n);
        print_digest("shared_wrapper", a, n);
    }
    double_it(b, a, n);
    smooth<<<LINE(n)>>>(c, b, n);
    print_digest("shared_wrapper", c, n);
}

static bool smooth_and_count(float *out, const float *in, int n, int &left) {
    smooth<<<LINE(n)>>>(out, in, n);
    return left-- > 0;
}

/* The condition runs once more than the body. */
static void launch_in_condition(int n, int steps) {
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);
    while (smooth_and_count(b, a, n, steps))
        twice<<<LINE(n)>>>(a, b, n);
    print_digest("launch_in_condition", b, n);
}

static void only_the_first(float *a, float *b, int n) {
    twice<<<LINE(n)>>>(b, a, n);
    return;
    twice<<<LINE(n)>>>(a, b, n);
}

static void code_after_return(int n) {
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);
    only_the_first(a, b, n);
    print_digest("code_after_return", b, n);
}

/* A second buffer for the first slice would leave the other behind. */
static void slices_of_one_allocation(int n) {
    float *all = new_field(2 * n, 1, 0, 1), *second = all + n;
    smooth<<<LINE(n)>>>(second, all, n);
    smooth<<<LINE(n)>>>(all, second, n);
    print_digest("slices_of_one_allocation", all, 2 * n);
}

enum Sign { PLUS, MINUS };

__global__ void signed_copy(float *out, const float *in, Sign sign, int same_number, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = (sign == PLUS ? in[i] : -in[i]) + same_number;
}

/* Names and types that the new code could confuse. report: second buffer, swapped in: u */
static void names(int n, int steps) {
    float *u = new_field(n, 1, 0, 1), *u_twin = new_field(n, 2, 0, 1), *v = new_field(n, 3, 0, 1);
    int u_count = steps % 2;
    smooth<<<LINE(n)>>>(u_twin, u, n);
    twice<<<LINE(n)>>>(v, u_twin, n);
    signed_copy<<<LINE(n)>>>(u, v, (Sign)u_count, u_count, n);
    print_digest("names", u, n);
}

struct Field {
    float *data;
    Field() { data = new_field(1 << 17, 1, 0, 1); }
};
struct Nested {
    Field a, b;
};
struct Initialized {
    float *a = new_field(1 << 17, 1, 0, 1), *b = new_field(1 << 17, 2, 0, 1);
};
static Nested global_fields;

/* Nothing in the text shows these constructors and initializers running. */
static void hidden_allocations(int n) {
    Nested nested;
    twice<<<LINE(n)>>>(nested.b.data, nested.a.data, n);
    print_digest("nested", nested.b.data, n);
    twice<<<LINE(n)>>>(nested.a.data, nested.b.data, n);
    print_digest("nested", nested.a.data, n);
#pragma lathe fuse barrier
    Field pair[2];
    twice<<<LINE(n)>>>(pair[1].data, pair[0].data, n);
    print_digest("array", pair[1].data, n);
    twice<<<LINE(n)>>>(pair[0].data, pair[1].data, n);
#pragma lathe fuse barrier
    Initialized fields{};
    twice<<<LINE(n)>>>(fields.b, fields.a, n);
    print_digest("initialized", fields.b, n);
    twice<<<LINE(n)>>>(fields.a, fields.b, n);
#pragma lathe fuse barrier
    twice<<<LINE(n)>>>(global_fields.b.data, global_fields.a.data, n);
    print_digest("global", global_fields.b.data, n);
    twice<<<LINE(n)>>>(global_fields.a.data, global_fields.b.data, n);
}

struct Owner {
    float *data;
    int count;
    Owner(int n) : data(new_field(n, 1, 0, 1)), count(n) {}
    Owner(const Owner &other) : data(new_field(other.count, 1, 0, 1)), count(other.count) {
        cudaMemcpy(data, other.data, count * sizeof(float), cudaMemcpyDeviceToDevice);
    }
    ~Owner() { cudaFree(data); }
};
struct Snapshot {
    Owner owner;
};

/* The copy that the compiler supplies runs one that reads the array. */
static void deep_copy(int n) {
    Snapshot now = {Owner(n)};
    float *a = new_field(n, 2, 0, 1), *b = new_field(n, 3, 0, 1);
#pragma lathe fuse barrier
    twice<<<LINE(n)>>>(now.owner.data, a, n);
    Snapshot kept = now;
    twice<<<LINE(n)>>>(b, now.owner.data, n);
    print_digest("deep_copy", kept.owner.data, n);
}

/* One call of cudaMalloc makes an array for each step. */
static void allocations_in_loops(int n, int steps) {
    float *a = new_field(n, 1, 0, 1), *previous = new_field(n, 2, 0, 1), *frames[100];
    for (int step = 0; step < steps; step++) {
        print_digest("previous", previous, n);
        float *frame = new_field(n, 3, 0, 1);
        twice<<<LINE(n)>>>(frame, a, n);
        twice<<<LINE(n)>>>(a, frame, n);
        previous = frame;
    }
    for (int step = 0; step < steps; step++) {
        float *frame = new_field(n, 3, 0, 1);
        twice<<<LINE(n)>>>(frame, a, n);
        twice<<<LINE(n)>>>(a, frame, n);
        frames[step] = frame;
    }
    print_digest("frames", frames[0], n);
}

static float *for_function;

static void show() {
    print_digest("function", for_function, 100);
}

static void called_by_the_library(int n) {
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);
    std::function<void()> callback = show;
    for_function = b;
    twice<<<LINE(n)>>>(b, a, n);
    callback();
    smooth<<<LINE(n)>>>(a, b, n);
    print_digest("function", a, n);
}

int main(int argc, char **argv) {
    int n = 1 << 24, steps = 100;
    if (argc == 3)
        n = atoi(argv[1]), steps = atoi(argv[2]);
    shared_wrapper(n, steps);
    launch_in_condition(n, steps);
    code_after_return(n);
    slices_of_one_allocation(n);

    names(n, steps);
    hidden_allocations(n);
    deep_copy(n);
    allocations_in_loops(n, steps);
    called_by_the_library(n);
}
