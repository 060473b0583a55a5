/* The calls that clang's constructors, and that of lathe_cuda.h, make as a program starts. */
#include <dlfcn.h>

#include "core/build_ahead.h"

typedef struct {
    int32_t magic, version;
    const char *data;
} ImageWrapper;

EXPORT CodeImage *__cudaRegisterFatBinary(const ImageWrapper *wrapper);
EXPORT void __cudaRegisterFatBinaryEnd(CodeImage *image);
EXPORT void __cudaUnregisterFatBinary(CodeImage *image);
EXPORT int __cudaRegisterFunction(CodeImage *image, const void *stub, const char *name);
EXPORT void __cudaRegisterVar(CodeImage *image, void *shadow, const char *name, const char *same_name, int is_extern,
                              size_t size_bytes);
EXPORT void __cudaRegisterTexture(CodeImage *image, void *shadow, const char *name);
EXPORT void __cudaRegisterSurface(CodeImage *image, void *shadow, const char *name);
/* lathe_cuda.h's constructor, which runs before those, calls this with the bounds of its program's section of
 * __managed__ variables. */
EXPORT void __lathe_register_managed(const char *start, const char *end);
/* And then this, with the bounds of the section of blocks. */
EXPORT void __lathe_register_blocks(const ExpectedBlock *start, const ExpectedBlock *end);

CodeImage *__cudaRegisterFatBinary(const ImageWrapper *wrapper) {
    Dl_info object = {0};
    dladdr(wrapper, &object);

    runtime_lock();
    CodeImage *image = images_first();
    while (image && image->wrapper != wrapper)
        image = image->next;
    if (!image)
        image = image_add(wrapper->data, object.dli_fbase);

    image->wrapper = wrapper;
    image->registrations++;
    runtime_unlock(cudaSuccess);
    return image;
}

/* An image's second registration repeats its first. */
static void add_symbol(CodeImage *image, ImageSymbol fields) {
    runtime_lock();
    if (image->registrations == 1)
        image_add_symbol(image, fields);
    runtime_unlock(cudaSuccess);
}

int __cudaRegisterFunction(CodeImage *image, const void *stub, const char *name) {
    add_symbol(image, (ImageSymbol){stub, name, .is_kernel = true});
    return 0;
}

void __cudaRegisterVar(CodeImage *image, void *shadow, const char *name, const char *same_name, int is_extern,
                       size_t size_bytes) {
    (void)same_name;
    if (!is_extern)
        add_symbol(image, (ImageSymbol){shadow, name, .size_bytes = size_bytes});
}

void __cudaRegisterTexture(CodeImage *image, void *shadow, const char *name) {
    add_symbol(image, (ImageSymbol){shadow, name});
}

void __cudaRegisterSurface(CodeImage *image, void *shadow, const char *name) {
    add_symbol(image, (ImageSymbol){shadow, name});
}

void __lathe_register_managed(const char *start, const char *end) {
    runtime_lock();
    images_add_managed_section(start, end);
    runtime_unlock(cudaSuccess);
}

/* The caller has just registered its device code, so if there is none here, another library has taken it. */
static void check_for_other_runtime(void) {
    static bool was_reported;
    if (images_first() || was_reported)
        return;

    was_reported = true;
    report(cudaErrorInvalidKernelImage,
           "this program is also linked with another libcudart, which cannot run the kernels of `lathe cc`; take that "
           "out of the link, or give CMake -DCUDAToolkit_ROOT=PREFIX/share/lathe/cuda");
}

void __lathe_register_blocks(const ExpectedBlock *start, const ExpectedBlock *end) {
    runtime_lock();
    check_for_other_runtime();
    build_ahead_expect(start, end);
    runtime_unlock(cudaSuccess);
}

void __cudaRegisterFatBinaryEnd(CodeImage *image) {
    runtime_lock();
    image_initialise_managed(image);
    runtime_unlock(cudaSuccess);
}

void __cudaUnregisterFatBinary(CodeImage *image) {
    runtime_lock();
    if (!--image->registrations)
        image_remove(image);
    runtime_unlock(cudaSuccess);
}
