/// SHARED_TAG LOCAL_TAG PARAM_TAG TAG_OF
/* A generic address has its space in its top byte, which is 0 for global memory. */
#define SHARED_TAG (1ul << 56)
#define LOCAL_TAG (2ul << 56)
#define PARAM_TAG (3ul << 56)
#define TAG_OF(address) ((address) >> 56 << 56)

/// opaque
/* NVIDIA's compiler would take the pointer apart, and add the place of memory again at each access of a loop. */
__global uchar *opaque(__global uchar *pointer) {
    ulong bits = (ulong)pointer;
    asm("" : "+l"(bits));
    return (__global uchar *)bits;
}

/// Machine
typedef struct {
    __global uchar *windows[WINDOWS];
    ulong bases[WINDOWS], sizes[WINDOWS];
    __local uchar *shared_memory;
    uchar *local_memory;
    PARAMETER_SPACE uchar *parameter_memory;
    ulong control;
    uint dynamic_shared_bytes, kernel_id, block_index[3], thread_index[3];
} Machine;

/// locate
__global uchar *locate(const Machine *machine, ulong address) {
    __global uchar *found = machine->windows[0] + (OFFSET_TYPE)(address - machine->bases[0]);
#pragma unroll
    for (int i = 1; i < WINDOWS; i++)
        if (address - machine->bases[i] < machine->sizes[i])
            found = machine->windows[i] + (OFFSET_TYPE)(address - machine->bases[i]);
    return found;
}

/// control_of
/* This matches Control in the host's control.h. */
typedef struct {
    uint log_used_bytes, lost_records;
    uint fault_kind, kernel_id, site, line, block_index[3], thread_index[3], space, size_bytes;
    ulong address;
    char texts[3][512];
    ulong log, log_bytes, allocations, allocation_count, heap, heap_bytes, heap_used_bytes, free_lists[160];
    ulong ticks, sink[12];
} Control;

__global Control *control_of(const Machine *machine) {
    return (__global Control *)locate(machine, machine->control);
}

/// read_clock
/* OpenCL has no clock. A CPU has its cycle counter, and elsewhere time passes as it is asked for. */
ulong read_clock(const Machine *machine) {
#if ON_CPU && defined(__x86_64__)
    return __builtin_readcyclecounter();
#else
    return 256ul * atomic_inc((volatile __global uint *)&control_of(machine)->ticks);
#endif
}

/// read_byte
uchar read_byte(const Machine *machine, ulong address) {
    if (TAG_OF(address) == LOCAL_TAG)
        return machine->local_memory[address - LOCAL_TAG];
    if (TAG_OF(address) == SHARED_TAG)
        return machine->shared_memory[address - SHARED_TAG];
    if (TAG_OF(address) == PARAM_TAG)
        return machine->parameter_memory[address - PARAM_TAG];
    return *locate(machine, address);
}

/// raise_fault
/* Returns whether this is the first fault, which is the one that is reported. */
bool raise_fault(const Machine *machine, uint kind, uint site) {
    __global Control *control = control_of(machine);
    if (atomic_cmpxchg(&control->fault_kind, 0, kind))
        return false;

    control->kernel_id = machine->kernel_id;
    control->site = site;
    for (int axis = 0; axis < 3; axis++) {
        control->block_index[axis] = machine->block_index[axis];
        control->thread_index[axis] = machine->thread_index[axis];
    }
    return true;
}

/// fail_assertion
__attribute__((noinline)) void fail_assertion(const Machine *machine, ulong expression, ulong file, ulong line,
                                              ulong function, ulong character_bytes) {
    if (!raise_fault(machine, 1, 0))
        return;

    __global Control *control = control_of(machine);
    control->line = line;
    ulong texts[3] = {expression, file, function};
#pragma nounroll
    for (int k = 0; k < 3; k++)
        for (int i = 0; texts[k] && i < 511 && (control->texts[k][i] = read_byte(machine, texts[k] + i));)
            i++;
}

/// report_access
void report_access(const Machine *machine, uint space, ulong address, uint size, uint site) {
    if (!raise_fault(machine, 3, site))
        return;
    control_of(machine)->space = space;
    control_of(machine)->address = address;
    control_of(machine)->size_bytes = size;
}

/// checked_global
__global uchar *checked_global(const Machine *machine, ulong address, uint size, uint site) {
    __global Control *control = control_of(machine);
    __global const ulong *bounds = (__global const ulong *)locate(machine, control->allocations);
    uint first = 0;
    for (uint count = control->allocation_count; count > 1; count -= count / 2)
        first += bounds[2 * (first + count / 2)] <= address ? count / 2 : 0;

    if (address >= bounds[2 * first] && address < bounds[2 * first + 1] && size <= bounds[2 * first + 1] - address &&
        address % size == 0)
        return locate(machine, address);
    report_access(machine, 1, address, size, site);
    return (__global uchar *)control->sink;
}

/// checked_shared
__local uchar *checked_shared(const Machine *machine, ulong address, uint size, uint site) {
    ulong end = SHARED_BYTES + machine->dynamic_shared_bytes;
    if (address < end && size <= end - address && address % size == 0)
        return machine->shared_memory + address;
    report_access(machine, 3, address, size, site);
    return machine->shared_memory;
}

/// checked_local
uchar *checked_local(const Machine *machine, ulong address, uint size, uint site) {
    if (address < FRAME_BYTES && size <= FRAME_BYTES - address && address % size == 0)
        return machine->local_memory + address;
    report_access(machine, 4, address, size, site);
    return machine->local_memory;
}

/// log_printf
/* Copies `size` bytes, or with a size of 0 a string. Without a record it only counts. */
__attribute__((noinline)) uint log_bytes(const Machine *machine, __global uchar *record, uint at, ulong from,
                                         uint size) {
    for (uint i = 0;; i++) {
        uchar byte = from ? read_byte(machine, from + i) : 0;
        if (record)
            record[at + i] = byte;
        if (size ? i + 1 == size : !byte)
            return at + i + 1;
    }
}

/* Reads one character of a format, and returns the size of the argument that it takes, or 0. `integer_bytes` is 0
 * outside a conversion. */
uint argument_bytes(uchar c, uint *integer_bytes) {
    uint size = *integer_bytes;
    if (!size) {
        *integer_bytes = c == '%' ? 4 : 0;
        return 0;
    }

    switch (c) {
    case 'l':
    case 'z':
    case 'j':
    case 't':
    case 'L':
        *integer_bytes = 8;
        return 0;
    case '*':
        return 4;
    case 'd':
    case 'i':
    case 'o':
    case 'u':
    case 'x':
    case 'X':
        break;
    case 'c':
        size = 4;
        break;
    case 's':
    case 'p':
    case 'a':
    case 'A':
    case 'e':
    case 'E':
    case 'f':
    case 'F':
    case 'g':
    case 'G':
        size = 8;
        break;
    default:
        if (c != '%' && (c <= '9' || c == 'h')) /* a flag, a width or a precision */
            return 0;
        size = 0;
    }
    *integer_bytes = 0;
    return size;
}

/* The format, then each argument that it names. The host walks the format in the same way. */
__attribute__((noinline)) uint2 log_record(const Machine *machine, __global uchar *record, ulong format,
                                           ulong arguments) {
    uint at = log_bytes(machine, record, 0, format, 0), count = 0, integer_bytes = 0;
    for (uchar c; (c = read_byte(machine, format++));) {
        uint size = argument_bytes(c, &integer_bytes);
        if (!size)
            continue;

        ulong from = arguments ? (arguments + size - 1) / size * size : 0, text = 0;
        arguments = arguments ? from + size : 0;
        for (uint i = 0; from && c == 's' && i < 8; i++)
            text |= (ulong)read_byte(machine, from + i) << 8 * i;
        at = log_bytes(machine, record, at, from, size);
        if (text)
            at = log_bytes(machine, record, at, text, 0);
        count++;
    }
    return (uint2)(at, count);
}

__attribute__((noinline)) int log_printf(const Machine *machine, ulong format, ulong arguments) {
    if (!format)
        return -1;

    __global Control *control = control_of(machine);
    uint2 measure = log_record(machine, 0, format, arguments);

    uint used, seen = 0;
    do {
        used = seen;
        if (used + measure.x > control->log_bytes) {
            atomic_inc(&control->lost_records);
            return measure.y;
        }
    } while ((seen = atomic_cmpxchg(&control->log_used_bytes, used, used + measure.x)) != used);

    return log_record(machine, locate(machine, control->log + used), format, arguments).y;
}

/// heap_allocate heap_release
/* A block has a 16-byte header, with its size class and the next free block. There are four classes to a doubling.
 * A free list's head holds a block's place and a count of changes, so that a stale compare-and-swap fails. */
volatile __global uint *heap_header(const Machine *machine, uint place) {
    return (volatile __global uint *)locate(machine, control_of(machine)->heap + 16ul * (place - 1));
}

__attribute__((noinline)) ulong heap_allocate(const Machine *machine, ulong size) {
    __global Control *control = control_of(machine);
    if (size > control->heap_bytes)
        return 0;

    ulong units = (size + 15) / 16 + 1;
    uint shift = 61 - clz(units | 4), steps = (units + (1ul << shift) - 1) >> shift, size_class = 4 * shift + steps;
    volatile __global ulong *list = &control->free_lists[size_class];

    for (ulong head = atom_add(list, 0); (uint)head;) {
        ulong next = ((head >> 32) + 1) << 32 | atomic_add(heap_header(machine, head) + 1, 0);
        ulong seen = atom_cmpxchg(list, head, next);
        if (seen == head)
            return control->heap + 16ul * (uint)head;
        head = seen;
    }

    ulong bytes = 16ul * steps << shift, used, seen = 0;
    do {
        used = seen;
        if (used + bytes > control->heap_bytes)
            return 0;
    } while ((seen = atom_cmpxchg(&control->heap_used_bytes, used, used + bytes)) != used);

    *heap_header(machine, used / 16 + 1) = size_class;
    return control->heap + used + 16;
}

__attribute__((noinline)) void heap_release(const Machine *machine, ulong address) {
    __global Control *control = control_of(machine);
    if (!address)
        return;

    uint place = (address - control->heap) / 16;
    volatile __global ulong *list = &control->free_lists[*heap_header(machine, place)];

    ulong head, seen = 0;
    do {
        head = seen;
        atomic_xchg(heap_header(machine, place) + 1, (uint)head);
        FENCE;
    } while ((seen = atom_cmpxchg(list, head, ((head >> 32) + 1) << 32 | place)) != head);
}
