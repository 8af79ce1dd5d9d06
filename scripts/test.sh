#!/usr/bin/env bash
# Builds everything and runs every test: scripts/test.sh [--sanitize address|thread] [ARGUMENTS FOR CTEST]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

selection=()
if [[ ${1-} == --sanitize ]]; then
  use_sanitizer "${2:?--sanitize needs address or thread}"
  # These load the library into Python, Go or Rust, or look at the library as it is shipped.
  selection=(--exclude-regex '^(install|llama|neighbours)\.|^api\.exports')
  shift 2
fi

# For the tests of the installed tree, of the bindings, and of living beside another LLVM.
install_missing pkgconf python3-numpy python3-pip python3-wheel golang-go libllvm14 git
# AMD's code objects are compared with what it links.
install_missing lld-22
command -v cargo >/dev/null || install_missing cargo rust-clippy rustfmt
# The tests assemble what tilert writes, and read the notes on spills.
if ! command -v ptxas >/dev/null; then
  install_missing python3-venv
  /usr/bin/python3 -m venv build/ptxas
  build/ptxas/bin/pip install --quiet --disable-pip-version-check --no-deps nvidia-cuda-nvcc==13.0.88
  PATH=$PATH:$(echo "$PWD"/build/ptxas/lib/python3*/site-packages/nvidia/cu13/bin)
fi

build all
ctest --test-dir "$build_folder" --parallel "$(nproc)" --output-on-failure --no-tests=error "${selection[@]}" "$@"
