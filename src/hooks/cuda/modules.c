#include "hooks/cuda/modules.h"

#include <gelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "compile/signature/signature.h"

/* A module with more variables than this is taken for a library's, whose constants a case need not list. */
enum { MOST_LISTED_VARIABLES = 8 };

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

static bool defines(const Cubin *cubin, const char *symbol) {
    if (!memmem(cubin->bytes, cubin->size_bytes, symbol, strlen(symbol) + 1))
        return false;

    Arena arena = {0};
    Program program = {0};
    Error ignored; /* the cubin then defines nothing that can be replayed */
    bool is_there = false;
    if (signature_read_cubin(&arena, (Bytes){cubin->bytes, cubin->size_bytes}, &program, &ignored))
        LIST_EACH (kernel, program.kernels)
            is_there |= equal(kernel->symbol, symbol);
    arena_free(&arena);
    return is_there;
}

/* Failing the module's own, the latest of the cubins that are tied to no module. */
static const Cubin *find_cubin(const void *module, const char *symbol, bool *is_ambiguous) {
    for (const Cubin *cubin = latest; cubin; cubin = cubin->earlier)
        if (cubin->module == module && defines(cubin, symbol))
            return cubin;

    const Cubin *chosen = NULL;
    for (const Cubin *cubin = latest; cubin; cubin = cubin->earlier) {
        if (cubin->module || !defines(cubin, symbol))
            continue;
        if (!chosen)
            chosen = cubin;
        else if (chosen->size_bytes != cubin->size_bytes || memcmp(chosen->bytes, cubin->bytes, cubin->size_bytes) != 0)
            *is_ambiguous = true;
    }
    return chosen;
}

static void note_initial_value(Elf *elf, const GElf_Sym *symbol, Bytes cubin, AppVariable *variable) {
    GElf_Shdr home;
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &home))
        return;

    bool has_bytes = home.sh_type != SHT_NOBITS;
    uint64_t offset_bytes = home.sh_offset + symbol->st_value;
    variable->may_be_implied = !has_bytes || offset_bytes + symbol->st_size <= cubin.size_bytes;
    variable->initial = has_bytes ? cubin.data + offset_bytes : NULL;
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

bool cubin_describe(Arena *arena, const void *module, const char *symbol, AppCode *code, Error *err) {
    bool is_ambiguous = false;
    *code = (AppCode){".cubin"};
    pthread_mutex_lock(&lock);
    const Cubin *cubin = find_cubin(module, symbol, &is_ambiguous);
    if (cubin)
        code->bytes = (Bytes){arena_copy(arena, cubin->bytes, cubin->size_bytes), cubin->size_bytes};
    pthread_mutex_unlock(&lock);

    if (!cubin)
        return fail(err, STATUS_BAD_INPUT,
                    "its module was loaded before launches were watched, or without CUPTI seeing it");
    if (!signature_read_cubin(arena, code->bytes, &code->outline, err))
        return false;

    code->hash = code->outline.code_hash;
    if (is_ambiguous)
        code->warning =
            "several loaded modules define it, and the latest was taken; a replay that agrees confirms that";
    else if (memmem(code->bytes.data, code->bytes.size_bytes, "\0malloc", sizeof "\0malloc"))
        code->warning = "its module calls malloc or new on the device, and that heap is not captured";

    LIST_EACH (variable, code->outline.variables)
        LIST_PUSH(arena, code->variables, (AppVariable){variable->name, variable->symbol});
    if (code->variables.count > MOST_LISTED_VARIABLES)
        find_initial_values(arena, code);
    return true;
}
