# shellcheck shell=bash
# The library for C, C++ and preloading, and the programs that the tests run on it. It needs packages.sh and
# versions.sh.

c_library() {
  local usage="usage: ./dev c-library PREFIX [--rocksdb VERSION | --rocksdbjni VERSION]"
  [[ $# == [13] && $1 != -* ]] || fail "$usage"
  need_cargo
  install_missing c++=g++
  local source=${SKIPSTONE_ROCKSDB_SOURCE:-} version=${3:-${ROCKSDB_VERSION:?}} abi
  [[ -z $source || $# == 1 ]] || fail "give either $2 or SKIPSTONE_ROCKSDB_SOURCE, and not both"
  case ${2:---rocksdb} in
    --rocksdb)
      if [[ -z $source && -z ${ROCKSDB_LIB_DIR+set} ]] && have micromamba; then
        version_field "$version" library >/dev/null
        [[ $(version_field "$version" library) != conda-forge ]] || ROCKSDB_LIB_DIR=$(library_folder "$version")
      fi
      ;;
    --rocksdbjni)
      # A jar that was only packaged again, such as 10.10.1.1, has a fourth number.
      version=$(cut -d. -f1-3 <<<"$version")
      abi=$(version_rows | awk -v version="$version" '$1 == version && $4 != "-" { print $4 }')
      [[ -n $abi ]] || fail "Skipstone has not been checked against rocksdbjni $3. --rocksdbjni takes any of" \
        "$(accepted_jars | as_list)"
      [[ $abi != old ]] || export CXXFLAGS="${CXXFLAGS:-} -D_GLIBCXX_USE_CXX11_ABI=0"
      ROCKSDB_LIB_DIR=
      ;;
    *) fail "$usage" ;;
  esac
  [[ -n $source ]] || source=$(source_crate "$version")/rocksdb
  # The flags that link this tree's own tests would only make cargo build everything again.
  SKIPSTONE_ROCKSDB_SOURCE=$source ROCKSDB_LIB_DIR=${ROCKSDB_LIB_DIR:-} RUSTFLAGS=${users_rustflags:-} \
    "${root:?}/c/build" install "$1"
  say "installed in $1, for the RocksDB in $source"
}

hosts_folder() { printf '%s\n' "${CARGO_TARGET_DIR:-$root/target}/hosts"; }

# Installs the library for a version, and the one of RocksDB's own programs that is named, if any. It exports their
# places for the tests.
set_up_hosts() {
  install_missing ldb=rocksdb-tools cmake=cmake make=make pkg-config=pkg-config \
    /usr/include/gflags/gflags.h=libgflags-dev /usr/include/rocksdb/c.h=librocksdb-dev
  local library crate
  library=$(library_folder "$1")
  crate=$(source_crate "$1")
  SKIPSTONE_HOSTS=$(hosts_folder)/$1
  export SKIPSTONE_HOSTS SKIPSTONE_HOSTS_VERSION=$1 SKIPSTONE_HOSTS_SOURCE=$crate/rocksdb
  # One version's crate has none of RocksDB's programs.
  [[ -z $2 || ! -e $SKIPSTONE_HOSTS_SOURCE/db_stress_tool ]] ||
    "$root/tests/hosts/build-tool" "$2" "$SKIPSTONE_HOSTS_SOURCE" "$library" "$SKIPSTONE_HOSTS" &
  (ROCKSDB_LIB_DIR=$library c_library "$SKIPSTONE_HOSTS" --rocksdb "$1")
  wait $!
}
