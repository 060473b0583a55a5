/* libclang's C interface, loaded when first needed. Any version from 14 on serves. */
#ifndef LATHE_FUSE_SOURCE_LIBCLANG_H
#define LATHE_FUSE_SOURCE_LIBCLANG_H

#include <clang-c/Index.h>

#include "base/text.h"
#include "fuse/source/loader.h"

/* clang-format off */
#define EACH_LIBCLANG_FUNCTION(X) \
    X(createIndex) X(disposeIndex) X(parseTranslationUnit2) X(disposeTranslationUnit) X(getTranslationUnitCursor) \
    X(getNumDiagnostics) X(getDiagnostic) X(getDiagnosticSeverity) X(formatDiagnostic) X(disposeDiagnostic) \
    X(getCString) X(disposeString) X(visitChildren) X(getCursorSpelling) X(getCursorUSR) X(getCursorType) \
    X(getCursorReferenced) X(getCursorDefinition) X(getCursorSemanticParent) X(getCursorLocation) X(getCursorExtent) \
    X(getCursorLinkage) X(getCursorResultType) X(getCanonicalCursor) X(getSpecializedCursorTemplate) X(hashCursor) \
    X(equalCursors) X(isExpression) X(isStatement) X(isDeclaration) X(Cursor_isNull) X(Cursor_getNumArguments) \
    X(Cursor_getArgument) X(Cursor_getVarDeclInitializer) X(Cursor_hasVarDeclGlobalStorage) X(Cursor_Evaluate) \
    X(Cursor_isMacroFunctionLike) X(EvalResult_getKind) X(EvalResult_getAsLongLong) X(EvalResult_getAsDouble) \
    X(EvalResult_dispose) X(getEnumConstantDeclValue) X(CXXMethod_isStatic) X(CXXMethod_isVirtual) \
    X(CXXMethod_isDefaulted) X(getRangeStart) X(getRangeEnd) X(getFileLocation) X(getExpansionLocation) \
    X(getFile) X(getFileName) X(getIncludedFile) X(Location_isInSystemHeader) X(getCanonicalType) X(getTypeSpelling) \
    X(getTypeDeclaration) X(getPointeeType) X(getArrayElementType) X(getArraySize) X(isConstQualifiedType) \
    X(isVolatileQualifiedType)  X(Type_getSizeOf) X(Type_visitFields) \
    X(Cursor_getNumTemplateArguments) X(Cursor_getTemplateArgumentKind) X(Cursor_getTemplateArgumentType) \
    X(Cursor_getTemplateArgumentValue) X(isTranslationUnit) X(Cursor_isBitField) X(getCXXAccessSpecifier) \
    X(getCursorLexicalParent) X(CXXMethod_isConst) X(Type_getNumTemplateArguments) \
    X(Type_getTemplateArgumentAsType) X(getAllSkippedRanges) X(disposeSourceRangeList) X(getLocationForOffset) \
    X(getCursorExceptionSpecificationType) X(getInclusions) X(getDiagnosticSpelling)
/* clang-format on */

typedef struct {
#define DECLARE_POINTER(name) __typeof__(clang_##name) *name;
    EACH_LIBCLANG_FUNCTION(DECLARE_POINTER)
#undef DECLARE_POINTER
    int (*getCursorBinaryOperatorKind)(CXCursor cursor); /* these two are NULL before version 17 */
    int (*getCursorUnaryOperatorKind)(CXCursor cursor);
} Libclang;

extern Libclang libclang;

typedef LIST(CXCursor) Cursors;

/* The folder of clang's own headers, such as stddef.h, which a loaded libclang cannot always find; or NULL. */
const char *libclang_resource_directory(Arena *arena);

const char *take_string(Arena *arena, CXString string);
Cursors cursor_children(Arena *arena, CXCursor cursor);
/* The operator of a unary, binary or assignment expression, such as "+="; "?" if C does not have it. A postfix
 * operator is "x++" or "x--". */
const char *cursor_operator(CXCursor cursor);

#endif
