# shellcheck shell=bash
# A JDK, the jars from Maven Central, and the library that is built for them. It needs hosts.sh.

maven() {
  mvn --batch-mode --quiet "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$1" "${@:2}" >&2
}

set_up_java() { install_missing javac=default-jdk-headless mvn=maven; }

# Prints the path of a version's rocksdbjni jar.
rocksdbjni_jar() {
  local jar=${cache:?}/jars/rocksdbjni-$1.jar artifact=org.rocksdb:rocksdbjni:$1
  # This version's main jar has no native library.
  [[ $1 != 10.4.2 ]] || artifact+=:jar:linux64
  [[ -e $jar ]] ||
    maven copy "-Dartifact=$artifact" -Dmdep.stripClassifier=true "-DoutputDirectory=${jar%/*}" || return
  printf '%s\n' "$jar"
}

# Installs the library for a version's jar in $SKIPSTONE_HOSTS.
set_up_jni_library() {
  set_up_java
  SKIPSTONE_HOSTS=$(hosts_folder)/jni-$1
  export SKIPSTONE_HOSTS SKIPSTONE_HOSTS_VERSION=$1
  (c_library "$SKIPSTONE_HOSTS" --rocksdbjni "$1")
}

# Links the version's jar into $SKIPSTONE_HOSTS, with one of another version for each ABI.
link_test_jars() {
  local old=10.1.3 cxx11=11.8.1 pair jar
  [[ $1 != "$old" ]] || old=9.8.4
  [[ $1 != "$cxx11" ]] || cxx11=11.1.2
  for pair in "served=$1" old-abi=$old cxx11-abi=$cxx11; do
    jar=$(rocksdbjni_jar "${pair#*=}")
    ln -sf "$jar" "$SKIPSTONE_HOSTS/${pair%=*}.jar"
  done
}

# Compiles the Kafka Streams example, and prints its class path.
kafka_streams_class_path() {
  local example=${root:?}/examples/kafka-streams built
  built=$(hosts_folder)/kafka-streams
  maven build-classpath --file "$example/pom.xml" "-Dmdep.outputFile=$built/jars" || return
  javac -Xlint:all,-classfile -Werror -cp "$(<"$built/jars")" -d "$built" "$example/Deduplicate.java" || return
  printf '%s\n' "$built:$(<"$built/jars")"
}
