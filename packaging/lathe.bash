# Completion for lathe and its second names. The candidates come from the program's own option tables.
_lathe() {
    local line=${COMP_LINE:0:COMP_POINT} closer split words program
    # xargs removes quotes as the shell does, and runs nothing that is in them. The x keeps an empty last word.
    for closer in '' "'" '"'; do
        split=$(xargs printf '%s\n' <<<"${line}x$closer" 2>/dev/null) && break
    done
    mapfile -t words <<<"${split%x}"
    program=$(realpath "$(command -v "${words[0]/#\~/$HOME}")" 2>/dev/null)
    mapfile -t COMPREPLY < <("$program" complete "${words[@]}" 2>/dev/null)
    # Bash replaces only $2, which starts after the word's last = or :.
    local kept=${words[-1]%"$2"}
    [[ $kept != *[=:] ]] || COMPREPLY=("${COMPREPLY[@]#"$kept"}")
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace
    else
        compopt -o filenames # quotes a template's brackets
    fi
}
complete -o default -F _lathe lathe kernel-runner gemm reduce cocl kff logga
