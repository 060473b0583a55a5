/* Files, types, variables and functions, each imported once, when first met. */
#include <string.h>

#include "fuse/source/import.h"

SourceFile *import_file(Importer *importer, CXFile file) {
    if (!file)
        return NULL;

    Arena *arena = importer->arena;
    const char *path = take_string(arena, libclang.getFileName(file));
    SourceFile *source = map_get(&importer->files, path);
    if (source || starts_with(path, importer->own_headers))
        return source;

    LIST_EACH (known, importer->sources->files)
        if (same_file((*known)->path, path))
            source = *known;

    if (!source) {
        Error ignored;
        source = NEW(arena, SourceFile);
        source->path = starts_with(path, "./") ? path + 2 : path;
        if (!file_read(arena, path, SOURCE_LIMIT_BYTES, &source->text, &ignored))
            return NULL;
        LIST_PUSH(arena, importer->sources->files, source);
    }

    map_put(arena, &importer->files, path, source);
    return source;
}

Span import_range(Importer *importer, CXSourceRange range) {
    if (libclang.Location_isInSystemHeader(libclang.getRangeStart(range)))
        return (Span){0};

    CXFile first, last;
    unsigned line, begin, end;
    libclang.getFileLocation(libclang.getRangeStart(range), &first, &line, NULL, &begin);
    libclang.getFileLocation(libclang.getRangeEnd(range), &last, NULL, NULL, &end);

    SourceFile *file = import_file(importer, first);
    if (!file || begin > file->text.size_bytes)
        return (Span){0};

    bool is_whole = first == last && begin <= end && end <= file->text.size_bytes;
    return (Span){file, begin, is_whole ? end : begin, (int)line};
}

Span import_span(Importer *importer, CXCursor cursor) {
    return import_range(importer, libclang.getCursorExtent(cursor));
}

static bool is_record_cursor(CXCursor cursor) {
    return cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_ClassDecl || cursor.kind == CXCursor_UnionDecl;
}

static const char *qualified_name(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    const char *name = take_string(arena, libclang.getCursorSpelling(declaration));

    for (CXCursor parent = libclang.getCursorSemanticParent(declaration); libclang.isDeclaration(parent.kind);
         parent = libclang.getCursorSemanticParent(parent)) {
        if (is_record_cursor(parent))
            return arena_format(arena, "%s::%s", import_type(importer, libclang.getCursorType(parent))->name, name);

        const char *space = take_string(arena, libclang.getCursorSpelling(parent));
        if (parent.kind == CXCursor_Namespace && *space && !starts_with(space, "__"))
            name = arena_format(arena, "%s::%s", space, name);
    }
    return name;
}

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

static bool is_in_function(CXCursor declaration) {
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

static Form form_of(enum CXTypeKind kind) {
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

/* Equal for the same entity in every file of the program, and different for private ones. */
static const char *symbol_key(Importer *importer, CXCursor declaration) {
    const char *symbol = take_string(importer->arena, libclang.getCursorUSR(declaration));
    if (libclang.getCursorLinkage(declaration) == CXLinkage_External)
        return symbol;
    return arena_format(importer->arena, "%s %s %u", importer->unit->path, symbol,
                        libclang.hashCursor(libclang.getCanonicalCursor(declaration)));
}

static bool has_attribute(Arena *arena, CXCursor declaration, enum CXCursorKind kind) {
    Cursors parts = cursor_children(arena, declaration);
    LIST_EACH (part, parts)
        if (part->kind == kind)
            return true;
    return false;
}

const CType *decayed_type(Arena *arena, const CType *type) {
    CType pointer = {.form = FORM_POINTER, .target = type->target, .size_bytes = sizeof(void *)};
    return type->form == FORM_ARRAY ? arena_copy(arena, &pointer, sizeof pointer) : type;
}

static Variable *new_variable(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    Variable *variable = NEW(arena, Variable);
    variable->name = take_string(arena, libclang.getCursorSpelling(declaration));
    variable->type = import_type(importer, libclang.getCursorType(declaration));
    variable->is_user = true;
    variable->is_aligned = has_attribute(arena, declaration, CXCursor_AlignedAttr);
    if (declaration.kind == CXCursor_ParmDecl && !variable->type->is_reference)
        variable->type = decayed_type(arena, variable->type);
    return variable;
}

static Space space_of_global(Arena *arena, CXCursor declaration) {
    if (has_attribute(arena, declaration, CXCursor_CUDASharedAttr))
        return SPACE_SHARED;
    if (has_attribute(arena, declaration, CXCursor_CUDADeviceAttr))
        return SPACE_DEVICE;
    if (has_attribute(arena, declaration, CXCursor_CUDAConstantAttr))
        return SPACE_CONSTANT;
    return SPACE_HOST;
}

static Variable *import_global(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    const char *key = symbol_key(importer, declaration);
    Variable *variable = map_get(&importer->globals, key);

    CXCursor definition = libclang.getCursorDefinition(declaration);
    if (!libclang.Cursor_isNull(definition))
        declaration = definition;
    Span span = import_span(importer, declaration);

    if (!variable) {
        variable = new_variable(importer, declaration);
        variable->name = qualified_name(importer, declaration);
        variable->is_global = true;
        variable->is_user = span.file;
        variable->is_external = libclang.getCursorLinkage(declaration) == CXLinkage_External;
        variable->is_managed = strstr(span_text(arena, span), "__managed__");
        variable->space = space_of_global(arena, declaration);

        if (variable->space == SPACE_HOST && is_in_function(declaration))
            variable->name = arena_format(arena, "static %s", variable->name);

        map_put(arena, &importer->globals, key, variable);
        LIST_PUSH(arena, importer->sources->globals, variable);
    }

    CXCursor initializer = libclang.Cursor_getVarDeclInitializer(declaration);
    if (span.file && !variable->initializer && !libclang.Cursor_isNull(initializer)) {
        variable->initializer = node_new(arena, NODE_DEFAULT, variable->type, span); /* it may name itself */
        variable->initializer = import_node(importer, initializer);
    }
    return variable;
}

/* Device code can only set a static variable from constants, so a constant one may as well be an ordinary local. */
static bool is_constant_of_device_function(Importer *importer, CXCursor declaration) {
    CXCursor function = libclang.getCursorSemanticParent(declaration);
    return is_in_function(declaration) && import_type(importer, libclang.getCursorType(declaration))->is_const &&
           (has_attribute(importer->arena, function, CXCursor_CUDAGlobalAttr) ||
            has_attribute(importer->arena, function, CXCursor_CUDADeviceAttr));
}

Variable *import_variable(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    FunctionScope *scope = importer->scope;
    LIST_EACH (local, scope->locals)
        if (libclang.equalCursors(local->cursor, declaration))
            return local->variable;

    bool is_shared = has_attribute(arena, declaration, CXCursor_CUDASharedAttr);
    if (declaration.kind == CXCursor_VarDecl && libclang.Cursor_hasVarDeclGlobalStorage(declaration) && !is_shared &&
        !is_constant_of_device_function(importer, declaration))
        return import_global(importer, declaration);
    if (is_shared && !is_in_function(libclang.getCursorLexicalParent(declaration)) &&
        libclang.getCursorLinkage(declaration) != CXLinkage_NoLinkage)
        return import_global(importer, declaration);

    Variable *variable = new_variable(importer, declaration);
    variable->space = is_shared ? SPACE_SHARED : SPACE_LOCAL;
    variable->number = scope->function->variable_count++;
    LIST_PUSH(arena, scope->locals, (LocalVariable){declaration, variable});
    return variable;
}

static Node *last_expression(Importer *importer, CXCursor cursor) {
    Cursors parts = cursor_children(importer->arena, cursor);
    bool has_one = parts.count && libclang.isExpression(parts.items[parts.count - 1].kind);
    return has_one ? import_node(importer, parts.items[parts.count - 1]) : NULL;
}

Node *import_this(Importer *importer, Span span) {
    Arena *arena = importer->arena;
    const CType *owner = importer->scope->function->owner ? importer->scope->function->owner : &long_type;
    CType *pointer = NEW(arena, CType);
    *pointer = (CType){.form = FORM_POINTER, .target = owner};
    return node_of(arena, NODE_UNARY, "*", owner, node_new(arena, NODE_THIS, pointer, span), NULL);
}

/* A constructor's initializer list becomes assignments ahead of its body. */
static Node *import_body(Importer *importer, CXCursor definition) {
    Arena *arena = importer->arena;
    Span span = importer->scope->function->span;
    Node *block = node_new(arena, NODE_BLOCK, NULL, span);

    Cursors parts = cursor_children(arena, definition);
    for (size_t i = 0; i < parts.count; i++) {
        CXCursor part = parts.items[i];
        if (part.kind == CXCursor_MemberRef && i + 1 < parts.count) {
            const CType *type = import_type(importer, libclang.getCursorType(part));
            Node *object = import_this(importer, span);
            Node *field =
                node_of(arena, NODE_MEMBER, take_string(arena, libclang.getCursorSpelling(part)), type, object, NULL);
            Node *value = import_node(importer, parts.items[++i]);
            LIST_PUSH(arena, block->children,
                      type->is_reference ? node_of(arena, NODE_OTHER, "a reference member", type, value, NULL)
                                         : node_of(arena, NODE_ASSIGN, "=", type, field, value));
        } else if (definition.kind == CXCursor_Constructor && libclang.isExpression(part.kind)) {
            Node *self = node_new(arena, NODE_THIS, &long_type, span);
            LIST_PUSH(arena, block->children,
                      node_of(arena, NODE_OTHER, "a base class", &int_type, import_node(importer, part), self));
        } else if (libclang.isStatement(part.kind)) {
            if (!block->children.count && part.kind == CXCursor_CompoundStmt)
                return import_node(importer, part);
            LIST_PUSH(arena, block->children, import_node(importer, part));
        }
    }
    return block;
}

static const char *template_arguments(Importer *importer, CXCursor function) {
    Arena *arena = importer->arena;
    Strings arguments = {0};

    Cursors parameters = cursor_children(arena, libclang.getSpecializedCursorTemplate(function));
    for (int i = 0; i < libclang.Cursor_getNumTemplateArguments(function); i++) {
        enum CXTemplateArgumentKind kind = libclang.Cursor_getTemplateArgumentKind(function, (unsigned)i);
        if (kind == CXTemplateArgumentKind_Type) {
            const CType *type = import_type(importer, libclang.Cursor_getTemplateArgumentType(function, (unsigned)i));
            STRINGS_ADD(arena, &arguments, declarator(arena, type, ""));
        } else if (kind == CXTemplateArgumentKind_Integral && (size_t)i < parameters.count) {
            const CType *type = import_type(importer, libclang.getCursorType(parameters.items[i]));
            bool needs_cast = type->form != FORM_OTHER && !equal(type->name, "int");
            const char *cast = needs_cast ? arena_format(arena, "(%s)", type->name) : "";
            STRINGS_ADD(
                arena, &arguments,
                arena_format(arena, "%s%lld", cast, libclang.Cursor_getTemplateArgumentValue(function, (unsigned)i)));
        } else {
            return NULL;
        }
    }

    return arguments.count ? strings_join(arena, arguments, ", ") : NULL;
}

/* Attributes that libclang has no cursor kind for show only in the text. */
static bool has_attribute_named(Importer *importer, CXCursor declaration, const char *name) {
    Cursors parts = cursor_children(importer->arena, declaration);
    LIST_EACH (part, parts)
        if (part->kind == CXCursor_UnexposedAttr &&
            strstr(span_text(importer->arena, import_span(importer, *part)), name))
            return true;
    return false;
}

Function *import_function(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    const char *key = symbol_key(importer, declaration);
    Function *function = map_get(&importer->functions, key);

    CXCursor definition = libclang.getCursorDefinition(declaration);
    bool is_defined = !libclang.Cursor_isNull(definition);
    if (function && (function->unit || !function->is_user || !is_defined))
        return function;

    if (!function) {
        function = NEW(arena, Function);
        map_put(arena, &importer->functions, key, function);
        LIST_PUSH(arena, importer->sources->functions, function);
    }

    CXCursor cursor = is_defined ? definition : declaration;
    bool is_member = cursor.kind != CXCursor_FunctionDecl;
    const char *name = take_string(arena, libclang.getCursorSpelling(cursor));
    bool is_builtin = !is_defined && starts_with(name, "__"); /* which clang declares where it is first used */
    Span span = is_builtin ? (Span){0} : import_span(importer, cursor);

    *function = (Function){
        .name = name,
        .full_name = qualified_name(importer, cursor),
        .result = import_type(importer, libclang.getCursorResultType(cursor)),
        .span = span,
        .is_user = span.file,
        .is_kernel = has_attribute(arena, cursor, CXCursor_CUDAGlobalAttr),
        .is_method = is_member && !libclang.CXXMethod_isStatic(cursor),
        .is_template = !libclang.Cursor_isNull(libclang.getSpecializedCursorTemplate(cursor)),
        .has_template_parameters = libclang.getSpecializedCursorTemplate(cursor).kind == CXCursor_FunctionTemplate,
        .is_external = libclang.getCursorLinkage(cursor) == CXLinkage_External,
        .is_defaulted = is_member && libclang.CXXMethod_isDefaulted(cursor),
        .is_virtual = is_member && libclang.CXXMethod_isVirtual(cursor),
        .is_called_unseen = function->is_called_unseen || cursor.kind == CXCursor_Destructor,
    };
    int exceptions = libclang.getCursorExceptionSpecificationType(cursor);
    function->is_noexcept = exceptions == CXCursor_ExceptionSpecificationKind_BasicNoexcept ||
                            exceptions == CXCursor_ExceptionSpecificationKind_DynamicNone ||
                            exceptions == CXCursor_ExceptionSpecificationKind_NoThrow;
    function->runs_at_exit = function->is_user && has_attribute_named(importer, cursor, "destructor");
    function->is_called_unseen |= function->is_virtual || function->runs_at_exit;
    function->is_for_templates = (cursor.kind == CXCursor_Constructor || starts_with(name, "operator")) &&
                                 !has_attribute(arena, cursor, CXCursor_CUDADeviceAttr);

    if (function->is_method) {
        const CType *class = import_type(importer, libclang.getCursorType(libclang.getCursorSemanticParent(cursor)));
        CType *owner = arena_copy(arena, class, sizeof *class);
        owner->is_const = libclang.CXXMethod_isConst(cursor);
        function->owner = owner;
    }

    if (function->is_template && !is_member)
        function->template_arguments = template_arguments(importer, cursor);

    FunctionScope scope = {.function = function}, *outer = importer->scope;
    importer->scope = &scope;
    for (int i = 0; i < libclang.Cursor_getNumArguments(cursor); i++) {
        CXCursor argument = libclang.Cursor_getArgument(cursor, (unsigned)i);
        Variable *parameter = import_variable(importer, argument);
        if (!*parameter->name)
            parameter->name = arena_format(arena, "unnamed_%d", i);
        if (function->is_user && !libclang.Cursor_isNull(libclang.Cursor_getVarDeclInitializer(argument)))
            parameter->initializer = last_expression(importer, argument);
        LIST_PUSH(arena, function->parameters, parameter);
    }

    if (is_defined && function->is_user && !function->is_defaulted) {
        function->unit = importer->unit;
        function->body = import_body(importer, cursor);
    }
    importer->scope = outer;
    return function;
}
