#!/bin/sh
# Stands before gh on an agent's PATH, and ends each comment that the agent posts with a line that GitHub hides.
# The agent uses the person's login, so only by that line can git-paw tell its words from the person's.
# git-paw writes this file; changes to it are lost.
mark="

<!-- git-paw: $GIT_PAW_AGENT_ID -->"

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
verb=$1
case "$1 $2" in
'pr comment' | 'pr review' | 'issue comment') ;;
'api '*) case $* in */comments* | */reviews* | *add*Comment* | *addPullRequestReview*) ;; *) exec "$real" "$@" ;; esac ;;
*) exec "$real" "$@" ;;
esac

# An empty text stays empty, for gh to refuse or to do without.
marked() {
    printf %s "${1:+$1$mark}"
}

# Split --name=value and -nvalue, so that each value follows its option.
previous=
for word; do
    shift
    case $previous in
    -b | --body | -F | --body-file | -f | --field | --raw-field) set -- "$@" "$word" && word= ;;
    *)
        case $word in
        --body=* | --body-file=* | --field=* | --raw-field=*) set -- "$@" "${word%%=*}" "${word#*=}" ;;
        -[bfF]?*) value=${word#??} && set -- "$@" "${word%"$value"}" "${value#=}" ;;
        *) set -- "$@" "$word" ;;
        esac
        ;;
    esac
    previous=$word
done

option=
for word; do
    shift
    if [ -z "$option" ]; then
        case $word in
        -b | --body | -F | --body-file | -f | --field | --raw-field) option=$word ;;
        *) set -- "$@" "$word" ;;
        esac
        continue
    fi
    case $verb:$option:$word in
    api:-F:body=@* | api:--field:body=@*)
        text=$(cat -- "${word#body=@}") || exit
        set -- "$@" --raw-field "body=$(marked "$text")"
        ;;
    api:*:body=*) set -- "$@" "$option" "body=$(marked "${word#body=}")" ;;
    api:*) set -- "$@" "$option" "$word" ;;
    *:-F:* | *:--body-file:*)
        text=$(cat -- "$word") || exit
        set -- "$@" --body "$(marked "$text")"
        ;;
    *:-b:* | *:--body:*) set -- "$@" --body "$(marked "$word")" ;;
    *) set -- "$@" "$option" "$word" ;;
    esac
    option=
done
exec "$real" "$@" ${option:+"$option"}
