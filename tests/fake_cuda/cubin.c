/* A stand-in cubin: an ELF file with the symbols and .nv.info records that Lathe reads, and PTX in place of code. */
#include <elf.h>
#include <string.h>

#include "fake.h"
#include "translate/translate.h"

enum { SECTION_NAMES = 1, SECTION_PTX, SECTION_CONSTANTS, SECTION_GLOBALS };
static const char ptx_section[] = ".stand_in.ptx";

typedef struct {
    Arena *arena;
    Text file, names, symbols, common_records;
    LIST(Elf64_Shdr) sections;
} CubinWriter;

static Elf64_Word add_name(CubinWriter *writer, const char *name) {
    Elf64_Word offset = (Elf64_Word)writer->names.length;
    text_add_bytes(&writer->names, name, strlen(name) + 1);
    return offset;
}

/* Returns where the bytes start in the file. */
static Elf64_Off add_aligned(CubinWriter *writer, const void *bytes, size_t size_bytes) {
    static const char padding[8];
    text_add_bytes(&writer->file, padding, ROUND_UP(writer->file.length, 8) - writer->file.length);

    Elf64_Off offset = writer->file.length;
    text_add_bytes(&writer->file, bytes, size_bytes);
    return offset;
}

static Elf64_Shdr *add_section(CubinWriter *writer, const char *name, Elf64_Word type, const void *bytes,
                               size_t size_bytes) {
    Elf64_Shdr header = {.sh_name = add_name(writer, name), .sh_type = type, .sh_size = size_bytes};
    header.sh_offset = add_aligned(writer, bytes, size_bytes);
    LIST_PUSH(writer->arena, writer->sections, header);
    return &writer->sections.items[writer->sections.count - 1];
}

/* Returns the symbol's index. */
static uint32_t add_symbol(CubinWriter *writer, const char *name, Elf64_Sym symbol) {
    symbol.st_name = add_name(writer, name);
    text_add_bytes(&writer->symbols, &symbol, sizeof symbol);
    return (uint32_t)(writer->symbols.length / sizeof symbol - 1);
}

static void add_record(Text *records, unsigned char kind, const uint32_t *words, size_t count) {
    enum { HAS_PAYLOAD = 4 };
    unsigned char head[4] = {HAS_PAYLOAD, kind, (unsigned char)(count * sizeof *words)};
    text_add_bytes(records, head, sizeof head);
    text_add_bytes(records, words, count * sizeof *words);
}

static void add_kernel(CubinWriter *writer, const PtxFunction *kernel) {
    enum { IS_KERNEL = 0x10, EIATTR_KPARAM_INFO = 0x17, EIATTR_REGCOUNT = 0x2f };
    Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_other = IS_KERNEL, .st_shndx = SECTION_PTX};
    uint32_t index = add_symbol(writer, kernel->name, symbol);
    add_record(&writer->common_records, EIATTR_REGCOUNT, (uint32_t[]){index, KERNEL_REGISTERS}, 2);

    Text records = {.arena = writer->arena};
    uint32_t offset = 0;
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const PtxVariable *parameter = kernel->parameters.items[i];
        uint32_t size_bytes = (uint32_t)parameter->size_bytes;
        offset = (uint32_t)ROUND_UP(offset, parameter->alignment);
        add_record(&records, EIATTR_KPARAM_INFO, (uint32_t[]){0, offset << 16 | i, size_bytes << 18}, 3);
        offset += size_bytes;
    }

    const char *name = arena_format(writer->arena, ".nv.info.%s", kernel->name);
    add_section(writer, name, SHT_LOPROC, text_string(&records), records.length);
}

static void add_variable(CubinWriter *writer, const PtxVariable *variable) {
    Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                        .st_shndx = variable->space == PTX_CONST ? SECTION_CONSTANTS : SECTION_GLOBALS,
                        .st_size = variable->size_bytes};
    add_symbol(writer, variable->name, symbol);
}

static Bytes finish_file(CubinWriter *writer) {
    add_section(writer, ".nv.info", SHT_LOPROC, text_string(&writer->common_records), writer->common_records.length);
    Elf64_Shdr *table = add_section(writer, ".symtab", SHT_SYMTAB, writer->symbols.data, writer->symbols.length);
    table->sh_link = SECTION_NAMES;
    table->sh_entsize = sizeof(Elf64_Sym);

    Elf64_Shdr *names = &writer->sections.items[SECTION_NAMES];
    names->sh_offset = add_aligned(writer, writer->names.data, writer->names.length);
    names->sh_size = writer->names.length;

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_shoff = add_aligned(writer, writer->sections.items, writer->sections.count * sizeof(Elf64_Shdr)),
        .e_flags = (Elf64_Word)(10 * fake_gpu.compute_major + fake_gpu.compute_minor),
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (Elf64_Half)writer->sections.count,
        .e_shstrndx = SECTION_NAMES,
    };
    memcpy(writer->file.data, &header, sizeof header);
    return (Bytes){writer->file.data, writer->file.length};
}

Bytes cubin_of_ptx(Arena *arena, const char *text, const PtxModule *ptx) {
    CubinWriter writer = {arena, {arena}, {arena}, {arena}, {arena}};
    add_aligned(&writer, &(Elf64_Ehdr){0}, sizeof(Elf64_Ehdr));
    add_symbol(&writer, "", (Elf64_Sym){0});
    LIST_PUSH(arena, writer.sections, (Elf64_Shdr){0});

    add_section(&writer, ".strtab", SHT_STRTAB, "", 0);
    add_section(&writer, ptx_section, SHT_PROGBITS, text, strlen(text) + 1)->sh_flags = SHF_ALLOC;
    add_section(&writer, ".nv.constant3", SHT_NOBITS, "", 0);
    add_section(&writer, ".nv.global", SHT_NOBITS, "", 0);

    LIST_EACH (kernel, ptx->kernels)
        add_kernel(&writer, *kernel);
    LIST_EACH (variable, ptx->variables)
        if (variable_has_storage(*variable))
            add_variable(&writer, *variable);
    return finish_file(&writer);
}

const char *cubin_ptx(const void *cubin) {
    const char *bytes = cubin;
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    if (header.e_shnum <= SECTION_PTX || header.e_shstrndx != SECTION_NAMES)
        return NULL;

    Elf64_Shdr sections[SECTION_PTX + 1];
    memcpy(sections, bytes + header.e_shoff, sizeof sections);
    const char *name = bytes + sections[SECTION_NAMES].sh_offset + sections[SECTION_PTX].sh_name;
    return equal(name, ptx_section) ? bytes + sections[SECTION_PTX].sh_offset : NULL;
}
