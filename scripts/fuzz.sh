#!/usr/bin/env bash
# Fuzzes each reader of input for some minutes: scripts/fuzz.sh [MINUTES [source|ir|artifact|npy]...]
# It stops at the first finding, and leaves the input in build-address/findings.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

minutes=${1:-15}
fuzzers=("${@:2}")
((${#fuzzers[@]} > 0)) || fuzzers=(source ir artifact npy)

install_missing python3-numpy
use_sanitizer address
build tilert_program "${fuzzers[@]/%/_fuzzer}"
[[ -d $build_folder/corpus ]] || /usr/bin/python3 tests/fuzz/seeds.py "$build_folder/bin/tilert" "$build_folder/corpus"

mkdir -p "$build_folder/findings"
for fuzzer in "${fuzzers[@]}"; do
  "$build_folder/bin/${fuzzer}_fuzzer" "$build_folder/corpus/$fuzzer" "-max_total_time=$((minutes * 60))" \
    -max_len=16384 -timeout=120 -rss_limit_mb=4096 "-artifact_prefix=$build_folder/findings/$fuzzer-"
done
