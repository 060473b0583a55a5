/* A CUDA program as plain trees, with macros expanded and templates instantiated. Everything after parsing works on
 * these, so only this folder knows libclang. What the trees cannot express is NODE_OTHER, which no proof passes. */
#ifndef LATHE_FUSE_SOURCE_AST_H
#define LATHE_FUSE_SOURCE_AST_H

#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"

typedef struct SourceFile SourceFile;
typedef struct Node Node;
typedef struct Function Function;
typedef struct Variants Variants;

enum { SOURCE_LIMIT_BYTES = 64 << 20 };

/* Bytes of a user's file. Inside a macro's argument they are the argument's; inside its body, the whole call's. */
typedef struct {
    SourceFile *file;
    unsigned begin, end;
    int line;
} Span;

typedef struct {
    Span span;
    const char *spelling; /* what stands between the quotes */
    SourceFile *included;
} Inclusion;

struct SourceFile {
    const char *path;
    Bytes stored;               /* as it is on disk */
    Bytes text;                 /* as it was parsed: launch brackets joined, and launches in macros written out */
    LIST(Inclusion) inclusions; /* of the user's other files */
    LIST(Span) declarations;    /* those at file scope, in order */
    LIST(Span) skipped;         /* the branches of conditionals that the parser did not take */
    bool is_main;
    bool is_c; /* a C file has it, so C++ cannot be written into it */
};

typedef enum {
    FORM_OTHER,
    FORM_VOID,
    FORM_BOOL,
    FORM_INTEGER,
    FORM_REAL,
    FORM_POINTER,
    FORM_ARRAY,
    FORM_RECORD
} TypeForm;

typedef struct CType CType;
typedef struct {
    const char *name;
    const CType *type;
} CField;

struct CType {
    TypeForm form;
    const char *name;      /* as the user would write it, without qualifiers; unset for pointers and arrays */
    const char *canonical; /* the same through all typedefs */
    const CType *target;   /* of a pointer, or an array's element */
    int64_t size_bytes, count;
    LIST(CField) *fields;
    LIST(Span) private_labels; /* each "private:" or "protected:"; empty at the start of a class that has none there */
    bool is_unsigned, is_const, is_volatile, is_reference, has_base;
    bool is_union;       /* or has bit-fields: a field is then no variable of its own */
    bool has_destructor; /* that does something */
    bool has_constructor;
    bool has_hidden_initializers; /* of its members or elements, which run without showing in the tree */
    bool is_nameless;             /* it cannot be named at the end of the file: a local class, say */
};

typedef enum { SPACE_LOCAL, SPACE_HOST, SPACE_DEVICE, SPACE_CONSTANT, SPACE_SHARED } VariableSpace;

typedef struct {
    const char *name; /* with its namespaces */
    const CType *type;
    VariableSpace space;
    size_t number;     /* among its function's variables, for SPACE_LOCAL and SPACE_SHARED */
    Node *initializer; /* of a global, or a parameter's default */
    bool is_global, is_external, is_managed, is_user, is_aligned;
} CVariable;

typedef enum {
    /* expressions */
    NODE_INTEGER,   /* integer; text if a name stands for it */
    NODE_LITERAL,   /* text, real */
    NODE_VARIABLE,  /* variable; text if a local hides its name */
    NODE_BUILTIN,   /* text such as "threadIdx"; integer is the axis */
    NODE_THIS,      /* */
    NODE_FUNCTION,  /* function, named but not called */
    NODE_UNARY,     /* text */
    NODE_BINARY,    /* text */
    NODE_ASSIGN,    /* text, such as "+=" */
    NODE_CHOICE,    /* ?: */
    NODE_CAST,      /* is_implicit */
    NODE_INDEX,     /* base, subscript */
    NODE_MEMBER,    /* text; its child is the object, never a pointer to it */
    NODE_CALL,      /* function, or NULL through a pointer; a method's object comes first; text as for a variable */
    NODE_CONSTRUCT, /* function */
    NODE_LIST,      /* {a, b} */
    NODE_LAUNCH,    /* function; grid, block, shared bytes, stream, then the arguments */
    NODE_NEW,
    NODE_DEFAULT, /* an argument left to a library's default */
    NODE_FORMULA, /* formula: made by the analysis, never by parsing */
    NODE_OTHER,   /* text says what it is */
    /* statements; an absent part is NULL */
    NODE_BLOCK,
    NODE_DECLARE, /* variable; the initializer */
    NODE_IF,      /* condition, then, else */
    NODE_LOOP,    /* start, condition, step, body */
    NODE_DO,      /* body, condition */
    NODE_SWITCH,  /* value, body */
    NODE_CASE,    /* value or NULL, statement */
    NODE_RETURN,
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_THROW,
    NODE_GOTO,
    NODE_HIDDEN, /* code that another compiler may have here: its variables; integer has the flags below; text is why */
} NodeKind;

enum { HIDDEN_USES_DEVICE = 1, HIDDEN_JUMPS = 2, HIDDEN_THROWS = 4, HIDDEN_GOES_ANYWHERE = 8 };

enum { LAUNCH_GRID, LAUNCH_BLOCK, LAUNCH_SHARED, LAUNCH_STREAM, LAUNCH_ARGUMENTS };
enum { LOOP_START, LOOP_CONDITION, LOOP_STEP, LOOP_BODY };

struct Node {
    NodeKind kind;
    const CType *type;
    Span span;
    const char *text;
    int64_t integer;
    double real;
    CVariable *variable;
    Function *function;
    const struct Poly *formula;
    LIST(Node *) children;
    bool is_implicit;          /* a cast; or a block that only groups declarations, and is no scope */
    bool is_zeroing;           /* a construction written as T() */
    bool is_try;               /* a block whose first child is tried, and whose others are the handlers */
    int mark;                  /* a label that survives copying */
    struct NodeFinding *found; /* what the kernel analysis learnt, in a copy of the tree */
};

struct Function {
    const char *name;               /* bare */
    const char *full_name;          /* with its namespaces */
    const char *template_arguments; /* NULL unless they are all types and integers */
    const CType *result;
    const CType *owner; /* of a method: the type of *this */
    LIST(CVariable *) parameters;
    Node *body; /* NULL for a library's function */
    size_t variable_count;
    Span span;
    SourceFile *unit; /* the main file whose compilation defines it */
    bool is_user, is_kernel, is_method, is_template, is_external, is_defaulted, is_virtual;
    bool is_for_device;           /* perhaps for the host too */
    bool has_template_parameters; /* of its own, rather than its class's */
    bool is_for_templates;        /* a host constructor or operator, which make_unique or for_each may call unnamed */
    bool is_called_unseen;        /* its address is taken, or it is virtual or a destructor */
    /* The compiler's macro that decides a constant or type which it names, and so perhaps the templates that it uses.
     */
    const char *varying_constant;
    bool is_too_large; /* to follow into; its calls count as calls of unknown code */
    bool is_noexcept;
    bool runs_at_exit; /* it has the destructor attribute */
};

/* #pragma lathe fuse WORD(NAME, ...) */
typedef struct {
    Span span;
    unsigned next_offset; /* of the code that follows it */
    const char *word;
    Strings names;
} Annotation;

typedef struct {
    const char *name;
    const char *text; /* all of its definition */
    const char *body; /* NULL for one with parameters */
    Span span;
} Macro;

typedef struct {
    LIST(SourceFile *) files; /* the user's */
    LIST(Function *) functions;
    LIST(CVariable *) globals;
    LIST(Annotation) annotations;
    LIST(Macro) macros;
    Strings switches;     /* the user's own macros that #if lines test */
    Variants *variants;   /* what another compiler may see differently */
    Strings hidden_words; /* the names in host code that another compiler may build */
    Hash hash;
} Sources;

/* A source that does not parse is STATUS_COMPILE_FAILED, with clang's diagnostics. `flags` are -I, -D and the like. */
bool sources_parse(Arena *arena, Strings paths, Strings flags, Sources *sources, Error *err);

/* Whether a source is parsed as C: its name ends in .c, and it has no kernel or launch. */
bool is_c_source(Arena *arena, const char *path);

/* Parses only. The message is clang's first error, without its place. */
bool source_compiles(Arena *arena, const char *path, Strings flags, Error *err);

Node *node_new(Arena *arena, NodeKind kind, const CType *type, Span span);
Node *node_of(Arena *arena, NodeKind kind, const char *text, const CType *type, Node *first, Node *second);
Node *node_copy(Arena *arena, const Node *node); /* deep, without findings */
Node *without_casts(const Node *node);
bool node_is(const Node *node, NodeKind kind, const char *text);
/* Whether a NODE_DO is do { ... } while (0), the usual body of a macro. */
bool runs_once(const Node *loop);
bool is_increment(const Node *node); /* or decrement, prefix or postfix */
/* Whether it calls or assigns, going by its form alone. */
bool node_may_have_effect(const Node *node);
bool node_contains(const Node *node, bool (*test)(const Node *node, const void *context), const void *context);
bool node_contains_kind(const Node *node, NodeKind kind);
bool node_mentions(const Node *node, const CVariable *variable);

static inline Node *child(const Node *node, size_t index) {
    return index < node->children.count ? node->children.items[index] : NULL;
}

/* The declared type for a call's child; NULL for a method's object, and where there is no declaration. */
const CType *parameter_type(const Node *call, size_t index);

extern const CType int_type, unsigned_type, long_type, bool_type;

/* The element behind a pointer or array, through all array dimensions. */
const CType *element_type(const CType *type);
bool holds_pointers(const CType *type);
/* A declaration such as "const float (*name)[8]". The name may be empty. */
const char *declarator(Arena *arena, const CType *type, const char *name);
/* The same for a variable that holds a copy: no reference, and no qualifier of its own. */
const char *plain_declarator(Arena *arena, const CType *type, const char *name);

const char *span_text(Arena *arena, Span span);
const char *span_place(Arena *arena, Span span); /* "file:line" */
bool spans_overlap(Span a, Span b);
/* The offset of the first token at or after `offset`. */
unsigned skip_blanks(const SourceFile *file, unsigned offset);
/* The offset after the next token. An operator is one token for each character. */
unsigned skip_token(const SourceFile *file, unsigned offset);
bool is_word_character(char c);
bool contains_word(const char *text, size_t length, const char *word);
/* The annotation that stands just before the code at `span`, or NULL. */
const Annotation *annotation_before(const Sources *sources, Span span, const char *word);

#endif
