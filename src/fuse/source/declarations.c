/* Imports files, variables and functions, each once, when first met. */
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
        if (!file_read(arena, path, SOURCE_LIMIT_BYTES, &source->stored, &ignored))
            return NULL;

        const char *rewritten = rewritten_text(importer->rewrites, path);
        source->text = rewritten ? (Bytes){rewritten, strlen(rewritten)} : source->stored;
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

    file->is_c |= importer->is_c;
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

static CVariable *new_variable(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    CVariable *variable = NEW(arena, CVariable);
    variable->name = take_string(arena, libclang.getCursorSpelling(declaration));
    variable->type = import_type(importer, libclang.getCursorType(declaration));
    variable->is_user = true;
    variable->is_aligned = has_attribute(arena, declaration, CXCursor_AlignedAttr);
    if (declaration.kind == CXCursor_ParmDecl && !variable->type->is_reference)
        variable->type = decayed_type(arena, variable->type);
    return variable;
}

static VariableSpace space_of_global(Arena *arena, CXCursor declaration) {
    if (has_attribute(arena, declaration, CXCursor_CUDASharedAttr))
        return SPACE_SHARED;
    if (has_attribute(arena, declaration, CXCursor_CUDADeviceAttr))
        return SPACE_DEVICE;
    if (has_attribute(arena, declaration, CXCursor_CUDAConstantAttr))
        return SPACE_CONSTANT;
    return SPACE_HOST;
}

static CVariable *import_global(Importer *importer, CXCursor declaration) {
    Arena *arena = importer->arena;
    const char *key = symbol_key(importer, declaration);
    CVariable *variable = map_get(&importer->globals, key);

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

CVariable *import_variable(Importer *importer, CXCursor declaration) {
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

    CVariable *variable = new_variable(importer, declaration);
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
        .is_for_device = has_attribute(arena, cursor, CXCursor_CUDADeviceAttr),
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
        CVariable *parameter = import_variable(importer, argument);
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
