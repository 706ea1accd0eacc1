//! Backfill, beside the full compaction that stock RocksDB needs to give old tables filters.

use std::fs;
use std::path::PathBuf;

use rocksdb::{BottommostLevelCompaction, CompactOptions, DBCompressionType};

use crate::lookups::race_open;
use crate::store::{
    Contender, Filtering, STANDARD, Workload, gate, pin_tables, stock, table_files,
};
use crate::timing::{interleave, time};
use crate::tools::{SKIPSTONE, run};

fn total_bytes(files: impl Iterator<Item = PathBuf>) -> f64 {
    files.map(|file| file.metadata().unwrap().len() as f64).sum()
}

pub fn against_compaction() {
    let filterless: Contender = Filtering::None.into();
    println!(
        "\n| compression | compaction | backfill | speed | bytes written, over compaction's | peak MiB |"
    );
    println!("|---|---|---|---|---|---|");
    for compression in [DBCompressionType::None, DBCompressionType::Snappy] {
        let workload = Workload { compression, ..STANDARD };
        let (mut written, mut peak) = ([0.0; 2], 0.0);
        let times = interleave(5, 2, |contender, _| {
            let copy = filterless.copy(workload);
            let _pinned = pin_tables(copy.path());
            if contender == 1 {
                let seconds;
                (seconds, peak) = run(SKIPSTONE, &["backfill", "{}"], copy.path());
                let sidecars = fs::read_dir(copy.path().join("skipstone")).unwrap();
                written[1] = total_bytes(sidecars.map(|entry| entry.unwrap().path()));
                return seconds;
            }
            // Compaction gets both cores too, and rewrites each table no more often than it must.
            let mut options = stock().options(workload);
            options.set_max_subcompactions(2);
            let store = stock().open_at(options, copy.path());
            let mut forced = CompactOptions::default();
            forced.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
            let compact = || store.inner().compact_range_opt::<&[u8], &[u8]>(None, None, &forced);
            let seconds = time(1_000_000_000, compact);
            written[0] = total_bytes(table_files(copy.path()));
            seconds
        });
        println!(
            "| {compression:?} | {:.2} s | {:.2} s | {} | {:.2}% | {peak:.0} |",
            times[0].median(),
            times[1].median(),
            times[1].speedup_over(&times[0]),
            100.0 * written[1] / written[0]
        );
    }

    let (ours, copy) = (gate("auto:10"), filterless.copy(STANDARD));
    run(SKIPSTONE, &["backfill", "{}"], copy.path());
    let stores = [ours.open(STANDARD), ours.open_copy(ours.options(STANDARD), copy)];
    race_open(
        STANDARD,
        &[ours.clone(), Contender { note: "backfilled", ..ours }],
        &stores,
        400_000,
    );
}
