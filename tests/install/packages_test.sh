#!/usr/bin/env bash
# packages_test.sh SOURCE BUILD: the .tar.gz and the .deb hold the same tree, and it works where it is unpacked.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cpack --config "$2/CPackConfig.cmake" -B "$scratch" >/dev/null
tar --extract --file tilert-*.tar.gz --one-top-level=tar --strip-components=1
dpkg-deb --extract tilert_*.deb deb
dpkg-deb --field tilert_*.deb Depends | grep libc6
diff --recursive tar deb/usr
ls deb/usr/{include/tilert.h,lib/libtilert-runtime.so.0,lib/pkgconfig/tilert.pc,share/doc/tilert/licences/llvm-22-dev.txt}
for licence in "Boost Software License" "Apache License" "GNU GENERAL PUBLIC LICENSE"; do
  grep -rqE "^ *$licence" deb/usr/share/doc/tilert/licences
done
deb/usr/bin/tilert check "$1/examples/matmul.py" -D N=64 -D K=64 --device cpu --no-db

if grep --quiet --line-regexp 'CMAKE_BUILD_TYPE:STRING=Release' "$2/CMakeCache.txt"; then
  bytes=$(stat --format=%s deb/usr/lib/libtilert-runtime.so.0)
  echo "libtilert-runtime has $bytes bytes"
  ((bytes <= 3000000))
fi
