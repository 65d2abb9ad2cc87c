#!/bin/sh
# The orchestrator's side of git-paw. `sweep.sh -h` lists the verbs.
# git-paw writes this file; changes to it are lost.
case $0 in */*) paw_scripts=${0%/*} ;; *) paw_scripts=. ;; esac
# shellcheck source=helpers/_paw_common.sh
. "$paw_scripts/_paw_common.sh"

case $1 in
stuck-eval) paw_read_input ;;
feedback-gate | verified | status-publish | learn | answer | advanced-main | conflict-ack) paw_call publish "$@" ;;
esac
paw_call ask "$@"
