#include "hooks/cuda/imports.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>

#include "hooks/hooks.h"

typedef struct {
    unsigned long long load_count;
    Arena arena;
    Strings names;
} ImportScan;

static _Atomic unsigned long long scanned_load_count;
static atomic_bool is_blind;

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *info) {
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_DYNAMIC)
            return (const void *)(info->dlpi_addr + segment->p_vaddr);
    return NULL;
}

/* The loader has relocated these entries, in any object that needs another. */
static const void *find_table(const ElfW(Dyn) * entry, ElfW(Sxword) tag) {
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? (const void *)entry->d_un.d_ptr : NULL;
}

static bool needs_driver(const ElfW(Dyn) * dynamic) {
    const char *strings = find_table(dynamic, DT_STRTAB);
    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && starts_with(strings + entry->d_un.d_val, "libcuda.so"))
            return true;
    return false;
}

static int add_imports(struct dl_phdr_info *info, size_t size, void *context) {
    ImportScan *scan = context;
    (void)size;
    scan->load_count = info->dlpi_adds;
    if (scan->load_count == scanned_load_count)
        return 1;

    const ElfW(Dyn) *dynamic = dynamic_section(info);
    if (!dynamic || !needs_driver(dynamic))
        return 0;

    /* The second word of either kind of hash table is a count of symbols that takes in all undefined ones. */
    const uint32_t *hash = find_table(dynamic, DT_GNU_HASH);
    if (!hash)
        hash = find_table(dynamic, DT_HASH);
    const ElfW(Sym) *symbols = find_table(dynamic, DT_SYMTAB);
    const char *strings = find_table(dynamic, DT_STRTAB);

    for (uint32_t i = 1; hash && i < hash[1]; i++) {
        const char *name = strings + symbols[i].st_name;
        if (symbols[i].st_shndx == SHN_UNDEF && starts_with(name, "cu") && isupper((unsigned char)name[2]))
            LIST_PUSH(&scan->arena, scan->names, arena_strdup(&scan->arena, name));
    }
    return 0;
}

static bool is_wrapped(const char *name) {
    return dlsym(dlopen(loaded_library("liblathe_interpose"), RTLD_LAZY | RTLD_NOLOAD), name) != NULL;
}

bool imports_are_all_wrapped(bool (*matters)(const char *name)) {
    ImportScan scan = {0};
    dl_iterate_phdr(add_imports, &scan);
    LIST_EACH (name, scan.names) {
        if (matters(*name) && !is_wrapped(*name) && !atomic_exchange(&is_blind, true))
            ledger_note(NOTE_WARNING, "nothing is replaced: the application links %s, which is newer than this release",
                        *name);
    }

    scanned_load_count = scan.load_count;
    arena_free(&scan.arena);
    return !is_blind;
}
