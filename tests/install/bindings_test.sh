#!/usr/bin/env bash
# bindings_test.sh SOURCE BUILD python|rust|go: runs a binding's tests against an installed tilert, and its example
# against each library. Then a new project gets the binding from a git URL, as the manual says, and runs that example.
set -euo pipefail

# Always the same folder, since Cargo and Go keep what they built against it.
scratch=$2/tests/install/$3
cmake --install "$2" --prefix "$scratch" >/dev/null
export PKG_CONFIG_PATH=$scratch/lib/pkgconfig LD_LIBRARY_PATH=$scratch/lib
target=$("$scratch/bin/tilert" devices | awk 'NR == 2 { print $2 }')
"$scratch/bin/tilert" pack "$1/examples/engine.toml" --target "$target" cpu --db "$scratch/none.db" -o "$scratch/kernels.db"
"$1/tests/install/publish.sh" "$1" "$scratch/tilert.git"
url=file://$scratch/tilert.git
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT

# Two GPUs that run nothing, for the tests of an engine's own context, streams and memory.
on_stand_in=(env "LD_LIBRARY_PATH=$2/tests/cuda:$LD_LIBRARY_PATH" STAND_IN_GPUS=AA "STAND_IN_LOG=$project/driver.log")

cd "$1/bindings/$3"
case $3 in
  python)
    export PYTHONPATH=$PWD PYTHONDONTWRITEBYTECODE=1
    "${on_stand_in[@]}" "${TILERT_PYTHON:-/usr/bin/python3}" -m unittest discover tests
    /usr/bin/python3 example.py | grep -x 0.25
    TILERT_LIBRARY=libtilert-runtime.so.0 /usr/bin/python3 example.py "$scratch/kernels.db" | grep -x 0.25

    cp example.py "$project"
    cd "$project"
    export PYTHONPATH=$project/installed
    /usr/bin/python3 -m pip install --quiet --no-index --no-build-isolation --target installed \
      "git+$url#subdirectory=bindings/python"
    /usr/bin/python3 example.py | grep -x 0.25
    ;;
  rust)
    export CARGO_TARGET_DIR=$scratch/cargo
    cargo fmt --all --check
    cargo clippy --offline --quiet --all-targets -- --deny warnings
    "${on_stand_in[@]}" cargo test --offline --quiet -- --include-ignored
    cargo run --offline --quiet --example gemm | grep -x 0.25
    cargo run --offline --quiet --example gemm --features runtime "$scratch/kernels.db" | grep -x 0.25

    cargo init --quiet --vcs none --name engine "$project"
    cp tilert/examples/gemm.rs "$project/src/main.rs"
    cd "$project"
    echo "tilert = { git = '$url' }" >>Cargo.toml
    export CARGO_HOME=$project/cargo
    cargo run --quiet | grep -x 0.25

    cp "$1/tests/install/layout.rs" src/main.rs
    {
      echo '{'
      sed -En 's/^(AT|IS)\(/\1!(/p' "$1/tests/api/layout.c"
      sed 's/.*/let _ = &;/' "$1/tests/api/symbols.txt"
      echo '}'
    } >src/baseline.rs
    cargo run --quiet
    ;;
  go)
    export GOCACHE=$scratch/cache
    diff <(gofmt -l .) /dev/null
    go vet ./...
    "${on_stand_in[@]}" GODEBUG=cgocheck=2 go test -race -count=1 .
    go run -buildvcs=false ./example | grep -x 0.25
    go run -buildvcs=false -tags tilert_runtime ./example -shipped "$scratch/kernels.db" | grep -x 0.25

    # Go names a repository by a host, which git is told is the folder.
    cp example/main.go "$project"
    cd "$project"
    export GIT_CONFIG_GLOBAL=$project/.gitconfig
    git config --global protocol.allow never
    git config --global protocol.file.allow always
    git config --global "url.$scratch/.insteadOf" https://git.invalid/
    export GOPRIVATE=git.invalid GOPROXY=off GOMODCACHE=$project/.modules GOFLAGS=-modcacherw
    go mod init engine
    go mod edit -replace tilert=git.invalid/tilert.git/bindings/go@main
    go mod tidy
    go run -buildvcs=false . | grep -x 0.25
    ;;
esac
