//! `inspect`, `verify` and `probe` on a SlateDB database.

use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use slatedb::object_store::{ObjectStore, local::LocalFileSystem};

use crate::policies::{Forger, empty_block};
use crate::*;

pub fn skipstone() -> Command {
    Command::new(env!("CARGO_BIN_EXE_skipstone"))
}

#[track_caller]
pub fn report(command: &mut Command, code: i32) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn the_commands_read_our_filters_and_the_built_in_ones() {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn ObjectStore> = Arc::new(LocalFileSystem::new_with_prefix(&folder).unwrap());
    let add_table = async |policies: Policies, indices: std::ops::Range<u32>| {
        let db = open(&store, policies).await;
        flush_keys(&db, indices).await;
        db.close().await.unwrap();
    };
    add_table(builtin(), 0..2000).await;
    add_table(ours("compact:16+ranges:16").policies(), 0..2000).await;
    add_table(ours("compact:16").policies(), 3000..3010).await;
    let run =
        |line: &str, code| report(skipstone().current_dir(&folder).args(line.split(' ')), code);
    assert!(run("inspect db", 0)["range_filter_bytes"].as_u64().unwrap() > 2000);
    let files = || {
        ["manifest", "wal", "compacted"]
            .map(|name| folder.path().join("db").join(name).read_dir().unwrap().count())
    };
    let before = files();

    let tables = &run("inspect db", 0)["tables"];
    assert_eq!(
        json!([0, 1, 2].map(|table| &tables[table]["filter"]["kind"])),
        json!([null, "compact", "slatedb-bloom"])
    );
    assert!(
        (0.005..0.015).contains(&tables[2]["filter"]["fp_rate"].as_f64().unwrap())
            && tables[2]["entries"] == 2000
    );
    assert_eq!(run("verify db --deep", 0)["keys_probed"], 4000);
    let reply = run(&format!("probe db {} {} {}", stored(7), absent(2500), absent(3005)), 0);
    assert!(reply["maybe"] == 2 && reply["results"][0]["tables"].as_array().unwrap().len() == 2);
    assert_eq!(files(), before);

    add_table(vec![Arc::new(Forger(empty_block()))], 0..1000).await;
    run("verify db", 0);
    assert!(
        run("verify db --deep", 1)["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("rules out 1000")
    );
    add_table(vec![Arc::new(Forger(empty_block()[1..].to_vec()))], 0..1000).await;
    assert_eq!(run("inspect db", 1)["findings"][0]["kind"], "damaged-filter");
}
