//! The published `rocksdbjni` jars, unmodified. `./dev test-java` installs them and the library, and runs these.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{installed, metric, outcome, preloaded, rocksdb_is_before, shell};

/// Each open is read by gets and by a batch, and two of them in a transaction too.
const GATED_READS: usize = 7 * 2 + 2;

/// The jar that the library was built for is `served`. The others are of other versions, and one has each ABI.
fn jar(name: &str) -> PathBuf {
    installed(&format!("{name}.jar"))
}

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = installed("classes");
    let javac = r#"javac -Xlint:all,-try -Werror -cp "$SKIPSTONE_HOSTS/served.jar" -d "$1""#;
    shell(&format!("{javac} tests/hosts/java/*.java"), &classes);
    classes
});

struct Run {
    answers: String,
    gated_reads: usize,
    notices: Vec<String>,
}

/// Loads each jar in a class loader of its own. The JVM must exit cleanly, with databases open.
fn run_in(mut java: Command, jars: &[&str], folder: &Path) -> Run {
    java.env("SKIPSTONE_METRICS", folder.join("%p.prom")).current_dir(folder);
    java.arg("-cp").arg(&*CLASSES).arg("Loaders").arg(folder).arg(&*CLASSES);
    let (succeeded, answers, errors) = outcome(java.args(jars.iter().copied().map(jar)));
    assert!(succeeded && answers.ends_with("child\n"), "{errors}");
    let (gated, notices): (Vec<_>, Vec<_>) =
        errors.lines().map(str::to_owned).partition(|line| line.starts_with("gated "));
    Run { answers, gated_reads: gated.len(), notices }
}

/// Returns the run with Skipstone, once its answers have been found equal to stock's.
fn compare(jars: &[&str], folder: &Path) -> Run {
    let stock = run_in(Command::new("java"), jars, tempfile::tempdir().unwrap().path());
    assert!(stock.gated_reads == 0 && stock.notices.is_empty(), "{:?}", stock.notices);
    let ours = run_in(preloaded("java", "auto:10+ranges:16"), jars, folder);
    assert!(ours.answers == stock.answers && ours.answers.contains("\nvalue1998\n-\n"));
    ours
}

#[test]
#[ignore = "./dev test-java runs it"]
fn every_open_gives_stocks_answers_through_the_gate() {
    let folder = tempfile::tempdir().unwrap();
    let run = compare(&["served"], folder.path());
    assert_eq!((run.gated_reads, run.notices), (GATED_READS, vec![]));
    let metrics = shell(r#"ls "$1"/[0-9]*.prom"#, folder.path());
    for database in ["/plain", "/ttl", "/locking", "/optimistic", "/families"] {
        let rejected = metric(metrics.trim().as_ref(), &["gate_keys_total", database, "rejected"]);
        assert!(rejected > 1800, "{database}");
    }
}

#[test]
#[ignore = "./dev test-java runs it"]
fn a_second_class_loaders_copy_runs_as_stock_and_says_why() {
    let run = compare(&["served", "served"], tempfile::tempdir().unwrap().path());
    assert_eq!(run.gated_reads, GATED_READS);
    assert!(
        matches!(&run.notices[..], [line] if line.contains("second copy")),
        "{:?}",
        run.notices
    );
}

#[test]
#[ignore = "./dev test-java runs it"]
fn a_jar_of_another_version_or_abi_runs_as_stock_and_says_why() {
    // Jars of two ABIs crash a JVM together even with no Skipstone.
    let same_abi = if rocksdb_is_before([11, 0]) { "old-abi" } else { "cxx11-abi" };
    for jars in [&["old-abi"][..], &["cxx11-abi"], &[same_abi, "served"]] {
        let run = compare(jars, tempfile::tempdir().unwrap().path());
        assert_eq!(run.gated_reads, if jars.contains(&"served") { GATED_READS } else { 0 });
        let is_clear = |line: &str| {
            let parts = ["runs as stock", "its version is", "--rocksdbjni VERSION"];
            parts.iter().all(|it| line.contains(it)) && !line.contains("unknown")
        };
        assert!(matches!(&run.notices[..], [line] if is_clear(line)), "{:?}", run.notices);
    }
}
