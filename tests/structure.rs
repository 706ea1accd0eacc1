//! Imports run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each uses only those after it.
const LAYERS: [&str; 10] = [
    "binding",
    "c",
    "hooks",
    "installation",
    "maintenance",
    "gate",
    "tables",
    "offline",
    "sst",
    "sys",
];

type Module = Vec<String>;

/// The code of each file under `folder`, without its comments and its unit tests.
fn sources(folder: &Path, module: &[String], found: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = [module, Vec::from_iter((name != "mod").then_some(name)).as_slice()].concat();
        if path.is_dir() {
            sources(&path, &module, found);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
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

fn all_sources() -> BTreeMap<Module, String> {
    let mut found = BTreeMap::new();
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut found);
    found
}

/// The files that each file names.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = all_sources();
    let resolve = |from: &Module, path: Module| {
        let ups = path.iter().take_while(|word| *word == "super").count();
        let mut whole = match path.first()?.as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [from, &path[1..]].concat(),
            "super" => [&from[..from.len() - ups], &path[ups..]].concat(),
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
        (from.clone(), paths(code).into_iter().filter_map(|path| resolve(from, path)).collect())
    };
    sources.iter().map(of_file).collect()
}

#[test]
fn no_file_of_rocks_or_inspect_is_in_a_circle() {
    let imports = imports();
    let watched = imports.keys().filter(|file| matches!(file[0].as_str(), "rocks" | "inspect"));
    for start in watched {
        let (mut seen, mut next) = (BTreeSet::new(), Vec::from_iter(&imports[start]));
        while let Some(file) = next.pop() {
            assert!(file != start, "{start:?} imports itself, by way of some of {seen:?}");
            next.extend(imports[file].iter().filter(|_| !seen.contains(file)));
            seen.insert(file);
        }
    }
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 300);
}

#[test]
fn each_folder_of_rocks_uses_only_those_beneath_it() {
    let depth = |file: &Module| {
        let layer = file.get(1).filter(|_| file[0] == "rocks")?;
        Some(LAYERS.iter().position(|known| known == layer).expect("every folder has a place"))
    };
    for (from, files) in imports() {
        let upward =
            files.iter().find(|to| depth(&from).zip(depth(to)).is_some_and(|(from, to)| to < from));
        assert_eq!(upward, None, "{from:?} imports from above");
    }
}

/// The command line is a program like any other, and a public error holds one of the crate's.
#[test]
fn only_the_binding_names_the_rocksdb_crate() {
    for (file, code) in all_sources() {
        let names_it = paths(&code).iter().any(|path| path.len() > 1 && path[0] == "rocksdb");
        let allowed = ["rocks/binding", "cli", "fuzzing", "error"]
            .iter()
            .any(|it| file.join("/").starts_with(it));
        assert!(allowed || !names_it, "{file:?}");
    }
}
