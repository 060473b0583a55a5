# Completion for lathe and its second names. The candidates come from the program's own option tables.
_lathe() {
    local words line=${COMP_LINE:0:COMP_POINT} candidate
    read -r -a words <<<"${line//[\'\"]/}"
    [[ $line != *' ' ]] || words+=('')
    local program
    program=$(realpath "$(command -v "${words[0]}")")
    COMPREPLY=()
    while IFS= read -r candidate; do
        printf -v candidate %q "$candidate"
        COMPREPLY+=("$candidate")
    done < <("$program" complete "${words[@]}" 2>/dev/null)
    [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}
complete -o default -F _lathe lathe kernel-runner gemm reduce kff logga
