# shellcheck shell=bash
# The accepted versions of RocksDB, and where the source and the library of each come from. It needs
# packages.sh.

# Prints the rows of versions.txt, whose header describes the columns.
version_rows() { grep -v '^#' "${root:?}/crates/adapter/src/versions/versions.txt"; }
accepted_versions() { version_rows | cut -d' ' -f1; }
accepted_jars() { version_rows | awk '$4 != "-" { print $1 }'; }
as_list() { paste -sd, | sed 's/,/, /g'; }

# Prints one column of a version's row.
version_field() {
  local source library jar bindings
  read -r _ source library jar bindings < <(version_rows | awk -v version="$1" '$1 == version') ||
    fail "Skipstone has not been checked against RocksDB $1. \"./dev c-library PREFIX --rocksdb VERSION\"" \
      "builds it for any of $(accepted_versions | as_list)"
  case $2 in
    source) echo "$source" ;;
    library) echo "$library" ;;
    jar) echo "$jar" ;;
    bindings) echo "$bindings" ;;
  esac
}

# Prints the folder of the crate that has a version's source, which is in its `rocksdb`.
source_crate() {
  local crate folder=${cache:?}/sources/$1 work manifest
  crate=$(version_field "$1" source) || return
  if [[ ! -e $folder ]]; then
    say "fetching the source of RocksDB $1, in the crate $crate, into $folder"
    mkdir -p "${folder%/*}"
    work=$(mktemp -d "$folder.XXXXXX")
    printf '%s\n' '[workspace]' '[package]' 'name = "source"' 'edition = "2021"' '[lib]' 'path = "lib.rs"' \
      '[dependencies]' "${crate%@*} = { version = \"=${crate#*@}\", default-features = false }" >"$work/Cargo.toml"
    manifest=$(cargo metadata --quiet --manifest-path "$work/Cargo.toml" --format-version 1 \
      --filter-platform host-tuple | grep -oE '[^"]*librocksdb-sys-[^"/]*/Cargo.toml') || return
    cp -r "${manifest%/*}" "$work/crate" && mv "$work/crate" "$folder" && rm -r "$work" || return
  fi
  printf '%s\n' "$folder"
}

# Prints the folder that has a version's shared library. One that conda-forge lacks is compiled first.
library_folder() {
  local origin prefix=$cache/rocksdb-$1 crate
  origin=$(version_field "$1" library) || return
  if [[ $origin == conda-forge ]]; then
    prefix=$(conda_environment "rocksdb=$1") || return
  elif [[ ! -e $prefix/lib/librocksdb.so ]]; then
    install_missing /usr/include/{snappy.h=libsnappy,lz4.h=liblz4,zstd.h=libzstd,zlib.h=zlib1g,bzlib.h=libbz2}-dev
    say "compiling RocksDB $1 into $prefix, which takes several minutes"
    crate=$(source_crate "$1") && "$root/bindings/build-rocksdb" "$crate" "$prefix" >&2 || return
  fi
  printf '%s\n' "$prefix/lib"
}
