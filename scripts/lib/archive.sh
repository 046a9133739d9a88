# shellcheck shell=bash
# Unpacking Debian packages of any suite into a cache, without root. Source it after common.sh.

# shellcheck disable=SC2034 # The scripts that source this use it.
downloads=${XDG_CACHE_HOME:-$HOME/.cache}/kprobe-tools-dev

# start_work FOLDER: sets $work to a new folder in it, which is removed when the shell ends.
start_work() {
  command -v apt-get >/dev/null || die "packages are fetched with apt-get, which is missing"
  work=$(mktemp -d "$1/partial.XXXXXX")
  trap 'rm -rf "$work"' EXIT
}

# open_archive [SUITE ARCHITECTURE]
# Sets $apt to options that keep Debian's lists in the work folder, where they are never out of date.
# Another suite is taken from the archive that the machine itself uses.
open_archive() {
  local archive
  apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/apt"
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$work/lists/partial" "$work/apt/archives/partial"
  if [[ ${1-} ]]; then
    # shellcheck disable=SC2016
    archive=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
      awk '$1 == "bookworm" && !found++ { print $2 }')
    [[ $archive ]] || die "apt's sources name no archive of Debian 12, where $1 lies too"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $1 main" \
      >"$work/sources.list"
    touch "$work/status"
    apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
      -o "Dir::State::status=$work/status" -o "APT::Architecture=$2" -o "APT::Architectures=$2")
  fi
  apt-get "${apt[@]}" update
}

# unpack_root FOLDER PACKAGE...: the packages and all that they need. Their scripts are not run.
unpack_root() {
  local root=$1 folder package link
  apt-get "${apt[@]}" --yes --no-install-recommends --download-only install "${@:2}" >/dev/null
  for folder in bin sbin lib; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
  done
  for package in "$work"/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink
  done
  # An absolute link would lead to the machine's own file.
  while read -r -d '' link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
  done < <(find "$root/usr" -lname '/*' -print0)
}

# put_in_place FOLDER PLACE, in one step, so that an interrupted run leaves no half of it.
put_in_place() {
  if [[ -e $2 ]]; then mv "$2" "$work/previous"; fi
  mv "$1" "$2"
}
