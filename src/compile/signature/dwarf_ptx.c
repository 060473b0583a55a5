/* Assembles the debug sections of a PTX text. Addresses of code and data are left 0, since types do not need them. */
#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "compile/signature/dwarf.h"

/* Strings come first, so that their labels are known when the entries use them. */
static const char *const section_names[] = {".debug_str", ".debug_abbrev", ".debug_info"};

/* A number, a label, or LABEL+NUMBER. */
static uint64_t operand_value(Arena *arena, const char *operand, const Map *labels) {
    if (isdigit((unsigned char)*operand) || *operand == '-')
        return strtoull(operand, NULL, 0);

    size_t length = strcspn(operand, " \t,+\r\n");
    const size_t *offset = labels->count ? map_get(labels, arena_copy(arena, operand, length)) : NULL;
    uint64_t value = offset ? *offset : 0;
    if (operand[length] == '+')
        value += strtoull(operand + length + 1, NULL, 0);
    return value;
}

/* A line such as ".b32 1, 2, label". */
static void assemble_line(const char *line, const char *end, const Map *labels, Text *bytes) {
    char *at;
    size_t bits = strtoul(line + strlen(".b"), &at, 10);
    size_t width_bytes = MIN(bits / 8, sizeof(uint64_t));

    for (at += strspn(at, " \t,"); at < end && *at != '/' && *at != '\r'; at += strspn(at, " \t,")) {
        uint64_t value = operand_value(bytes->arena, at, labels);
        text_add_bytes(bytes, &value, width_bytes);
        at += strcspn(at, " \t,\r\n");
    }
}

static void assemble_body(const char *at, Map *labels, Text *bytes) {
    static const char skipped[] = " \t\r\n{";
    for (at += strspn(at, skipped); *at && *at != '}'; at += strspn(at, skipped)) {
        const char *end = strchrnul(at, '\n');
        size_t word_length = strcspn(at, ": \t\n");
        if (starts_with(at, ".b"))
            assemble_line(at, end, labels, bytes);
        else if (at[word_length] == ':')
            map_put(bytes->arena, labels, arena_copy(bytes->arena, at, word_length),
                    arena_copy(bytes->arena, &bytes->length, sizeof bytes->length));
        at = end;
    }
}

static void assemble_section(const char *ptx, const char *name, Map *labels, Text *bytes) {
    for (const char *at = strstr(ptx, ".section"); at; at = strstr(at, ".section")) {
        at += strlen(".section");
        at += strspn(at, " \t");
        if (starts_with(at, name) && strchr(" \t\r\n{", at[strlen(name)]))
            assemble_body(at + strlen(name), labels, bytes);
    }
}

Bytes debug_elf_from_ptx(Arena *arena, const char *ptx) {
    enum { SECTIONS = COUNT(section_names) + 2, NAMES = SECTIONS - 1 };
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr sections[SECTIONS];
    } headers = {{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof(Elf64_Ehdr),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTIONS,
        .e_shstrndx = NAMES,
    }};

    Text file = {.arena = arena}, names = {.arena = arena};
    Map labels = {0};
    text_add_bytes(&file, &headers, sizeof headers);
    text_add_bytes(&names, "", 1);

    for (size_t i = 0; i < COUNT(section_names); i++) {
        Text bytes = {.arena = arena};
        assemble_section(ptx, section_names[i], &labels, &bytes);
        headers.sections[i + 1] = (Elf64_Shdr){.sh_name = (Elf64_Word)names.length,
                                               .sh_type = SHT_PROGBITS,
                                               .sh_offset = file.length,
                                               .sh_size = bytes.length};
        text_add_bytes(&names, section_names[i], strlen(section_names[i]) + 1);
        text_add_bytes(&file, text_string(&bytes), bytes.length);
    }

    if (headers.sections[NAMES - 1].sh_size == 0)
        return (Bytes){""};

    headers.sections[NAMES] = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = file.length, .sh_size = names.length};
    text_add_bytes(&file, names.data, names.length);
    memcpy(file.data, &headers, sizeof headers);
    return (Bytes){file.data, file.length};
}
