#include "base/document.h"

#include <stdio.h>
#include <string.h>
#include <yaml.h>

#include "base/file.h"

enum { MOST_BYTES = 16 << 20, MOST_DEPTH = 64, MOST_VALUES = 1000000, LONGEST_PLACE = 256 };

/* How much has been read, with each alias counted as all that it stands for. */
typedef struct {
    json_int_t values, text_bytes, depth;
} ReadSize;

typedef struct {
    Arena *arena;
    Document *document;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* name to [value, and the three figures of its extent] */
    ReadSize extent;
    Error *err;
} YamlReader;

static SourceLoc at_mark(const YamlReader *reader, yaml_mark_t mark) {
    return (SourceLoc){reader->document->path, (int)mark.line + 1, (int)mark.column + 1};
}

static bool refuse(YamlReader *reader, const char *problem) {
    return fail_at(reader->err, STATUS_BAD_INPUT, at_mark(reader, reader->event.start_mark), "%s", problem);
}

static bool advance(YamlReader *reader) {
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return true;

    /* libyaml has no codes for its problems, only these words. */
    const char *hint = "";
    if (strstr(parser->problem, "cannot start any token"))
        hint = " (indent with spaces, not tabs, and quote a value that starts with @)";
    else if (strstr(parser->problem, "expected ','"))
        hint = " (inside {} and [], quote a value that holds brackets or commas)";
    return fail_at(reader->err, STATUS_BAD_INPUT, at_mark(reader, parser->problem_mark), "not valid YAML: %s%s",
                   parser->problem, hint);
}

static json_t *read_value(YamlReader *reader, const char *place, int depth);

static bool read_child(YamlReader *reader, json_t *parent, const char *place, int depth) {
    char index[24], child_place[LONGEST_PLACE];
    snprintf(index, sizeof index, "%zu", json_array_size(parent));
    const char *key = index;
    json_int_t line = (json_int_t)reader->event.start_mark.line + 1;

    if (json_is_object(parent)) {
        if (reader->event.type != YAML_SCALAR_EVENT)
            return refuse(reader, "a key must be plain text");
        key = arena_strdup(reader->arena, (const char *)reader->event.data.scalar.value);
        reader->extent.text_bytes += (json_int_t)strlen(key);
    }

    /* A place that is too long gets no line, and is blamed on the one that holds it. */
    bool has_line = snprintf(child_place, sizeof child_place, "%s/%s", place, key) < (int)sizeof child_place;
    if (json_object_get(parent, key) && (!has_line || json_object_get(reader->document->lines, child_place))) {
        const char *hint = json_is_null(json_object_get(parent, key)) ? " (a list goes in [], not in {})" : "";
        return refuse(reader, arena_format(reader->arena, "'%s' is given twice%s", key, hint));
    }
    if (has_line)
        json_object_set_new_nocheck(reader->document->lines, child_place, json_integer(line));

    if (json_is_object(parent) && !advance(reader)) /* past the key */
        return false;
    json_t *child = read_value(reader, child_place, depth + 1);
    if (!child)
        return false;

    if (json_is_array(parent))
        json_array_append_new(parent, child);
    else if (equal(key, "<<") && json_is_object(child))
        json_object_update_missing_new(parent, child);
    else
        json_object_set_new(parent, key, child);
    return true;
}

static bool grow(YamlReader *reader, ReadSize more, int depth) {
    ReadSize *extent = &reader->extent;
    *extent = (ReadSize){extent->values + more.values, extent->text_bytes + more.text_bytes,
                         MAX(extent->depth, depth + more.depth)};

    if (extent->depth > MOST_DEPTH)
        return refuse(reader, "more than 64 levels of nesting");
    if (extent->values > MOST_VALUES)
        return refuse(reader, "more than a million values");
    if (extent->text_bytes > MOST_BYTES)
        return refuse(reader, "more than 16 MiB once its aliases are written out");
    return true;
}

static json_t *read_alias(YamlReader *reader, int depth) {
    json_t *anchored = json_object_get(reader->anchors, (const char *)reader->event.data.alias.anchor), *value;
    ReadSize extent;
    if (json_unpack(anchored, "[oIII]", &value, &extent.values, &extent.text_bytes, &extent.depth)) {
        refuse(reader, "this alias has no anchor (quote a value that starts with *)");
        return NULL;
    }
    return grow(reader, extent, depth) ? json_deep_copy(value) : NULL;
}

/* Reads up to the end of a mapping or a sequence. */
static bool read_children(YamlReader *reader, json_t *parent, const char *place, int depth) {
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT || reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!read_child(reader, parent, place, depth))
            return false;
    }
    return false;
}

static json_t *read_value(YamlReader *reader, const char *place, int depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);

    ReadSize before = reader->extent;
    reader->extent.depth = 0;
    if (!grow(reader, (ReadSize){1, event->type == YAML_SCALAR_EVENT ? (json_int_t)event->data.scalar.length : 0},
              depth))
        return NULL;

    /* Scalars, sequences and mappings all keep their anchor first. */
    const char *anchor = arena_strdup(reader->arena, (const char *)event->data.scalar.anchor);
    json_t *value;
    if (event->type == YAML_SCALAR_EVENT) {
        bool is_empty = !event->data.scalar.length && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        value = is_empty ? json_null() : json_text((const char *)event->data.scalar.value);
    } else {
        value = event->type == YAML_MAPPING_START_EVENT ? json_object() : json_array();
        if (!read_children(reader, value, place, depth)) {
            json_decref(value);
            return NULL;
        }
    }

    ReadSize *now = &reader->extent;
    if (anchor)
        json_object_set_new(reader->anchors, anchor,
                            json_pack("[OIII]", value, now->values - before.values, now->text_bytes - before.text_bytes,
                                      now->depth - depth));
    now->depth = MAX(now->depth, before.depth);
    return value;
}

static bool read_stream(YamlReader *reader) {
    if (!advance(reader)) /* past the start of the stream */
        return false;
    if (!advance(reader))
        return false;

    if (reader->event.type != YAML_DOCUMENT_START_EVENT)
        return fail(reader->err, STATUS_BAD_INPUT, "%s is empty", reader->document->path);
    if (!advance(reader))
        return false;

    reader->document->root = json_keep(reader->arena, read_value(reader, "", 0));
    if (!reader->document->root || !advance(reader)) /* to the end of the document */
        return false;
    if (!advance(reader))
        return false;
    return reader->event.type == YAML_STREAM_END_EVENT ||
           refuse(reader, "a second document starts here; the file must hold one");
}

bool document_read(Arena *arena, const char *path, Document *document, Error *err) {
    Bytes bytes;
    if (!file_read(arena, path, MOST_BYTES, &bytes, err))
        return false;

    *document = (Document){.path = arena_strdup(arena, path), .lines = json_keep(arena, json_object())};
    YamlReader reader = {.arena = arena, .document = document, .anchors = json_keep(arena, json_object()), .err = err};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)bytes.data, bytes.size_bytes);

    bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok;
}

SourceLoc document_locate(const Document *document, const char *place) {
    for (const char *end = strchr(place, '\0'); end; end = memrchr(place, '/', (size_t)(end - place))) {
        json_t *line = json_get_by_prefix(document->lines, place, (size_t)(end - place));
        if (line)
            return (SourceLoc){document->path, (int)json_integer_value(line), 0};
    }
    return (SourceLoc){document->path, 0, 0};
}

static int add_scalar(Arena *arena, yaml_document_t *yaml, const json_t *value) {
    const char *text = "";
    if (json_is_string(value))
        text = json_string_value(value);
    else if (!json_is_null(value))
        text = json_compact(arena, value);

    yaml_scalar_style_t style =
        json_is_string(value) && !*text ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
    return yaml_document_add_scalar(yaml, NULL, (yaml_char_t *)text, -1, style);
}

static int add_value(Arena *arena, yaml_document_t *yaml, json_t *value) {
    const char *key;
    size_t index;
    json_t *child;

    if (json_is_object(value)) {
        int mapping = yaml_document_add_mapping(yaml, NULL, YAML_BLOCK_MAPPING_STYLE);
        json_object_foreach (value, key, child) {
            int key_node = add_scalar(arena, yaml, json_keep(arena, json_string(key)));
            yaml_document_append_mapping_pair(yaml, mapping, key_node, add_value(arena, yaml, child));
        }
        return mapping;
    }
    if (!json_is_array(value))
        return add_scalar(arena, yaml, value);

    bool is_table = json_is_object(json_array_get(value, 0));
    int sequence =
        yaml_document_add_sequence(yaml, NULL, is_table ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE);
    json_array_foreach (value, index, child)
        yaml_document_append_sequence_item(yaml, sequence, add_value(arena, yaml, child));
    return sequence;
}

static int collect_output(void *text, unsigned char *bytes, size_t size_bytes) {
    text_add_bytes(text, bytes, size_bytes);
    return 1;
}

const char *document_format(Arena *arena, const json_t *root) {
    yaml_document_t yaml;
    yaml_document_initialize(&yaml, NULL, NULL, NULL, 1, 1);
    add_value(arena, &yaml, (json_t *)root);

    Text text = {.arena = arena};
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, collect_output, &text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &yaml);
    yaml_emitter_delete(&emitter);
    return text_string(&text);
}
