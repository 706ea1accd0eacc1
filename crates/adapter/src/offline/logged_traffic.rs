//! What the statistics in a database's LOG show of its lookups. RocksDB writes them every
//! `stats_dump_period_sec` if the application has turned them on, and sums them over all column families.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::last_run::FamilyRun;

/// Only so many bytes at the end of a LOG are searched.
const LOG_TAIL: u64 = 16 << 20;

/// Each open starts a new LOG, so a few of the older ones are searched too.
const MOST_OLD_LOGS: usize = 3;

/// Fewer lookups than this say little of a workload.
const FEWEST_LOOKUPS: u64 = 100;

#[derive(Clone, Copy)]
pub struct LoggedTraffic {
    pub lookups: u64,
    misses: u64,
    /// How often a filter ruled a key out of a table.
    ruled_out: u64,
}

impl LoggedTraffic {
    /// The latest statistics that count enough lookups.
    pub fn of(folder: &Path) -> Option<Self> {
        let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
        let mut old =
            Vec::from_iter(names.filter(|it| it.as_encoded_bytes().starts_with(b"LOG.old.")));
        old.sort();
        let mut logs = ["LOG".into()].into_iter().chain(old.into_iter().rev().take(MOST_OLD_LOGS));
        logs.find_map(|name| Self::parse(&tail_of(&folder.join(name))?))
    }

    fn parse(log: &str) -> Option<Self> {
        let (_, dump) = log.rsplit_once("STATISTICS:")?;
        let ticker = |name: &str| -> Option<u64> {
            let (_, rest) = dump.split_once(&format!("rocksdb.{name} COUNT : "))?;
            rest.split_once('\n')?.0.trim().parse().ok()
        };
        let sum = |names: &[&str]| {
            names.iter().try_fold(0u64, |sum, name| sum.checked_add(ticker(name)?))
        };
        let lookups = sum(&["number.keys.read", "number.multiget.keys.read"])?;
        let hits = sum(&["memtable.hit", "l0.hit", "l1.hit", "l2andup.hit"])?;
        let (misses, ruled_out) = (lookups.saturating_sub(hits), ticker("bloom.filter.useful")?);
        (lookups >= FEWEST_LOOKUPS).then_some(Self { lookups, misses, ruled_out })
    }

    pub fn absent_share(self) -> f64 {
        self.misses as f64 / self.lookups as f64
    }
}

fn tail_of(log: &Path) -> Option<String> {
    let length = log.metadata().ok().filter(|file| file.is_file())?.len();
    let (mut file, mut bytes) = (File::open(log).ok()?, Vec::new());
    file.seek(SeekFrom::Start(length.saturating_sub(LOG_TAIL))).ok()?;
    file.take(LOG_TAIL).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The share of a database's absent keys that each column family is taken to get, given its entries and how
/// it last ran.
///
/// They go by entries. But a miss in a column family with filters is nearly always ruled out by one. So if
/// the LOG shows enough of that to explain the misses, those without filters are taken to get none.
pub fn shares_of_absent_keys(
    families: &[(u64, &FamilyRun)],
    logged: Option<LoggedTraffic>,
) -> Vec<f64> {
    let is_filtered = |run: &FamilyRun| {
        !run.filters_for_hits && (!run.no_filter_policy || run.skipstone == Some(true))
    };
    let entries_where = |filtered: bool| -> f64 {
        families.iter().filter(|(_, run)| is_filtered(run) == filtered).map(|it| it.0 as f64).sum()
    };
    let (filtered, unfiltered) = (entries_where(true), entries_where(false));
    let to_filtered = match logged {
        Some(LoggedTraffic { misses: misses @ 1.., ruled_out, .. })
            if filtered > 0.0 && unfiltered > 0.0 =>
        {
            // A key outside every table's range, or a false positive, is ruled out by no filter.
            let explained = ruled_out as f64 / misses as f64;
            if explained > 0.9 { 1.0 } else { explained }
        }
        _ => filtered / (filtered + unfiltered).max(1.0),
    };
    let share = |&(entries, run): &(u64, &FamilyRun)| match is_filtered(run) {
        true => to_filtered * entries as f64 / filtered.max(1.0),
        false => (1.0 - to_filtered) * entries as f64 / unfiltered.max(1.0),
    };
    families.iter().map(share).collect()
}
