#!/bin/sh
# Stands before gh on an agent's PATH, and ends each comment that the agent posts with a line that GitHub hides.
# The agent uses the person's login, so only by that line can git-paw tell its words from the person's.
# git-paw writes this file; changes to it are lost.
line="<!-- git-paw: $GIT_PAW_AGENT_ID -->"
mark="

$line"

real=
remaining=$PATH:
while [ -n "$remaining" ]; do
    folder=${remaining%%:*}
    remaining=${remaining#*:}
    case $folder in */git-paw-bin) continue ;; esac
    if [ -f "$folder/gh" ] && [ -x "$folder/gh" ]; then
        real=$folder/gh
        break
    fi
done
[ -n "$real" ] || { echo "gh: command not found" >&2 && exit 127; }

[ -n "$GIT_PAW_AGENT_ID" ] || exec "$real" "$@"

# The command is the first two words, apart from the option that may stand before them.
command=
previous=
for word; do
    case $previous:$word in
    -R:* | --repo:* | *:-R* | *:--repo | *:--repo=*) ;;
    *) command=${command:+$command }$word ;;
    esac
    previous=$word
    case $command in *' '*) break ;; esac
done

# For each command: its options that carry text, and the letters that take no value and so may precede one, as in -cb.
api=
case $command in
'pr comment' | 'issue comment') options='-b --body -F --body-file' letters=ew ;;
'pr review') options='-b --body -F --body-file' letters=acr ;;
'pr close' | 'pr reopen' | 'issue close' | 'issue reopen') options='-c --comment' letters=d ;;
'api '*)
    for word; do
        case $word in
        graphql | /graphql) api=graphql ;;
        */issues/*comments* | */pulls/*comments* | */pulls/*/reviews*) api=${api:-rest} ;;
        esac
    done
    [ -n "$api" ] || exec "$real" "$@"
    options='-f --raw-field -F --field --input' letters=i
    ;;
*) exec "$real" "$@" ;;
esac

carries_text() {
    for known in $options; do
        [ "$1" != "$known" ] || return 0
    done
    return 1
}

# An empty text stays empty, for gh to refuse or to do without.
marked() {
    printf %s "${1:+$1$mark}"
}

# Marks each body that is written out in a JSON document or a GraphQL query.
marked_inside() {
    # In a GraphQL block string, what looks like a body may be part of the text.
    case $1 in *[!\\]'"""'*) printf %s "$1" && return ;; esac
    opening='(^|[{(,[:space:]])"?body"?[[:space:]]*:[[:space:]]*"'
    characters='([^"\\]|\\.)+'
    printf '%s\n' "$1" | LC_ALL=C sed -E "s/($opening$characters)\"/\\1\\\\n\\\\n$line\"/g"
}

call_gh() {
    [ -n "$input" ] || exec "$real" "$@"
    printf %s "$input" | "$real" "$@"
    exit
}

# Split --name=value, -nvalue and -cn, so that each value follows its option.
option=
for word; do
    shift
    if [ -n "$option" ]; then
        set -- "$@" "$word"
        option=
        continue
    fi
    case $word in
    -[$letters][bcfF]*) set -- "$@" "$(printf %.2s "$word")" && word=-${word#??} ;;
    esac
    first=$(printf %.2s "$word")
    if carries_text "$word"; then
        set -- "$@" "$word"
        option=$word
    elif carries_text "${word%%=*}"; then
        set -- "$@" "${word%%=*}" "${word#*=}"
    elif carries_text "$first"; then
        set -- "$@" "$first" "${word#??}"
    else
        set -- "$@" "$word"
    fi
done

# Read a request or a query that lies in a file, since only its text says whether it comments.
input=
query=
option=
for word; do
    shift
    if [ -z "$option" ]; then
        if carries_text "$word"; then option=$word; else set -- "$@" "$word"; fi
        continue
    fi
    case $api:$option:$word in
    rest:--input:* | graphql:--input:*)
        input=$(cat -- "$word") || exit
        if [ -n "$input" ]; then word=-; fi
        set -- "$@" --input "$word"
        ;;
    graphql:-F:query=@* | graphql:--field:query=@*)
        query=$(cat -- "${word#query=@}") || exit
        set -- "$@" --raw-field "query=$query"
        ;;
    graphql:*:query=*)
        query=${word#query=}
        set -- "$@" "$option" "$word"
        ;;
    *) set -- "$@" "$option" "$word" ;;
    esac
    option=
done
[ -z "$option" ] || exec "$real" "$@" "$option" # gh says that its value is missing

if [ "$api" = graphql ]; then
    case $query$input in
    *addComment* | *addPullRequestReview* | *submitPullRequestReview*) ;;
    *) call_gh "$@" ;;
    esac
fi

option=
for word; do
    shift
    if [ -z "$option" ]; then
        if carries_text "$word"; then option=$word; else set -- "$@" "$word"; fi
        continue
    fi
    field=${word%%=*}
    value=${word#*=}
    case ${command%% *}:$option:$field=$(printf %.1s "$value") in
    api:-F:body=@ | api:--field:body=@)
        text=$(cat -- "${value#@}") || exit
        set -- "$@" --raw-field "body=$(marked "$text")"
        ;;
    api:-F:*=@ | api:--field:*=@) set -- "$@" "$option" "$word" ;;
    api:*:body=* | api:*'[body]='*) set -- "$@" "$option" "$field=$(marked "$value")" ;;
    api:*:query=*) set -- "$@" "$option" "query=$(marked_inside "$value")" ;;
    api:*) set -- "$@" "$option" "$word" ;;
    pr:-F:* | pr:--body-file:* | issue:-F:* | issue:--body-file:*)
        text=$(cat -- "$word") || exit
        set -- "$@" --body "$(marked "$text")"
        ;;
    *) set -- "$@" "$option" "$(marked "$word")" ;;
    esac
    option=
done
[ -z "$input" ] || input=$(marked_inside "$(printf %s "$input" | tr '\n' ' ')")

# GraphQL has more ways to give a text than can be marked here, so the rest is left to the agent.
if [ "$api" = graphql ]; then
    case $*$input in *"$line"*) call_gh "$@" ;; esac
    case $query$input in
    *body:* | *'body :'*)
        echo "gh: nothing was posted. Make this the comment's last line, and post it again: $line" >&2
        exit 1
        ;;
    esac
fi
call_gh "$@"
