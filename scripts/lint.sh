#!/usr/bin/env bash
# Checks the format of the code and lints it.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_missing clang-format-22 clang-tidy-22 shellcheck python3-venv
/usr/bin/python3 -m venv build/lint
build/lint/bin/pip install --quiet --disable-pip-version-check --requirement scripts/lint-requirements.txt

folders=(autotune bench cli examples include libtilert tests)

echo "clang-format"
find "${folders[@]}" \( -name '*.c' -o -name '*.cpp' -o -name '*.h' \) -exec clang-format-22 --dry-run --Werror {} +

echo "shellcheck"
shellcheck .ci/run scripts/*.sh examples/slurm/* tests/*/*.sh

echo "ruff"
build/lint/bin/ruff check .
build/lint/bin/ruff format --check bench bindings tests/fuzz

echo "mypy"
build/lint/bin/mypy

echo "python"
build/lint/bin/python tests/frontend/python_semantics.py # what the evaluator is tested against must hold in Python

echo "clang-tidy"
build all # for the generated headers and the compile commands
find "${folders[@]}" \( -name '*.c' -o -name '*.cpp' \) -print0 |
  xargs --null --max-args=1 --max-procs="$(nproc)" clang-tidy-22 -p build --quiet
