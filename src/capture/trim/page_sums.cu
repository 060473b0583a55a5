// A checksum of each page of a buffer, so that finding what a launch changed moves little data to the host.
// A block of 32 threads takes a page. `sums` starts as zeros.
extern "C" __global__ void page_sums(const unsigned char *bytes, unsigned long long size, unsigned page_bytes,
                                     unsigned *sums) {
    const unsigned char *page = bytes + (unsigned long long)blockIdx.x * page_bytes;
    unsigned long long left = size - (unsigned long long)blockIdx.x * page_bytes;
    unsigned length = left < page_bytes ? (unsigned)left : page_bytes;
    bool is_aligned = (unsigned long long)page % 4 == 0;

    unsigned sum = 0;
    for (unsigned at = 4 * threadIdx.x; at < length; at += 4 * blockDim.x) {
        unsigned word = 0;
        if (is_aligned && at + 4 <= length)
            word = *(const unsigned *)(page + at);
        else
            for (unsigned i = 0; i < 4 && at + i < length; i++)
                word |= (unsigned)page[at + i] << 8 * i;

        word = (word ^ (at + 1) * 0x9e3779b9u) * 0x85ebca6bu;
        word = (word ^ word >> 15) * 0xc2b2ae35u;
        sum += word ^ word >> 13;
    }
    atomicAdd(&sums[blockIdx.x], sum);
}
