#compdef jostle
# Completion of jostle for zsh. Subcommands, options and injectors are asked of the command itself.

local jostle=$words[1] separator=$words[(i)--]
local -a choices

if (( CURRENT == 2 )); then
    choices=(${(f)"$($jostle --help | sed -n 's/^  \([a-z]\+\)   *\(.*\)/\1:\2/p')"})
    _describe command choices
elif (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
else
    case $words[CURRENT-1] in
    --inject | --no-inject) compadd all $($jostle injectors | grep -o '^[a-z][a-z-]*') ;;
    --mode) compadd controlled free ;;
    --format) compadd $($jostle report --help | sed -n 's/.*One of \(.*\) (.*/\1/p' | tr -d ,) ;;
    --env) _parameters -g '*export*' ;;
    *)
        if [[ $PREFIX == -* ]]; then
            choices=(${(f)"$($jostle $words[2] --help 2>/dev/null |
                sed -n 's/^  \(-., \)\?\(--[a-z-]\+\)[^ ]* *\(.*\)/\2:\3/p')"})
            _describe option choices
        else
            _files
        fi
        ;;
    esac
fi
