# shellcheck shell=bash
# The Debian 12 packages that the project needs, and how they are installed. To be sourced.

# GCC 16 and CMake 4.4 are needed too. Debian 12 has neither, so they must be on the PATH already.
# shellcheck disable=SC2034
build_packages=(
  libc6-dev ninja-build ccache pkg-config ca-certificates
  libboost1.81-dev libboost-program-options1.81-dev nlohmann-json3-dev libopenblas-dev
  libvulkan-dev libcurl4-openssl-dev libssl-dev libxxhash-dev libpcre2-dev libutf8proc-dev
  libfmt-dev libedit-dev libcpuinfo-dev glslc libopenmpi-dev
  libspng-dev libturbojpeg0-dev libwebp-dev libexif-dev
  libjs-marked node-dompurify libjs-highlight.js libjs-katex fonts-katex
)
test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev python3 python3-jinja2 python3-numpy python3-pytest
  python3-jsonschema python3-pil python3-pyte
  python3-venv python3-selenium chromium chromium-driver
  mesa-vulkan-drivers vulkan-validationlayers openmpi-bin haproxy
)
full_test_packages=(clang-22 libclang-rt-22-dev llvm-22 qemu-user debhelper lintian debootstrap git)
lint_packages=(git clang-format-22 clang-tidy-22 clang-tools-22 shellcheck)

is_debian_12() {
  grep -qsx VERSION_CODENAME=bookworm /etc/os-release
}

# Prints those of the named packages that are not installed.
missing_packages() {
  local installed package
  installed=$(dpkg-query -W -f='${db:Status-Status}:${Package} ' "$@" 2>/dev/null) || true
  for package; do
    [[ " $installed" == *" installed:$package "* ]] || echo "$package"
  done
}

# Leaves standard input unread: it may hold a prompt.
install_packages() {
  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed. The equivalents of these are needed: $*"
    return
  fi
  local missing removed answer as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      echo "sudo is missing. As root, run: apt-get install ${missing[*]}"
      return 1
    fi
  fi
  echo "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  local install=(install --yes --no-install-recommends "${missing[@]}")
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update </dev/null || true
  removed=$("${apt[@]}" --simulate "${install[@]}" </dev/null | awk '$1 == "Remv" { printf " %s", $2 }') || true
  if [[ -z $removed ]]; then
    install+=(--no-remove)
  else
    printf 'To do so, apt must remove%s. Go on? [y/N] ' "$removed"
    if ! read -r answer 2>/dev/null </dev/tty || [[ $answer != [yY]* ]]; then
      printf '\nNothing was changed. To install them yourself: apt-get install %s\n' "${missing[*]}"
      return 1
    fi
  fi
  "${apt[@]}" "${install[@]}" </dev/null
}
