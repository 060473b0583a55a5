/* Moves statements of FORM_LOOPS into functions of their own. A CPU's driver takes time that grows faster than a
 * function's length, and PoCL compiles three copies of whatever stands in the kernel itself.
 *
 * Unrolled loops and inlined calls repeat the same statements with other registers. Those become one function. */
#include "translate/emit/emit.h"

#include "base/c_tokens.h"

void add_parameter(Translation *t, Scope *scope, const char *type, const char *name, const char *argument) {
    Parameter *parameter = NEW(t->arena, Parameter);
    *parameter = (Parameter){type, argument ? argument : name, ""};
    map_put(t->arena, &scope->parameters, name, parameter);
}

void add_array_parameter(Translation *t, Scope *scope, const char *type, const char *name, const char *count) {
    Parameter *parameter = NEW(t->arena, Parameter);
    *parameter = (Parameter){type, name, code_format(t, "[restrict static %s]", count)};
    map_put(t->arena, &scope->parameters, name, parameter);
}

void add_local(Translation *t, Scope *scope, const char *name) {
    map_put(t->arena, &scope->locals, name, scope);
}

Outline start_outline(Translation *t) {
    Outline caller = {t->out, t->indent};
    t->out = (Text){.arena = t->arena};
    t->indent = 1;
    return caller;
}

typedef struct {
    Strings parameters, arguments; /* in the order in which the code first names them */
    Text pattern;                  /* the code's tokens, with parameters and locals numbered in that order */
    Map numbered_names;
    unsigned name_count;
} Signature;

/* What stands for an identifier in the pattern. */
static const char *numbered_name(Translation *t, const Scope *scope, Signature *signature, const char *name) {
    const char *numbered = map_get(&signature->numbered_names, name);
    const Parameter *parameter = map_get(&scope->parameters, name);
    if (numbered)
        return numbered;
    if (!parameter && !map_get(&scope->locals, name))
        return name;

    numbered = code_format(t, "@%u", signature->name_count++);
    if (parameter) {
        LIST_PUSH(t->arena, signature->parameters, code_format(t, "%s %s%s", parameter->type, name, parameter->extent));
        LIST_PUSH(t->arena, signature->arguments, parameter->argument);
        numbered = code_format(t, "%s %s%s", parameter->type, numbered, parameter->extent);
    }
    map_put(t->arena, &signature->numbered_names, name, (void *)numbered);
    return numbered;
}

static void read_signature(Translation *t, const Scope *scope, const char *code, Signature *signature) {
    CLexer lexer = c_lexer(code);
    bool is_member = false;
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer)) {
        if (token.kind == C_TOKEN_IDENTIFIER && !is_member) {
            const char *name = arena_copy(t->arena, token.start, token.length);
            text_add(&signature->pattern, numbered_name(t, scope, signature, name));
        } else {
            text_add_bytes(&signature->pattern, token.start, token.length);
        }

        text_add(&signature->pattern, " ");
        is_member = c_token_is(token, ".");
    }
}

void finish_outline(Translation *t, Outline caller, const char *name, const Scope *scope) {
    const char *body = text_string(&t->out);
    t->out = caller.text;
    t->indent = caller.indent;
    if (!*body)
        return;

    Map used = {0};
    collect_variables(t, body, &used);
    const char *declarations = declare_used(t, scope->declared, &used);

    Signature signature = {.pattern = {.arena = t->arena}};
    read_signature(t, scope, declarations, &signature);
    read_signature(t, scope, body, &signature);
    if (map_get(&used, "MACHINE"))
        read_signature(t, scope, machine_value(t), &signature);

    const char *pattern = text_string(&signature.pattern), *function = map_get(&t->function_names, pattern);
    if (!function) {
        function = name;
        map_put(t->arena, &t->function_names, pattern, (void *)name);
        const char *head = signature.parameters.count ? strings_join(t->arena, signature.parameters, ", ") : "void";
        text_format(&t->functions, "__attribute__((noinline)) void %s(%s) {\n%s%s}\n\n", name, head, declarations,
                    body);
    }
    emit_line(t, "%s(%s);", function, strings_join(t->arena, signature.arguments, ", "));
}
