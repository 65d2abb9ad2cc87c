# shellcheck shell=sh
# Carries a helper's arguments to the git-paw broker and prints its reply. All the logic is on that side.
# git-paw writes this file; changes to it are lost.
#
# A call is an id, the script's name, the number of arguments, the arguments and standard input, with
# NUL between them. It goes to curl on a pipe, and the URL in a file, so neither shows in a process list.

paw_input=
paw_checkout=${GIT_PAW_WORKTREE:-${paw_scripts:?}/../..}
paw_config=${GIT_PAW_AGENT_DIR:-$paw_checkout/.git-paw}/broker.curl
paw_spool=$paw_checkout/.git-paw/spool
{ read -r paw_id </proc/sys/kernel/random/uuid; } 2>/dev/null || paw_id=$(uuidgen)

paw_read_input() {
    paw_input=$(cat && echo .)
    paw_input=${paw_input%.}
}

paw_encode() {
    printf '%s\0' "$paw_id" "${0##*/}" "$#" "$@" && printf '%s' "$paw_input"
}

# Sets paw_reply to the body followed by the HTTP status. Fails if the broker cannot be reached.
paw_post() {
    [ -f "$paw_config" ] && paw_reply=$(paw_encode "$@" | curl -q -s -g -K "$paw_config" --noproxy '*' \
        --connect-timeout 2 --max-time "${paw_patience:-900}" -H Expect: -w '%{http_code}' --data-binary @- 2>/dev/null)
}

# Leaves the call in the spool, under the name in $1.
paw_leave() {
    paw_name=$1
    shift
    (umask 077 && set -C && mkdir -p "$paw_spool" && paw_encode "$@" >"$paw_spool/$paw_id.part") &&
        mv -f "$paw_spool/$paw_id.part" "$paw_spool/$paw_name"
}

# For a broker that is restarting, or a sandbox that blocks sockets: the reply comes back as a file.
paw_leave_and_wait() {
    paw_file=$paw_spool/$paw_id
    mkdir -p "$paw_spool" && : >"$paw_file.waiting" && paw_leave "$paw_id.call" "$@" || exit 1
    paw_tries=0
    while [ ! -f "$paw_file.reply" ] && [ -f "$paw_config" ] && [ $((paw_tries += 1)) -le 150 ]; do sleep 0.05; done
    rm -f "$paw_file.waiting"
    [ -f "$paw_file.reply" ] && paw_reply=$(cat "$paw_file.reply") && rm -f "$paw_file.reply"
}

paw_finish() {
    case $paw_reply in
    *200) printf '%s' "${paw_reply%???}" && exit 0 ;;
    *400) paw_status=2 ;;
    *502) paw_status=3 ;;
    *424) paw_status=5 ;;
    *422) paw_status=6 ;;
    *) paw_status=1 ;;
    esac
    printf '%s' "${paw_reply%???}" >&2
    exit "$paw_status"
}

# $1 is "publish" for a call that can wait for a broker, or "ask" for one that needs its answer now.
paw_call() {
    paw_kind=$1
    shift
    paw_post "$@" && paw_finish
    if [ -f "$paw_config" ]; then
        paw_leave_and_wait "$@" && paw_finish
        [ "$paw_kind" = publish ] || rm -f "$paw_spool/$paw_id.call"
    elif [ "$paw_kind" = publish ] && [ -L "$paw_checkout/.git-paw/broker.curl" ]; then
        paw_leave "$paw_id.call" "$@" || exit 1
    else
        paw_kind=ask
    fi
    if [ "$paw_kind" = publish ]; then
        echo "${0##*/}: the broker is not answering; this call is queued and will reach it when it is back" >&2
        exit 0
    fi
    paw_program=${GIT_PAW_HOOK:+${GIT_PAW_HOOK%/*}/}git-paw
    if [ -n "$GIT_PAW_SANDBOX" ] || ! command -v "$paw_program" >/dev/null; then
        echo "${0##*/}: no broker is running, and git-paw cannot be run from here" >&2
        exit 3
    fi
    paw_encode "$@" | (cd "$paw_checkout" && exec "$paw_program" __call)
    exit
}
