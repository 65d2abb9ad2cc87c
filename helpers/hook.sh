#!/bin/sh
# Run by an AI CLI's lifecycle hooks, with a verb from its profile and the CLI's JSON on standard input.
# git-paw writes this file; changes to it are lost.
case $0 in */*) paw_scripts=${0%/*} ;; *) paw_scripts=. ;; esac
# shellcheck source=helpers/_paw_common.sh
. "$paw_scripts/_paw_common.sh"

[ -n "$GIT_PAW_LAUNCH" ] || exit 0
set -- "$1" "$GIT_PAW_LAUNCH"
paw_input=$(cat)

case $1 in
guard) # Only exit status 2 blocks an edit, so every failure has to end in that.
    paw_patience=5
    paw_post "$@" && case $paw_reply in *200) paw_finish ;; esac
    if [ -n "$GIT_PAW_SANDBOX" ]; then # where the spool is the only other way to ask
        (paw_leave_and_wait "$@" && paw_finish) && exit 0
        rm -f "$paw_spool/$paw_id.call"
        echo "git-paw cannot judge this edit without its broker, so it is blocked" >&2
        exit 2
    fi
    printf '%s' "$paw_input" | "$paw_scripts/git-paw" __guard || exit 2
    ;;
wait) # In the background. Claude Code starts a turn when this exits with 2 and text on standard error.
    paw_input=
    while kill -0 "$PPID" 2>/dev/null; do
        if ! paw_post "$@"; then
            sleep 1
        elif [ "$paw_reply" != 200 ]; then
            case $paw_reply in *200) printf '%s' "${paw_reply%???}" >&2 && exit 2 ;; esac
            break
        fi
    done
    ;;
*) # A report never fails the CLI's turn. Of those that cannot be sent, the last of each kind is enough.
    paw_patience=5
    if paw_post "$@"; then
        case $paw_reply in *200) paw_finish ;; esac
    else
        paw_leave "$1.hook" "$@" 2>/dev/null
    fi
    ;;
esac
exit 0
