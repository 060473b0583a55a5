/* The signatures in a cubin. Its symbols name the kernels and variables; the sections .nv.info and .nv.info.KERNEL hold
 * the rest as records, which `cuobjdump -elf` prints as EIATTR_... */
#include <gelf.h>
#include <string.h>

#include "compile/signature/signature.h"

enum { SYMBOL_IS_KERNEL = 0x10, CUDA_OBJECT_SYMBOL = 13, RESERVED_SHARED_BYTES = 1024, MOST_PARAMETERS = 1 << 15 };
enum { RECORD_HAS_PAYLOAD = 4 };
enum {
    RECORD_MAX_THREADS = 0x05,
    RECORD_REQUIRED_THREADS = 0x10,
    RECORD_FRAME_BYTES = 0x11,
    RECORD_PARAMETER = 0x17,
    RECORD_REGISTERS = 0x2f,
    RECORD_LARGE_PARAMETER = 0x45,
};

typedef struct {
    const char *name;
    GElf_Shdr header;
    Elf_Data *data;
} Section;

typedef struct {
    Arena *arena;
    Elf *elf;
    LIST(Section) sections; /* by their index */
} Cubin;

static const Section *find_section(const Cubin *cubin, const char *prefix, const char *rest) {
    LIST_EACH (section, cubin->sections)
        if (starts_with(section->name, prefix) && equal(section->name + strlen(prefix), rest))
            return section;
    return NULL;
}

typedef struct {
    unsigned kind;
    uint32_t words[3];
} Record;

static bool next_record(const Section *section, size_t *offset, Record *record) {
    const unsigned char *bytes = section && section->data ? section->data->d_buf : NULL;
    if (!bytes || *offset + 4 > section->data->d_size)
        return false;

    const unsigned char *at = bytes + *offset;
    size_t payload_bytes = at[0] == RECORD_HAS_PAYLOAD ? at[2] | (size_t)at[3] << 8 : 0;
    *offset += 4 + payload_bytes;
    if (*offset > section->data->d_size)
        return false;

    *record = (Record){at[1]};
    memcpy(record->words, at + 4, MIN(payload_bytes, sizeof record->words));
    return true;
}

static void set_parameter(Arena *arena, KernelInfo *kernel, size_t position, size_t size_bytes) {
    while (position < MOST_PARAMETERS && kernel->parameters.count <= position)
        LIST_PUSH(arena, kernel->parameters, (Field){.type = type_of_bytes(arena, 0)});
    if (position < MOST_PARAMETERS)
        kernel->parameters.items[position].type = type_of_bytes(arena, size_bytes);
}

static void describe_kernel(const Cubin *cubin, size_t symbol_index, KernelInfo *kernel) {
    Record record;
    const uint32_t *words = record.words;
    const Section *common = find_section(cubin, ".nv.info", ""),
                  *own = find_section(cubin, ".nv.info.", kernel->symbol);

    for (size_t offset = 0; next_record(common, &offset, &record);) {
        if (record.kind == RECORD_REGISTERS && words[0] == symbol_index)
            kernel->usage.registers = (int)words[1];
        if (record.kind == RECORD_FRAME_BYTES && words[0] == symbol_index)
            kernel->usage.local_bytes = (int)words[1];
    }

    for (size_t offset = 0; next_record(own, &offset, &record);) {
        if (record.kind == RECORD_PARAMETER || record.kind == RECORD_LARGE_PARAMETER)
            set_parameter(cubin->arena, kernel, words[1] & 0xffff,
                          record.kind == RECORD_PARAMETER ? words[2] >> 18 : words[2] & 0xffff);
        if (record.kind == RECORD_MAX_THREADS)
            kernel->usage.max_block_threads = (int)(words[0] * words[1] * words[2]);
        if (record.kind == RECORD_REQUIRED_THREADS)
            memcpy(kernel->required_block, words, sizeof kernel->required_block);
    }

    const Section *shared = find_section(cubin, ".nv.shared.", kernel->symbol);
    size_t shared_bytes = shared ? shared->header.sh_size : 0;
    /* From Hopper on, the section begins with the system's own share. */
    if (find_section(cubin, ".nv.shared.reserved.0", "") && shared_bytes >= RESERVED_SHARED_BYTES)
        shared_bytes -= RESERVED_SHARED_BYTES;
    kernel->usage.static_shared_bytes = (int)shared_bytes;
}

static void read_symbols(const Cubin *cubin, const Section *table, Program *program) {
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table->data, i, &symbol); i++) {
        const char *name = elf_strptr(cubin->elf, table->header.sh_link, symbol.st_name);
        if (!name || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= cubin->sections.count)
            continue;

        const char *home = cubin->sections.items[symbol.st_shndx].name;
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_constant = equal(home, ".nv.constant3");
        if (type == STT_FUNC && (symbol.st_other & SYMBOL_IS_KERNEL))
            describe_kernel(cubin, (size_t)i, signature_add_kernel(cubin->arena, program, name));
        else if ((type == STT_OBJECT || type == CUDA_OBJECT_SYMBOL) && (is_constant || starts_with(home, ".nv.global")))
            signature_add_variable(cubin->arena, program, name, symbol.st_size, is_constant);
    }
}

static bool read_sections(Cubin *cubin, size_t file_bytes) {
    size_t count, names;
    if (elf_getshdrnum(cubin->elf, &count) || elf_getshdrstrndx(cubin->elf, &names))
        return false;

    for (size_t i = 0; i < count; i++) {
        Elf_Scn *handle = elf_getscn(cubin->elf, i);
        Section section = {.data = elf_getdata(handle, NULL)};
        if (!gelf_getshdr(handle, &section.header))
            return false;

        section.name = elf_strptr(cubin->elf, names, section.header.sh_name);
        bool is_cut_short =
            section.header.sh_type == SHT_PROGBITS && section.header.sh_offset + section.header.sh_size > file_bytes;
        if (!section.name || is_cut_short)
            return false;
        LIST_PUSH(cubin->arena, cubin->sections, section);
    }
    return count > 0;
}

/* Code, constants and what is reserved for them; not line tables, which macros change. */
static Hash hash_code(const Cubin *cubin) {
    Hash hash = {0};
    LIST_EACH (section, cubin->sections) {
        if (!(section->header.sh_flags & SHF_ALLOC) && !starts_with(section->name, ".nv.info"))
            continue;
        hash_add(&hash, &section->header.sh_size, sizeof section->header.sh_size);
        if (section->data && section->data->d_buf)
            hash_add(&hash, section->data->d_buf, section->data->d_size);
    }
    return hash;
}

bool signature_read_cubin(Arena *arena, Bytes bytes, Program *program, Error *err) {
    elf_version(EV_CURRENT);
    Cubin cubin = {arena, elf_memory((char *)bytes.data, bytes.size_bytes)};
    GElf_Ehdr header;
    bool is_cubin = gelf_getehdr(cubin.elf, &header) && header.e_machine == EM_CUDA;
    bool ok = is_cubin && header.e_phoff + (size_t)header.e_phnum * header.e_phentsize <= bytes.size_bytes &&
              read_sections(&cubin, bytes.size_bytes);

    if (ok) {
        LIST_EACH (section, cubin.sections)
            if (section->header.sh_type == SHT_SYMTAB)
                read_symbols(&cubin, section, program);
        program->code_hash = hash_code(&cubin);
        unsigned arch = (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
        program->arch = arena_format(arena, "sm_%u", arch);
    }

    elf_end(cubin.elf);
    return ok || fail(err, STATUS_BAD_INPUT, "%s is %s", program->module.path,
                      is_cubin ? "a cubin that is damaged or cut short" : "not a cubin");
}
