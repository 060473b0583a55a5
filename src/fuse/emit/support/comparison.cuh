/* Part of probe.cuh: checks a region's new kernels against the launches that they replace, on the program's own data.
 * The arrays that the region writes are saved, the original launches run, their results are kept, and the arrays are
 * put back. After the new kernels have run, each array gets a line "check VERDICT NAME BYTES KERNEL..." in the log. */
#pragma once

#include <mutex>
#include <vector>

namespace lathe_probe {

typedef std::vector<char> Contents;

struct Allocation {
    char *address;
    size_t bytes;
};

/* All that the program has allocated. Of those that hold an address, the newest is the live one. */
struct Allocations {
    std::mutex lock;
    std::vector<Allocation> all;

    static Allocations &get() {
        static Allocations *one = new Allocations;
        return *one;
    }

    void add(void *address, size_t bytes) {
        std::lock_guard<std::mutex> held(lock);
        all.push_back(Allocation{(char *)address, bytes});
    }

    Allocation find(const void *pointer) {
        std::lock_guard<std::mutex> held(lock);
        for (size_t i = all.size(); i--;)
            if ((size_t)pointer - (size_t)all[i].address < all[i].bytes)
                return all[i];
        return Allocation{NULL, 0};
    }
};

template <class T>
inline cudaError_t noted(cudaError_t status, T **pointer, size_t bytes) {
    if (status == cudaSuccess)
        Allocations::get().add((void *)*pointer, bytes);
    return status;
}

template <class T>
inline cudaError_t allocate(T **pointer, size_t bytes) {
    return noted(cudaMalloc((void **)pointer, bytes), pointer, bytes);
}

template <class T>
inline cudaError_t allocate_managed(T **pointer, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
    return noted(cudaMallocManaged((void **)pointer, bytes, flags), pointer, bytes);
}

template <class T>
inline cudaError_t allocate_pinned(T **pointer, size_t bytes, unsigned flags = 0) {
    return noted(cudaHostAlloc((void **)pointer, bytes, flags), pointer, bytes);
}

template <class T>
inline cudaError_t allocate_later(T **pointer, size_t bytes, cudaStream_t stream) {
    return noted(cudaMallocAsync((void **)pointer, bytes, stream), pointer, bytes);
}

template <class T, class Pool>
inline cudaError_t allocate_later(T **pointer, size_t bytes, Pool pool, cudaStream_t stream) {
    return noted(cudaMallocAsync(pointer, bytes, pool, stream), pointer, bytes);
}

template <class T>
inline cudaError_t allocate_rows(T **pointer, size_t *pitch, size_t width_bytes, size_t rows) {
    cudaError_t status = cudaMallocPitch((void **)pointer, pitch, width_bytes, rows);
    return noted(status, pointer, *pitch * rows);
}

inline cudaError_t allocate_planes(cudaPitchedPtr *planes, cudaExtent extent) {
    cudaError_t status = cudaMalloc3D(planes, extent);
    return noted(status, &planes->ptr, planes->pitch * extent.height * extent.depth);
}

template <class T>
inline void *address_of(const T &symbol) {
    void *address = NULL;
    noted(cudaGetSymbolAddress(&address, symbol), &address, sizeof symbol);
    return address;
}

/* A comparison copies whole arrays several times, so only some runs of a region get one: runs 1, 2, 4, 8 and so on,
 * and the first few that are the last step of their loop, which store more. */
struct Schedule {
    size_t runs, last_steps;

    bool is_due(cudaStream_t stream, bool is_last_step) {
        cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
        if (getenv("LATHE_PROBE_TIMES") || cudaStreamIsCapturing(stream, &capture) != cudaSuccess || capture)
            return false;

        runs++;
        return !(runs & (runs - 1)) || (is_last_step && ++last_steps <= 4);
    }
};

template <class Real>
inline bool are_close_as(const Contents &expected, const Contents &found) {
    const Real *a = (const Real *)expected.data(), *b = (const Real *)found.data();
    size_t count = expected.size() / sizeof(Real);
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(a[i]))
            largest = fmax(largest, fabs((double)a[i]));

    for (size_t i = 0; i < count; i++)
        if (memcmp(a + i, b + i, sizeof(Real)) && !(fabs((double)a[i] - b[i]) <= 1e-3 * largest))
            return false;
    return true;
}

typedef bool Closeness(const Contents &expected, const Contents &found);

inline Closeness *closeness_for(const void *) {
    return NULL;
}

inline Closeness *closeness_for(const float *) {
    return are_close_as<float>;
}

inline Closeness *closeness_for(const double *) {
    return are_close_as<double>;
}

class Comparison {
    struct Array {
        const char *name;
        const void *(*locate)(); /* a new kernel may move the array to its second buffer */
        bool is_stored, is_atomic;
        Closeness *are_close;
        Contents before, expected, expected_again;

        Allocation allocation() const { return Allocations::get().find(locate()); }

        /* Empty if its allocation is not known. */
        Contents read() const {
            Allocation whole = allocation();
            Contents contents(whole.bytes);
            if (whole.bytes && cudaMemcpy(contents.data(), whole.address, whole.bytes, cudaMemcpyDefault))
                contents.clear();
            return contents;
        }
    };

    const char *kernels;
    bool is_due;
    std::vector<Array> arrays;

    template <class Launches>
    void run_and_undo(Launches launches, Contents Array::*result) {
        launches();
        cudaDeviceSynchronize();
        for (Array &array : arrays)
            array.*result = array.read();

        for (Array &array : arrays)
            cudaMemcpy(array.allocation().address, array.before.data(), array.before.size(), cudaMemcpyDefault);
        cudaDeviceSynchronize();
    }

    /* An allocation that also holds an array whose stores were dropped is expected to differ. */
    bool is_comparable(const Array &array) const {
        for (const Array &other : arrays)
            if (!other.is_stored && other.allocation().address == array.allocation().address)
                return false;
        return true;
    }

    static const char *verdict(const Array &array) {
        Contents found = array.read();
        if (found == array.expected)
            return "same";
        if (!array.is_atomic || found.size() != array.expected.size())
            return "differs";
        if (array.are_close && array.are_close(array.expected, found))
            return "close";
        return array.expected == array.expected_again ? "differs" : "varies";
    }

    void log(const char *word, const Array &array) const {
        fprintf(log_file(), "check %s %s %zu %s\n", word, array.name, array.before.size(), kernels);
        fflush(log_file());
    }

  public:
    Comparison(const char *kernel_numbers, bool is_wanted) : kernels(kernel_numbers), is_due(is_wanted) {}

    template <class Element>
    void watch(const char *name, const void *(*locate)(), bool is_stored, bool is_atomic) {
        if (is_due)
            arrays.push_back(Array{name, locate, is_stored, is_atomic, closeness_for((const Element *)0), {}, {}, {}});
    }

    template <class Launches>
    void expect(Launches launches) {
        if (!is_due)
            return;

        cudaDeviceSynchronize();
        bool has_atomics = false;
        for (Array &array : arrays) {
            array.before = array.read();
            has_atomics |= array.is_atomic;
            if (array.before.empty()) { /* what the launches do to it could not be undone */
                log("unknown", array);
                is_due = false;
                return;
            }
        }

        run_and_undo(launches, &Array::expected);
        if (has_atomics)
            run_and_undo(launches, &Array::expected_again);
    }

    /* Runs launches for the sake of their own comparisons. */
    template <class Launches>
    void rehearse(Launches launches) {
        if (is_due)
            run_and_undo(launches, &Array::expected_again);
    }

    ~Comparison() {
        if (!is_due)
            return;

        cudaDeviceSynchronize();
        for (const Array &array : arrays)
            if (is_comparable(array))
                log(verdict(array), array);
    }
};

} // namespace lathe_probe

#define LATHE_COMPARES
#define cudaMalloc(...) lathe_probe::allocate(__VA_ARGS__)
#define cudaMallocManaged(...) lathe_probe::allocate_managed(__VA_ARGS__)
#define cudaMallocHost(...) lathe_probe::allocate_pinned(__VA_ARGS__)
#define cudaHostAlloc(...) lathe_probe::allocate_pinned(__VA_ARGS__)
#define cudaMallocAsync(...) lathe_probe::allocate_later(__VA_ARGS__)
#define cudaMallocPitch(...) lathe_probe::allocate_rows(__VA_ARGS__)
#define cudaMalloc3D(...) lathe_probe::allocate_planes(__VA_ARGS__)
