#!/bin/sh
# Stands before git on an agent's PATH, and gives the agent's worktree a stash that nobody else sees.
# git-paw writes this file; changes to it are lost.
own=refs/worktree/stash

real=
remaining=$PATH:
while [ -n "$remaining" ]; do
    folder=${remaining%%:*}
    remaining=${remaining#*:}
    case $folder in */git-paw-bin) continue ;; esac
    if [ -f "$folder/git" ] && [ -x "$folder/git" ]; then
        real=$folder/git
        break
    fi
done
[ -n "$real" ] || { echo "git: command not found" >&2 && exit 127; }
hooks=$GIT_PAW_AGENT_DIR/git-hooks
# A hook installer may have just replaced the guard on pushes.
case $1 in push) [ ! -x "$hooks/source/mend" ] || "$hooks/source/mend" ;; esac
# An alias may stand for a stash command. The commonest commands, which no alias can replace, skip the look-up.
case $1 in
'' | -* | add | branch | cat-file | checkout | commit | config | diff | log | ls-files | rev-parse | show | stash | status) ;;
*)
    meaning=$("$real" config --get "alias.$1" 2>/dev/null)
    case $meaning in
    stash | 'stash '* | '!git stash' | '!git stash '*)
        # With these, a shell would read more into it than words.
        case $meaning in *[\(\;\&\|\<\>\$\`]*) ;; *) shift && eval "set -- ${meaning#!git } \"\$@\"" ;; esac
        ;;
    esac
    ;;
esac
case $* in *stash* | *config*[Hh]ooks[Pp]ath*) ;; *) exec "$real" "$@" ;; esac

# Split off git's own options, as in `git -C app stash`. `run` passes them on.
options=
remember() {
    options="$options '$(printf '%s\n' "$1" | sed "s/'/'\\\\''/g")'"
}
run() {
    eval "\"\$real\" $options \"\$@\""
}
while [ $# -gt 1 ]; do
    case $1 in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env) remember "$1" && remember "$2" && shift 2 ;;
    -*) remember "$1" && shift ;;
    *) break ;;
    esac
done
if [ "$(run rev-parse --show-toplevel 2>/dev/null)" != "${GIT_PAW_WORKTREE:-none}" ]; then
    run "$@"
    exit
fi

# All worktrees share the repository's config, so the core.hooksPath that an installer such as husky sets or
# unsets is kept for this agent alone. Fails for any other use of `git config`.
keep_hooks_path() {
    key='' value='' unsetting=''
    for word; do
        case $word in
        --local | --add | --replace-all | --all | set) ;;
        --unset | --unset-all | unset) unsetting=1 ;;
        [Cc]ore.[Hh]ooks[Pp]ath) key=$word ;;
        -*) return 1 ;;
        *) if [ -n "$key" ]; then value=$word; else return 1; fi ;;
        esac
    done
    [ -n "$key" ] && [ -n "$value$unsetting" ] && [ -w "$hooks" ] || return 1
    printf '%s' "$value" >"$hooks/installed-path"
}
if [ "$1" = config ] && (shift && keep_hooks_path "$@"); then
    exit 0
fi

# gc drops old entries from every reflog but the shared stash's, so ours are dated far ahead.
keep() {
    (export GIT_COMMITTER_DATE='4070908800 +0000' && run update-ref --create-reflog -m "$2" "$own" "$1")
}

drop() {
    run reflog delete --updateref --rewrite "$1" || return
    [ -n "$(run log -g -1 --format=%H "$own" -- 2>/dev/null)" ] || run update-ref -d "$own"
}

shared_entries() {
    run log -g --no-show-signature --format="$1" refs/stash -- 2>/dev/null
}

# Moves one commit from the shared stash to ours.
take_over() {
    shared_entries '%H %gs' | awk -v id="$1" '$1 == id { print NR - 1, substr($0, length(id) + 2); exit }' | {
        read -r position message || exit 0
        keep "$1" "$message" && run stash drop --quiet "refs/stash@{$position}"
    }
}

# One agent at a time passes through the shared stash. The lock names its holder, in case that dies.
lock_shared() {
    lock=$(run rev-parse --path-format=absolute --git-common-dir)/git-paw-stash.lock
    tries=0
    until ln -s "$$" "$lock" 2>/dev/null; do
        [ -w "${lock%/*}" ] || return 0 # in a sandbox, where git will say that it cannot stash
        if [ $((tries += 1)) -gt 1200 ]; then
            echo "git-paw: another agent's stash is still under way; if not, delete $lock" >&2
            exit 1
        fi
        if holder=$(readlink "$lock") && ! kill -0 "$holder" 2>/dev/null && [ "$(readlink "$lock")" = "$holder" ]; then
            rm -f "$lock"
        fi
        sleep 0.05
    done
    trap 'rm -f "$lock"' EXIT
}

# git itself puts an autostash on the shared stash when it does not apply, and says to pop it.
take_over_autostashes() {
    subject="On $(run symbolic-ref --quiet --short HEAD): autostash"
    for id in $(shared_entries '%H %s' | subject=$subject awk 'substr($0, length($1) + 2) == ENVIRON["subject"] { print $1 }'); do
        (lock_shared && take_over "$id")
    done
}

# Runs a command that adds an entry, and takes that entry over.
add_entry() {
    lock_shared
    before=$(shared_entries %H)
    export GIT_PAW_STASHING=1
    run stash "$@"
    status=$?
    # The person takes no lock, and may have pushed or popped meanwhile. An entry's subject names its branch.
    branch=$(run symbolic-ref --quiet --short HEAD) || branch='(no branch)'
    for id in $(shared_entries %H); do
        case $before in *"$id"*) continue ;; esac
        case $1:$(run log -1 --no-show-signature --format=%s "$id" --) in
        store:* | import:* | *"n $branch: "* | *"n ${branch##*/}: "*) take_over "$id" || exit ;;
        esac
    done
    exit "$status"
}

# Runs apply, pop, drop, show or branch on one of our entries: the one named, or the newest.
use_entry() {
    action=$1
    shift
    entry='' quiet='' branch=''
    for word; do
        shift
        case $word in
        -q | --quiet) quiet=1 && set -- "$@" "$word" ;;
        -*) set -- "$@" "$word" ;;
        *) if [ "$action" = branch ] && [ -z "$branch" ]; then branch=$word; else entry=$word; fi ;;
        esac
    done
    case $entry in
    '' | stash | "$own") entry="$own@{0}" ;;
    [0-9] | [0-9][0-9] | [0-9][0-9][0-9]) entry="$own@{$entry}" ;;
    esac
    if ! id=$(run rev-parse --quiet --verify "$entry"); then
        echo "No stash entries found." >&2
        exit 1
    fi
    case $action in
    apply | pop) run stash apply "$@" "$id" ;;
    show) run stash show "$@" "$id" ;;
    branch) run stash branch "$branch" "$id" ;;
    esac || {
        status=$?
        [ "$action" != pop ] || echo "The stash entry is kept in case you need it again."
        exit "$status"
    }
    case $action:$entry in
    apply:* | show:*) ;;
    *:"$own@{"*) drop "$entry" && { [ -n "$quiet" ] || echo "Dropped stash${entry#"$own"} ($id)"; } ;;
    branch:*) ;;
    *) echo "error: '$entry' is not a stash reference" >&2 && exit 1 ;;
    esac
}

# Says whether the bare word `stash` stands for our newest entry, and not for a branch, a file or a new name.
means_newest_entry() {
    case $previous in -b | -B | -c | -C | --orphan) return 1 ;; esac
    [ ! -e stash ] && ! run show-ref --quiet --heads --tags stash && run show-ref --quiet --verify "$own"
}

# Point names such as stash@{1} at our ref, in the commands that take revisions. To others they are text, and so
# are those after `--` or -m.
verb=$1
shift
case $verb in
stash | show | diff | difftool | diff-tree | log | reflog | rev-parse | rev-list | cat-file | ls-tree) literal= ;;
checkout | restore | switch | reset | merge | cherry-pick | branch | tag | archive) literal= ;;
*) literal=1 ;;
esac
previous=
for word; do
    shift
    given=$word
    case $literal:$previous:$word in
    1:* | :-m:* | :--message:* | :--grep:* | :-[SG]:*) ;;
    *)
        case $word in
        --) literal=1 ;;
        'stash@{'* | 'refs/stash@{'*) word="$own@${word#*@}" ;;
        refs/stash) word=$own ;;
        --source=stash | '--source=stash'[@^]*) word=--source=$own${word#*stash} ;;
        stash | stash[:^~]*)
            case $verb in stash | branch | tag | switch) ;; *) ! means_newest_entry || word=$own${word#stash} ;; esac
            ;;
        esac
        ;;
    esac
    previous=$given
    set -- "$@" "$word"
done
if [ "$verb" != stash ]; then
    run "$verb" "$@"
    exit
fi

take_over_autostashes
case $1 in
-h | --help | create | export) run stash "$@" ;;
list)
    shift
    run rev-parse --quiet --verify "$own" >/dev/null || exit 0
    run log -g --first-parent --format='%gd: %gs' "$@" "$own" -- | sed 's,worktree/stash@{,stash@{,'
    ;;
clear) run update-ref -d "$own" ;;
apply | pop | drop | show | branch) use_entry "$@" ;;
*) add_entry "$@" ;;
esac
