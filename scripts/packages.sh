# shellcheck shell=bash
# Messages, and installing what is missing. The script that sources this sets $root.

cache=${SKIPSTONE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/skipstone}

say() { printf 'dev: %s\n' "$*" >&2; }
fail() { say "$@"; exit 2; }
have() { command -v "$1" >/dev/null; }

# Installs Debian packages, or prints the command that will.
install_packages() {
  (($#)) || return 0
  have apt-get || fail "install these with your package manager, then run again (Debian's names): $*"
  local as_root=()
  if ((EUID != 0)); then
    if ! { have sudo && sudo -n true 2>/dev/null; }; then
      fail "run this, then run again: sudo apt-get update && sudo apt-get install -y $*"
    fi
    as_root=(sudo)
  fi
  say "installing with apt-get: $*"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Each argument is NEED=PACKAGE, where NEED is a command or an absolute path.
install_missing() {
  local missing=() pair need
  for pair; do
    need=${pair%%=*}
    [[ $need == /* && -e $need ]] || have "$need" || missing+=("${pair#*=}")
  done
  install_packages ${missing[@]+"${missing[@]}"}
}

need_cargo() { have cargo || fail "Rust is missing; install it from https://rustup.rs and run again"; }

# Prints the folder of a conda-forge environment that holds the packages, creating it if need be.
conda_environment() {
  local prefix=$cache/${1/=/-}
  if [[ ! -e $prefix/.complete ]]; then
    have micromamba || { say "micromamba is needed on the PATH, to install $* from conda-forge" && return 1; }
    say "installing $* from conda-forge into $prefix"
    rm -rf "$prefix"
    mkdir -p "$cache"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || return 1
    touch "$prefix/.complete"
  fi
  printf '%s\n' "$prefix"
}

# Debian's package would start a Prometheus server, so promtool is only unpacked from it.
need_promtool() {
  local folder=$cache/prometheus
  PATH=$PATH:$folder/usr/bin
  have promtool && return
  have apt-get || fail "promtool is missing; install it from https://prometheus.io and run again"
  say "unpacking promtool from Debian's prometheus into $folder"
  mkdir -p "$folder/lists/partial"
  # Package lists of its own let this work without root.
  local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o "APT::Sandbox::User=$(id -un)")
  (cd "$folder" && "${apt[@]}" update && "${apt[@]}" download prometheus && dpkg-deb -x prometheus_*.deb .) >&2
  rm -rf "$folder/lists" "$folder"/*.deb
}
