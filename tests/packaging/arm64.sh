#!/usr/bin/env bash
# Cross-builds for arm64 in a Debian 12 tree of its own, and runs the op and family tests there on
# cpu-generic, under qemu-user. Clang compiles, on GCC 16's library, which micromamba brings.
# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=packaging/packages.sh
source "$root/packaging/packages.sh"

make_tree
# The tests need neither the mpi nor the vulkan backend.
libraries=()
for package in "${build_packages[@]}" libgtest-dev libgmock-dev librapidcheck-dev; do
  [[ $package != *-dev || $package =~ openmpi|vulkan ]] || libraries+=("$package:arm64")
done
inside dpkg --add-architecture arm64
# Debian 12 has this Clang among its security updates.
inside sed -i 'p; s/ bookworm /-security bookworm-security /' /etc/apt/sources.list
apt_inside update
apt_inside install clang-22 lld-22 ninja-build pkgconf:arm64 python3 qemu-user "${libraries[@]}"
conda=(micromamba create --quiet --yes --channel conda-forge)
"${conda[@]}" --prefix "$work/tree/opt/cmake" cmake=4.4
"${conda[@]}" --prefix "$work/tree/opt/gcc" --platform linux-aarch64 --no-deps \
  {libgcc,libstdcxx}-devel_linux-aarch64=16
gcc=$(inside sh -c 'echo /opt/gcc/lib/gcc/*/*')
target="--target=aarch64-linux-gnu --gcc-install-dir=$gcc"

inside /opt/cmake/bin/cmake -S /source -B . -G Ninja -DTENSAI_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_LINKER_TYPE=LLD \
  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_C_FLAGS="$target" -DCMAKE_CXX_FLAGS="$target" -DCMAKE_INSTALL_RPATH="$gcc" \
  -DPKG_CONFIG_EXECUTABLE=aarch64-linux-gnu-pkg-config -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64
inside ninja -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ops_test parity_test
inside qemu-aarch64 test-bin/ops_test --gtest_brief=1
inside qemu-aarch64 test-bin/parity_test --gtest_brief=1
