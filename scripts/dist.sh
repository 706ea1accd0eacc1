# shellcheck shell=bash
# The tarball of the tool and the libraries. It needs packages.sh, versions.sh and hosts.sh.

# usage: bundle_libraries TOOL PREFIX
#
# Copies the shared libraries that the tool takes from conda-forge's RocksDB into PREFIX, with their licences, and
# points the tool at the copies. Those libraries find each other in their own folder.
bundle_libraries() {
  local library package
  mkdir -p "$2/lib/skipstone" "$2/share/licenses"
  for library in $(ldd "$1" | awk '$2 == "=>" { print $1 }'); do
    [[ ! -e $ROCKSDB_LIB_DIR/$library ]] || install -m 644 "$ROCKSDB_LIB_DIR/$library" "$2/lib/skipstone"
  done
  sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$ROCKSDB_LIB_DIR"/../conda-meta/*.json | while read -r package; do
    [[ -d $package ]] || fail "the licences in $package have gone; delete ${ROCKSDB_LIB_DIR%/*} and run again"
    [[ ! -d $package/info/licenses ]] || cp -r "$package/info/licenses" "$2/share/licenses/${package##*/}"
  done
  [[ ! -d $ROCKSDB_LIB_DIR/../share/licenses ]] || cp -r "$ROCKSDB_LIB_DIR/../share/licenses" "$2/share"
  # shellcheck disable=SC2016 # The dynamic linker expands it.
  patchelf --set-rpath '$ORIGIN/../lib/skipstone' "$1"
}

# The tool has a RocksDB of its own. The libraries are for the one that the arguments name, as for `c-library`.
dist() {
  [[ $# == [02] ]] || fail "usage: ./dev dist [--rocksdb VERSION | --rocksdbjni VERSION]"
  [[ -z ${ROCKSDB_LIB_DIR:-} ]] || fail "unset ROCKSDB_LIB_DIR: the tarball takes conda-forge's RocksDB, or the bundled one"
  (($#)) || set -- --rocksdb "${ROCKSDB_VERSION:?}"
  set_up patchelf=patchelf
  local target=${CARGO_TARGET_DIR:-${root:?}/target} version name prefix
  version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
  name=skipstone-$version-${1#--}-$2-$(uname -m) prefix=$target/dist/$name
  rm -rf "$prefix"
  # With no library named, pkg-config and CMake will link the system's RocksDB.
  (ROCKSDB_LIB_DIR='' c_library "$prefix" "$@")
  cargo build --manifest-path "$root/Cargo.toml" --locked --release --bin skipstone
  install -Ds "$target/release/skipstone" "$prefix/bin/skipstone"
  [[ -z ${ROCKSDB_LIB_DIR:-} ]] || bundle_libraries "$prefix/bin/skipstone" "$prefix"
  install -Dm 644 -t "$prefix/share/licenses/skipstone" "$root"/LICENSE-{MIT,APACHE}
  install -Dm 644 -t "$prefix/share/skipstone" "$root/monitoring/alerts.yml"
  tar -C "$target/dist" --owner=0 --group=0 -czf "$prefix.tar.gz" "$name"
  rm -r "$prefix"
  printf '%s\n' "$prefix.tar.gz"
}
