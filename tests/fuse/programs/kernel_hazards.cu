/* Device code that is easy to fuse wrongly. Each kernel follows another, so that there is something to gain. */
#include "common.cuh"

#define POINT                                                                                                          \
    const int i = THREAD;                                                                                              \
    if (i >= n)                                                                                                        \
    return

/* report: through_pointer */
__global__ void through_pointer(float *out, const float *in, int n) {
    POINT;
    float pair[2] = {0, 0}, *slot = pair;
    slot[1] = in[i];
    out[i] = pair[1];
}

__device__ void point_at(float **pointer, float *target) {
    *pointer = target;
}

__global__ void pointer_from_callee(float *out, const float *in, int n) {
    POINT;
    float value = 0, *slot;
    point_at(&slot, &value);
    *slot = in[i];
    out[i] = value;
}

__device__ int next(int *counter) {
    return (*counter)++;
}

__global__ void effect_in_subscript(float *out, const float *in, int n) {
    POINT;
    if (i == 0)
        return;
    int at = i - 1;
    float left = in[next(&at)];
    out[i] = left + (at - i);
}

__global__ void store_if(float *out, int n, int is_wanted) {
    int i = THREAD;
    if (i < n && is_wanted)
        out[i] = 0;
}

#define BITS(value) reinterpret_cast<int &>(value)

__global__ void reference_cast_in_macro(float *out, const float *in, int n) {
    POINT;
    float value = in[i];
    out[i] = BITS(value) & 255;
}

struct Scale {
    template <int Factor = 1>
    __device__ float of(float value) const {
        return Factor * value;
    }
};

/* report: method_template */
__global__ void method_template(float *out, const float *in, int n) {
    POINT;
    Scale scale;
    out[i] = scale.of<3>(in[i]);
}

struct Narrow {
    __device__ float of(float value) const { return value; }
};
struct Wide : Narrow {
    __device__ float of(float value) const { return 5 * value; }
};

__global__ void hidden_method(float *out, const float *in, int n) {
    POINT;
    Wide wide;
    out[i] = wide.Narrow::of(in[i]);
}

struct StoreAtExit {
    float *to, value;
    __device__ ~StoreAtExit() { *to = value; }
};

__global__ void destructor(float *out, const float *in, int n) {
    POINT;
    out[i] = 0;
    StoreAtExit later = {out + i, in[i]};
}

struct Two {
    float first, second;
};

__global__ void field_of_another_type(float *out, const float *in, int n) {
    POINT;
    if (i < n - 1)
        out[i] = ((const Two *)&in[i])->second;
}

const int offset = 7;

/* report: hidden_global */
__global__ void hidden_global(float *out, const float *in, int n) {
    POINT;
    int offset = i % 3;
    out[i] = in[i] + ::offset * offset;
}

enum { UNNAMED = 3 };

/* report: unnamed_enumerator */
__global__ void unnamed_enumerator(float *out, const float *in, int n) {
    POINT;
    enum { LOCAL = 2 };
    out[i] = in[i] * UNNAMED + LOCAL;
}

/* report: static_table */
__global__ void static_table(float *out, const float *in, int n) {
    POINT;
    static const float weights[] = {0.5f, 0.25f, 2};
    out[i] = in[i] * weights[i % 3];
}

/* report: twice, while_stride */
__global__ void while_stride(float *out, const float *in, int n) {
    int i = THREAD;
    while (i < n) {
        out[i] = in[i] + 1;
        i += blockDim.x * gridDim.x;
    }
}

/* report: twice, stride_without_start */
__global__ void stride_without_start(float *out, const float *in, int n) {
    int i = THREAD;
    for (; i < n; i += blockDim.x * gridDim.x)
        out[i] = in[i] + 1;
}

__global__ void moved_start(float *out, const float *in, int n) {
    int i = THREAD;
    for (i += 2; i < n; i += blockDim.x * gridDim.x)
        out[i] = in[i] + i;
}

__global__ void rotating_pointers(float *out, const float *in, int n) {
    POINT;
    const float *a = out, *b = out, *c = out;
    float sum = 0;
    for (int round = 0; round < 4; round++) {
        sum += a[i];
        a = b;
        b = c;
        c = in;
    }
    out[i] = sum;
}

__global__ void wrapping_product(float *out, const float *in, int n) {
    POINT;
    unsigned long long mixed = THREAD * 40000000u;
    out[i] = in[i] + (mixed >> 28) + ((THREAD << 26) >> 26);
}

/* Every level is changed by what the first held before. */
__global__ void less_first_level(float2 *levels, int columns) {
    int i = THREAD;
    if (i >= columns)
        return;
    float first = levels[i].x;
    for (int k = 0; k < 8; k++)
        levels[i + columns * k].x -= first;
}

__global__ void double_levels(float2 *levels, int columns) {
    int i = THREAD, k = blockIdx.y;
    if (i < columns)
        levels[i + columns * k].y = 2 * levels[i + columns * k].x;
}

struct Sparse {
    float skipped, given;
};

__global__ void designated(float *out, const float *in, int n) {
    POINT;
    Sparse sparse = {.given = in[i]};
    out[i] = sparse.given;
}

struct Alias {
    float &target;
};

__global__ void reference_member(float *out, const float *in, int n) {
    POINT;
    Alias alias = {out[i]};
    alias.target = in[i];
}

struct Packed {
    unsigned low : 3;
};

__global__ void bit_field(float *out, const float *in, int n) {
    POINT;
    Packed packed;
    packed.low = i;
    out[i] = in[packed.low];
}

struct View {
    const float *data;
    int count;
    __device__ View(const float *first, int size) : data(first), count(size) {}
    __device__ float operator()(int i) const { return data[min(max(i, 0), count - 1)]; }
};

__global__ void local_view(float *out, const float *in, int n) {
    POINT;
    View view(in, n);
    out[i] = view(i - 1) + view(i + 1);
}

__device__ float biased(double x) {
    return x + 1;
}

__global__ void later_overload(float *out, const float *in, int n) {
    POINT;
    out[i] = biased(in[i]);
}

__device__ float biased(float x) {
    return x + 2;
}

__global__ void chosen_reference(float *out, float *in, int n) {
    POINT;
    const float &chosen = i % 2 ? in[i] : out[i];
    in[i] = 3;
    out[i] = chosen;
}

__global__ void renamed_local(float *out, const float *in, int n) {
    float d_local = 1;
    if (THREAD < n) {
        float d = in[THREAD];
        out[THREAD] = d + d_local;
    }
}

__global__ void wraps_into_int(float *out, const float *in, int n) {
    POINT;
    out[i] = in[i] + (int)(THREAD * 4096u * 4096u) / 256;
}

struct Fields {
    float *in, *doubled, *out;
    explicit Fields(int n) : in(new_field(n, 1, 0, 1)), doubled(new_field(n, 2, 0, 1)), out(new_field(n, 3, 0, 1)) {}
};

int main(int argc, char **argv) {
    int n = 1 << 24;
    if (argc == 2)
        n = atoi(argv[1]);
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        through_pointer<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("through_pointer", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        pointer_from_callee<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("pointer_from_callee", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        effect_in_subscript<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("effect_in_subscript", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        reference_cast_in_macro<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("reference_cast_in_macro", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        method_template<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("method_template", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        hidden_method<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("hidden_method", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        destructor<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("destructor", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        field_of_another_type<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("field_of_another_type", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        hidden_global<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("hidden_global", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        unnamed_enumerator<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("unnamed_enumerator", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        static_table<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("static_table", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        while_stride<<<7, 64>>>(f.out, f.doubled, n);
        print_digest("while_stride", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        stride_without_start<<<7, 64>>>(f.out, f.doubled, n);
        print_digest("stride_without_start", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        moved_start<<<7, 64>>>(f.out, f.doubled, n);
        print_digest("moved_start", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        rotating_pointers<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("rotating_pointers", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        wrapping_product<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("wrapping_product", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        designated<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("designated", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        reference_member<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("reference_member", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        bit_field<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("bit_field", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        local_view<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("local_view", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        smooth<<<LINE(n)>>>(f.out, f.doubled, n);
        store_if<<<LINE(n)>>>(f.doubled, n, 0);
        smooth<<<LINE(n)>>>(f.in, f.doubled, n);
        print_digest("store_if", f.in, n);
        print_digest("store_if", f.doubled, n);
    }
    {
        float2 *levels = (float2 *)new_field(16 * n, 1, 0, 1);
        less_first_level<<<LINE(n)>>>(levels, n);
        double_levels<<<dim3((n + 63) / 64, 8), 64>>>(levels, n);
        print_digest("less_first_level", (float *)levels, 16 * n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        later_overload<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("later_overload", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        chosen_reference<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("chosen_reference", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        renamed_local<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("renamed_local", f.out, n);
    }
    {
        Fields f(n);
        twice<<<LINE(n)>>>(f.doubled, f.in, n);
        wraps_into_int<<<LINE(n)>>>(f.out, f.doubled, n);
        print_digest("wraps_into_int", f.out, n);
    }
}
