#!/bin/sh
# Stands in for each git hook in an agent's worktree: git-paw's guard first, then the user's own hook.
# git-paw writes this file; changes to it are lost.
name=${0##*/}
own=refs/heads/$GIT_PAW_BRANCH

refuse() {
    printf 'git-paw: %s\n' "$1" >&2
    exit 1
}

guard_commit() {
    if [ -n "$GIT_PAW_STRICT_BRANCH" ] && on=$(git symbolic-ref -q HEAD) && [ "$on" != "$own" ]; then
        refuse "this worktree belongs to $GIT_PAW_BRANCH but is on ${on#refs/heads/}; switch back, then commit"
    fi
}

guard_push() {
    [ -n "$GIT_PAW_MAY_PUSH" ] || refuse "agents do not push in a supervised session; the supervisor lands your branch"
    while read -r _ new ref old; do
        [ -n "$ref" ] || continue
        [ "$ref" = "$own" ] || refuse "you may push only your own branch, $GIT_PAW_BRANCH"
        case $new in *[!0]*) ;; *) refuse "you may not delete $GIT_PAW_BRANCH on the remote" ;; esac
        case $old in
        *[!0]*) git merge-base --is-ancestor "$old" "$new" 2>/dev/null || refuse "you may not force-push" ;;
        esac
    done
}

case $name in
pre-commit) guard_commit ;;
pre-push)
    updates=$(cat)
    printf '%s\n' "$updates" | guard_push || exit 1
    ;;
esac

# Switch off the setting that led git here, so that the user's hook and all that it runs see their own config.
export "GIT_CONFIG_KEY_$GIT_PAW_CONFIG_ENTRY=paw.unused"
hook=$(git rev-parse --git-path "hooks/$name") || exit 1
[ -f "$hook" ] && [ -x "$hook" ] && [ "$hook" != "$0" ] || exit 0
if [ "$name" = pre-push ]; then
    { [ -z "$updates" ] || printf '%s\n' "$updates"; } | "$hook" "$@"
else
    exec "$hook" "$@"
fi
