# Completion of jostle for bash. Subcommands, options and injectors are asked of the command itself.
# shellcheck shell=bash

_jostle_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_jostle() {
    local jostle=${COMP_WORDS[0]} previous=${COMP_WORDS[COMP_CWORD - 1]} index
    COMPREPLY=()
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 == COMP_CWORD)) && _jostle_offer -c
            return 0
        fi
    done
    if ((COMP_CWORD == 1)); then
        _jostle_offer -W "--help --version $("$jostle" --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p')"
        return 0
    fi
    case $previous in
    --inject | --no-inject) _jostle_offer -W "all $("$jostle" injectors | grep -o '^[a-z][a-z-]*')" ;;
    --mode) _jostle_offer -W "controlled free" ;;
    --format) _jostle_offer -W "$("$jostle" report --help | sed -n 's/.*One of \(.*\) (.*/\1/p' | tr -d ,)" ;;
    --env) _jostle_offer -e ;;
    *)
        if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
            _jostle_offer -W "$("$jostle" "${COMP_WORDS[1]}" --help 2>/dev/null |
                sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')"
        fi
        ;;
    esac
}

complete -o default -F _jostle jostle
