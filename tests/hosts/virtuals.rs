//! Lists, from the compiler, the virtual functions that the adapter's classes inherit from RocksDB's. A wrapper
//! that inherits one does not forward it, so each must be accounted for in `versions/virtuals.txt`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::{ROOT, shell};

/// Function names, such as `TableReader::Prepare/1`, by the adapter's class.
type Functions = BTreeMap<String, BTreeSet<String>>;

/// Prints the name of each vtable that the unit `$1` emits, and then its slots.
const LIST_VTABLES: &str = r#"
    set -o pipefail
    c++ -std=c++20 -O0 -S -o - -w -DNDEBUG -DROCKSDB_PLATFORM_POSIX -DROCKSDB_LIB_IO_POSIX -DOS_LINUX \
        -I "$SKIPSTONE_HOSTS_SOURCE" -I "$SKIPSTONE_HOSTS_SOURCE/include" -I crates/adapter -I "${1%/*}" "$1" |
      awk '/^[^ \t]/ { inside = /^_ZTV/; if (inside) print } inside && $1 ~ /^\.(quad|xword)$/ { print $2 }' |
      c++filt
"#;

/// The name and the number of parameters, which tell overloads apart in far fewer words than the types would.
fn short_name(signature: &str) -> String {
    let (name, parameters) = signature.split_once('(').unwrap();
    let (mut depth, mut count) = (0, usize::from(!parameters.starts_with(')')));
    for character in parameters.chars() {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        count += usize::from(character == ',' && depth == 0);
    }
    let function = name.rsplit("::").next().unwrap().replace("[abi:cxx11]", "");
    format!("{function}/{count}")
}

fn inherited_in(source: &str) -> Functions {
    let folder = tempfile::tempdir().unwrap();
    let generated = Path::new(env!("SKIPSTONE_BUILT_GENERATED")).join("generated.h");
    fs::copy(generated, folder.path().join("generated.h")).unwrap();
    fs::write(folder.path().join("unit.cc"), source).unwrap();

    let (mut inherited, mut class) = (Functions::new(), None);
    for line in shell(LIST_VTABLES, &folder.path().join("unit.cc")).lines() {
        if let Some(name) = line.strip_prefix("vtable for ") {
            let ours = name.replace("(anonymous namespace)::", "");
            let ours = ours.strip_prefix("skipstone::");
            class =
                ours.map(|name| name.split('<').next().unwrap().trim_end_matches(':').to_owned());
        } else if let Some(class) = class.as_ref().filter(|_| line.starts_with("rocksdb::")) {
            inherited.entry(class.clone()).or_default().insert(short_name(line));
        }
    }
    inherited
}

fn accounted_for() -> Functions {
    let path = Path::new(ROOT).join("crates/adapter/src/versions/virtuals.txt");
    let (text, mut accounted) = (fs::read_to_string(path).unwrap(), Functions::new());
    let mut class = "";
    for word in text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        match word.strip_suffix(':') {
            Some(name) => class = name,
            None => _ = accounted.entry(class.to_owned()).or_default().insert(word.to_owned()),
        }
    }
    accounted
}

fn unaccounted(inherited: &Functions) -> Vec<String> {
    let accounted = accounted_for();
    let is_listed =
        |class: &str, function: &str| accounted.get(class).is_some_and(|it| it.contains(function));
    let pairs = inherited.iter().flat_map(|(class, all)| all.iter().map(move |it| (class, it)));
    pairs
        .filter(|(class, function)| !is_listed(class, function))
        .filter(|(class, function)| !is_listed(class, "*") && !is_listed("*", function))
        .map(|(class, function)| format!("{class}: {function}"))
        .collect()
}

#[test]
fn every_inherited_virtual_function_is_accounted_for() {
    let files = shell(
        "cd crates/adapter && ls src/{versions,options,table,db,offline}/*.cc",
        Path::new(""),
    );
    let inherited =
        inherited_in(&String::from_iter(files.lines().map(|it| format!("#include \"{it}\"\n"))));
    assert!(inherited["ExpectedDb"].len() > 100 && inherited["Shim"].contains("Prepare/1"));
    let unaccounted = unaccounted(&inherited);
    assert!(
        unaccounted.is_empty(),
        "forward these, or say why not in virtuals.txt: {unaccounted:#?}"
    );
}

/// Without this forward, the shim would compile and would revive the keys that a range deletion covers.
#[test]
fn a_forward_that_is_removed_fails_the_check() {
    let shim =
        fs::read_to_string(Path::new(ROOT).join("crates/adapter/src/table/shim.cc")).unwrap();
    let forward = "NewRangeTombstoneIterator(const ReadOptions& options) override";
    let without = shim.replacen(forward, "Unused(const ReadOptions& options)", 1);
    assert_eq!(unaccounted(&inherited_in(&without)), ["Shim: NewRangeTombstoneIterator/1"]);
}
