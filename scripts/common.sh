# shellcheck shell=bash
# Shared by the other scripts. Sourcing it moves to the root of the repository.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Debian 12 has LLVM 22 in bookworm-security, which a standard installation enables.
build_packages=(
  g++ cmake ninja-build lld llvm-22-dev zlib1g-dev libzstd-dev
  libboost-context-dev libcereal-dev libcli11-dev libfmt-dev libsqlite3-dev libtomlplusplus-dev libxxhash-dev
  libjansson-dev nlohmann-json3-dev libgtest-dev libgmock-dev
)
build_folder=build
build_options=()

# install_missing PACKAGE...
install_missing() {
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing ${missing[*]}"
  # An unrelated source that cannot be reached fails the update, yet the packages may all be there.
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" || {
    echo "error: could not install those packages. They need Debian 12 with its bookworm-security source." >&2
    return 1
  }
}

# build TARGET...
# A build folder that is already there keeps its generator and its build type.
build() {
  install_missing "${build_packages[@]}"
  [[ -f $build_folder/build.ninja ]] ||
    CMAKE_GENERATOR=Ninja cmake -S . -B "$build_folder" --log-level=WARNING "${build_options[@]}"
  cmake --build "$build_folder" --parallel "$(nproc)" --target "$@"
}

# use_sanitizer address|thread
# Later builds are made under it, in a folder of their own.
use_sanitizer() {
  build_packages+=(clang-22 libclang-rt-22-dev)
  build_folder=build-$1
  build_options=(
    "-DTILERT_SANITIZE=$1" -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
    -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS_SANITIZED=-O1
  )
  # LLVM's libraries are not built under the sanitizer, so they use memory that its headers have marked as free.
  # The tuner's tests crash a worker, which must then die of the signal.
  local both=allocator_may_return_null=1:handle_segv=0
  export ASAN_OPTIONS=$both:allow_user_poisoning=0 UBSAN_OPTIONS=print_stacktrace=1
  export TSAN_OPTIONS=$both:halt_on_error=1:die_after_fork=0
}
