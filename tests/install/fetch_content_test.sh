#!/usr/bin/env bash
# fetch_content_test.sh SOURCE [--build]: a project gets tilert from a git URL, by the lines in the manual.
# Building tilert a second time takes minutes, so without --build only the project's own file is compiled, and nothing is run.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$1/tests/install/publish.sh" "$1" "$scratch/tilert.git"
snippets() { awk -v fence="\`\`\`$2" '$0 == fence { inside = 1; next } /^```$/ { inside = 0 } inside' "$1"; }

snippets "$1/docs/embedding.md" c >engine.c
{
  echo 'cmake_minimum_required(VERSION 3.25)'
  echo 'project(engine C)'
  snippets "$1/docs/embedding.md" cmake | sed "s|URL|file://$scratch/tilert.git|"
} >CMakeLists.txt
cmake -S . -B build -G Ninja --log-level=WARNING
cd build
ninja -t commands -s CMakeFiles/engine.dir/engine.c.o | sh
ninja -t commands -s engine | grep --only-matching 'lib/libtilert.so.0'
ninja -t commands -s small_engine | grep --only-matching 'lib/libtilert-runtime.so.0'
[[ ${2-} == --build ]] || exit 0

cmake --build .
tilert=_deps/tilert-build/bin/tilert
"$tilert" pack "$1/examples/engine.toml" --target "$("$tilert" devices | awk 'NR == 2 { print $2 }')" --db none.db -o kernels.db
./engine | grep -x 0.25
./small_engine | grep -x 0.25
