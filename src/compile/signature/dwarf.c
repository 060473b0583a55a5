/* Opens an object's DWARF and lists its functions and variables. Types are read only when they are asked for. */
#include "compile/signature/dwarf.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compile/signature/demangle.h"
#include "compile/signature/dwarf_types.h"

struct DebugEntry {
    Dwarf_Die die;
};

struct DebugInfo {
    TypeReader reader;
    Elf *elf;
    Dwfl *session;
    Dwarf *dwarf;
    DebugFunctions functions;
    Map variables; /* from a symbol to its entry */
    Map scopes;    /* from the address of a declaration's entry to its namespaces */
};

static const char stub_prefix[] = "__device_stub__";

/* _Z20__device_stub__saxpyi stands for _Z5saxpyi. */
static const char *kernel_of_stub(Arena *arena, const char *symbol) {
    const char *prefix = strstr(symbol, stub_prefix), *digits = prefix;
    const char *rest = prefix + strlen(stub_prefix);
    /* A namespace's name may end in a digit, so take the fewest digits that give a length longer than the prefix. */
    while (digits > symbol && isdigit((unsigned char)digits[-1]) && strtoul(digits, NULL, 10) <= strlen(stub_prefix))
        digits--;
    if (digits == prefix)
        return rest;
    return arena_format(arena, "%.*s%lu%s", (int)(digits - symbol), symbol,
                        strtoul(digits, NULL, 10) - strlen(stub_prefix), rest);
}

static const char *linker_name(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}

static void add_definition(DebugInfo *info, Dwarf_Die *die, const char *scope) {
    Arena *arena = info->reader.arena;
    const char *own_name = dwarf_diename(die), *symbol = linker_name(die);
    if (!own_name && !symbol)
        return;

    struct DebugEntry *entry = NEW(arena, struct DebugEntry);
    entry->die = *die;
    Dwarf_Attribute link;
    Dwarf_Die declaration;
    if (!*scope && dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_specification, &link), &declaration)) {
        const char *declared_in = map_get(&info->scopes, arena_format(arena, "%p", declaration.addr));
        if (declared_in)
            scope = declared_in;
    }

    const char *name = own_name ? arena_format(arena, "%s%s", scope, own_name) : symbol;
    if (!symbol)
        symbol = name;
    if (dwarf_tag(die) == DW_TAG_variable) {
        map_put(arena, &info->variables, symbol, entry);
        map_put(arena, &info->variables, name, entry);
        return;
    }

    bool is_stub = strstr(symbol, stub_prefix) != NULL;
    LIST_PUSH(arena, info->functions,
              (DebugFunction){name, is_stub ? kernel_of_stub(arena, symbol) : symbol,
                              dwarf_hasattr_integrate(die, DW_AT_external) != 0, is_stub, entry});
}

static void index_scope(DebugInfo *info, Dwarf_Die *parent, const char *scope, int depth) {
    Dwarf_Die child;
    EACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        const char *name = tag == DW_TAG_namespace ? dwarf_diename(&child) : NULL;
        if (tag == DW_TAG_namespace && depth < 100)
            index_scope(info, &child, name ? arena_format(info->reader.arena, "%s%s::", scope, name) : scope,
                        depth + 1);
        else if ((tag == DW_TAG_subprogram || tag == DW_TAG_variable) && !dwarf_hasattr(&child, DW_AT_declaration))
            add_definition(info, &child, scope);
        else if (tag == DW_TAG_subprogram && *scope) /* gcc defines it outside the namespace */
            map_put(info->reader.arena, &info->scopes, arena_format(info->reader.arena, "%p", child.addr),
                    (void *)scope);
    }
}

static void close_info(void *object) {
    DebugInfo *info = object;
    if (info->session)
        dwfl_end(info->session);
    else
        dwarf_end(info->dwarf);
    elf_end(info->elf);
}

/* An object file's DWARF is wrong until it is relocated, which libdwfl does for a file. */
static Dwarf *open_relocated(DebugInfo *info, Bytes elf) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    int descriptor = memfd_create("object", MFD_CLOEXEC);
    Dwfl_Module *module = NULL;
    if (write(descriptor, elf.data, elf.size_bytes) == (ssize_t)elf.size_bytes)
        info->session = dwfl_begin(&callbacks);
    if (info->session)
        module = dwfl_report_offline(info->session, "object", "object", descriptor);

    if (!module) {
        close(descriptor);
        return NULL;
    }

    dwfl_report_end(info->session, NULL, NULL);
    Dwarf_Addr bias;
    return dwfl_module_getdwarf(module, &bias);
}

DebugInfo *debug_info_open(Arena *arena, Bytes elf) {
    DebugInfo *info = NEW(arena, DebugInfo);
    info->reader.arena = arena;
    GElf_Ehdr header;
    elf_version(EV_CURRENT);
    if (elf.size_bytes)
        info->elf = elf_memory((char *)elf.data, elf.size_bytes);
    if (!info->elf)
        return NULL;

    arena_defer(arena, close_info, info);
    if (!gelf_getehdr(info->elf, &header))
        return NULL;
    if (header.e_type == ET_REL && header.e_machine != EM_CUDA)
        info->dwarf = open_relocated(info, elf);
    else
        info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    if (!info->dwarf)
        return NULL;

    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    while (dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0)
        index_scope(info, &root, "", 0);
    return info;
}

DebugFunctions debug_info_functions(const DebugInfo *info) {
    return info->functions;
}

const DebugFunction *debug_info_function(DebugInfo *info, const char *symbol) {
    LIST_EACH (function, info->functions)
        if (equal(function->symbol, symbol))
            return function;

    /* What is private to a file can be mangled differently in two builds of it. */
    Arena *arena = info->reader.arena;
    ReadableName wanted = name_demangle(arena, symbol);
    LIST_EACH (function, info->functions) {
        ReadableName name = name_demangle(arena, function->symbol);
        if (equal(name.name, wanted.name) && equal(name.parameters, wanted.parameters))
            return function;
    }
    return NULL;
}

const DebugFunction *debug_info_function_at(DebugInfo *info, uint64_t address) {
    /* By its start alone: a function that the linker dropped seems to cover the addresses from 0 on. */
    LIST_EACH (function, info->functions) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&function->entry->die, next, &base, &start, &end)) > 0;)
            if (start == address)
                return function;
    }
    return NULL;
}

const Type *debug_info_variable_type(DebugInfo *info, const char *symbol) {
    struct DebugEntry *entry = map_get(&info->variables, symbol);
    if (!entry)
        entry = map_get(&info->variables, name_demangle(info->reader.arena, symbol).name);
    return entry ? dwarf_type_of(&info->reader, &entry->die) : NULL;
}

const char *debug_function_file(const DebugFunction *function) {
    return dwarf_decl_file(&function->entry->die);
}

static void add_parameters(DebugInfo *info, Dwarf_Die *parent, const char *pack_name, Fields *parameters) {
    Arena *arena = info->reader.arena;
    Dwarf_Die child;
    EACH_CHILD(child, parent) {
        const char *name = dwarf_diename(&child);
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !pack_name)
            add_parameters(info, &child, name ? name : "", parameters);
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;

        if (!name)
            name = pack_name;
        /* The members of a pack share a name. */
        LIST_EACH (earlier, *parameters)
            if (name && equal(earlier->name, name))
                name = arena_format(arena, "%s_%zu", name, (size_t)(parameters->items + parameters->count - earlier));
        LIST_PUSH(arena, *parameters,
                  (Field){name && *name ? arena_strdup(arena, name) : NULL, dwarf_type_of(&info->reader, &child)});
    }
}

Fields debug_function_parameters(DebugInfo *info, const DebugFunction *function) {
    /* An optimized copy of a function may list them in another order. */
    Dwarf_Die die = function->entry->die;
    Dwarf_Attribute origin;
    if (dwarf_attr(&die, DW_AT_abstract_origin, &origin))
        dwarf_formref_die(&origin, &die);

    Fields parameters = {0};
    add_parameters(info, &die, NULL, &parameters);
    return parameters;
}

const Type *debug_function_result(DebugInfo *info, const DebugFunction *function) {
    return dwarf_type_of(&info->reader, &function->entry->die);
}
