#!/usr/bin/env bash
# Sees that this machine has what `make test` needs beside Rust. On Debian and Ubuntu it installs
# what is missing. Elsewhere it names it, and fails.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }
has_node() { has npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; }
has_postgres() { has initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; }

packages=()
has cc || packages+=(gcc libc6-dev)
has chromium || packages+=(chromium)
has faketime || packages+=(faketime)
has nginx || [ -x /usr/sbin/nginx ] || packages+=(nginx-light)
has openssl || packages+=(openssl)
has pgbouncer || [ -x /usr/sbin/pgbouncer ] || packages+=(pgbouncer)
has_postgres || packages+=(postgresql)
has strace || packages+=(strace)
has systemd-analyze || packages+=(systemd)
python3 -c 'import ensurepip, venv' 2>/dev/null || packages+=(python3 python3-venv)

if ! has apt-get; then
  has_node || packages+=("Node 20 or later")
  if ((${#packages[@]})); then
    echo "make test needs Linux, and these, which are missing: ${packages[*]}. Or run the Rust tests alone: make test-rust" >&2
    exit 1
  fi
fi

has_node || has curl || packages+=(curl ca-certificates)
if ((${#packages[@]})); then
  echo "Installing ${packages[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update
  "${as_root[@]}" apt-get install --yes "${packages[@]}"
fi

if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "make test needs Python 3.11 or later as python3, as Debian 12 and Ubuntu 24.04 have." >&2
  exit 1
fi

# Those releases' own Node is too old for the CDK. The Makefile puts this one on the PATH.
if ! has_node; then
  version=v20.20.2
  processor=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
  echo "Installing Node $version in .tools/node"
  mkdir -p .tools/node
  curl --fail --silent --show-error --location \
    "${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/$version/node-$version-linux-$processor.tar.gz" |
    tar --extract --gzip --strip-components=1 --directory .tools/node
fi

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
