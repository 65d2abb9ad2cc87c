#!/bin/sh
# git-paw's stand-in for a git hook.
# It runs git-paw's guard, then the user's own hook. git-paw writes this file; changes to it are lost.
#
# Each agent has a folder that holds:
#   active/         the stand-ins, where core.hooksPath points
#   names           the stand-ins that there should be
#   source/mend     this script once more, where no installer writes
#   installed/      hooks that an installer wrote for this agent, which run where the user has none
#   installed-path  the core.hooksPath that an installer set for this agent
#   watches-refs    present if the user has a reference-transaction hook
#   watches-index   present if the user has a post-index-change hook
#   equipped        as old as the last check that the worktree's helpers are git-paw's
name=${0##*/}
folder=${0%/*/*}
own=refs/heads/$GIT_PAW_BRANCH
shared_stash="all worktrees share this stash. Run \"\$GIT_PAW_GIT\" stash instead, and likewise to list or pop"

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
    [ "$GIT_PAW_MAY_PUSH" != anything ] || return 0
    [ -n "$GIT_PAW_MAY_PUSH" ] || refuse "agents do not push in a supervised session; the supervisor lands your branch"
    while read -r _ new ref old; do
        [ -n "$ref" ] || continue
        [ "$ref" = "$own" ] || refuse "you may push only your own branch, $GIT_PAW_BRANCH"
        case $new in *[!0]*) ;; *) refuse "you may not delete $GIT_PAW_BRANCH on the remote" ;; esac
        case $old in
        *[!0]*) git merge-base --is-ancestor "$old" "$new" 2>/dev/null || guard_rewrite "$old" "$new" ;;
        esac
    done
}

# A lease alone is no guard, since git-paw fetches in the background. $1 is the remote's commit, and $2 the new one.
guard_rewrite() {
    read_git_command
    case $command in
    *" --force-with-lease"*) ;;
    *) refuse "you may not force-push without --force-with-lease" ;;
    esac
    theirs="the remote has commits that someone else added; fetch and merge them, then push"
    git rev-list --walk-reflogs "$own" -- | grep -qxF "$1" || refuse "$theirs"
    identity=$(git var GIT_COMMITTER_IDENT)
    email=${identity##*<}
    committers=$(git log --left-only --cherry-pick --no-merges --no-show-signature --format=%ce "$1...$2" --) || exit 1
    if [ -n "$committers" ] && printf '%s\n' "$committers" | grep -qvxF "${email%%>*}"; then
        refuse "$theirs"
    fi
}

# Sets `command` to the words of the git that runs this hook, each followed by a space.
read_git_command() {
    if [ -r "/proc/$PPID/cmdline" ]; then
        command=$(tr '\0' ' ' <"/proc/$PPID/cmdline")
    else
        command="$(ps -ww -o args= -p "$PPID") "
    fi
}

# For a shell that has reset PATH, and so goes past git-paw's wrapper. Tools that stash by `git stash store` or
# with a message find their own entry again, so they may go on. $1 is the new entry.
guard_stash() {
    [ -z "$GIT_PAW_STASHING" ] || return 0
    read_git_command
    case $command in
    *" stash store "*) return 0 ;;
    *" stash clear ") refuse "$shared_stash" ;;
    *" stash " | *" stash -"* | *" stash push "* | *" stash save "*) ;;
    *) return 0 ;;
    esac
    case $(git log -1 --no-show-signature --format=%s "$1" -- 2>/dev/null) in
    "WIP on "*) refuse "$shared_stash" ;;
    esac
}

# Sets `entry` to the entry of the shared stash that the git which runs this hook is about to apply. Fails if none.
find_applied_entry() {
    if [ -r "/proc/$PPID/cmdline" ]; then
        read -r squeezed <"/proc/$PPID/cmdline" # starts no program, unlike what follows
        case $squeezed in '' | *stash*) ;; *) return 1 ;; esac
        command=$(tr '\0 ' ' _' <"/proc/$PPID/cmdline")
    else
        read_git_command
    fi
    # shellcheck disable=SC2086
    set -f && set -- $command && set +f && shift
    while [ $# -gt 2 ] && [ "$1" != stash ]; do
        case $1 in
        -C | -c | --git-dir | --work-tree | --namespace | --config-env) shift 2 ;;
        -*) shift ;;
        *) return 1 ;;
        esac
    done
    case "$1 $2" in
    'stash pop' | 'stash apply') shift 2 ;;
    'stash branch') shift 3 ;;
    *) return 1 ;;
    esac
    entry=0
    for word; do
        case $word in -*) ;; *) entry=$word ;; esac
    done
    case $entry in
    [0-9] | [0-9][0-9] | [0-9][0-9][0-9]) entry="refs/stash@{$entry}" ;;
    stash | 'stash@{'* | refs/stash*) ;;
    *) return 1 ;;
    esac
}

# No hook can refuse `git stash pop`. But git writes the index before it changes a file, so it is ended then,
# unless the entry was made on this worktree's branch.
guard_pop() {
    find_applied_entry || return 0
    branch=$(git symbolic-ref --quiet --short HEAD) || branch='(no branch)'
    case $(git log -1 --no-show-signature --format=%s "$entry" -- 2>/dev/null) in
    "On $branch: "* | "WIP on $branch: "* | "On $GIT_PAW_BRANCH: "* | "WIP on $GIT_PAW_BRANCH: "*) return 0 ;;
    esac
    printf 'git-paw: %s\n' "that entry is someone else's: $shared_stash" >&2
    kill "$PPID"
    exit 1
}

is_stand_in() {
    { read -r _ && read -r second; } <"$1" && [ "$second" = "# git-paw's stand-in for a git hook." ]
}

# Moves what an installer wrote among the stand-ins to installed/, and puts the stand-ins back.
mend() {
    [ -w "$folder/active" ] || return 0
    read -r wanted <"$folder/names"
    for path in "$folder"/active/*; do
        if [ -f "$path" ] && ! is_stand_in "$path"; then
            mkdir -p "$folder/installed"
            mv -f "$path" "$folder/installed/"
            wanted="$wanted ${path##*/}"
        fi
    done
    for one in $wanted; do
        [ -f "$folder/active/$one" ] || cp "$folder/source/mend" "$folder/active/$one"
    done
}

# git may just have put the repository's own helper scripts or briefing in the place of git-paw's.
renew_helpers() {
    [ -z "$GIT_PAW_SANDBOX" ] || return 0 # there they are read-only
    files=$GIT_PAW_WORKTREE/.git-paw
    newer=$(find "$files/scripts" "$files/AGENTS.local.md" -newer "$folder/equipped" 2>&1)
    [ -n "$newer" ] || return 0
    # In the middle of a rebase, git would stumble over the change.
    [ "$name" = post-rewrite ] || [ ! -d "$(git rev-parse --git-path rebase-merge)" ] || return 0
    "${GIT_PAW_HOOK%/*}/git-paw" __renew </dev/null
}

# Sets `hook` to the user's hook of this name, else to one that was installed for this agent.
find_hook() {
    hook=$(git rev-parse --git-path "hooks/$name") || exit 1
    if ! is_runnable "$hook" && [ -s "$folder/installed-path" ]; then
        read -r hook <"$folder/installed-path"
        hook=$hook/$name
    fi
    is_runnable "$hook" || hook=$folder/installed/$name
    is_runnable "$hook"
}

is_runnable() {
    [ -f "$1" ] && [ -x "$1" ] && [ "$1" != "$0" ]
}

# git runs this one for every change to a ref. A stash is always alone in its transaction.
if [ "$name" = reference-transaction ]; then
    read -r old new ref
    if [ "$1 $ref" = "prepared refs/stash" ]; then
        guard_stash "$new"
    fi
    [ -f "$folder/watches-refs" ] || [ -f "$folder/installed/$name" ] || exit 0
    updates=$([ -z "$ref" ] || printf '%s %s %s\n' "$old" "$new" "$ref" && cat)
elif [ "$name" = post-index-change ]; then
    guard_pop
    [ -f "$folder/watches-index" ] || [ -f "$folder/installed/$name" ] || exit 0
else
    mend
fi

case $name in
mend) exit 0 ;;
pre-commit) guard_commit ;;
post-checkout | post-commit | post-merge | post-rewrite) renew_helpers ;;
pre-push)
    updates=$(cat)
    printf '%s\n' "$updates" | guard_push || exit 1
    ;;
esac

# Switch off the setting that led git here, so that the user's hook and all that it runs see their own config.
export "GIT_CONFIG_KEY_$GIT_PAW_CONFIG_ENTRY=paw.unused"
find_hook || exit 0
# git has put its own folder first, which would take a hook's `git stash` past the wrapper.
[ -z "$GIT_PAW_GIT" ] || PATH=${GIT_PAW_GIT%/*}:$PATH
case $name in
pre-push | reference-transaction) { [ -z "$updates" ] || printf '%s\n' "$updates"; } | "$hook" "$@" ;;
*) exec "$hook" "$@" ;;
esac
