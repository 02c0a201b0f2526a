# shellcheck shell=bash
# What the packaging tests share. To be sourced.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

fail() {
  echo "failed: $*" >&2
  exit 1
}

# expect_answer COMMAND...: the command is a `tensai-host run` that lacks only its prompt.
expect_answer() {
  local answer
  answer=$("$@" -n 16 "What is the capital of France?")
  echo "$answer"
  [[ $answer == *Paris* ]] || fail "the answer is wrong"
}

# Makes $work/tree a Debian 12 with nothing but apt. The script is skipped unless run as root.
make_tree() {
  ((EUID == 0)) || { echo "skipped: debootstrap needs root" && exit 77; }
  debootstrap --variant=minbase bookworm "$work/tree" >"$work/log" || fail "$(tail "$work/log")"
  mkdir "$work/tree/source" "$work/tree/work"
}

# Runs a command in that tree, with the project in /source. The mounts end with the command.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
    mount --bind -o ro "$1" "$0/source"
    shift
    exec chroot "$0" env -C /work -u TMPDIR PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C.UTF-8 \
      DEBIAN_FRONTEND=noninteractive "$@"
  ' "$work/tree" "$root" "$@"
}

apt_inside() {
  inside apt-get --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@" \
    >"$work/log" 2>&1 || fail "$(tail -n 30 "$work/log")"
}

# Prints the folder of a small model that can answer. TENSAI_HOST downloads it if need be.
fetch_model() {
  "${TENSAI_HOST:-$root/build/bin/tensai-host}" models pull HuggingFaceTB/SmolLM2-135M-Instruct
}
