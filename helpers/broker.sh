#!/bin/sh
# An agent's side of git-paw. `broker.sh -h` lists the verbs.
# git-paw writes this file; changes to it are lost.
case $0 in */*) paw_scripts=${0%/*} ;; *) paw_scripts=. ;; esac
# shellcheck source=helpers/_paw_common.sh
. "$paw_scripts/_paw_common.sh"

classify() {
    case $1 in --agent) shift && shift ;; --agent=*) shift ;; esac
    for last; do :; done
    case "$1 $2 $# $last" in
    *" "[23]" -h" | *" "[23]" --help") kind=ask ;;
    *" -" | "store put 3 "* | "store append 3 "*) paw_read_input ;;
    esac
    case "$1 $2" in
    "poll "* | "msg sub" | "msg inbox" | "msg topics" | "store get" | "store list" | "store ls" | -* | " ") kind=ask ;;
    esac
}
kind=publish
classify "$@"
paw_call "$kind" "$@"
