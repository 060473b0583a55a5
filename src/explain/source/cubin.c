/* With -lineinfo, the assembler keeps the PTX in the section .nv_debug_ptx_txt, but blanks its .loc and .file lines. It
 * also writes two tables of DWARF's: .debug_line from machine code to the source, and .nv_debug_line_sass from machine
 * code to that text. Joined by address, they give the lines back. libdw reads only the first, and not NVIDIA's
 * inlining. */
#include <gelf.h>
#include <string.h>

#include "explain/source/find_ptx.h"

enum { COPY = 1, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONSTANT_ADVANCE_PC = 8, FIXED_ADVANCE_PC };
enum { EXTENDED = 0, END_SEQUENCE = 1 };

typedef struct {
    const unsigned char *at, *end;
} Reader;

typedef struct {
    uint64_t address;
    unsigned file, line;
} LineRow;

/* The rows of one function, by address. */
typedef LIST(LineRow) Sequence;

typedef struct {
    Strings files; /* the first has the number 1 */
    LIST(Sequence) sequences;
} LineProgram;

typedef struct {
    unsigned instruction_bytes, line_range, first_special;
    int line_base;
    const unsigned char *argument_counts;
} ProgramHeader;

/* Past the end, all of these read zeros. */
static uint64_t read_fixed(Reader *reader, unsigned size_bytes) {
    uint64_t value = 0;
    for (unsigned i = 0; i < size_bytes && reader->at < reader->end; i++)
        value |= (uint64_t)*reader->at++ << 8 * i;
    return value;
}

static uint64_t read_leb128(Reader *reader, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = read_fixed(reader, 1);
        value |= (byte & 0x7F) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static void skip(Reader *reader, uint64_t size_bytes) {
    reader->at += MIN(size_bytes, (uint64_t)(reader->end - reader->at));
}

static const char *read_string(Arena *arena, Reader *reader) {
    size_t length = strnlen((const char *)reader->at, (size_t)(reader->end - reader->at));
    const char *text = arena_copy(arena, reader->at, length);
    skip(reader, length + 1);
    return text;
}

static void read_files(Arena *arena, Reader *reader, Strings *files) {
    Strings folders = {0};
    for (const char *folder; *(folder = read_string(arena, reader));)
        LIST_PUSH(arena, folders, folder);

    for (const char *name; *(name = read_string(arena, reader));) {
        uint64_t folder = read_leb128(reader, false) - 1;
        read_leb128(reader, false); /* its time and size */
        read_leb128(reader, false);
        LIST_PUSH(arena, *files, path_join(arena, folder < folders.count ? folders.items[folder] : NULL, name));
    }
}

/* Returns whether the opcode adds a row. */
static bool advance(Reader *reader, const ProgramHeader *header, unsigned opcode, LineRow *row) {
    unsigned special = (opcode == CONSTANT_ADVANCE_PC ? 255 : opcode) - header->first_special;
    if (opcode >= header->first_special || opcode == CONSTANT_ADVANCE_PC)
        row->address += special / header->line_range * header->instruction_bytes;

    if (opcode >= header->first_special)
        row->line += (unsigned)header->line_base + special % header->line_range;
    else if (opcode == ADVANCE_PC)
        row->address += read_leb128(reader, false) * header->instruction_bytes;
    else if (opcode == FIXED_ADVANCE_PC)
        row->address += read_fixed(reader, 2);
    else if (opcode == ADVANCE_LINE)
        row->line += (unsigned)read_leb128(reader, true);
    else if (opcode == SET_FILE)
        row->file = (unsigned)read_leb128(reader, false);
    else
        for (unsigned i = 0; i < header->argument_counts[opcode - 1]; i++)
            read_leb128(reader, false);
    return opcode >= header->first_special || opcode == COPY;
}

static void read_rows(Arena *arena, Reader reader, const ProgramHeader *header, LineProgram *program) {
    const LineRow start = {.file = 1, .line = 1};
    LineRow row = start;
    Sequence sequence = {0};

    while (reader.at < reader.end) {
        unsigned opcode = (unsigned)read_fixed(&reader, 1);
        if (opcode != EXTENDED) {
            if (advance(&reader, header, opcode, &row))
                LIST_PUSH(arena, sequence, row);
            continue;
        }

        uint64_t size_bytes = read_leb128(&reader, false);
        if (size_bytes && reader.at < reader.end && *reader.at == END_SEQUENCE) {
            LIST_PUSH(arena, program->sequences, sequence);
            sequence = (Sequence){0};
            row = start;
        }
        skip(&reader, size_bytes);
    }
}

/* The first unit of a section, in version 2 or 3 of the format. */
static LineProgram read_line_program(Arena *arena, Reader reader) {
    LineProgram program = {0};
    uint64_t unit_bytes = read_fixed(&reader, 4);
    reader.end = reader.at + MIN(unit_bytes, (uint64_t)(reader.end - reader.at));
    uint64_t version = read_fixed(&reader, 2), header_bytes = read_fixed(&reader, 4);
    Reader rows = reader;
    skip(&rows, header_bytes);

    ProgramHeader header = {.instruction_bytes = (unsigned)read_fixed(&reader, 1)};
    skip(&reader, 1);
    header.line_base = (int)(read_fixed(&reader, 1) ^ 0x80) - 0x80;
    header.line_range = (unsigned)read_fixed(&reader, 1);
    header.first_special = (unsigned)read_fixed(&reader, 1);
    header.argument_counts = reader.at;
    skip(&reader, header.first_special - 1);
    if (version > 3 || !header.line_range || header.first_special <= FIXED_ADVANCE_PC || reader.at == reader.end)
        return program;

    read_files(arena, &reader, &program.files);
    read_rows(arena, rows, &header, &program);
    return program;
}

/* The text */

static Reader find_section(Elf *elf, const char *prefix, bool is_whole_name) {
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool fits = name && (is_whole_name ? equal(name, prefix) : starts_with(name, prefix));
        const Elf_Data *data = fits ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return (Reader){data->d_buf, (const unsigned char *)data->d_buf + data->d_size};
    }

    static const unsigned char nothing[1];
    return (Reader){nothing, nothing};
}

/* Inlined code has a row for each level at one address. The last that is in the function's own file is kept. */
static void join_tables(const Sequence *source, const Sequence *machine, LineRow *places, size_t line_count) {
    if (!source->count)
        return;

    const LineRow *next = source->items, *end = next + source->count;
    LineRow current = *next;
    LIST_EACH (row, *machine) {
        for (; next < end && next->address <= row->address; next++)
            if (next->file == source->items[0].file && next->line)
                current = *next;

        /* The first row is the function's opening, whose line is that of its definition. */
        if (row->line < line_count && !places[row->line].line)
            places[row->line] = row == machine->items ? source->items[0] : current;
    }
}

static const char *text_with_lines(Arena *arena, Strings lines, const LineRow *places, Strings files) {
    Text text = {.arena = arena};
    bool is_between_statements = false;
    for (size_t i = 0; i < lines.count; i++) {
        const LineRow *place = &places[i + 1];
        const char *line = lines.items[i];
        bool is_known = place->line && place->file >= 1 && place->file <= files.count;
        bool opens_body = equal(line, "{") && !is_between_statements;

        if (is_known && is_between_statements)
            text_format(&text, ".loc %u %u 0\n", place->file, place->line);
        text_format(&text, "%s\n", line);
        if (is_known && opens_body)
            text_format(&text, ".loc %u %u 0\n", place->file, place->line);

        if (*line)
            is_between_statements =
                ends_with(line, ";") || ends_with(line, ":") || equal(line, "{") || equal(line, "}");
    }

    for (size_t i = 0; i < files.count; i++)
        text_format(&text, ".file %zu \"%s\"\n", i + 1,
                    replace_all(arena, replace_all(arena, files.items[i], "\\", "\\\\"), "\"", "\\\""));
    return text_string(&text);
}

const char *ptx_in_cubin(Arena *arena, Bytes cubin, Error *err) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(arena_copy(arena, cubin.data, cubin.size_bytes), cubin.size_bytes);

    Strings lines = {0};
    for (Reader text = find_section(elf, ".nv_debug_ptx_txt", false); text.at < text.end;) {
        const char *line = read_string(arena, &text);
        LIST_PUSH(arena, lines, trimmed(arena, line, strlen(line)));
    }
    LineProgram source = read_line_program(arena, find_section(elf, ".debug_line", true));
    LineProgram machine = read_line_program(arena, find_section(elf, ".nv_debug_line_sass", true));
    elf_end(elf);

    if (!lines.count) {
        fail(err, STATUS_BAD_INPUT, "the cubin holds no PTX");
        return NULL;
    }

    LineRow *places = NEW_ARRAY(arena, LineRow, lines.count + 1);
    for (size_t i = 0; source.sequences.count == machine.sequences.count && i < source.sequences.count; i++)
        join_tables(&source.sequences.items[i], &machine.sequences.items[i], places, lines.count + 1);
    return text_with_lines(arena, lines, places, source.files);
}
