//! Against a real S3 server on loopback, which `./dev test` starts.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use slatedb::config::{CompactionWorkerOptions, CompactorOptions, DbReaderOptions};
use slatedb::object_store::{RetryConfig, aws::AmazonS3Builder};
use slatedb::{CompactorBuilder, DbReader};

use crate::commands::{report, skipstone};
use crate::*;

const BUCKET: &str = "skipstone";
const CREDENTIAL: &str = "skipstone-test";
const POLL: Duration = Duration::from_millis(100);
const KEYS: u32 = 1200;

/// The server's host and port. Without one, the test is left out, which CI does not allow.
fn server() -> Option<String> {
    let address = std::env::var("SKIPSTONE_TEST_S3").ok();
    assert!(address.is_some() || std::env::var_os("CI").is_none(), "CI must have an S3 server");
    address
}

fn connect(address: &str) -> Arc<dyn ObjectStore> {
    let builder = AmazonS3Builder::new()
        .with_endpoint(format!("http://{address}"))
        .with_allow_http(true)
        .with_region("us-east-1")
        .with_bucket_name(BUCKET)
        .with_access_key_id(CREDENTIAL)
        .with_secret_access_key(CREDENTIAL)
        .with_retry(RetryConfig { max_retries: 1, ..RetryConfig::default() });
    Arc::new(builder.build().unwrap())
}

async fn follow(address: &str, path: &str, filters: &SlateFilters) -> DbReader {
    let options = DbReaderOptions {
        manifest_poll_interval: POLL,
        object_store_max_retries: Some(1),
        ..DbReaderOptions::default()
    };
    let reader = DbReader::builder(path, connect(address)).with_options(options);
    reader.with_filter_policies(filters.policies()).build().await.unwrap()
}

async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        tokio::time::sleep(POLL).await;
    }
    panic!("it never happened");
}

/// For each number on its input: waits to see that many tables in level 0, checks keys, and prints the tables skipped.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "the test below runs this in processes of its own"]
async fn reader_process() {
    let (Some(address), Ok(path)) = (server(), std::env::var("SKIPSTONE_TEST_READ")) else {
        return;
    };
    let filters = ours("auto:10");
    let reader = follow(&address, &path, &filters).await;
    for line in std::io::stdin().lines() {
        let tables: usize = line.unwrap().parse().unwrap();
        eventually(|| reader.manifest().l0().len() == tables).await;
        let before = filters.stats().total.reads_skipped;
        for index in (40..KEYS).step_by(10) {
            check_keys(&reader, index * 4..index * 4 + 1).await;
        }
        println!("\nskipped {}", filters.stats().total.reads_skipped - before);
    }
}

struct Reader(Child, Lines<BufReader<ChildStdout>>);

impl Reader {
    fn start(path: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--ignored", "--exact", "s3::reader_process", "--nocapture"])
            .env("SKIPSTONE_TEST_READ", path);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn skipped(&mut self, tables: u32) -> u32 {
        writeln!(self.0.stdin.as_ref().unwrap(), "{tables}").unwrap();
        self.1
            .find_map(|line| line.unwrap().strip_prefix("skipped ")?.parse().ok())
            .expect("the reader failed")
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_reader_processes_skip_tables_across_flush_and_compaction() {
    let Some(address) = server() else { return };
    let (store, filters, path) =
        (connect(&address), ours("auto:10"), format!("readers-{}", std::process::id()));
    let settings =
        Settings { compactor_options: None, manifest_poll_interval: POLL, ..Settings::default() };
    let writer = Db::builder(path.clone(), store.clone()).with_settings(settings);
    let writer = writer.with_filter_policies(filters.policies()).build().await.unwrap();
    let mut readers = [Reader::start(&path), Reader::start(&path)];

    // The keys that the readers look for are in the first table, and 116 pairs are asked.
    for table in 0..4 {
        flush_keys(&writer, (table..4 * KEYS).step_by(4)).await;
        for reader in &mut readers {
            let skipped = reader.skipped(table + 1);
            assert!(skipped > 108 * (2 * table + 1), "{skipped} after table {table}");
        }
    }

    let worker = CompactionWorkerOptions {
        compactions_poll_interval: POLL,
        max_subcompactions: 1,
        ..Default::default()
    };
    let options = CompactorOptions {
        poll_interval: POLL,
        commit_compacted_interval: POLL,
        worker: Some(worker),
        ..Default::default()
    };
    let compactor = CompactorBuilder::new(path.clone(), store).with_options(options);
    let compactor = compactor.with_filter_policies(filters.policies()).build();
    tokio::spawn(async move { compactor.run().await });
    eventually(|| writer.manifest().l0().is_empty()).await;
    for reader in &mut readers {
        let skipped = reader.skipped(0);
        assert!((108..=116).contains(&skipped), "{skipped} after compaction");
    }

    let mut inspect = skipstone();
    inspect.args(["inspect", &format!("s3://{BUCKET}/{path}")]).envs([
        ("AWS_ENDPOINT", &*format!("http://{address}")),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", CREDENTIAL),
        ("AWS_SECRET_ACCESS_KEY", CREDENTIAL),
    ]);
    let table = &report(&mut inspect, 0)["tables"][0];
    assert!(table["level"] == 1 && table["filter"]["kind"] == "compact", "{table}");
}

/// Passes connections on to `server`, until the returned function cuts them all.
fn relay(server: String) -> (String, impl FnOnce()) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, open) =
        (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(Some(Vec::new()))));
    let clients = open.clone();
    std::thread::spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let mut clients = clients.lock().unwrap();
            let Some(clients) = clients.as_mut() else { return };
            let far = TcpStream::connect(&server).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
            clients.push(near);
        }
    });
    let cut = move || {
        open.lock()
            .unwrap()
            .take()
            .into_iter()
            .flatten()
            .for_each(|near| _ = near.shutdown(Shutdown::Both))
    };
    (address, cut)
}

#[tokio::test(flavor = "multi_thread")]
async fn when_the_server_goes_away_a_stored_key_is_an_error_and_never_absent() {
    let Some(address) = server() else { return };
    let (filters, path) = (ours("auto:10"), format!("outage-{}", std::process::id()));
    let writer =
        Db::builder(path.clone(), connect(&address)).with_filter_policies(filters.policies());
    let writer = writer.build().await.unwrap();
    for table in 0..2 {
        flush_keys(&writer, table * 5000..table * 5000 + 5000).await;
    }
    writer.close().await.unwrap();

    let (relayed, cut) = relay(address);
    let reader = follow(&relayed, &path, &filters).await;
    check_keys(&reader, 0..10).await;
    cut();
    // The first key's filter is in memory, and the second's has yet to be read.
    for index in [4000, 9000] {
        assert!(reader.get(stored(index)).await.is_err());
    }
}
