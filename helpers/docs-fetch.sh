#!/bin/sh
# Searches and reads the project's documentation site: `find WORDS`, `get PAGE [ANCHOR]`.
# git-paw writes this file; changes to it are lost.
case $0 in */*) paw_scripts=${0%/*} ;; *) paw_scripts=. ;; esac
# shellcheck source=helpers/_paw_common.sh
. "$paw_scripts/_paw_common.sh"

paw_call ask "$@"
