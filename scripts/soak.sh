# shellcheck shell=bash
# The long trials. It needs packages.sh and hosts.sh, and the settings in `dev`.
# shellcheck disable=SC2154 # `dev` sets the variables that this file only reads.

CARGO_FUZZ_VERSION=0.13.2

# Runs two fuzz targets at a time, under the address sanitizer, starting from the golden files.
fuzz() {
  local tools=$cache/cargo-fuzz-$CARGO_FUZZ_VERSION
  [[ -x $tools/bin/cargo-fuzz ]] ||
    cargo install --locked --debug --root "$tools" "cargo-fuzz@$CARGO_FUZZ_VERSION"
  # RUSTC_BOOTSTRAP lets a stable compiler take the sanitizer's flags.
  local fuzz=(env "PATH=$tools/bin:$PATH" RUSTC_BOOTSTRAP=1 cargo fuzz) targets target
  "${fuzz[@]}" build --features link --codegen-units 16
  targets=$("${fuzz[@]}" list)
  for target in $targets; do
    mkdir -p "fuzz/corpus/$target"
    find tests/golden -name '*.filter' -exec cp {} "fuzz/corpus/$target" ';'
  done
  xargs -P 2 -I TARGET "${fuzz[@]}" run --features link --codegen-units 16 TARGET -- \
    "-max_total_time=${SKIPSTONE_FUZZ_SECONDS:-600}" -rss_limit_mb=1024 -malloc_limit_mb=256 -max_len=8192 -timeout=30 <<<"$targets"
}

# Runs the twin test and the tests that race threads, with our Rust and C++ compiled for the `address` or the `thread`
# sanitizer. The first comes with the undefined-behaviour sanitizer for C++. RocksDB itself is not instrumented.
sanitize() {
  local flags=-fsanitize=$1 target=${CARGO_TARGET_DIR:-$root/target}/sanitize-$1 rust_flags=-Zsanitizer=$1 build rust
  set_up_hosts "$ROCKSDB_VERSION" ''
  build=(env "CARGO_TARGET_DIR=$target" "CARGO_BUILD_TARGET=$(rustc --print host-tuple)" RUSTC_BOOTSTRAP=1)
  if [[ $1 == address ]]; then
    # The check of `vptr` knows only the compiler's own vtables, and the adapter uses copies.
    flags+=',undefined -fno-sanitize=vptr -fno-sanitize-recover=all'
  else
    # The sanitizer must see the locks and atomics of Rust's standard library, so that is compiled too.
    rust=$(conda_environment "rust-src=$CONDA_RUST_VERSION" "rust=$CONDA_RUST_VERSION")
    build+=("PATH=$rust/bin:$PATH" CARGO_UNSTABLE_BUILD_STD=std)
    # The twin uses GCC's runtime, which has no function for these.
    rust_flags+=' -Cllvm-args=-tsan-instrument-memintrinsics=false'
    local -x TSAN_OPTIONS="ignore_noninstrumented_modules=1 suppressions=$root/tests/thread-sanitizer.txt"
  fi
  build+=("CXXFLAGS=$flags -g1")
  "${build[@]}" "RUSTFLAGS=$rust_flags" "$root/dev" c-library "$target/installed"
  nm -D "$target/installed/lib/libskipstone.so.1" | grep "__${1:0:1}san_init" >/dev/null || fail "the library is not instrumented"
  # The preload library comes before the sanitizer's.
  ASAN_OPTIONS=verify_asan_link_order=0 SKIPSTONE_HOSTS=$target/installed SKIPSTONE_TWIN_FLAGS="$flags -g1" \
    cargo test --locked "${whole_workspace[@]}" --test hosts twin:: -- --nocapture
  "${build[@]}" "RUSTFLAGS=$rust_flags ${RUSTFLAGS:-}" cargo test --locked --package skipstone --package skipstone-engine \
    --test rocks --test fake_host -- gate_threads:: transactions:: limit:: backfill:: workers:: residency::the_loading_thread
}

soak() {
  set_up strace=strace valgrind=valgrind
  cd "$root" || return
  (($#)) || set -- oracle crashes power_cut faults boundary stress twin fuzz address thread
  local trial
  for trial; do
    case $trial in
      fuzz) fuzz ;;
      address | thread) sanitize "$trial" ;;
      stress | twin | power_cut) SKIPSTONE_SOAK=1 test_hosts "$ROCKSDB_VERSION" "$trial::" -- --nocapture ;;
      oracle | crashes | faults | boundary)
        SKIPSTONE_SOAK=1 cargo test --locked "${whole_workspace[@]}" --test rocks "$trial::" -- --nocapture
        ;;
      *) fail "there is no trial called $trial; see ./dev help" ;;
    esac
  done
}
