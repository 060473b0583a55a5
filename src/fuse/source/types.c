/* Imports types, each once, with what the analysis needs to know of a class's members. */
#include <string.h>

#include "fuse/source/import.h"

static const char *bare_spelling(Arena *arena, CXType type) {
    static const char hidden[] = "(anonymous namespace)::";
    char *name = arena_strdup(arena, take_string(arena, libclang.getTypeSpelling(type)));
    for (char *at; (at = strstr(name, hidden));)
        memmove(at, at + strlen(hidden), strlen(at + strlen(hidden)) + 1);

    while (starts_with(name, "const ") || starts_with(name, "volatile "))
        name = strchr(name, ' ') + 1;
    return name;
}

typedef struct {
    Importer *importer;
    CType *record;
} FieldCollector;

static enum CXVisitorResult add_field(CXCursor cursor, CXClientData data) {
    FieldCollector *collector = data;
    Arena *arena = collector->importer->arena;
    CField field = {take_string(arena, libclang.getCursorSpelling(cursor)),
                    import_type(collector->importer, libclang.getCursorType(cursor))};

    LIST_PUSH(arena, *collector->record->fields, field);
    return CXVisit_Continue;
}

bool is_in_function(CXCursor declaration) {
    for (; libclang.isDeclaration(declaration.kind); declaration = libclang.getCursorSemanticParent(declaration))
        if (declaration.kind == CXCursor_FunctionDecl || declaration.kind == CXCursor_CXXMethod)
            return true;
    return false;
}

static bool has_statements(Arena *arena, CXCursor function) {
    CXCursor definition = libclang.getCursorDefinition(function);
    Cursors parts = cursor_children(arena, definition);
    LIST_EACH (part, parts)
        if (part->kind == CXCursor_CompoundStmt)
            return cursor_children(arena, *part).count;
    return !libclang.CXXMethod_isDefaulted(function);
}

static bool may_give_pointer(Arena *arena, CXCursor cursor) {
    Cursors parts = cursor_children(arena, cursor);
    LIST_EACH (part, parts) {
        bool is_computed = part->kind == CXCursor_CallExpr || part->kind == CXCursor_MemberRefExpr;
        bool names_pointer = part->kind == CXCursor_DeclRefExpr &&
                             libclang.getCanonicalType(libclang.getCursorType(*part)).kind == CXType_Pointer;
        if (is_computed || names_pointer || may_give_pointer(arena, *part))
            return true;
    }
    return false;
}

/* What a member or an element does when it is made or destroyed, the whole does too. */
static void inherit_effects(CType *whole, const CType *part) {
    whole->has_destructor |= part->has_destructor && !part->is_reference;
    whole->has_hidden_initializers |= (part->has_constructor || part->has_hidden_initializers) && holds_pointers(part);
}

static void find_private_labels(Importer *importer, CXCursor declaration, Cursors members, CType *type) {
    Span class = import_span(importer, declaration);
    bool is_at_start = true;
    LIST_EACH (member, members) {
        bool is_label = member->kind == CXCursor_CXXAccessSpecifier;
        if (!class.file || !(is_label || member->kind == CXCursor_FieldDecl || member->kind == CXCursor_CXXMethod))
            continue;

        Span label = import_span(importer, *member);
        if (!is_label && is_at_start) {
            label.begin = class.begin;
            while (label.begin < class.end && class.file->text.data[label.begin] != '{')
                label.begin = skip_blanks(class.file, skip_token(class.file, label.begin));
            label.end = ++label.begin;
        }

        if ((is_label || is_at_start) && libclang.getCXXAccessSpecifier(*member) != CX_CXXPublic &&
            label.file == class.file && label.end < class.end)
            LIST_PUSH(importer->arena, type->private_labels, label);
        is_at_start = false;
    }
}

static void note_members(Importer *importer, CXCursor declaration, CType *type) {
    Arena *arena = importer->arena;
    Cursors members = cursor_children(arena, declaration);
    if (!members.count) { /* as in an instance of a template */
        declaration = libclang.getSpecializedCursorTemplate(declaration);
        members = cursor_children(arena, declaration);
    }

    find_private_labels(importer, declaration, members, type);
    LIST_EACH (member, members) {
        bool is_base = member->kind == CXCursor_CXXBaseSpecifier;
        type->has_base |= is_base;
        type->has_constructor |= member->kind == CXCursor_Constructor;

        type->has_hidden_initializers |=
            is_base || (member->kind == CXCursor_FieldDecl && may_give_pointer(arena, *member));
        type->is_union |= libclang.Cursor_isBitField(*member) != 0;
        if (is_base)
            type->has_destructor |= import_type(importer, libclang.getCursorType(*member))->has_destructor;
        else if (member->kind == CXCursor_Destructor)
            type->has_destructor |= has_statements(arena, *member);
    }
}

/* A smart pointer may have a deleter of the program's, and a container destroys its elements. */
static bool library_class_destroys(Importer *importer, CXType canonical, const CType *type) {
    bool destroys = starts_with(type->canonical, "std::unique_ptr") ||
                    starts_with(type->canonical, "std::shared_ptr") ||
                    starts_with(type->canonical, "thrust::device_vector");
    for (int i = 0; i < libclang.Type_getNumTemplateArguments(canonical); i++) {
        CXType argument = libclang.Type_getTemplateArgumentAsType(canonical, (unsigned)i);
        destroys |= argument.kind == CXType_Record && import_type(importer, argument)->has_destructor;
    }
    return destroys;
}

static void import_record(Importer *importer, CXType canonical, CType *type) {
    Arena *arena = importer->arena;
    CXCursor declaration = libclang.getTypeDeclaration(canonical);
    const char *key = take_string(arena, libclang.getCursorUSR(declaration));

    type->is_union = declaration.kind == CXCursor_UnionDecl;

    /* The standard library's classes are opaque, which has_base also stands for. */
    type->has_base = starts_with(type->canonical, "std::") || starts_with(type->canonical, "thrust::");
    if (type->has_base)
        type->has_destructor = library_class_destroys(importer, canonical, type);
    else
        note_members(importer, declaration, type);

    type->fields = map_get(&importer->records, key);
    if (!type->fields) {
        type->fields = arena_alloc(arena, sizeof *type->fields);
        map_put(arena, &importer->records, key, type->fields);
        if (!starts_with(type->canonical, "std::"))
            libclang.Type_visitFields(canonical, add_field, &(FieldCollector){importer, type});
    }

    LIST_EACH (field, *type->fields)
        inherit_effects(type, field->type);
}

static TypeForm form_of(enum CXTypeKind kind) {
    if (kind == CXType_Void)
        return FORM_VOID;
    if (kind == CXType_Bool)
        return FORM_BOOL;
    if ((kind >= CXType_Char_U && kind <= CXType_Int128) || kind == CXType_Enum)
        return FORM_INTEGER;
    if (kind >= CXType_Float && kind <= CXType_LongDouble)
        return FORM_REAL;
    if (kind == CXType_ConstantArray || kind == CXType_IncompleteArray || kind == CXType_VariableArray)
        return FORM_ARRAY;
    if (kind == CXType_Pointer)
        return FORM_POINTER;
    return kind == CXType_Record ? FORM_RECORD : FORM_OTHER;
}

/* A canonical array type holds the qualifiers of its elements, through all its dimensions. */
static const CType *with_qualifiers_of(Arena *arena, const CType *array, const CType *element) {
    CType *copy = arena_copy(arena, element, sizeof *element);
    copy->is_const |= array->is_const;
    copy->is_volatile |= array->is_volatile;
    if (copy->form == FORM_ARRAY)
        copy->target = with_qualifiers_of(arena, array, copy->target);
    return copy;
}

static void import_array(Importer *importer, CXType array, CType *type) {
    type->count = libclang.getArraySize(libclang.getCanonicalType(array));
    type->target = import_type(importer, libclang.getArrayElementType(array));
    if (type->is_const || type->is_volatile)
        type->target = with_qualifiers_of(importer->arena, type, type->target);
    inherit_effects(type, type->target);
}

const CType *import_type(Importer *importer, CXType written) {
    Arena *arena = importer->arena;
    const char *key = arena_format(arena, "%p", written.data[0]); /* clang keeps one copy of each type */
    CType *type = map_get(&importer->types, key);
    if (type)
        return type;

    type = NEW(arena, CType);
    map_put(arena, &importer->types, key, type);

    CXType canonical = libclang.getCanonicalType(written);
    if (canonical.kind == CXType_LValueReference || canonical.kind == CXType_RValueReference) {
        *type = *import_type(importer, libclang.getPointeeType(written.kind == canonical.kind ? written : canonical));
        type->is_reference = true;
        return type;
    }

    type->form = form_of(canonical.kind);
    type->name = type->canonical = bare_spelling(arena, canonical);
    type->is_unsigned = canonical.kind >= CXType_Char_U && canonical.kind <= CXType_UInt128;
    type->is_const = libclang.isConstQualifiedType(canonical);
    type->is_volatile = libclang.isVolatileQualifiedType(canonical);

    if (type->form != FORM_OTHER && type->form != FORM_VOID)
        type->size_bytes = libclang.Type_getSizeOf(canonical);

    CXType shaped = written.kind == canonical.kind ? written : canonical;
    if (type->form == FORM_ARRAY)
        import_array(importer, shaped, type);
    else if (type->form == FORM_POINTER)
        type->target = import_type(importer, libclang.getPointeeType(shaped));
    if (type->target) {
        type->is_nameless = type->target->is_nameless;
        return type;
    }

    if (type->form == FORM_RECORD)
        import_record(importer, canonical, type);

    CXCursor alias = libclang.getTypeDeclaration(written);
    if ((alias.kind == CXCursor_TypedefDecl || alias.kind == CXCursor_TypeAliasDecl) &&
        libclang.isTranslationUnit(libclang.getCursorSemanticParent(alias).kind))
        type->name = take_string(arena, libclang.getCursorSpelling(alias));
    type->is_nameless = strchr(type->name, '(') || is_in_function(libclang.getTypeDeclaration(canonical));
    return type;
}

const CType *decayed_type(Arena *arena, const CType *type) {
    CType pointer = {.form = FORM_POINTER, .target = type->target, .size_bytes = sizeof(void *)};
    return type->form == FORM_ARRAY ? arena_copy(arena, &pointer, sizeof pointer) : type;
}
