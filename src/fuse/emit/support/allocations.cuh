namespace lathe_fused {

/* A kernel that overwrites an array while it reads neighbours writes to a second buffer, which then holds the data.
 * The program keeps its own pointers, and current() turns one into the place where the data are now. */
struct Allocation {
    char *address, *data, *spare;
    size_t bytes;
    Allocation *next;
};

/* Holds the list's lock for as long as it lives. */
struct Allocations {
    Allocations() {
        while (__atomic_exchange_n(&lock(), 1, __ATOMIC_ACQUIRE)) {
        }
    }

    ~Allocations() { __atomic_store_n(&lock(), 0, __ATOMIC_RELEASE); }

    static int &lock() {
        static int is_held;
        return is_held;
    }

    static Allocation *&first() {
        static Allocation *head;
        return head;
    }

    Allocation **find(const void *pointer, size_t bytes = 1) {
        Allocation **link = &first();
        while (*link && ((size_t)pointer + bytes <= (size_t)(*link)->address ||
                         (size_t)(*link)->address + (*link)->bytes <= (size_t)pointer))
            link = &(*link)->next;
        return link;
    }

    /* Frees the second buffers that hold no data. Returns whether there were any. */
    bool release_spares() {
        bool has_released = false;
        for (Allocation *allocation = first(); allocation; allocation = allocation->next) {
            if (!allocation->spare || allocation->data != allocation->address)
                continue;
            cudaFree(allocation->spare);
            allocation->spare = NULL;
            has_released = true;
        }
        return has_released;
    }

    void remove(Allocation **link) {
        Allocation *allocation = *link;
        *link = allocation->next;
        free(allocation);
    }
};

template <class T>
inline cudaError_t track(cudaError_t status, T **pointer, size_t bytes) {
    Allocation *allocation = status == cudaSuccess && bytes ? (Allocation *)calloc(1, sizeof(Allocation)) : NULL;
    if (!allocation)
        return status;

    allocation->address = allocation->data = (char *)*pointer;
    allocation->bytes = bytes;

    Allocations all;
    while (*all.find(allocation->address, bytes)) /* left by cudaDeviceReset */
        all.remove(all.find(allocation->address, bytes));
    *all.find(allocation->address, bytes) = allocation;
    return status;
}

/* The program's own allocations come before second buffers. */
template <class Allocate>
inline cudaError_t with_room(Allocate allocate) {
    const bool had_error = cudaPeekAtLastError() != cudaSuccess;
    const cudaError_t status = allocate();
    if (status != cudaErrorMemoryAllocation || !Allocations().release_spares())
        return status;

    if (!had_error)
        cudaGetLastError();
    return allocate();
}

template <class T>
inline cudaError_t tracked_malloc(T **pointer, size_t bytes) {
    return track(with_room([=] { return cudaMalloc((void **)pointer, bytes); }), pointer, bytes);
}

template <class T>
inline cudaError_t tracked_malloc_managed(T **pointer, size_t bytes) {
    return track(cudaMallocManaged((void **)pointer, bytes), pointer, bytes);
}

template <class T>
inline cudaError_t tracked_malloc_pitch(T **pointer, size_t *pitch, size_t width_bytes, size_t rows) {
    const cudaError_t status = with_room([=] { return cudaMallocPitch((void **)pointer, pitch, width_bytes, rows); });
    return track(status, pointer, status == cudaSuccess ? *pitch * rows : 0);
}

inline cudaError_t tracked_free(void *pointer) {
    Allocations all;
    Allocation **link = all.find(pointer);
    if (*link && (*link)->address == pointer) {
        cudaFree((*link)->data == pointer ? (*link)->spare : (*link)->data);
        all.remove(link);
    }
    return cudaFree(pointer);
}

inline Allocation *allocation_of(const void *pointer) {
    return *Allocations().find(pointer);
}

template <class T>
inline T *current(T *pointer) {
    Allocation *allocation = allocation_of(pointer);
    return allocation ? (T *)(allocation->data + ((const char *)pointer - allocation->address)) : pointer;
}

/* To the end of its allocation; 0 if that is not known. */
inline long long elements_from(const void *pointer, size_t element_bytes) {
    const Allocation *allocation = allocation_of(pointer);
    return allocation ? (allocation->address + allocation->bytes - (const char *)pointer) / element_bytes : 0;
}

inline bool are_different_allocations(const void *a, const void *b) {
    return allocation_of(a) && allocation_of(b) && allocation_of(a) != allocation_of(b);
}

/* The number of elements in the allocation that starts at `pointer`, once it has a second buffer; 0 if it can have
 * none. */
inline int prepare_spare(const void *pointer, size_t element_bytes) {
    Allocation *allocation = allocation_of(pointer);
    if (!allocation || allocation->address != (const char *)pointer || allocation->bytes % element_bytes ||
        !fits_int(allocation->bytes / element_bytes))
        return 0;

    if (!allocation->spare && cudaPeekAtLastError() == cudaSuccess &&
        cudaMalloc((void **)&allocation->spare, allocation->bytes) != cudaSuccess) {
        allocation->spare = NULL;
        cudaGetLastError();
    }

    return allocation->spare ? (int)(allocation->bytes / element_bytes) : 0;
}

template <class T>
inline int prepare_spare(const T *pointer) {
    return prepare_spare(pointer, sizeof(T));
}

inline void swap_with_spare(const void *pointer) {
    Allocation *allocation = allocation_of(pointer);
    char *written = allocation->spare;
    allocation->spare = allocation->data;
    allocation->data = written;
}

inline void copy_from_spare(const void *pointer, cudaStream_t stream) {
    Allocation *allocation = allocation_of(pointer);
    cudaMemcpyAsync(allocation->data, allocation->spare, allocation->bytes, cudaMemcpyDeviceToDevice, stream);
}

} // namespace lathe_fused
