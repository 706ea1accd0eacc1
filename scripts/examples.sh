# shellcheck shell=bash
# Runs programs that know nothing of Skipstone, with and without the preload library. It needs java.sh.

PYSPARK_VERSION=4.3.0
PYOXIGRAPH_VERSION=0.5.6

# Prints the folder of a Python environment that holds the packages from PyPI, creating it if need be.
python_environment() {
  local prefix=${cache:?}/${1/==/-}
  if [[ ! -e $prefix/.complete ]]; then
    install_missing python3=python3
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    say "installing $* from PyPI into $prefix"
    python3 -m venv --clear "$prefix" && "$prefix/bin/pip" install --quiet "$@" >&2 || return
    touch "$prefix/.complete"
  fi
  printf '%s\n' "$prefix"
}

# Runs the go command in the Go example, against the RocksDB that its grocksdb is for.
go_on_rocksdb() {
  local library
  library=$(library_folder 10.9.1)
  have go || PATH=$(conda_environment go-nocgo)/bin:$PATH
  # The program must keep grocksdb's -lstdc++. Otherwise conda-forge's RocksDB takes `new` from jemalloc and
  # `malloc_usable_size` from glibc, and then crashes now and then, with Skipstone or without.
  CGO_ENABLED=1 CGO_CFLAGS="-I$library/../include" CGO_LDFLAGS="-L$library -Wl,-rpath,$library,--no-as-needed" \
    go -C "${root:?}/examples/go" "$@"
}

set_up_library() {
  SKIPSTONE_HOSTS=$(hosts_folder)/$1
  (ROCKSDB_LIB_DIR='' c_library "$SKIPSTONE_HOSTS" --rocksdb "$1")
}

# The arguments are the example's name, and then perhaps its number of keys and of rounds.
run_example() {
  local stages=run program prefix
  case ${1:-} in
    go)
      set_up_library 10.9.1
      go_on_rocksdb build -o "$SKIPSTONE_HOSTS/blocklist"
      program=("$SKIPSTONE_HOSTS/blocklist")
      ;;
    oxigraph)
      set_up_library 10.9.1
      prefix=$(conda_environment pyoxigraph=$PYOXIGRAPH_VERSION rocksdb=10.9.1)
      stages='load query leave' program=("$prefix/bin/python" "$root/examples/oxigraph/people.py")
      ;;
    rocksjava)
      set_up_jni_library 10.1.3
      prefix=$(rocksdbjni_jar 10.1.3)
      program=(java -cp "$prefix" "$root/examples/rocksjava/Lookups.java")
      ;;
    kafka-streams | kafka-streams-tuned)
      set_up_jni_library 10.1.3
      prefix=$(kafka_streams_class_path)
      program=(java -cp "$prefix")
      [[ $1 == kafka-streams ]] || program+=(-DfilterEveryLevel=true)
      program+=(Deduplicate)
      ;;
    spark)
      set_up_jni_library 9.8.4
      prefix=$(python_environment pyspark==$PYSPARK_VERSION)
      stages='start restart leave' program=("$prefix/bin/python" "$root/examples/spark/deduplicate.py")
      ;;
    *) fail "usage: ./dev example go|oxigraph|rocksjava|kafka-streams[-tuned]|spark [KEYS [ROUNDS]]" ;;
  esac
  python3 "$root/examples/compare.py" --library "$SKIPSTONE_HOSTS/lib/libskipstone_preload.so" \
    --keys "${2:-500000}" --rounds "${3:-1}" --stages "$stages" -- "${program[@]}"
}

lint_examples() {
  local tools jar classes
  tools=$(python_environment ruff==0.14.0 mypy==1.18.2)/bin
  "$tools/ruff" check --no-cache --line-length 120 "$root/examples"
  "$tools/ruff" format --no-cache --line-length 120 --check "$root/examples"
  "$tools/mypy" --strict --ignore-missing-imports --cache-dir /dev/null "$root"/examples/{compare.py,*/*.py}
  go_on_rocksdb vet
  set_up_java
  kafka_streams_class_path >/dev/null
  jar=$(rocksdbjni_jar 10.1.3)
  classes=$(hosts_folder)/rocksjava
  javac -Xlint:all -Werror -cp "$jar" -d "$classes" "$root/examples/rocksjava/Lookups.java"
}
