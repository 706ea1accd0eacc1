//! `skipstone bench` on an existing database. All the work is done on a private copy whose tables are links.

mod contenders;
mod drawn_reads;
mod race;
mod results;
mod window;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::contenders::{Contender, Setup};
use self::race::Timings;
use self::results::{Each, FamilyFigures, Figures, ReadsFrom, Results};
use self::window::Windows;
use super::Bench;
use crate::cli::output::{Output, complain};
use crate::cli::traced_reads::{Read, TracedReads};
use skipstone_adapter::binding::private_copy::{CopyPlan, PrivateCopy};
use skipstone_adapter::binding::reading::{
    end_transactions, failed_on_transactions, may_have_transactions, most_held_files,
};
use skipstone_adapter::offline::backfill::BackfillJob;
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_adapter::offline::logged_traffic::{LoggedTraffic, shares_of_absent_keys};
use skipstone_adapter::offline::manifest::{self, LiveFamily};
use skipstone_inspect::text::{count, percent, shown, size};
use skipstone_inspect::ways_in::Lines;

const DEFAULT_KEYS: u64 = 20_000_000;
const ASSUMED_ABSENT_SHARE: f64 = 0.5;

/// Each of the three opens replays the write-ahead log into memory, and fills a block cache.
const MOST_LOG_BYTES: u64 = 128 << 20;
const MOST_CACHE_BYTES: u64 = 256 << 20;

/// RocksDB's default.
const ASSUMED_CACHE_BYTES: u64 = 32 << 20;

/// A trace with fewer keys or calls is replayed several times.
const FEWEST_KEYS: usize = 2000;
const FEWEST_CALLS: usize = 30;

/// What a column family's tables hold.
#[derive(Clone, Copy, Default)]
struct Contents {
    tables: u64,
    entries: u64,
    filter_bytes: u64,
}

/// The reads that are timed.
struct Workload {
    /// Each with the id of its column family.
    reads: Vec<(u32, Read)>,
    from: ReadsFrom,
    /// The share of absent keys that they were drawn at. `None` for a trace.
    drawn_share: Option<f64>,
}

/// The race of one database.
struct Job<'a> {
    bench: &'a Bench,
    folder: &'a Path,
    run: LastRun,
    /// The column families that are raced, by id.
    names: BTreeMap<u32, String>,
    notes: Vec<String>,
}

impl Bench {
    pub(super) fn race_on_database(&self, folder: &Path, out: &mut Output) -> Result<()> {
        // Every table is open four times. If this fails, RocksDB keeps fewer of them open.
        let files = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let families = manifest::read_with(folder, &self.scope.table_dir)?.families;
        let unmatched =
            self.filter.unmatched(|name| families.iter().any(|family| family.name == name));
        unmatched.iter().for_each(|warning| complain("warning", warning));
        let trace = self
            .trace
            .as_deref()
            .map(|trace| TracedReads::of(trace, folder, &families))
            .transpose()?;
        let mut job = Job {
            bench: self,
            folder,
            run: LastRun::of(folder),
            names: BTreeMap::new(),
            notes: Vec::new(),
        };
        let results = job.choose_families(&families).and_then(move |()| job.race(trace));
        let results = results.with_context(|| format!("cannot race {}", shown(folder)))?;
        if out.json { out.object(&results) } else { results.print(out) }
    }
}

/// Why a column family cannot be raced, in words that follow "as".
fn obstacle_in(family: &LiveFamily) -> Option<String> {
    match family.other_format() {
        Some(format) => Some(format!("its tables are {format}")),
        None if family.order().is_none() => {
            Some(format!("only the application has its comparator {:?}", family.comparator))
        }
        None => family.has_timestamps().then(|| {
            "its keys have timestamps, and the gate serves no such column family".to_owned()
        }),
    }
}

impl Job<'_> {
    fn choose_families(&mut self, families: &[LiveFamily]) -> Result<()> {
        let chosen =
            Vec::from_iter(families.iter().filter(|family| self.bench.scope.covers(&family.name)));
        let all = Vec::from_iter(families.iter().map(|family| &family.name));
        ensure!(!chosen.is_empty(), "it has no such column family, only {all:?}");
        let mut first_obstacle = None;
        for family in chosen.into_iter().filter(|family| !family.tables.is_empty()) {
            let is_off = self.bench.filter.of(&family.name).is_off();
            match is_off.then(|| "its setting is off".to_owned()).or_else(|| obstacle_in(family)) {
                Some(obstacle) => {
                    self.notes.push(format!(
                        "Column family {:?} is passed over, as {obstacle}.",
                        family.name
                    ));
                    first_obstacle.get_or_insert(obstacle);
                }
                None => _ = self.names.insert(family.id, family.name.clone()),
            }
        }
        if self.names.is_empty() {
            bail!(first_obstacle.unwrap_or_else(|| "it has no tables yet".to_owned()));
        }
        Ok(())
    }

    /// Copies the raced column families, or a range of each if they are too large.
    fn copy(&mut self, traced: &[(u32, Read)]) -> Result<(PrivateCopy, Windows)> {
        let mut keys: HashMap<u32, Vec<&[u8]>> = HashMap::new();
        traced
            .iter()
            .for_each(|(family, read)| keys.entry(*family).or_default().push(&read.keys()[0]));
        let medians = keys.into_iter().map(|(family, mut keys)| {
            let middle = keys.len() / 2;
            (family, *keys.select_nth_unstable(middle).1)
        });
        let (medians, mut windows) = (medians.collect(), Windows::whole());
        let leave_out = &mut |families: &[LiveFamily]| {
            let (raced, others): (Vec<_>, Vec<_>) =
                families.iter().partition(|it| self.names.contains_key(&it.id));
            windows = Windows::choose(&raced, self.bench.count.unwrap_or(DEFAULT_KEYS), &medians);
            let outside = raced.iter().flat_map(|family| windows.tables_outside(family));
            HashSet::from_iter(
                outside.chain(others.iter().flat_map(|family| family.tables.keys().copied())),
            )
        };
        let copy = PrivateCopy::new(CopyPlan {
            original: self.folder,
            elsewhere: &self.bench.scope.table_dir,
            leave_out,
            most_log_bytes: MOST_LOG_BYTES,
            most_held_files: most_held_files(),
        })?;
        let most_keys = 2 * self.bench.count.unwrap_or(0).max(DEFAULT_KEYS);
        ensure!(
            windows.keys <= most_keys,
            "its tables overlap so much that no small range can be raced. To spend the time and memory, pass --count {}",
            windows.keys
        );
        if copy.lacks_log {
            self.notes.push(format!(
                "The write-ahead log is over {}, and is left out.",
                size(MOST_LOG_BYTES)
            ));
        }
        if windows.share < 1.0 {
            self.notes.push(format!(
                "Only a range of about {} of the database is raced, with that share of its block cache. The sizes are for that range. Raise --count for more.",
                percent(windows.share)
            ));
        }
        if may_have_transactions(self.folder) {
            end_transactions(self.folder, &copy, None)?;
        }
        Ok((copy, windows))
    }

    fn cache_bytes(&mut self, share: f64) -> u64 {
        let part = |bytes: u64| (bytes as f64 * share) as u64;
        if let Some(asked) = self.bench.block_cache {
            return part(asked.as_u64());
        }
        let caches = HashSet::<_>::from_iter(
            self.names.values().filter_map(|name| self.run.family(name).cache),
        );
        let logged = caches.iter().fold(0u64, |sum, cache| sum.saturating_add(cache.capacity));
        let (bytes, doubt) = match logged {
            0 => (
                part(ASSUMED_CACHE_BYTES),
                "The LOG does not give the size of the block cache".to_owned(),
            ),
            _ if part(logged) <= MOST_CACHE_BYTES => return part(logged),
            _ => (MOST_CACHE_BYTES, format!("The block cache is {}", size(logged))),
        };
        self.notes
            .push(format!("{doubt}, and the race uses {}. --block-cache sets it.", size(bytes)));
        bytes
    }

    /// Runs `work` on all the tables of a copy, under a progress bar.
    fn scan<T>(&self, copy: &Path, task: &str, work: impl FnOnce(LiveTableScan<'_>) -> T) -> T {
        self.bench
            .scope
            .scan(copy, task, |scan| work(LiveTableScan { family: None, elsewhere: &[], ..scan }))
    }

    fn contents(&self, copy: &Path) -> Result<BTreeMap<u32, Contents>> {
        let sizes = |_: &LiveFamily, table: &manifest::LiveTable| {
            table
                .open()
                .map_or((0, 0), |file| (file.properties().entries, file.properties().filter_bytes))
        };
        let scanned = self.scan(copy, "reading properties", |scan| scan.run(sizes))?;
        let sum = |tables: &[(_, (u64, u64))]| {
            tables.iter().fold(Contents::default(), |sum, (_, (entries, bytes))| Contents {
                tables: sum.tables + 1,
                entries: sum.entries.saturating_add(*entries),
                filter_bytes: sum.filter_bytes.saturating_add(*bytes),
            })
        };
        Ok(scanned.iter().map(|scanned| (scanned.family.id, sum(&scanned.tables))).collect())
    }

    /// Leaves out the traced reads that the copy cannot serve.
    fn replayable(
        &mut self,
        mut reads: Vec<(u32, Read)>,
        windows: &Windows,
    ) -> Result<Vec<(u32, Read)>> {
        let all = reads.len();
        reads.retain_mut(|(family, read)| {
            if let Read::MultiGet(keys) = read {
                keys.retain(|key| windows.has(*family, key));
            }
            self.names.contains_key(family)
                && read.keys().first().is_some_and(|key| windows.has(*family, key))
        });
        ensure!(
            !reads.is_empty(),
            "the trace has no reads in the column families that have tables and can be raced"
        );
        if reads.len() < all {
            let kept = percent(reads.len() as f64 / all as f64);
            self.notes.push(format!(
                "Of the trace's reads, {kept} fall in what is raced. The rest are left out."
            ));
        }
        let keys: usize = reads.iter().map(|(_, read)| read.keys().len()).sum();
        if keys < FEWEST_KEYS || reads.len() < FEWEST_CALLS {
            self.notes.push(format!(
                "The trace has only {} calls, so they are repeated.",
                count(reads.len() as u64)
            ));
            let calls = FEWEST_CALLS.max(reads.len() * FEWEST_KEYS.div_ceil(keys));
            reads = reads.iter().cycle().take(calls).cloned().collect();
        }
        if reads.iter().any(|(_, read)| matches!(read, Read::Seek(_))) {
            self.notes.push("A trace has no steps of iterators, so each scan is timed only up to its first row.".to_owned());
        }
        Ok(reads)
    }

    /// Draws lookups from the copy's keys.
    fn draw(
        &mut self,
        copy: &Path,
        windows: &Windows,
        contents: &BTreeMap<u32, Contents>,
        current: &Contender,
    ) -> Result<Workload> {
        let logged = LoggedTraffic::of(self.folder);
        let (from, absent_share) = match (self.bench.absent_share, logged) {
            (Some(share), _) => (ReadsFrom::AbsentShare, share),
            (None, Some(logged)) => (ReadsFrom::Log, logged.absent_share()),
            (None, None) => (ReadsFrom::Assumed, ASSUMED_ABSENT_SHARE),
        };
        let entries = contents.values().fold(0u64, |sum, it| sum.saturating_add(it.entries));
        let samples = self.scan(copy, "sampling keys", |scan| {
            drawn_reads::sample(scan, entries, windows, current.db())
        })?;
        let runs = Vec::from_iter(self.names.values().map(|name| self.run.family(name)));
        let sized =
            self.names.keys().map(|id| contents.get(id).map_or(0, |it| it.entries)).zip(&runs);
        let weights = HashMap::<_, _>::from_iter(
            self.names.keys().zip(shares_of_absent_keys(&Vec::from_iter(sized), logged)),
        );
        let (reads, deleted) = drawn_reads::draw(&samples, absent_share, |id| {
            weights.get(&id).copied().unwrap_or(0.0)
        })?;
        if runs.iter().any(|run| run.no_whole_keys) {
            let note = "The drawn absent keys share their prefixes with stored ones, so the present filters of prefixes rule out none. A trace would tell better.";
            self.notes.push(note.to_owned());
        }
        if deleted >= 0.01 {
            self.notes.push(format!(
                "Of the absent keys, {} are deleted ones, like those in the tables. No filter can skip a tombstone.",
                percent(deleted)
            ));
        }
        Ok(Workload { reads, from, drawn_share: Some(absent_share) })
    }

    fn race(mut self, trace: Option<TracedReads>) -> Result<Results> {
        let (traced, notes) = trace.map(|trace| (trace.reads, trace.notes)).unzip();
        self.notes.extend(notes.into_iter().flatten());
        let (copy, windows) = self.copy(traced.as_deref().unwrap_or_default())?;
        let traced = traced.map(|reads| self.replayable(reads, &windows)).transpose()?;
        let (raced, cache_bytes) =
            (Vec::from_iter(self.names.values().cloned()), self.cache_bytes(windows.share));
        let run = LastRun::of(self.folder);
        let setup = Setup { copy: &copy, run: &run, raced: &raced, cache_bytes };
        let current = setup.open_current().or_else(|failure| {
            ensure!(failed_on_transactions(&failure), failure);
            end_transactions(self.folder, &copy, None)?;
            setup.open_current()
        })?;
        let contents = self.contents(&copy.path())?;
        let Workload { reads, from: reads_from, drawn_share } = match traced {
            Some(reads) => Workload { reads, from: ReadsFrom::Trace, drawn_share: None },
            None => self.draw(&copy.path(), &windows, &contents, &current)?,
        };

        let (config, sum) = (&self.bench.filter, |part: fn(&Contents) -> u64| {
            contents.values().map(part).fold(0, u64::saturating_add)
        });
        let table_keys = sum(|it| it.entries) / sum(|it| it.tables).max(1);
        let (tuned, ribbons) = setup.open_tuned(config.bits_per_key(), table_keys as usize)?;
        let backfilled = copy.duplicate("skipstone")?;
        let job = BackfillJob { settings: config, dry_run: false, replace_all: true };
        let failed =
            self.scan(&backfilled, "building Skipstone's filters", |scan| job.run(scan))?.failed;
        if let Some(first) = failed.first() {
            let (tables, reason) = (count(failed.len() as u64), &first.reason);
            self.notes.push(format!("Skipstone keeps the present filters of {tables} tables. The first gets none of ours, as {reason}."));
        }
        let ours = setup.open_skipstone(&backfilled, config)?;
        let timings = race::run(
            [current.db(), tuned.db(), ours.db()],
            &self.names,
            &reads,
            self.bench.seconds,
        )?;

        let mut all = Timings::default();
        timings.values().for_each(|family| all.add(family));
        let mut overall = Figures::of(&all);
        overall.absent_share = drawn_share.or(overall.absent_share);
        let (worth_it, verdict) = overall.verdict(current.memory().is_none());
        let (filters, other_memory_bytes) = ours.memory().unwrap_or_default();
        let current_bytes =
            current.memory().map_or(sum(|it| it.filter_bytes), |(filters, _)| filters);
        self.note_options();
        let ways_in =
            Lines::of(&config.to_string(), self.folder, self.run.rocksdb_version.as_deref());
        let verdict =
            if ways_in.c.is_some() { verdict } else { format!("{verdict} {}", ways_in.note) };
        let named = |(id, timings): (&u32, &Timings)| FamilyFigures {
            name: self.names[id].clone(),
            figures: Figures::of(timings),
        };
        Ok(Results {
            reads_from,
            overall,
            column_families: timings.iter().map(named).collect(),
            filter_bytes: Each {
                current: current_bytes,
                tuned: ribbons.filter_bytes(),
                skipstone: filters,
            },
            other_memory_bytes,
            block_cache_bytes: cache_bytes,
            share_of_database: windows.share,
            worth_it,
            verdict,
            notes: self.notes,
        })
    }

    /// Notes how the race differs from the database's real runs.
    fn note_options(&mut self) {
        let runs = Vec::from_iter(self.names.values().map(|name| self.run.family(name)));
        let notes = [
            (
                runs.iter().any(|run| run.skipstone == Some(true)),
                "The database last ran with Skipstone, so the column \"as it is\" has Skipstone too.",
            ),
            (
                runs.iter().any(|run| run.filters_for_hits),
                "Tuned stock and Skipstone are raced with optimize_filters_for_hits off, so turn it off to get their figures.",
            ),
            (
                runs.iter().any(|run| run.caches_filters),
                "Tuned stock holds its filters outside the block cache, and the other two inside it.",
            ),
            (
                runs.iter().any(|run| run.merge_operator.is_some()),
                "The times leave out the merge operator, unless it is one of RocksDB's own.",
            ),
            (
                true,
                "Tuned stock is measured, with Ribbon filters that RocksDB has built in memory for these tables.",
            ),
            (true, "Only reads are timed, on one thread, with the tables in the page cache."),
        ];
        self.notes
            .extend(notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()));
    }
}
