#include "core/image.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/allocation.h"
#include "ptx/stamp.h"

typedef struct {
    const char *start, *end;
} ManagedSection;

static CodeImage *images;
static void *symbols_by_host;
static Arena lasting;
static LIST(ManagedSection) managed_sections;

static int compare_hosts(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const ImageSymbol *)left)->host, b = (uintptr_t)((const ImageSymbol *)right)->host;
    return (a > b) - (a < b);
}

ImageSymbol *symbol_find(const void *host) {
    ImageSymbol key;
    key.host = host;
    ImageSymbol **found = tfind(&key, &symbols_by_host, compare_hosts);
    return found ? *found : NULL;
}

CodeImage *images_first(void) {
    return images;
}

CodeImage *image_add(const char *ptx, const void *owner) {
    CodeImage *image = must_allocate(sizeof *image);
    *image = (CodeImage){.ptx = ptx, .arch = ptx_read_stamp(ptx).arch, .owner = owner, .next = images};
    images = image;
    return image;
}

ImageSymbol *image_add_symbol(CodeImage *image, ImageSymbol fields) {
    ImageSymbol *symbol = arena_copy(&image->arena, &fields, sizeof fields);
    symbol->image = image;
    symbol->next = image->symbols;
    image->symbols = symbol;

    if (symbol->host && !tsearch(symbol, &symbols_by_host, compare_hosts))
        abort();
    return symbol;
}

ImageSymbol *image_symbol_named(const CodeImage *image, const char *name) {
    ImageSymbol *symbol = image->symbols;
    while (symbol && !equal(symbol->name, name))
        symbol = symbol->next;
    return symbol;
}

void image_remove(CodeImage *image) {
    for (ImageSymbol *symbol = image->symbols; symbol; symbol = symbol->next) {
        MemoryBlock *mirror = symbol->is_managed ? block_find(symbol->host) : NULL;
        if (mirror)
            block_forget(mirror);
        if (symbol->host && symbol_find(symbol->host) == symbol)
            tdelete(symbol, &symbols_by_host, compare_hosts);
    }

    for (CodeImage *other = images; other; other = other->next)
        if (other->leader == image)
            other->leader = NULL;

    CodeImage **link = &images;
    while (*link != image)
        link = &(*link)->next;
    *link = image->next;
    arena_free(&image->arena);
    free(image);
}

void images_add_managed_section(const char *start, const char *end) {
    bool is_known = managed_sections.count && managed_sections.items[managed_sections.count - 1].start == start;
    if (start && !is_known)
        LIST_PUSH(&lasting, managed_sections, (ManagedSection){start, end});
}

static bool lies_in_managed_section(const ImageSymbol *symbol) {
    LIST_EACH (section, managed_sections)
        if ((const char *)symbol->host >= section->start && (const char *)symbol->host < section->end)
            return true;
    return false;
}

/* Only the PTX has a variable's initial value, and the host may read a managed one before any call. */
void image_initialise_managed(CodeImage *image) {
    Arena arena = {0};
    const PtxModule *module = NULL;
    for (ImageSymbol *symbol = image->symbols; symbol; symbol = symbol->next) {
        if (symbol->is_managed || !lies_in_managed_section(symbol))
            continue;
        symbol->is_managed = true;

        Error ignored; /* loading reports it */
        if (!module)
            module = ptx_parse(&arena, image->ptx, "", &ignored);
        const PtxVariable *variable = module ? ptx_find_variable(module, symbol->name) : NULL;
        if (variable && variable->initial.size_bytes)
            memcpy((void *)symbol->host, variable->initial.data, MIN(variable->initial.size_bytes, symbol->size_bytes));
    }
    arena_free(&arena);
}
