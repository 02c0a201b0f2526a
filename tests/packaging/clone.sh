#!/usr/bin/env bash
# Installs from a clone of the last commit, deletes the clone, moves the installation, and asks it.
# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"

git clone --quiet "file://$root" "$work/clone"
"$work/clone/packaging/bootstrap" build
cmake --install "$work/clone/build" --prefix "$work/first" >/dev/null
rm -rf "$work/clone"
mv "$work/first" "$work/moved"

cd /
expect_answer "$work/moved/bin/tensai-host" run -nocache -model "$(fetch_model)"
