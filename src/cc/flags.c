#include "cc/flags.h"

#include <string.h>

#include "cc/invocation.h"

#define SWITCH(member) NO_VALUE, SET_SWITCH, NULL, offsetof(Invocation, member)

static const CcFlag flags[] = {
    {"-c --compile -dw --device-w", NO_VALUE, SET_GOAL, NULL, GOAL_OBJECTS},
    {"-dc --device-c", NO_VALUE, COMPILE_RELOCATABLE},
    {"-dlink --device-link", NO_VALUE, SET_GOAL, NULL, GOAL_DEVICE_LINK},
    {"-lib --lib", NO_VALUE, SET_GOAL, NULL, GOAL_ARCHIVE},
    {"-link --link", NO_VALUE, SET_GOAL, NULL, GOAL_LINK},
    {"-ptx --ptx -cubin --cubin -fatbin --fatbin", NO_VALUE, SET_GOAL, NULL, GOAL_PTX},
    {"-E --preprocess", NO_VALUE, SET_GOAL, NULL, GOAL_PREPROCESS},
    {"-M -MM --generate-dependencies --generate-nonsystem-dependencies", NO_VALUE, SET_GOAL, NULL, GOAL_DEPENDENCIES},
    {"-V --version", NO_VALUE, SET_GOAL, NULL, GOAL_VERSION},
    {"-o --output-file", JOINED_VALUE, SET_OUTPUT},
    {"-odir --output-directory", VALUE, SET_OUTPUT_DIRECTORY},
    {"-x --x", VALUE, SET_LANGUAGE},
    {"-std --std", VALUE, SET_STANDARD},
    {"-arch --gpu-architecture -gencode --generate-code", VALUE, SET_ARCH},
    {"-ccbin --compiler-bindir", VALUE, SET_HOST_COMPILER},
    {"--clang-home", VALUE, SET_CLANG_HOME},
    {"-MF --dependency-output", JOINED_VALUE, SET_RULE_PATH},
    {"-MT -MQ --dependency-target-name", JOINED_VALUE, SET_RULE_TARGET},
    {"-MD -MMD --generate-dependencies-with-compile --generate-nonsystem-dependencies-with-compile",
     SWITCH(writes_rule)},
    {"-MP --generate-dependency-targets", SWITCH(adds_phony_rules)},
    {"-keep --keep -save-temps --save-temps", NO_VALUE, SET_TEMPS},
    {"-keep-dir --keep-dir", VALUE, SET_TEMPS},
    {"-fmad --fmad", VALUE, SET_CONTRACTION},
    {"-ftz --ftz", VALUE, SET_FLUSHING},
    {"-rdc --relocatable-device-code", VALUE, SET_RELOCATABLE},
    {"-Ofc --Ofast-compile", VALUE, SET_FAST_COMPILE},
    {"-use_fast_math --use_fast_math", SWITCH(cuda.fast_math)},
    {"-v --verbose", SWITCH(is_verbose)},
    {"-w --disable-warnings", SWITCH(is_quiet)},
    {"-forward-unknown-to-host-compiler --forward-unknown-to-host-compiler -forward-unknown-to-host-linker "
     "--forward-unknown-to-host-linker -forward-unknown-opts --forward-unknown-opts",
     SWITCH(forwards_unknown_options)},
    {"-run --run", SWITCH(runs_program)},
    {"-run-args --run-args", VALUE, ADD_RUN_ARGUMENTS},
    {"-D --define-macro", JOINED_VALUE, DEFINE_MACROS},
    {"-U --undefine-macro", JOINED_VALUE, PASS_TO_BOTH, "-U"},
    {"-I --include-path", JOINED_VALUE, PASS_TO_BOTH, "-I"},
    {"-isystem --system-include", JOINED_VALUE, PASS_TO_BOTH, "-isystem"},
    {"-iquote", JOINED_VALUE, PASS_TO_BOTH, "-iquote"},
    {"-include --pre-include", VALUE, PASS_TO_BOTH, "-include"},
    {"-O --optimize", JOINED_VALUE, PASS_TO_HOST, "-O"},
    {"-g --debug -G --device-debug", NO_VALUE, PASS_TO_HOST, "-g"},
    {"-pg --profile", NO_VALUE, PASS_TO_HOST_LIST, "-pg"},
    {"-shared --shared", NO_VALUE, PASS_TO_HOST_LIST, "-shared"},
    {"-Xcompiler --compiler-options", VALUE, PASS_TO_HOST_LIST},
    {"-Xlinker --linker-options", VALUE, PASS_TO_LINKER},
    {"-L --library-path", JOINED_VALUE, ADD_LIBRARY_PATH},
    {"-l --library", JOINED_VALUE, ADD_LIBRARY},
    {"-optf --options-file", VALUE, READ_OPTIONS},
    /* These steer NVIDIA's own tools, or ask for what is always so. Division and square roots are always exact. */
    {"-code --gpu-code -Xptxas --ptxas-options -Xnvlink --nvlink-options -Xcudafe -Xfatbin -Xcicc -maxrregcount "
     "--maxrregcount -cudart --cudart -cudadevrt --cudadevrt -default-stream --default-stream -prec-div "
     "--prec-div -prec-sqrt --prec-sqrt --machine --threads -diag-suppress --diag-suppress -diag-warn --diag-warn "
     "-diag-error --diag-error -Werror --Werror -dopt --dopt -split-compile --split-compile -compress-mode "
     "--compress-mode -static-global-template-stub --static-global-template-stub "
     "-device-entity-has-hidden-visibility --device-entity-has-hidden-visibility -target-dir --target-directory "
     "-ftemplate-backtrace-limit --ftemplate-backtrace-limit --devicell-opt --cocl-bin --cocl-lib --cocl-include",
     VALUE, IGNORE},
    {"-t", JOINED_VALUE, IGNORE},
    {"-m64 --m64 -lineinfo --generate-line-info -extended-lambda --extended-lambda -expt-extended-lambda "
     "--expt-extended-lambda -expt-relaxed-constexpr --expt-relaxed-constexpr -restrict --restrict -res-usage "
     "--resource-usage -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -allow-unsupported-compiler "
     "--allow-unsupported-compiler -src-in-ptx --source-in-ptx -extra-device-vectorization "
     "--extra-device-vectorization -dlto --dlink-time-opt -display-error-number --display-error-number -err-no "
     "--Wno-deprecated-declarations -Wext-lambda-captures-this --Wext-lambda-captures-this --Wreorder "
     "-Wdefault-stream-launch --Wdefault-stream-launch -no-compress --no-compress -ewp --extensible-whole-program",
     NO_VALUE, IGNORE},
};

/* Whether a word that starts with one of the flag's names means that flag. */
static bool accepts_rest(const CcFlag *flag, const char *name, const char *rest) {
    if (!*rest)
        return true;
    if (flag->arity == JOINED_VALUE && !starts_with(name, "--"))
        return true;
    return flag->arity != NO_VALUE && *rest == '=';
}

const CcFlag *cc_find_flag(Arena *arena, const char *word, const char **value) {
    const CcFlag *best = NULL;
    size_t best_length = 0;
    for (const CcFlag *flag = flags; flag < flags + COUNT(flags); flag++) {
        Strings names = split(arena, flag->names, ' ');
        LIST_EACH (name, names) {
            size_t length = strlen(*name);
            if (length >= best_length && starts_with(word, *name) && accepts_rest(flag, *name, word + length)) {
                best = flag;
                best_length = length;
            }
        }
    }

    const char *rest = word + best_length;
    *value = best && *rest ? rest + (*rest == '=') : NULL;
    return best;
}

const char *cc_nearest_flag(Arena *arena, const char *word) {
    Strings names = {0};
    for (size_t i = 0; i < COUNT(flags); i++)
        strings_add_all(arena, &names, split(arena, flags[i].names, ' '));
    return nearest_name(word, names);
}
