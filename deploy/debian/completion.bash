# bash-completion loads this with the program's name.
complete -o default -C "$1" "$1"
