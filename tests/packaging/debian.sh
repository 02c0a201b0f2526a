#!/usr/bin/env bash
# usage: debian.sh [FOLDER]
# Builds the packages, or takes those in FOLDER, and tries them in a clean Debian 12.
# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"

make_tree
debs=$work/tree/work
if (($#)); then cp "$1"/*_* "$debs"; else "$root/packaging/build-debs.sh" "$debs"; fi
lintian --allow-root --fail-on error "$debs"/*.changes

install() {
  local name files=()
  for name; do files+=("./$(basename "$debs/tensai-$name"_*.deb)"); done
  apt_inside install "${files[@]}"
}
# placed_on BACKEND MODEL [FLAGS...]
placed_on() { [[ $(inside tensai-host plan -model "${@:2}") == *"$1"* ]]; }
listed() { [[ $(inside tensai-host plugins) == *"/$1.so"* ]]; }

install host families backend-cpu
if inside dpkg-query --show | grep -Ei 'vulkan|blas|mpi'; then fail "the host pulled those in"; fi
cp -rL "$(fetch_model)" "$debs/model"
expect_answer inside tensai-host run -model model

inside tensai-host quantize /source/tests/fixtures/families/wide ternary.gguf TQ2_0
! placed_on cpu-ternary ternary.gguf || fail "cpu-ternary runs before it is installed"
install backend-cpu-ternary
placed_on cpu-ternary ternary.gguf || fail "cpu-ternary is installed, but not used"
apt_inside remove tensai-backend-cpu-ternary
! listed cpu-ternary || fail "cpu-ternary is listed after its removal"
! placed_on cpu-ternary ternary.gguf || fail "cpu-ternary runs after its removal"

install backend-blas backend-vulkan backend-mpi sdk-dev
for backend in blas vulkan mpi; do listed $backend || fail "$backend is not listed"; done
if inside tensai-host plugins | grep 'cannot be loaded'; then fail "a dependency is missing"; fi
expect_answer inside tensai-host run -model model -backend blas -native
echo "The packages work."
