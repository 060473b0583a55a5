#include "fuse/built/recording/embedded_ptx.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compile/signature/fat_binary.h"

static bool is_nvidia_library(const char *path) {
    static const char *const prefixes[] = {"libcuda",   "libcublas",   "libcudnn",    "libcufft",
                                           "libcurand", "libcusolver", "libcusparse", "libcutensor",
                                           "libcupti",  "libnccl",     "libnpp",      "libnv"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(path_name(path), prefixes[i]))
            return true;
    return false;
}

static void unmap_file(void *object) {
    const Bytes *file = object;
    munmap((void *)file->data, file->size_bytes);
}

static const Bytes *map_file(Arena *arena, const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;

    void *data = fstat(descriptor, &status) ? MAP_FAILED
                                            : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED)
        return NULL;

    Bytes *file = NEW(arena, Bytes);
    *file = (Bytes){data, (size_t)status.st_size};
    arena_defer(arena, unmap_file, file);
    return file;
}

void ptx_library_add_file(PtxLibrary *library, const char *path) {
    const Bytes *file = is_nvidia_library(path) || !library->architecture ? NULL : map_file(library->arena, path);
    if (!file)
        return;

    const char *end = file->data + file->size_bytes;
    const char *at = memmem(file->data, file->size_bytes, fat_binary_start, sizeof fat_binary_start);
    if (at)
        LIST_PUSH(library->arena, library->files, *file);

    while (at && end - at >= FAT_BINARY_HEADER_BYTES) {
        Bytes fat_binary = {at, fat_binary_size(at)}, ptx = {0};
        if (fat_binary.size_bytes <= (size_t)(end - at))
            ptx = fat_binary_ptx(library->arena, fat_binary, library->architecture);
        if (ptx.size_bytes)
            LIST_PUSH(library->arena, library->embedded, (PtxSource){ptx.data});

        at += FAT_BINARY_HEADER_BYTES;
        at = memmem(at, (size_t)(end - at), fat_binary_start, sizeof fat_binary_start);
    }
}

void ptx_library_add_text(PtxLibrary *library, const char *text) {
    LIST_PUSH(library->arena, library->handed, (PtxSource){text});
}

static const PtxModule *module_with(Arena *arena, PtxSource *source, const char *symbol) {
    if (source->is_unreadable || !strstr(source->text, symbol))
        return NULL;

    Error ignored; /* the kernel is then reported as having no PTX */
    if (!source->module)
        source->module = ptx_parse(arena, source->text, "ptx", &ignored);
    source->is_unreadable = !source->module;
    return source->module && ptx_find_kernel(source->module, symbol) ? source->module : NULL;
}

const PtxModule *ptx_library_find(PtxLibrary *library, const char *symbol, int number) {
    if (number >= 0)
        return module_with(library->arena, &library->handed.items[number], symbol);

    const PtxModule *module = NULL;
    for (size_t i = library->handed.count; i-- && !module;)
        module = module_with(library->arena, &library->handed.items[i], symbol);
    for (size_t i = 0; i < library->embedded.count && !module; i++)
        module = module_with(library->arena, &library->embedded.items[i], symbol);
    return module;
}

bool ptx_library_mentions(const PtxLibrary *library, const char *symbol) {
    LIST_EACH (file, library->files)
        if (memmem(file->data, file->size_bytes, symbol, strlen(symbol) + 1))
            return true;
    return false;
}
