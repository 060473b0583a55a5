/* Defines dlsym in a preloaded library, so that it can answer for the functions that it stands in for. One file of the
 * library includes this, and defines dlsym_in_cuda_library(). Several such libraries can be preloaded together. */
#ifndef LATHE_INTERPOSE_DLSYM_HOOK_H
#define LATHE_INTERPOSE_DLSYM_HOOK_H

#include <dlfcn.h>
#include <stdbool.h>

typedef void *Dlsym(void *library, const char *name);

/* Takes the place of dlsym for a name that starts with "cu", in a library that the caller names by its handle. */
static void *dlsym_in_cuda_library(void *library, const char *name);

/* Sanitizers call dlsym before they are ready for any instrumented code. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined")))

/* The dlsym of a library that was preloaded after this one, or else the C library's. */
UNINSTRUMENTED static Dlsym *next_dlsym(void) {
    static Dlsym *_Atomic next;
    if (!next) {
        void *found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        Dlsym *of_libc = __extension__(Dlsym *)(found ? found : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17"));
        next = __extension__(Dlsym *) of_libc(RTLD_NEXT, "dlsym");
    }
    return next;
}

__attribute__((used)) UNINSTRUMENTED static Dlsym *choose_dlsym(void *library, const char *name) {
    bool names_library = library != RTLD_NEXT && library != RTLD_DEFAULT;
    return names_library && name[0] == 'c' && name[1] == 'u' ? dlsym_in_cuda_library : next_dlsym();
}

/* The real dlsym looks at its return address to learn what RTLD_NEXT means, so it must be reached by a jump. */
#if defined(__x86_64__)
__asm__(
    ".text\n.globl dlsym\n.type dlsym, @function\n"
    "dlsym: endbr64; push %rdi; push %rsi; push %rsi; call choose_dlsym; pop %rsi; pop %rsi; pop %rdi; jmp *%rax\n");
#elif defined(__aarch64__)
__asm__(".text\n.globl dlsym\n.type dlsym, %function\n"
        "dlsym: hint 34; stp x29, x30, [sp, -32]!; stp x0, x1, [sp, 16]; bl choose_dlsym; mov x16, x0\n"
        "ldp x0, x1, [sp, 16]; ldp x29, x30, [sp], 32; br x16\n");
#else
#error "dlsym is wrapped only on x86-64 and AArch64"
#endif

#endif
