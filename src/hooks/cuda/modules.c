#include "hooks/cuda/modules.h"

#include <gelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "compile/signature/signature.h"
#include "hooks/cuda/earlier_modules.h"
#include "hooks/hooks.h"

#define FOUND_IN_MEMORY UINT32_MAX /* in place of CUPTI's id */

typedef struct Cubin {
    struct Cubin *earlier;
    uint32_t id;
    const void *module; /* NULL until it is known */
    pthread_t loader;
    uint64_t loader_call; /* which of that thread's calls loaded it */
    size_t size_bytes;
    char bytes[];
} Cubin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Cubin *latest;
static _Thread_local uint64_t call_number;

static bool has_bytes(const Cubin *cubin, Bytes bytes) {
    return cubin->size_bytes == bytes.size_bytes && memcmp(cubin->bytes, bytes.data, bytes.size_bytes) == 0;
}

void cubin_loaded(uint32_t id, Bytes cubin) {
    Cubin *copy = malloc(sizeof *copy + cubin.size_bytes);
    if (!copy)
        return;
    *copy = (Cubin){.id = id, .loader = pthread_self(), .loader_call = call_number, .size_bytes = cubin.size_bytes};
    memcpy(copy->bytes, cubin.data, cubin.size_bytes);

    pthread_mutex_lock(&lock);
    copy->earlier = latest;
    latest = copy;
    pthread_mutex_unlock(&lock);
}

void cubin_unloaded(uint32_t id) {
    pthread_mutex_lock(&lock);
    Cubin **link = &latest;
    while (*link && (*link)->id != id)
        link = &(*link)->earlier;

    Cubin *unloaded = *link;
    if (unloaded)
        *link = unloaded->earlier;
    pthread_mutex_unlock(&lock);
    free(unloaded);
}

void cubin_bind(const void *module) {
    pthread_mutex_lock(&lock);
    for (Cubin *cubin = latest; module && cubin; cubin = cubin->earlier)
        if (!cubin->module && pthread_equal(cubin->loader, pthread_self()) && cubin->loader_call == call_number)
            cubin->module = module;
    pthread_mutex_unlock(&lock);

    call_number++;
}

uint64_t cubin_serial(const void *module) {
    pthread_mutex_lock(&lock);
    const Cubin *cubin = latest;
    while (cubin && cubin->module != module)
        cubin = cubin->earlier;
    uint64_t serial = cubin ? cubin->id + 1 : 0;
    pthread_mutex_unlock(&lock);
    return serial;
}

/* Modules may define one name in several ways, as Triton's do, so the count of registers has to agree too. */
static bool defines(const Cubin *cubin, const KernelSought *sought) {
    if (!memmem(cubin->bytes, cubin->size_bytes, sought->symbol, strlen(sought->symbol) + 1))
        return false;

    Arena arena = {0};
    Program program = {0};
    Error ignored; /* the cubin then defines nothing that can be replayed */
    bool is_there = false;
    if (signature_read_cubin(&arena, (Bytes){cubin->bytes, cubin->size_bytes}, &program, &ignored))
        LIST_EACH (kernel, program.kernels) {
            bool may_differ = cubin->id == FOUND_IN_MEMORY && kernel->usage.registers != sought->registers;
            is_there |= equal(kernel->symbol, sought->symbol) && !may_differ;
        }
    arena_free(&arena);
    return is_there;
}

/* Failing the module's own, the latest of the cubins that are tied to no module. */
static const Cubin *find_cubin(const KernelSought *sought, bool *is_ambiguous) {
    for (const Cubin *cubin = latest; cubin; cubin = cubin->earlier)
        if (cubin->module == sought->module && defines(cubin, sought))
            return cubin;

    const Cubin *chosen = NULL;
    for (const Cubin *cubin = latest; cubin; cubin = cubin->earlier) {
        if (cubin->module || !defines(cubin, sought))
            continue;
        if (!chosen)
            chosen = cubin;
        else if (!has_bytes(chosen, (Bytes){cubin->bytes, cubin->size_bytes}))
            *is_ambiguous = true;
    }
    return chosen;
}

static bool copy_cubin(Arena *arena, const KernelSought *sought, Bytes *copy, bool *is_ambiguous) {
    pthread_mutex_lock(&lock);
    const Cubin *cubin = find_cubin(sought, is_ambiguous);
    if (cubin)
        *copy = (Bytes){arena_copy(arena, cubin->bytes, cubin->size_bytes), cubin->size_bytes};
    pthread_mutex_unlock(&lock);
    return cubin != NULL;
}

static void note_earlier_cubin(Bytes found) {
    pthread_mutex_lock(&lock);
    const Cubin *same = latest;
    while (same && (same->module || !has_bytes(same, found)))
        same = same->earlier;
    pthread_mutex_unlock(&lock);

    if (!same)
        cubin_loaded(FOUND_IN_MEMORY, found);
    /* No call of the driver has loaded it. */
    cubin_bind(NULL);
}

static void note_initial_value(Elf *elf, const GElf_Sym *symbol, Bytes cubin, AppVariable *variable) {
    GElf_Shdr home;
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &home))
        return;

    bool is_stored = home.sh_type != SHT_NOBITS;
    uint64_t offset_bytes = home.sh_offset + symbol->st_value;
    variable->has_initial = !is_stored || offset_bytes + symbol->st_size <= cubin.size_bytes;
    variable->initial = is_stored ? cubin.data + offset_bytes : NULL;
}

static void find_initial_values(Arena *arena, AppCode *code) {
    Map by_symbol = {0};
    LIST_EACH (variable, code->variables)
        map_put(arena, &by_symbol, variable->symbol, variable);

    Elf *elf = elf_memory((char *)code->bytes.data, code->bytes.size_bytes);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;

        for (int i = 1; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            AppVariable *variable = name ? map_get(&by_symbol, name) : NULL;
            if (variable)
                note_initial_value(elf, &symbol, code->bytes, variable);
        }
    }
    elf_end(elf);
}

bool cubin_describe(Arena *arena, const KernelSought *sought, AppCode *code, Error *err) {
    bool is_ambiguous = false;
    *code = (AppCode){".cubin", sought->cubin};
    if (!code->bytes.size_bytes && !copy_cubin(arena, sought, &code->bytes, &is_ambiguous)) {
        find_earlier_cubins(sought->symbol, note_earlier_cubin);
        if (!copy_cubin(arena, sought, &code->bytes, &is_ambiguous))
            return fail(err, STATUS_BAD_INPUT, "the driver did not show the module that holds its code");
    }

    /* A capture's replay shows whether a guess was right, but nothing would show it to a replacement. */
    if (is_ambiguous && is_watching(WATCH_APPLY))
        return fail(err, STATUS_BAD_INPUT, "several loaded modules define it, and its own cannot be told");

    if (!signature_read_cubin(arena, code->bytes, &code->outline, err))
        return false;
    signature_add_types(arena, &code->outline, NULL);

    code->hash = code->outline.code_hash;
    if (is_ambiguous)
        code->warning =
            "several loaded modules define it, and the latest was taken; a replay that agrees confirms that";
    else if (memmem(code->bytes.data, code->bytes.size_bytes, "\0malloc", sizeof "\0malloc"))
        code->warning = "its module calls malloc or new on the device, and that heap is not captured";

    LIST_EACH (variable, code->outline.variables)
        LIST_PUSH(arena, code->variables, (AppVariable){variable->name, variable->symbol});
    find_initial_values(arena, code);
    return true;
}
