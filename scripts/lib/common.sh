# shellcheck shell=bash disable=SC2034
# What the scripts share. Source it.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$project/build

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints the packages of the given groups, one to a line.
packages_of() {
  awk -v groups=" $* " '
    /^\[/ { wanted = index(groups, " " substr($1, 2, length($1) - 2) " "); next }
    wanted && /^[a-z0-9]/ { print $1 }' "$project/scripts/packages.txt"
}

# Installs what is missing from the given groups of packages.txt.
install_packages() {
  local wanted missing
  mapfile -t wanted < <(packages_of "$@" | sort -u)
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian, so nothing is installed; you need the equivalents of: ${wanted[*]}"
    return
  fi
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
  ))
  ((${#missing[@]})) || return 0
  say "installing with apt-get, as root: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Gets the given groups of packages, and all else that building and running the tests needs.
prepare_tests() {
  install_packages "$@"
  "$project/scripts/kernels" fetch
  # With paths relative to the checkout, every clone shares the compiler's cache.
  export CCACHE_BASEDIR=$project CCACHE_NOHASHDIR=1
}

# Configures $build. The arguments go to CMake.
configure_project() {
  say "building in $build"
  cmake -S "$project" -B "$build" -G Ninja --log-level=WARNING "$@"
}

# The same, and builds everything.
build_project() {
  configure_project "$@"
  cmake --build "$build" --parallel "$(nproc)"
}
