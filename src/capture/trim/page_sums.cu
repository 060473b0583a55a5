/* A checksum of each page of a buffer, so that finding what a launch changed moves little data to the host. This is
 * both CUDA and OpenCL C. A block of 32 threads takes a page, and `sums` starts as zeros. */
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define GLOBAL __global
#define PAGE get_group_id(0)
#define LANE get_local_id(0)
#define atomicAdd atomic_add
#else
#define KERNEL extern "C" __global__
#define GLOBAL
#define PAGE blockIdx.x
#define LANE threadIdx.x
#endif

KERNEL void page_sums(GLOBAL const unsigned char *bytes, unsigned long size, unsigned page_bytes, GLOBAL unsigned *sums,
                      unsigned long first_sum) {
    GLOBAL const unsigned char *page = bytes + (unsigned long)PAGE * page_bytes;
    unsigned long left = size - (unsigned long)PAGE * page_bytes;
    unsigned length = left < page_bytes ? (unsigned)left : page_bytes;
    bool is_aligned = (unsigned long)page % 4 == 0;

    unsigned sum = 0;
    for (unsigned at = 4 * LANE; at < length; at += 4 * 32) {
        unsigned word = 0;
        if (is_aligned && at + 4 <= length)
            word = *(GLOBAL const unsigned *)(page + at);
        else
            for (unsigned i = 0; i < 4 && at + i < length; i++)
                word |= (unsigned)page[at + i] << 8 * i;

        word = (word ^ (at + 1) * 0x9e3779b9u) * 0x85ebca6bu;
        word = (word ^ word >> 15) * 0xc2b2ae35u;
        sum += word ^ word >> 13;
    }
    atomicAdd(&sums[first_sum + PAGE], sum);
}
