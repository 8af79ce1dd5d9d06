#!/usr/bin/env bash
# Builds everything and runs every test. Arguments go to CTest: scripts/test.sh -R frontend
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# For the tests of the installed tree, of the bindings, and of living beside another LLVM.
install_missing pkgconf python3-numpy golang-go libllvm14 git
command -v cargo >/dev/null || install_missing cargo rust-clippy rustfmt

build all
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
