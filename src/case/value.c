#include "case/value.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"

typedef enum { TAKES_SIZE, TAKES_BUFFER, TAKES_OPTIONS, TAKES_TEXT } FormSyntax;

static const struct {
    const char *name, *usage;
    Form form;
    FormSyntax syntax;
    size_t extra_parts, or_extra_parts; /* how many may follow the size */
} forms[] = {
    {"zeros", "zeros:N", FORM_ZEROS, TAKES_SIZE},
    {"fill", "fill:N:VALUE", FORM_FILL, TAKES_SIZE, 1, 1},
    {"iota", "iota:N", FORM_IOTA, TAKES_SIZE},
    {"perm", "perm:N", FORM_PERM, TAKES_SIZE},
    {"random", "random:N or random:N:LO:HI", FORM_RANDOM, TAKES_SIZE, 0, 2},
    {"normal", "normal:N or normal:N:MEAN:SD", FORM_NORMAL, TAKES_SIZE, 0, 2},
    {"integers", "integers:N:LO:HI or integers:N:LO:HI:STEP", FORM_INTEGERS, TAKES_SIZE, 2, 3},
    {"out", "out:N", FORM_OUT, TAKES_SIZE},
    {"scratch", "scratch:N", FORM_SCRATCH, TAKES_SIZE},
    {"local", "local:N", FORM_LOCAL, TAKES_SIZE},
    {"file", "file:PATH", FORM_FILE, TAKES_TEXT},
    {"raw", "raw:PATH", FORM_FILE, TAKES_TEXT},
    {"bytes", "bytes:HEX", FORM_BYTES, TAKES_TEXT},
    {"image", "image:@NAME[:OPTION...]", FORM_IMAGE, TAKES_BUFFER},
    {"texture", "texture:@NAME[:OPTION...]", FORM_TEXTURE, TAKES_BUFFER},
    {"surface", "surface:@NAME", FORM_SURFACE, TAKES_BUFFER},
    {"tensormap", "tensormap:@NAME:[BOX][:swizzle=BYTES]", FORM_TENSOR_MAP, TAKES_BUFFER},
    {"sampler", "sampler[:OPTION...]", FORM_SAMPLER, TAKES_OPTIONS},
};

static bool is_bracketed(const char *text) {
    return (text[0] == '[' && ends_with(text, "]")) || (text[0] == '{' && ends_with(text, "}"));
}

static Strings split_trimmed(Arena *arena, const char *text, char separator) {
    Strings pieces = split_outside_brackets(arena, text, separator);
    LIST_EACH (piece, pieces)
        *piece = trimmed(arena, *piece, strlen(*piece));
    return pieces;
}

Strings list_items(Arena *arena, const char *text) {
    Strings items = {0};
    if (!is_bracketed(text)) {
        LIST_PUSH(arena, items, text);
        return items;
    }

    items = split_trimmed(arena, arena_copy(arena, text + 1, strlen(text) - 2), ',');
    if (items.count && !*items.items[items.count - 1])
        items.items[--items.count] = NULL;
    return items;
}

const char *split_function(Arena *arena, const char *text, const char **function) {
    *function = NULL;
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        const char *extension = colon;
        while (extension > text && isalpha((unsigned char)extension[-1]))
            extension--;
        if (extension > text && extension < colon && extension[-1] == '.') {
            *function = colon[1] ? colon + 1 : NULL;
            return arena_copy(arena, text, (size_t)(colon - text));
        }
    }
    return text;
}

static void parse_pointer(Arena *arena, const char *text, Value *value) {
    const char *plus = strchrnul(text, '+');
    value->target = trimmed(arena, text + 1, (size_t)(plus - text - 1));
    value->offset = *plus ? plus + 1 : NULL;
}

/* Reads what follows "form:". Returns false if that does not have the form's syntax. */
static bool parse_form(Arena *arena, size_t row, const char *rest, Value *value) {
    value->form = forms[row].form;
    if (forms[row].syntax == TAKES_TEXT) {
        value->target = rest;
        value->is_raw = equal(forms[row].name, "raw");
        return *rest != '\0';
    }

    Strings parts = *rest ? split_trimmed(arena, rest, ':') : (Strings){0};
    if (forms[row].syntax == TAKES_OPTIONS) {
        value->parts = parts;
        return true;
    }
    if (!parts.count || strings_contain(parts, ""))
        return false;

    strings_add_array(arena, &value->parts, parts.items + 1, parts.count - 1);
    if (forms[row].syntax == TAKES_BUFFER) {
        if (parts.items[0][0] != '@')
            return false;
        parse_pointer(arena, parts.items[0], value);
        return true;
    }

    value->shape = list_items(arena, parts.items[0]);
    size_t extra_count = value->parts.count;
    return value->shape.count && (extra_count == forms[row].extra_parts || extra_count == forms[row].or_extra_parts);
}

static bool parse_type(Arena *arena, const char *name, Value *value, Error *err) {
    value->has_type = true;
    if (scalar_from_name(name, &value->type))
        return true;

    Strings names = {0};
    for (size_t i = 0; i < SCALAR_COUNT; i++)
        LIST_PUSH(arena, names, scalars[i].name);
    return fail(err, STATUS_BAD_INPUT, "unknown type '%s'%s", name, suggestion(arena, name, names));
}

/* One character between quotes is a character constant, not a path. */
static bool is_quoted_path(const char *text) {
    size_t length = strlen(text);
    return length > 3 && strchr("\"'", text[0]) && text[length - 1] == text[0];
}

/* A value that does not start with the name of a form. */
static void parse_unnamed_form(Arena *arena, const char *text, Value *value) {
    const char *path = split_function(arena, text, &value->function);
    if (is_quoted_path(text)) {
        *value = (Value){.form = FORM_FILE, .target = arena_copy(arena, text + 1, strlen(text) - 2)};
    } else if (equal(text, "null") || equal(text, "nullptr") || equal(text, "NULL")) {
        value->form = FORM_NULL;
    } else if (text[0] == '@') {
        value->form = FORM_POINTER;
        parse_pointer(arena, text, value);
    } else if (is_bracketed(text)) {
        value->form = FORM_LIST;
        value->parts = list_items(arena, text);
    } else if (value->function && has_extension(path, ".py")) {
        value->form = FORM_PYTHON;
        value->target = path;
    }
}

bool value_parse(Arena *arena, const char *text, Value *value, Error *err) {
    text = trimmed(arena, text, strlen(text));
    *value = (Value){.target = text};
    if (!*text)
        return fail(err, STATUS_BAD_INPUT, "the value is empty");

    for (size_t row = 0; row < COUNT(forms); row++) {
        if (!starts_with(text, forms[row].name))
            continue;

        const char *rest = text + strlen(forms[row].name);
        const char *type_end = *rest == '<' ? strstr(rest, ">:") : NULL;
        if (type_end) {
            if (!parse_type(arena, trimmed(arena, rest + 1, (size_t)(type_end - rest - 1)), value, err))
                return false;
            rest = type_end + 1;
        }

        bool stands_alone = !*rest && forms[row].syntax == TAKES_OPTIONS;
        if (*rest != ':' && !stands_alone)
            continue;
        if (!parse_form(arena, row, stands_alone ? rest : rest + 1, value))
            return fail(err, STATUS_BAD_INPUT, "expected %s", forms[row].usage);
        return true;
    }

    parse_unnamed_form(arena, text, value);
    return true;
}

const char *value_nearest_form(Arena *arena, const char *path) {
    Strings names = {0};
    for (size_t row = 0; row < COUNT(forms); row++)
        LIST_PUSH(arena, names, forms[row].name);
    return nearest_name(arena_copy(arena, path, strcspn(path, ":<")), names);
}
