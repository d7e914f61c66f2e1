# shellcheck shell=bash
# What the scripts behind ./dev share. They run at the top of the checkout.

LARDER_BUILD=$(realpath -m "${LARDER_BUILD:-build}")
export LARDER_BUILD
export PATH=$PATH:/usr/sbin:/sbin
first_settings=()

say() { echo "dev: $*" >&2; }

fail() {
  say "$@"
  exit 2
}

takes_no_arguments() { (($# == 0)) || fail "unexpected '$1'; see ./dev --help"; }

# need LIST...: installs what is missing of the packages in packaging/packages/LIST.txt.
need() {
  local list wanted=() missing=() as_root=()
  (($#)) || fail "name a list in packaging/packages/, such as build"
  for list; do
    [[ -f packaging/packages/$list.txt ]] || fail "there is no list '$list' in packaging/packages/"
    mapfile -t -O ${#wanted[@]} wanted < <(packages_in "packaging/packages/$list.txt")
  done
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu; if what follows fails, install your equivalents of: ${wanted[*]}"
    return
  fi

  mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}" | sort -u) <(installed_packages | sort -u))
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo; as root, run: $PWD/dev install $*"
    as_root=(sudo)
  fi
  say "installing with ${as_root[*]:+sudo }apt-get, and starting no service: ${missing[*]}"
  "${as_root[@]}" packaging/dev/install-packages "${missing[@]}" >&2
}

# packages_in FILE: a line "A | B" gives A if apt knows it, and else B.
packages_in() {
  local package fallback
  sed 's/[#\r].*//; s/|/ /' "$1" | while read -r package fallback || [[ $package ]]; do
    if [[ $fallback ]] && ! apt-cache show "$package" &>/dev/null; then package=$fallback; fi
    if [[ $package ]]; then echo "$package"; fi
  done
}

installed_packages() {
  dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
}

use_sanitizers() {
  LARDER_BUILD+=-sanitize
  # GCC's sanitizers cause false warnings.
  first_settings=(-DLARDER_SANITIZE=ON -DLARDER_WERROR=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-g1)
}

# configure [OPTION...]: turns the options on. A build tree that exists keeps its other settings.
configure() {
  local option output settings=() cache=$LARDER_BUILD/CMakeCache.txt
  if [[ ! -f $cache ]]; then
    settings=(-DLARDER_TESTS=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)
    if command -v ninja >/dev/null; then settings+=(-G Ninja); fi
    if [[ ${CI:-} == true ]]; then settings+=(-DLARDER_WERROR=ON); fi
    settings+=("${first_settings[@]}")
  fi
  for option; do
    grep -qsx "$option:BOOL=ON" "$cache" || settings+=("-D$option=ON")
  done
  if ((${#settings[@]})) || [[ ! -f $LARDER_BUILD/cmake_install.cmake ]]; then
    output=$(cmake -S . -B "$LARDER_BUILD" "${settings[@]}" 2>&1) || fail "CMake failed:"$'\n'"$output"
  fi
}

# build TARGET [OPTION...]
build() {
  configure "${@:2}"
  cmake --build "$LARDER_BUILD" --target "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}
