#!/bin/sh
# git-paw: this script, then a zip archive. It sets no variable, because agents inherit its environment.

# The usual way: a line left by the first run starts the unpacked copy with the Python found then.
case ${XDG_CACHE_HOME:-} in
/*) set -- "$XDG_CACHE_HOME/git-paw/@KEY@/launch" "$@" ;;
*) set -- "${HOME:-}/.cache/git-paw/@KEY@/launch" "$@" ;;
esac
if [ -r "$1" ]; then
    # shellcheck source=/dev/null
    . "$1"
fi
shift

# The archive answers --probe-python with the real interpreter behind a shim, or with why it is unfit.
find_python() (
    refusals=
    try() {
        [ -x "$1" ] || return 0
        if answer=$("$1" -I -S -- "$archive" --probe-python 2>/dev/null </dev/null); then
            [ -x "$answer" ] && printf '%s\n' "$answer" && exit 0
        elif [ -n "$answer" ]; then
            refusals="$refusals
  $1: $answer"
        fi
    }
    archive=$1
    rest=${PATH:-}:
    while [ -n "$rest" ]; do
        folder=${rest%%:*}
        rest=${rest#*:}
        case $folder in /*) ;; *) continue ;; esac # a relative entry would run a repository's own file
        for python in "$folder"/python3 "$folder"/python3.[1-9][0-9] "$folder"/python; do
            try "$python"
        done
    done
    # A repository's .python-version can point every pyenv shim at an old Python.
    for python in "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/*/bin/python3; do
        try "$python"
    done
    printf '%s\n' "error: git-paw needs Python 3.11 or later, and found none on PATH that it can use.$refusals" \
        "Install one (apt install python3, dnf install python3, brew install python) and run this again." >&2
    exit 1
)

set -- "$(find_python "$0")" -I -S -- "$0" "$@"
[ -n "$1" ] || exit 1
exec "$@"
