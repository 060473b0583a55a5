/* A launch must not wait past the end of an object that it uses. */
#include <memory>

#include "common.cuh"

struct Wiped {
    float *data = new_field(1 << 17, 1, 0, 1);
    ~Wiped() { cudaMemset(data, 0, 400); }
};
struct Wipe {
    void operator()(float *data) const { cudaMemset(data, 0, 400); }
};

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1 << 24;
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);
    {
        Wiped local;
        twice<<<LINE(n)>>>(a, local.data, n);
    }
    smooth<<<LINE(n)>>>(b, a, n);
    print_digest("local", b, n);
    twice<<<LINE(n)>>>(a, Wiped().data, n);
    twice<<<LINE(n)>>>(b, a, n);
    print_digest("temporary", b, n);
    Wiped *made = new Wiped;
    twice<<<LINE(n)>>>(a, made->data, n);
    delete made;
    smooth<<<LINE(n)>>>(b, a, n);
    print_digest("deleted", b, n);
    std::unique_ptr<float, Wipe> owner(new_field(n, 3, 0, 1));
    twice<<<LINE(n)>>>(a, owner.get(), n);
    owner.reset();
    twice<<<LINE(n)>>>(b, a, n);
    print_digest("reset", b, n);
    /* report: fused_1: twice, smooth */
    Wiped lasting;
    twice<<<LINE(n)>>>(a, lasting.data, n);
    smooth<<<LINE(n)>>>(b, a, n);
    print_digest("lasting", b, n);
}
