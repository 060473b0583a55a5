#include "hooks/cuda/images.h"

#include <elf.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "compile/signature/fat_binary.h"
#include "hooks/cuda/cupti.h"
#include "hooks/handle_table.h"

enum { WRAPPER_MAGIC = 0x466243b1, LARGEST_IMAGE_BYTES = 1 << 30, MOST_OPTIONS = 16 };
enum { COMPUTE_MAJOR = 75, COMPUTE_MINOR = 76 };

typedef struct Image {
    Arena arena;
    const void *handle;
    bool is_library, is_used;
    Bytes code;
    unsigned option_count;
    int option_keys[MOST_OPTIONS];
    void *option_values[MOST_OPTIONS];
} Image;

typedef struct {
    uint64_t serial, epoch;
    Bytes cubin; /* once it is found */
} KnownModule;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    HandleTable images, modules;
    LIST(Image *) used_libraries;
    uint64_t latest_serial, epoch;
} known = {PTHREAD_MUTEX_INITIALIZER};

static const char *unwrapped(const char *code) {
    struct {
        uint32_t magic, version;
        const char *fat_binary;
    } wrapper;
    if (strncmp(code, (const char *)&(uint32_t){WRAPPER_MAGIC}, sizeof wrapper.magic) != 0)
        return code;

    memcpy(&wrapper, code, sizeof wrapper);
    return wrapper.fat_binary;
}

static bool is_fat_binary(const char *code) {
    return !strncmp(code, fat_binary_start, sizeof(uint32_t));
}

static bool is_cubin(const char *code) {
    return !strncmp(code, ELFMAG, SELFMAG);
}

static size_t cubin_size(const char *code) {
    Elf64_Ehdr header;
    memcpy(&header, code, sizeof header);
    size_t size_bytes = MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                            header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);

    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, code + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB || section.sh_type == SHT_SYMTAB)
            size_bytes = MAX(size_bytes, section.sh_offset + section.sh_size);
    }
    return size_bytes;
}

/* The driver has accepted the image, so its headers can be trusted. */
static size_t image_size(const char *code) {
    if (is_fat_binary(code))
        return fat_binary_size(code);
    return is_cubin(code) ? cubin_size(code) : strlen(code);
}

static int holds_as_constant(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        bool is_constant = segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
        if (is_constant && (uintptr_t)address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/* The application may free what it has loaded, unless that is a part of the program. */
static Bytes keep_code(Arena *arena, const char *code) {
    size_t size_bytes = image_size(code);
    if (dl_iterate_phdr(holds_as_constant, (void *)code))
        return (Bytes){code, size_bytes};
    return (Bytes){arena_copy(arena, code, size_bytes), size_bytes};
}

/* Those of CUjit_option that are plain numbers and change the code: limits of registers and threads, the level of
 * optimization, the target, debugging, caching and so on. */
static void keep_options(Image *image, JitOptions options) {
    static const int plain[] = {0, 1, 7, 9, 10, 11, 13, 14, 31, 32, 33};
    for (unsigned i = 0; i < options.count; i++)
        for (size_t j = 0; j < COUNT(plain) && image->option_count < MOST_OPTIONS; j++)
            if (options.keys[i] == plain[j]) {
                image->option_keys[image->option_count] = plain[j];
                image->option_values[image->option_count++] = options.values[i];
            }
}

void images_note_load(const LoadedImage *loaded) {
    Image *image = must_allocate(sizeof *image);
    *image = (Image){.handle = loaded->handle, .is_library = loaded->is_library};
    keep_options(image, loaded->options);
    if (loaded->code)
        image->code = keep_code(&image->arena, unwrapped(loaded->code));
    else if (!file_read(&image->arena, loaded->path, LARGEST_IMAGE_BYTES, &image->code, &(Error){0}))
        image->code = (Bytes){0};

    /* An earlier owner of the handle may have gone with its context. */
    images_note_unload(loaded->handle);
    handle_put(&known.images, loaded->handle, image);
}

void images_note_unload(const void *handle) {
    pthread_mutex_lock(&known.lock);
    Image *image = handle_get(&known.images, handle);
    handle_put(&known.images, handle, NULL);
    handle_put(&known.modules, handle, NULL);

    for (size_t i = known.used_libraries.count; image && i-- > 0;)
        if (known.used_libraries.items[i] == image)
            known.used_libraries.items[i] = known.used_libraries.items[--known.used_libraries.count];
    known.epoch += image && image->is_library;
    pthread_mutex_unlock(&known.lock);

    if (image)
        arena_free(&image->arena);
    free(image);
}

void images_note_use(const void *library) {
    pthread_mutex_lock(&known.lock);
    Image *image = handle_get(&known.images, library);
    if (image && !image->is_used) {
        image->is_used = true;
        LIST_PUSH(&known.arena, known.used_libraries, image);
    }
    pthread_mutex_unlock(&known.lock);
}

void images_forget_modules(void) {
    pthread_mutex_lock(&known.lock);
    known.epoch++;
    pthread_mutex_unlock(&known.lock);
}

static KnownModule *known_module(CuModule module) {
    KnownModule *entry = handle_get(&known.modules, module);
    if (entry && entry->epoch == known.epoch)
        return entry;

    entry = NEW(&known.arena, KnownModule);
    *entry = (KnownModule){++known.latest_serial, known.epoch};
    handle_put(&known.modules, module, entry);
    return entry;
}

uint64_t images_module_serial(CuModule module) {
    pthread_mutex_lock(&known.lock);
    uint64_t serial = known_module(module)->serial;
    pthread_mutex_unlock(&known.lock);
    return serial;
}

/* Asking a library for its module loads it, so only one that has the kernel is asked. */
static bool is_library_of(const Image *image, CuModule module, const char *symbol) {
    CuFunction kernel;
    CuModule own;
    if (driver.LibraryGetKernel(&kernel, image->handle, symbol))
        return false;
    return !driver.LibraryGetModule(&own, image->handle) && own == module;
}

static const Image *find_image(CuModule module, const char *symbol) {
    for (size_t i = known.used_libraries.count; i-- > 0;)
        if (is_library_of(known.used_libraries.items[i], module, symbol))
            return known.used_libraries.items[i];

    const Image *image = handle_get(&known.images, module);
    return image && !image->is_library ? image : NULL;
}

static int current_architecture(void) {
    int device = 0, major = 0, minor = 0;
    driver.CtxGetDevice(&device);
    cuda.DeviceGetAttribute(&major, COMPUTE_MAJOR, device);
    cuda.DeviceGetAttribute(&minor, COMPUTE_MINOR, device);
    return 10 * major + minor;
}

static void keep_cubin(void *kept, Bytes cubin) {
    *(Bytes *)kept = (Bytes){arena_copy(&known.arena, cubin.data, cubin.size_bytes), cubin.size_bytes};
}

/* Only CUPTI shows what the driver compiles PTX to. It is asked for the time that it takes to load the image once more,
 * which the driver's cache makes short. */
static bool compile_again(const Image *image, const char *symbol, Bytes *cubin, Error *err) {
    if (!cupti_begin_showing_cubins(keep_cubin, cubin, err))
        return error_context(err, "the driver compiled it from PTX, and only CUPTI can show the result");

    CuModule copy;
    CuFunction function;
    void *values[MOST_OPTIONS];
    memcpy(values, image->option_values, sizeof values);
    int mode = cuda_relax_capture(CU_STREAM_CAPTURE_MODE_RELAXED);
    CuResult result = cuda.ModuleLoadDataEx(&copy, image->code.data, image->option_count, image->option_keys, values);
    if (!result) {
        cuda.ModuleGetFunction(&function, copy, symbol);
        cuda.ModuleUnload(copy);
    }
    cuda_relax_capture(mode);

    cupti_end_showing_cubins();
    return cuda_check(result, "compile its PTX again", err);
}

static bool is_told_to_compile(void) {
    return equal(getenv("CUDA_FORCE_PTX_JIT"), "1") || equal(getenv("CUDA_FORCE_JIT"), "1");
}

static bool take_cubin(const Image *image, const char *symbol, Bytes *cubin, Error *err) {
    if (is_cubin(image->code.data))
        keep_cubin(cubin, image->code);
    else if (is_fat_binary(image->code.data) && !is_told_to_compile())
        *cubin = fat_binary_cubin(&known.arena, image->code, current_architecture());
    return cubin->size_bytes || compile_again(image, symbol, cubin, err);
}

bool images_find_cubin(CuModule module, const char *symbol, Bytes *cubin, Error *err) {
    pthread_mutex_lock(&known.lock);
    KnownModule *entry = known_module(module);
    const Image *image = entry->cubin.size_bytes ? NULL : find_image(module, symbol);
    bool ok = !image || !image->code.size_bytes || take_cubin(image, symbol, &entry->cubin, err);
    *cubin = entry->cubin;
    pthread_mutex_unlock(&known.lock);
    return ok;
}
