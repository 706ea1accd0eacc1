//! Imports run one way inside the engine and the adapter. Between crates, the manifests see to that.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

const CRATES: [&str; 2] = ["engine", "adapter"];

/// A file's path under `src`. That of a Rust file is its module's, and that of a C++ file keeps its ending.
type Module = Vec<String>;

fn source_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("crates").join(name).join("src")
}

/// The code of each file under `folder`, without its comments and its unit tests.
fn sources(folder: &Path, module: &[String], found: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let name = name.strip_suffix(".rs").unwrap_or(name).to_owned();
        let module = [module, Vec::from_iter((name != "mod").then_some(name)).as_slice()].concat();
        if path.is_dir() {
            sources(&path, &module, found);
        } else if path.extension().is_some_and(|it| it == "rs" || it == "cc" || it == "h") {
            let text = fs::read_to_string(&path).unwrap();
            let starts_tests =
                |line: &str| line == "#[cfg(test)]" || line.starts_with("#[cfg(all(test,");
            let lines = text.lines().take_while(|line| !starts_tests(line));
            let code = lines.map(|line| line.split("//").next().unwrap());
            found.insert(module, Vec::from_iter(code).join("\n"));
        }
    }
}

/// Every path that the code names, with the braces of its imports multiplied out.
fn paths(code: &str) -> Vec<Module> {
    let (mut all, mut path, mut outer) = (Vec::new(), Module::new(), Vec::<Module>::new());
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
        let step = if let Some(opening) = ["::{", "::"].into_iter().find(|it| rest.starts_with(it))
        {
            outer.extend((opening == "::{").then(|| path.clone()));
            opening.len()
        } else if word.is_empty() {
            all.push(std::mem::take(&mut path));
            if first == '}' {
                outer.pop();
            }
            path = outer.last().cloned().unwrap_or_default();
            first.len_utf8()
        } else {
            path.push(word.to_owned());
            word.len()
        };
        rest = &rest[step..];
    }
    all
}

/// The files of the crate that C++ includes. The names of RocksDB's own do not start with `src`.
fn includes(code: &str) -> impl Iterator<Item = Module> {
    let files =
        code.lines().filter_map(|line| line.strip_prefix("#include \"src/")?.split('"').next());
    files.map(|file| file.split('/').map(str::to_owned).collect())
}

/// The files that each file of a crate names.
fn imports(name: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut sources = BTreeMap::new();
    self::sources(&source_folder(name), &[], &mut sources);
    let resolve = |from: &Module, path: Module| {
        let ups = path.iter().take_while(|word| *word == "super").count();
        let mut whole = match path.first()?.as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [from, &path[1..]].concat(),
            "super" => [&from[..from.len() - ups], &path[ups..]].concat(),
            // A module names its own children with no prefix.
            _ if path.len() > 1 && sources.contains_key(&[from, &path[..1]].concat()) => {
                [from, &path[..]].concat()
            }
            _ => return None,
        };
        // An import with braces is also seen with nothing after them, and then names only a folder.
        let named_item = !sources.contains_key(&whole);
        while !sources.contains_key(&whole) {
            whole.pop()?;
        }
        let is_folder =
            sources.keys().any(|other| other.len() > whole.len() && other.starts_with(&whole));
        (whole != *from && (named_item || !is_folder)).then_some(whole)
    };
    let of_file = |(from, code): (&Module, &String)| {
        let used = paths(code).into_iter().filter_map(|path| resolve(from, path));
        (from.clone(), used.chain(includes(code)).collect())
    };
    let mut imports: BTreeMap<_, BTreeSet<_>> = sources.iter().map(of_file).collect();
    imports.remove(&["lib".to_owned()][..]);
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 100, "few imports were found");
    imports
}

/// The row of each folder in the table at the top of a crate's `lib.rs`.
fn rows(name: &str) -> BTreeMap<String, usize> {
    let text = fs::read_to_string(source_folder(name).join("lib.rs")).unwrap();
    let first_cells = text.lines().filter_map(|line| line.strip_prefix("//! |")?.split('|').next());
    let mut rows = BTreeMap::new();
    for (row, cell) in first_cells.enumerate() {
        rows.extend(cell.split('`').skip(1).step_by(2).map(|folder| (folder.to_owned(), row)));
    }
    rows
}

#[test]
fn no_file_is_in_a_circle() {
    let mut circles = Vec::new();
    for name in CRATES {
        let imports = imports(name);
        for start in imports.keys() {
            let (mut seen, mut routes) = (BTreeSet::new(), VecDeque::from([vec![start]]));
            while let Some(route) = routes.pop_front() {
                let next = &imports[route[route.len() - 1]];
                if next.contains(start) {
                    let files = Vec::from_iter(route.iter().map(|file| file.join("/")));
                    circles.push(format!("{name}: {} -> {}", files.join(" -> "), files[0]));
                    break;
                }
                let unseen = next.iter().filter(|&file| seen.insert(file));
                routes.extend(unseen.map(|file| [&route[..], &[file]].concat()));
            }
        }
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn each_folder_uses_only_those_after_it_in_its_crates_table() {
    let mut faults = BTreeSet::new();
    for name in CRATES {
        let rows = rows(name);
        for (from, files) in imports(name) {
            let Some(own_row) = rows.get(&from[0]) else {
                faults.insert(format!("{name}: the table in lib.rs lacks {}", from[0]));
                continue;
            };
            for to in files.iter().filter(|to| to[0] != from[0]) {
                if rows.get(&to[0]).is_some_and(|row| row <= own_row) {
                    faults.insert(format!("{name}: {} uses {}", from.join("/"), to.join("/")));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
