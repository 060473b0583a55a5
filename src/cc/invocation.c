/* nvcc takes a value as the next word, after '=', or joined to a one-letter option, and splits lists at commas. */
#include "cc/invocation.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cc/flags.h"

enum { OPTIONS_FILE_LIMIT_BYTES = 16 << 20, OPTIONS_FILE_DEPTH = 16 };

typedef struct {
    Arena *arena;
    Invocation *invocation;
    const char *language; /* of -x */
    bool has_arch;
    unsigned depth;          /* of files of options */
    Strings host_words;      /* for the host's compiler, not yet sorted */
    Strings unknown_options; /* an error, unless they are to be forwarded */
} CcParser;

static bool parse_words(CcParser *parser, Strings words, Error *err);

/* Cuts at blanks and, if asked, commas. Quotes and backslashes protect both. */
static Strings split_words(Arena *arena, const char *text, bool at_commas) {
    Strings words = {0};
    Text word = {.arena = arena};
    char quote = 0;
    for (const char *at = text; *at; at++) {
        bool is_separator = isspace((unsigned char)*at) || (at_commas && *at == ',');
        if (*at == '\\' && at[1]) {
            text_add_bytes(&word, ++at, 1);
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (quote || !is_separator) {
            text_add_bytes(&word, at, 1);
        } else if (word.length) {
            LIST_PUSH(arena, words, word.data);
            word = (Text){.arena = arena};
        }
    }

    if (word.length)
        LIST_PUSH(arena, words, word.data);
    return words;
}

/* `prefixes` are separated by spaces. */
static bool has_prefix_among(Arena *arena, const char *word, const char *prefixes) {
    Strings list = split(arena, prefixes, ' ');
    LIST_EACH (prefix, list)
        if (starts_with(word, *prefix))
            return true;
    return false;
}

static bool is_among(Arena *arena, const char *word, const char *names) {
    return strings_contain(split(arena, names, ' '), word);
}

static void add_linked(CcParser *parser, const char *word) {
    LIST_PUSH(parser->arena, parser->invocation->inputs, (Input){INPUT_LINKED, word});
}

/* Lathe's runtime library, which every link gets, stands in for all of NVIDIA's and Coriander's. NVIDIA's own could
 * not work with it, and Makefiles often name libraries that the program does not use. */
static bool is_replaced_library(Arena *arena, const char *name) {
    const char *shared_name = replace_all(arena, name, "_static", "");
    return is_among(
        arena, shared_name,
        "cudart cuda cudadevrt culibos cublas cublasLt curand cufft cusparse cusolver cudnn nccl cupti nvrtc "
        "nvToolsExt nvidia-ml cocl clblast easycl clew");
}

static void add_library(CcParser *parser, const char *name) {
    if (!is_replaced_library(parser->arena, name))
        add_linked(parser, arena_format(parser->arena, "-l%s", name));
}

/* Options of the host's compiler that change what the source means. Device code must get them too, or the two sides
 * would disagree on a type or a macro. */
static bool changes_meaning(Arena *arena, const char *option) {
    return has_prefix_among(arena, option,
                            "-D -U -I -isystem -iquote -idirafter -include -imacros -isysroot --sysroot -nostdinc "
                            "-stdlib= --gcc-toolchain= -Wp,-D -Wp,-U -Wno- -fshort- -fno-short- -fsigned-char "
                            "-funsigned-char -fno-signed-char -fno-unsigned-char -fpack-struct -mms-bitfields "
                            "-fms-extensions -fchar8_t -fno-char8_t -fexceptions -fno-exceptions -frtti -fno-rtti "
                            "-fno-operator-names -fno-access-control -faligned-new -fsized-deallocation "
                            "-fconstexpr-depth -fconstexpr-steps -ftemplate-depth -fbracket-depth -fmacro-prefix-map "
                            "-ffile-prefix-map");
}

/* `option` is one word, or an option and its value. */
static void sort_host_option(CcParser *parser, Strings option) {
    Arena *arena = parser->arena;
    Invocation *invocation = parser->invocation;
    const char *name = option.items[0];
    if (starts_with(name, "-std=") && strstr(name, "++")) {
        invocation->standard = name;
        return;
    }

    if (changes_meaning(arena, name))
        strings_add_all(arena, &invocation->cuda.options, option);
    else if (!has_prefix_among(arena, name, "-shared -static -rdynamic -pie -no-pie -fuse-ld -L -Xlinker"))
        strings_add_all(arena, &invocation->cuda.host_options, option);

    if (!has_prefix_among(arena, name, "-D -U -I -i"))
        strings_add_all(arena, &invocation->link_options, option);
}

/* An option and its value may come through two -Xcompiler flags, so the words are sorted once all are known. */
static void sort_host_words(CcParser *parser) {
    Strings words = parser->host_words;
    for (size_t i = 0; i < words.count;) {
        bool takes_value = is_among(parser->arena, words.items[i],
                                    "-D -U -I -L -isystem -iquote -idirafter -include -imacros -isysroot --sysroot "
                                    "--param -Xlinker");
        size_t count = takes_value && i + 1 < words.count ? 2 : 1;
        sort_host_option(parser, (Strings){words.items + i, count});
        i += count;
    }
}

/* Libraries and the linker's options keep their place among the inputs. */
static void add_host_word(CcParser *parser, const char *word) {
    if (starts_with(word, "-Wl,"))
        add_linked(parser, word);
    else if (starts_with(word, "-l"))
        add_library(parser, word + strlen("-l"));
    else
        LIST_PUSH(parser->arena, parser->host_words, word);
}

static bool names_macro(Arena *arena, const char *definition) {
    return is_identifier(arena_copy(arena, definition, strcspn(definition, "=")));
}

/* "A,B=2" defines two macros, and "LIST=1\,2" one. So does "LIST=1,2", which is how other compilers take it. */
static void define_macros(CcParser *parser, const char *value) {
    Arena *arena = parser->arena;
    static const char escaped_comma[] = "\1"; /* stands in for one while the list is cut */
    const char *list = replace_all(arena, value, "\\,", escaped_comma);
    Strings pieces = split_outside_brackets(arena, list, ',');

    bool is_list = pieces.count > 1;
    bool follows_value = false;
    LIST_EACH (piece, pieces) {
        bool has_value = strchr(*piece, '=') != NULL;
        is_list = is_list && names_macro(arena, *piece) && (has_value || !follows_value);
        follows_value |= has_value;
    }

    if (!is_list)
        pieces = (Strings){&list, 1};
    LIST_EACH (piece, pieces)
        STRINGS_ADD(arena, &parser->invocation->cuda.options, "-D", replace_all(arena, *piece, escaped_comma, ","));
}

/* The headers need C++11, and nvcc too leaves GNU's extensions on. */
static const char *standard_option(Arena *arena, const char *value) {
    if (strstr(value, "++03") || strstr(value, "++98"))
        return "-std=gnu++11";
    if (starts_with(value, "c++"))
        return arena_format(arena, "-std=gnu%s", value + 1);
    return arena_format(arena, "-std=%s", value);
}

/* Of the architectures that are named, the lowest is nearest to a device of capability 7.0. */
static void set_arch(CcParser *parser, const char *value) {
    const char *number = strpbrk(value, "0123456789");
    int arch = number ? (int)strtol(number, NULL, 10) : 0;

    int *chosen = &parser->invocation->cuda.arch;
    *chosen = parser->has_arch ? MIN(*chosen, arch) : arch;
    parser->has_arch = true;
}

/* Unrolled loops are what makes a file slow to compile, and its kernels slow to build when they are launched. */
static bool set_fast_compile(CcParser *parser, const char *level, Error *err) {
    static const struct {
        const char *name;
        int unrolling_limit;
    } levels[] = {{"0", 0}, {"min", 4096}, {"mid", 1024}, {"max", 128}};

    for (size_t i = 0; i < COUNT(levels); i++) {
        if (equal(level, levels[i].name)) {
            parser->invocation->cuda.unrolling_limit = levels[i].unrolling_limit;
            return true;
        }
    }
    return fail(err, STATUS_BAD_INPUT, "--Ofast-compile takes 0, min, mid or max, not '%s'", level);
}

static bool read_options_file(CcParser *parser, const char *path, Error *err) {
    if (parser->depth == OPTIONS_FILE_DEPTH)
        return fail(err, STATUS_BAD_INPUT, "%s: files of options nest more than %d deep", path, OPTIONS_FILE_DEPTH);
    const char *text = file_read_text(parser->arena, path, OPTIONS_FILE_LIMIT_BYTES, err);
    if (!text)
        return false;

    parser->depth++;
    bool ok = parse_words(parser, split_words(parser->arena, text, false), err);
    parser->depth--;
    return ok;
}

static Strings split_list(Arena *arena, const CcFlag *flag, const char *list) {
    /* A path may hold blanks and quotes, and -Wl has commas of its own. */
    if (flag->effect == PASS_TO_BOTH || flag->effect == ADD_LIBRARY_PATH)
        return split(arena, list, ',');
    return split_words(arena, list, flag->effect != PASS_TO_HOST_LIST || !starts_with(list, "-Wl,"));
}

static void apply_to_list(CcParser *parser, const CcFlag *flag, const char *list) {
    Arena *arena = parser->arena;
    Invocation *invocation = parser->invocation;
    Strings values = split_list(arena, flag, list);
    LIST_EACH (value, values) {
        switch (flag->effect) {
        case PASS_TO_BOTH:
            STRINGS_ADD(arena, &invocation->cuda.options, flag->spelling, *value);
            break;
        case PASS_TO_HOST_LIST:
            add_host_word(parser, *value);
            break;
        case PASS_TO_LINKER:
            add_linked(parser, "-Xlinker");
            add_linked(parser, *value);
            break;
        case ADD_LIBRARY_PATH:
            add_linked(parser, "-L");
            add_linked(parser, *value);
            break;
        case ADD_LIBRARY:
            add_library(parser, *value);
            break;
        default:
            STRINGS_ADD(arena, &invocation->run_arguments, *value);
        }
    }
}

static bool apply_flag(CcParser *parser, const CcFlag *flag, const char *value, Error *err) {
    Arena *arena = parser->arena;
    Invocation *invocation = parser->invocation;
    switch (flag->effect) {
    case SET_GOAL:
        invocation->goal = MAX(invocation->goal, (Goal)flag->number);
        break;
    case COMPILE_RELOCATABLE:
        invocation->goal = MAX(invocation->goal, GOAL_OBJECTS);
        invocation->cuda.is_relocatable = true;
        break;
    case SET_OUTPUT:
        invocation->output = value;
        break;
    case SET_OUTPUT_DIRECTORY:
        invocation->output_directory = value;
        break;
    case SET_LANGUAGE:
        parser->language = value;
        break;
    case SET_STANDARD:
        invocation->standard = standard_option(arena, value);
        break;
    case SET_ARCH:
        set_arch(parser, value);
        break;
    case SET_HOST_COMPILER:
        invocation->host_compiler = is_directory(value) ? path_join(arena, value, "g++") : value;
        break;
    case SET_CLANG_HOME:
        invocation->cuda.clang = path_join(arena, value, "bin/clang");
        break;
    case SET_RULE_PATH:
        invocation->rule_path = value;
        break;
    case SET_RULE_TARGET:
        invocation->rule_target = value;
        break;
    case SET_TEMPS:
        if (value || !invocation->temps_directory)
            invocation->temps_directory = value ? value : ".";
        break;
    case SET_CONTRACTION:
        invocation->cuda.disables_fma = equal(value, "false");
        break;
    case SET_FLUSHING:
        invocation->cuda.flushing = equal(value, "true") ? FLUSH_ALWAYS : FLUSH_NEVER;
        break;
    case SET_RELOCATABLE:
        invocation->cuda.is_relocatable = equal(value, "true");
        break;
    case SET_FAST_COMPILE:
        return set_fast_compile(parser, value, err);
    case SET_SWITCH:
        *(bool *)((char *)invocation + flag->number) = true;
        break;
    case DEFINE_MACROS:
        define_macros(parser, value);
        break;
    case PASS_TO_HOST:
        add_host_word(parser, arena_format(arena, "%s%s", flag->spelling, value ? value : ""));
        break;
    case READ_OPTIONS:
        return read_options_file(parser, value, err);
    case IGNORE:
        break;
    default:
        apply_to_list(parser, flag, value ? value : flag->spelling);
    }
    return true;
}

/* nvcc's -Werror takes a list such as "all-warnings", and gcc's takes nothing. */
static bool names_warnings(const char *word) {
    return word && islower((unsigned char)*word) && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz-,")];
}

/* The value of two flags that may stand alone, where the next word is not theirs. */
static const char *implied_value(const char *word, const char *next) {
    if (equal(word, "-O") && !(next && isdigit((unsigned char)*next)))
        return "1";
    if (equal(word, "-Werror") && !names_warnings(next))
        return "";
    return NULL;
}

/* Makefiles that were written for Coriander or for gcc pass these without -Xcompiler. */
static bool is_host_option(Arena *arena, const char *word) {
    return has_prefix_among(arena, word, "-f -W -m -g -pthread -static -rdynamic -pedantic -pipe -pie -no-pie");
}

/* Reads the option at `*index`, and moves that past its value. */
static bool parse_option(CcParser *parser, Strings words, size_t *index, Error *err) {
    const char *word = words.items[*index], *value;
    const CcFlag *flag = cc_find_flag(parser->arena, word, &value);
    if (!flag) {
        if (!is_host_option(parser->arena, word))
            LIST_PUSH(parser->arena, parser->unknown_options, word);
        add_host_word(parser, word);
        return true;
    }

    if (flag->arity != NO_VALUE && !value) {
        value = implied_value(word, words.items[*index + 1]);
        if (!value)
            value = words.items[++*index];
        if (!value)
            return fail(err, STATUS_BAD_INPUT, "%s needs a value", word);
    }
    return apply_flag(parser, flag, value, err);
}

static bool parse_words(CcParser *parser, Strings words, Error *err) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool ok = true;
        if (*word == '-')
            ok = parse_option(parser, words, &i, err);
        else if (*word == '@')
            ok = read_options_file(parser, word + 1, err);
        else /* -x counts wherever it stands, so files are classified later */
            LIST_PUSH(parser->arena, parser->invocation->inputs, (Input){INPUT_CUDA, word});

        if (!ok)
            return false;
    }
    return true;
}

static bool refuse_option(Arena *arena, const char *word, Error *err) {
    const char *nearest = cc_nearest_flag(arena, word);
    if (nearest)
        return fail(err, STATUS_BAD_INPUT, "unknown option '%s'; did you mean '%s'?", word, nearest);
    return fail(err, STATUS_BAD_INPUT, "unknown option '%s'; -Xcompiler passes one to the host's compiler", word);
}

/* `name` is a language of -x or a file's extension. */
static bool find_source_kind(Arena *arena, const char *name, InputKind *kind) {
    if (is_among(arena, name, "cu cuda"))
        *kind = INPUT_CUDA;
    else if (is_among(arena, name, "c++ cpp cc cxx C"))
        *kind = INPUT_CXX;
    else if (equal(name, "c"))
        *kind = INPUT_C;
    else
        return false;
    return true;
}

static bool classify_file(const CcParser *parser, Input *input, Error *err) {
    Arena *arena = parser->arena;
    const char *path = input->word, *extension = path_extension(path);
    if (!file_exists(path))
        return fail(err, STATUS_BAD_INPUT, "cannot find %s", path);

    if (is_among(arena, extension, ".o .obj .a .so") || strstr(path_name(path), ".so.") || ends_with(path, "_o")) {
        input->kind = INPUT_LINKED;
        return true;
    }

    if (parser->language)
        return find_source_kind(arena, parser->language, &input->kind) ||
               fail(err, STATUS_BAD_INPUT, "unknown language '%s'; expected cu, c or c++", parser->language);
    return (*extension && find_source_kind(arena, extension + 1, &input->kind)) ||
           fail(err, STATUS_BAD_INPUT, "cannot tell what %s holds; say so with -x cu, -x c or -x c++", path);
}

static bool classify_inputs(const CcParser *parser, Error *err) {
    Invocation *invocation = parser->invocation;
    size_t files = 0, sources = 0;
    LIST_EACH (input, invocation->inputs) {
        bool is_file = input->kind == INPUT_CUDA;
        if (is_file && !classify_file(parser, input, err))
            return false;
        if (invocation->output && same_file(input->word, invocation->output))
            return fail(err, STATUS_BAD_INPUT, "the output would overwrite the input %s", input->word);

        files += is_file;
        sources += input->kind != INPUT_LINKED;
    }

    Goal goal = invocation->goal;
    if (!files && goal != GOAL_VERSION)
        return fail(err, STATUS_BAD_INPUT, "no input files; see --help");
    if (invocation->output && sources > 1 && (goal == GOAL_OBJECTS || goal == GOAL_PTX))
        return fail(err, STATUS_BAD_INPUT, "-o names one file, but there are %zu sources to compile", sources);
    return true;
}

static bool names_openmp(const Invocation *invocation) {
    LIST_EACH (input, invocation->inputs)
        if (equal(input->word, "-lgomp"))
            return true;
    return strings_contain(invocation->link_options, "-fopenmp");
}

bool invocation_parse(Arena *arena, Strings words, Invocation *invocation, Error *err) {
    CcParser parser = {arena, invocation};
    *invocation = (Invocation){0};
    if (!parse_words(&parser, words, err))
        return false;
    if (parser.unknown_options.count && !invocation->forwards_unknown_options)
        return refuse_option(arena, parser.unknown_options.items[0], err);

    sort_host_words(&parser);
    invocation->uses_openmp = names_openmp(invocation);
    if (!invocation->cuda.clang)
        invocation->cuda.clang = clang_find_newer(arena, invocation->uses_openmp);

    /* Build systems ask so, and name a source that does not exist. */
    LIST_EACH (word, parser.host_words)
        if (is_among(arena, *word, "--version -dumpversion -dumpfullversion -dumpmachine"))
            invocation->goal = GOAL_HOST_VERSION;
    return invocation->goal == GOAL_HOST_VERSION || classify_inputs(&parser, err);
}
