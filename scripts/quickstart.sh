#!/usr/bin/env bash
# Builds tilert, tunes examples/matmul.py and runs it from C: on a GPU if there is one, else on the CPU.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# All that the manual uses; the tests would take as long again.
build tilert_program matmul_example llama_example llama_runtime_example tilert_overheads tilert_store_lookup

build/bin/tilert tune examples/matmul.toml
build/examples/matmul
