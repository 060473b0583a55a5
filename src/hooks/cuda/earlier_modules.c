#include "hooks/cuda/earlier_modules.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 20, LARGEST_CUBIN_BYTES = 1 << 30 };

/* Larger mappings hold arrays. */
#define LARGEST_MAPPING_BYTES (UINT64_C(4) << 30)

/* Memory is read through a file, since another thread may unmap any of it. */
typedef struct {
    int memory;
    const char *symbol;
    void (*found)(Bytes cubin);
    char *chunk;
} HeapScan;

static bool read_at(const HeapScan *scan, uint64_t address, void *bytes, size_t size_bytes) {
    return pread(scan->memory, bytes, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

/* The tables of headers come last, or else the last section does. Returns 0 for what is no cubin. */
static uint64_t cubin_size(const HeapScan *scan, uint64_t address) {
    Elf64_Ehdr header;
    if (!read_at(scan, address, &header, sizeof header) || header.e_machine != EM_CUDA ||
        header.e_shentsize != sizeof(Elf64_Shdr))
        return 0;

    uint64_t size_bytes = MAX(header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize,
                              header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize);
    for (size_t i = 0; i < header.e_shnum && size_bytes <= LARGEST_CUBIN_BYTES; i++) {
        Elf64_Shdr section;
        if (!read_at(scan, address + header.e_shoff + i * sizeof section, &section, sizeof section))
            return 0;
        if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB || section.sh_type == SHT_SYMTAB)
            size_bytes = MAX(size_bytes, section.sh_offset + section.sh_size);
    }
    return size_bytes <= LARGEST_CUBIN_BYTES ? size_bytes : 0;
}

static void look_at(const HeapScan *scan, uint64_t address) {
    uint64_t size_bytes = cubin_size(scan, address);
    char *bytes = size_bytes ? malloc(size_bytes) : NULL;
    if (!bytes)
        return;

    if (read_at(scan, address, bytes, size_bytes) && memmem(bytes, size_bytes, scan->symbol, strlen(scan->symbol) + 1))
        scan->found((Bytes){bytes, size_bytes});

    /* So that the scan does not meet this copy further on. */
    explicit_bzero(bytes, SELFMAG);
    free(bytes);
}

static void scan_mapping(const HeapScan *scan, uint64_t start, uint64_t end) {
    for (uint64_t address = start; address + SELFMAG < end; address += CHUNK_BYTES - SELFMAG) {
        size_t size_bytes = MIN(CHUNK_BYTES, end - address);
        if (!read_at(scan, address, scan->chunk, size_bytes))
            return;

        const char *at = memmem(scan->chunk, size_bytes, ELFMAG, SELFMAG);
        for (; at; at = memmem(at + 1, size_bytes - (size_t)(at + 1 - scan->chunk), ELFMAG, SELFMAG))
            look_at(scan, address + (uint64_t)(at - scan->chunk));
    }
}

static bool may_be_heap(const char *line, uint64_t *start, uint64_t *end) {
    char *rest;
    *start = strtoull(line, &rest, 16);
    *end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    if (!starts_with(rest, " rw-p") || strchr(rest, '/'))
        return false;
    return strstr(rest, "[heap]") || (!strchr(rest, '[') && *end - *start <= LARGEST_MAPPING_BYTES);
}

void find_earlier_cubins(const char *symbol, void (*found)(Bytes cubin)) {
    HeapScan scan = {open("/proc/self/mem", O_RDONLY | O_CLOEXEC), symbol, found, malloc(CHUNK_BYTES)};
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[4352];
    uint64_t start, end;
    while (maps && scan.chunk && scan.memory >= 0 && fgets(line, sizeof line, maps))
        if (may_be_heap(line, &start, &end))
            scan_mapping(&scan, start, end);

    if (maps)
        fclose(maps);
    if (scan.memory >= 0)
        close(scan.memory);
    free(scan.chunk);
}
