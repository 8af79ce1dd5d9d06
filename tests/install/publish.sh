#!/usr/bin/env bash
# publish.sh SOURCE REPOSITORY: makes a new git repository of the files as they are now, committed or not.
set -euo pipefail

rm -rf "$2"
git init --quiet --bare --initial-branch=main "$2"
cd "$1"
export GIT_DIR=$2 GIT_WORK_TREE=$1
git add -- .gitignore CMakeLists.txt autotune bindings cli cmake include kernels libtilert
git -c user.name=test -c user.email=test@example.invalid commit --quiet --no-gpg-sign --message=Snapshot
