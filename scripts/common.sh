# shellcheck shell=bash
# Shared by the other scripts. Sourcing it moves to the root of the repository.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Debian 12 has LLVM 22 in bookworm-security, which a standard installation enables.
build_packages=(
  g++ cmake ninja-build lld llvm-22-dev zlib1g-dev libzstd-dev
  libboost-context-dev libcereal-dev libcli11-dev libfmt-dev libsqlite3-dev libtomlplusplus-dev libxxhash-dev
  libjansson-dev nlohmann-json3-dev libgtest-dev libgmock-dev
)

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
  [[ -f build/build.ninja ]] || CMAKE_GENERATOR=Ninja cmake -S . -B build --log-level=WARNING
  cmake --build build --parallel "$(nproc)" --target "$@"
}
