#!/usr/bin/env bash
# install_test.sh SOURCE BUILD: installs tilert, moves it, and with it alone tunes, packs and runs the example.
set -euo pipefail

# In a folder that has the installed tree and the user's own files.
main_job() {
  moved/bin/tilert tune tuned/matmul.toml
  target=$(moved/bin/tilert devices | awk 'NR == 2 { print $2 }')
  moved/bin/tilert pack tuned/matmul.toml --target "$target" -o shipped/tuned.db

  cmake -S consumer -B built -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved" -DEXAMPLE="$PWD/tuned/matmul.c" >/dev/null
  cmake --build built >/dev/null
  built/full tuned | grep 'from the store, tuned to'
  built/small shipped | grep 'from the store, tuned to'

  # The program in the manual is compiled as it is printed there.
  awk '/^```c$/ { inside = 1; next } /^```$/ { inside = 0 } inside' moved/share/doc/tilert/embedding.md >engine.c
  moved/bin/tilert pack engine.toml --target "$target" -o kernels.db
  for library in tilert tilert-runtime; do
    read -ra flags < <(PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --cflags --libs $library)
    cc -std=c99 -Wall -Werror engine.c "${flags[@]}" -o engine
    LD_LIBRARY_PATH=moved/lib ./engine | grep -x '0.25'
  done
}

# hide FOLDER...: in this process's own view of the files.
hide() {
  for folder; do
    [[ ! -d $folder ]] || mount -t tmpfs none "$folder"
  done
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$2" --prefix first --strip >/dev/null
mv first moved
mkdir tuned shipped
cp "$1"/examples/matmul.{c,py,toml} tuned
cp -r "$1"/{examples/engine.toml,tests/install/consumer} .

if unshare --map-root-user --mount mount -t tmpfs none "$1"; then
  export -f hide main_job
  unshare --map-root-user --mount bash -euo pipefail -c 'hide "$@"; main_job' - "$2" "$1" /usr/lib/llvm-*
else
  echo "this system has no user namespaces, so the checkout, the build and LLVM stay in sight"
  main_job
fi
