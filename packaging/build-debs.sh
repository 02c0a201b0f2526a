#!/usr/bin/env bash
# usage: packaging/build-debs.sh FOLDER
# Builds the Debian source and binary packages of the tracked files, into FOLDER.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=packaging/packages.sh
source "$root/packaging/packages.sh"
mkdir -p "${1:?name a folder for the packages}"
install_packages "${build_packages[@]}" build-essential debhelper git

# dpkg wants debian/ at the top, and writes its results beside the tree.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/tensai-host"
git -C "$root" ls-files -z | tar -C "$root" --null -cT - | tar -C "$work/tensai-host" -x
mv "$work/tensai-host/packaging/debian" "$work/tensai-host"
(cd "$work/tensai-host" && dpkg-buildpackage --no-sign)
cp "$work"/*_* "$1"
