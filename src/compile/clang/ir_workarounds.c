#include "compile/clang/ir_workarounds.h"

#include <stdlib.h>
#include <string.h>

/* Before version 17, clang forgets that the host can reach a variable in an unnamed namespace, and folds it to its
 * initial value. It cannot fold an external one. */
static const char *keep_unnamed_variable(Arena *arena, const char *line) {
    if (!starts_with(line, "@_ZN") || !strstr(line, "_GLOBAL__N"))
        return NULL;
    if (!strstr(line, " = internal addrspace(1) global ") && !strstr(line, " = internal addrspace(4) global "))
        return NULL;
    return replace_all(arena, line, " = internal ", " = ");
}

/* "%q = udiv i128 %a, %b" becomes "%q = call i128 @__lathe_udiv_i128(i128 %a, i128 %b)". */
static const char *call_wide_division(Arena *arena, const char *result, Strings words, const char *metadata) {
    static const char *opcodes[] = {"udiv", "sdiv", "urem", "srem"};
    if (words.count < 4 || !strings_contain((Strings){opcodes, COUNT(opcodes)}, words.items[0]))
        return NULL;

    const char **last = &words.items[words.count - 1];
    if (!equal(last[-2], "i128"))
        return NULL;
    return arena_format(arena, "%s = call i128 @__lathe_%s_i128(i128 %s i128 %s)%s", result, words.items[0], last[-1],
                        last[0], metadata);
}

/* "%x = uitofp i128 %a to float" becomes "%x = call float @__lathe_uitofp_float(i128 %a)". */
static const char *call_wide_conversion(Arena *arena, const char *result, Strings words, const char *metadata) {
    static const char *opcodes[] = {"uitofp", "sitofp", "fptoui", "fptosi"};
    if (words.count != 5 || !strings_contain((Strings){opcodes, COUNT(opcodes)}, words.items[0]))
        return NULL;

    const char *from = words.items[1], *to = words.items[4];
    if (!equal(from, "i128") && !equal(to, "i128"))
        return NULL;
    return arena_format(arena, "%s = call %s @__lathe_%s_%s(%s %s)%s", result, to, words.items[0],
                        equal(to, "i128") ? from : to, from, words.items[2], metadata);
}

/* LLVM would call its compiler runtime for these, which its PTX back end cannot do. */
static const char *call_wide_helper(Arena *arena, const char *line) {
    const char *equals = starts_with(line, "  %") ? strstr(line, " = ") : NULL;
    if (!equals || !strstr(equals, " i128"))
        return NULL;

    const char *result = arena_copy(arena, line, equals - line), *operation = equals + strlen(" = ");
    const char *metadata = strstr(operation, ", !");
    if (!metadata)
        metadata = strchr(operation, '\0');
    Strings words = split(arena, arena_copy(arena, operation, metadata - operation), ' ');

    const char *call = call_wide_division(arena, result, words, metadata);
    return call ? call : call_wide_conversion(arena, result, words, metadata);
}

/* `global` is such as "@p". Before version 15, a use must also cast its address back to the type that it had. */
static const char *cast_uses(Arena *arena, const char *line, const char *global, const char *type, const char *space) {
    const char *use = arena_format(arena, "%s %s* %s", type, space, global);
    const char *cast = arena_format(arena, "%s %s* bitcast ([1 x %s] %s* %s to %s %s*)", type, space, type, space,
                                    global, type, space);
    Text text = {.arena = arena};
    for (const char *found = strstr(line, use); found; found = strstr(line, use)) {
        const char *end = found + strlen(use);
        text_add_bytes(&text, line, found - line);
        text_add(&text, strchr(", )]}", *end) ? cast : use);
        line = end;
    }

    text_add(&text, line);
    return text.data;
}

/* LLVM cannot print a pointer variable that starts as an address inside another variable, but can print an array of
 * one such pointer. */
static bool wrap_inner_address(Arena *arena, Strings lines, const char **definition) {
    const char *line = *definition, *keyword = strstr(line, " global "), *end = strstr(line, ", align ");
    if (*line != '@' || !keyword || !end || !strstr(line, "getelementptr") || !strstr(line, " addrspacecast "))
        return false;

    const char *start = keyword + strlen(" global "), *value = strstr(start, " getelementptr ");
    const char *cast = strstr(start, " bitcast (");
    if (!value || (cast && cast < value))
        value = cast;
    const char *type = value ? arena_copy(arena, start, value - start) : "";
    bool is_aggregate = strpbrk(type, "[{") != NULL;
    if (!*type || is_aggregate)
        return false;

    const char *global = arena_copy(arena, line, strcspn(line, " "));
    const char *space = memmem(line, keyword - line, "addrspace(4)", 12) ? "addrspace(4)" : "addrspace(1)";
    *definition =
        arena_format(arena, "%.*s[1 x %s] [%.*s]%s", (int)(start - line), line, type, (int)(end - start), start, end);
    LIST_EACH (other, lines)
        if (strstr(*other, global))
            *other = cast_uses(arena, *other, global, type, space);
    return true;
}

const char *correct_device_ir(Arena *arena, const char *ir, int clang_version, bool has_wide_helpers) {
    Strings lines = split(arena, ir, '\n');
    bool has_changed = false;
    LIST_EACH (line, lines) {
        const char *corrected = clang_version < 17 ? keep_unnamed_variable(arena, *line) : NULL;
        if (!corrected && has_wide_helpers)
            corrected = call_wide_helper(arena, *line);
        if (corrected) {
            *line = corrected;
            has_changed = true;
        }
        has_changed |= wrap_inner_address(arena, lines, line);
    }
    return has_changed ? strings_join(arena, lines, "\n") : ir;
}

/* Clang exports the static variables that the host uses. Their linker names have an L after their namespaces. */
static bool is_private_name(const char *symbol) {
    if (!starts_with(symbol, "_Z"))
        return false;

    char *at = (char *)symbol + strlen(starts_with(symbol, "_ZN") ? "_ZN" : "_Z");
    for (;;) {
        size_t length = strtoul(at, &at, 10);
        if (!length || length >= strlen(at))
            break;
        at += length;
    }
    return *at == 'L' || *at == 'Z' || strstr(symbol, "_GLOBAL__N");
}

static bool is_shared_variable(const PtxVariable *variable) {
    bool has_host_stand_in = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
    return has_host_stand_in && !variable->is_extern && (variable->is_exported || variable->is_weak) &&
           !is_private_name(variable->name);
}

/* Host code knows a device variable by a stand-in, which clang makes private to the file. An inline variable's must be
 * weak, so that the program has one. */
static const char *expose_stand_in(Arena *arena, const char *line, const PtxModule *module) {
    const char *linkage = *line == '@' ? strstr(line, " = internal ") : NULL;
    if (!linkage)
        return line;

    const PtxVariable *variable = ptx_find_variable(module, arena_copy(arena, line + 1, linkage - line - 1));
    if (!variable || !is_shared_variable(variable))
        return line;
    return replace_all(arena, line, " = internal ", variable->is_weak ? " = weak protected " : " = protected ");
}

/* The host's linker takes a member from a static library only if it defines a symbol that is needed. So each device
 * symbol gets a marker: a weak definition, or else an undefined symbol that no code refers to, which is no error. */
static void add_marker(Text *assembly, const char *name, bool is_defined) {
    if (is_defined)
        text_format(assembly,
                    "module asm \".pushsection .rodata; .weak __lathe_device_%s; __lathe_device_%s: .byte 0; "
                    ".popsection\"\n",
                    name, name);
    else
        text_format(assembly, "module asm \".globl __lathe_device_%s\"\n", name);
}

const char *expose_device_symbols(Arena *arena, const char *ir, const PtxModule *module) {
    static const char *c_library[] = {"vprintf", "__assertfail", "malloc", "free"};
    Text text = {.arena = arena};
    Strings lines = split(arena, ir, '\n');
    LIST_EACH (line, lines)
        text_format(&text, "%s\n", expose_stand_in(arena, *line, module));

    LIST_EACH (each, module->functions) {
        const PtxFunction *function = *each;
        bool is_from_c_library = strings_contain((Strings){c_library, COUNT(c_library)}, function->name);
        if (!function->is_kernel && !is_from_c_library && !is_private_name(function->name))
            add_marker(&text, function->name, function->is_defined);
    }
    LIST_EACH (each, module->variables) {
        const PtxVariable *variable = *each;
        bool is_imported = variable->is_extern && variable->space != PTX_SHARED;
        if (is_imported || (is_shared_variable(variable) && !variable->is_weak))
            add_marker(&text, variable->name, !is_imported);
    }
    return text.data;
}
