#!/usr/bin/env bash
# Cross-builds for arm64 in a Debian 12 tree of its own, and runs the op and family tests there on
# cpu-generic, under qemu-user.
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
apt_inside update
apt_inside install g++-aarch64-linux-gnu cmake ninja-build pkgconf:arm64 python3 qemu-user \
  "${libraries[@]}"

inside cmake -S /source -B . -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DPKG_CONFIG_EXECUTABLE=aarch64-linux-gnu-pkg-config -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
  -DTENSAI_WERROR=ON
inside cmake --build . --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  --target ops_test parity_test
inside qemu-aarch64 test-bin/ops_test --gtest_brief=1
inside qemu-aarch64 test-bin/parity_test --gtest_brief=1
