//! Jobs on keys of arbitrary bytes. Keys are partitioned by hash, which puts all occurrences of a
//! key in one partition, and makes each partition small enough to count in the CPU's cache.

use std::sync::Mutex;

use skipstone_core::Error;
use skipstone_core::filter::hash::scale;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::counts::Counts;
use super::partitions::{Partition, Spill};
use super::pipeline::{Batcher, consume_here, join, produce_here};
use super::runs::{Run, merge};
use super::source::{KeySource, StopReason};
use super::top::Top;
use super::{KeyJob, Question};

const MOST_PARTITIONS: usize = 1024;
const LEAST_BUFFER: usize = 16 << 10;
const MOST_BUFFER: usize = 16 << 20;
const LEAST_MEMORY_A_THREAD: usize = 512 << 10;

/// Keys whose slots are fetched together.
const AHEAD: usize = 16;

/// Divides keys among partitions by their hash. Each record is a 4-byte header and then the key.
/// The header is twice the key's length, plus one if the key is from the second source.
struct Scatter<'a> {
    partitions: Vec<Partition>,
    buffer_bytes: usize,
    spill: &'a Spill<'a>,
    /// Each round of partitioning needs a hash of its own.
    seed: u64,
}

impl<'a> Scatter<'a> {
    fn new(memory: usize, most: usize, spill: &'a Spill<'a>, seed: u64) -> Self {
        let count = (memory / LEAST_BUFFER).clamp(2, most);
        let partitions = (0..count).map(|_| Partition::default()).collect();
        Self { partitions, buffer_bytes: (memory / count).min(MOST_BUFFER), spill, seed }
    }

    #[inline(always)]
    fn add(&mut self, key: &[u8], second: bool) -> Result<(), Error> {
        let index = scale(xxh3_64_with_seed(key, self.seed), self.partitions.len() as u64);
        let (partition, header) =
            (&mut self.partitions[index], (key.len() as u32 * 2 + u32::from(second)).to_le_bytes());
        partition.records += 1;
        if !partition.has_room(header.len() + key.len()) {
            return partition.add_slowly([&header, key], self.buffer_bytes, self.spill);
        }
        partition.add([&header, key]);
        Ok(())
    }
}

fn records(mut block: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    std::iter::from_fn(move || {
        let (header, rest) = block.split_first_chunk()?;
        let header = u32::from_le_bytes(*header);
        let key;
        (key, block) = rest.split_at(header as usize / 2);
        Some((key, header % 2 == 1))
    })
}

/// One thread's state for counting the keys of partitions.
struct KeyCounter<'a, F> {
    counts: Counts,
    memory: usize,
    question: Question,
    spill: &'a Spill<'a>,
    /// Called with the final counters of each group of keys, and whether their partition stayed in
    /// memory.
    finish: &'a F,
}

impl<F: Fn(&Counts, bool) -> Result<(), Error>> KeyCounter<'_, F> {
    /// Counts the keys of one partition. The keys that the hash table has no room for are
    /// partitioned again. So a frequent key costs no more memory than a rare one, and every round
    /// finishes some keys.
    fn count_partition(&mut self, first: Partition) -> Result<(), Error> {
        let mut waiting = vec![(first, 1)];
        while let Some((partition, round)) = waiting.pop() {
            let (counts, question) = (&mut self.counts, self.question);
            counts.reset(partition.records, self.memory * 3 / 4);
            let mut overflow = Scatter::new(self.memory / 8, 16, self.spill, round + 1);
            partition.for_each_block(self.spill, |block| {
                let (mut records, mut batch) = (records(block), Vec::with_capacity(AHEAD));
                loop {
                    batch.extend(
                        records
                            .by_ref()
                            .take(AHEAD)
                            .map(|(key, second)| (key, second, xxh3_64(key))),
                    );
                    if batch.is_empty() {
                        return Ok(());
                    }
                    batch.iter().for_each(|&(_, _, hash)| counts.prefetch(hash));
                    for (key, second, hash) in batch.drain(..) {
                        if !counts.add(key, hash, second, question) {
                            overflow.add(key, second)?;
                        }
                    }
                }
            })?;
            let in_memory = !partition.has_spilled();
            drop(partition);
            (self.finish)(counts, in_memory)?;
            for mut part in overflow.partitions.into_iter().filter(|part| part.records > 0) {
                part.spill_buffer(self.spill)?;
                waiting.push((part, round + 1));
            }
        }
        Ok(())
    }
}

/// Counts every key of the sources, and passes the counters to `finish` a group at a time. Half of
/// the memory buffers the partitions, and the threads share the other half.
fn count_all(
    job: &KeyJob,
    question: Question,
    sources: Vec<KeySource>,
    finish: impl Fn(&Counts, bool) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let spill = Spill::new(&job.temp_dir);
    let mut scatter = Scatter::new(job.memory / 2, MOST_PARTITIONS, &spill, 1);
    let read = |batcher: &mut Batcher<'_>| {
        sources.into_iter().zip([0, 1]).try_for_each(|(source, second)| {
            source.for_each(|key| match key.len() {
                0..0x4000_0000 => Ok(batcher.push(key.len() as u32 * 2 + second, key)?),
                _ => Err(StopReason::BadKey("a key must be under 1 GiB".to_owned())),
            })
        })
    };
    produce_here(job, read, |batch| {
        records(batch).try_for_each(|(key, second)| scatter.add(key, second))
    })?;
    let threads = job.threads.get().min(job.memory / 2 / LEAST_MEMORY_A_THREAD).max(1);
    let waiting = Mutex::new(scatter.partitions);
    let work = || {
        let (memory, finish) = (job.memory / 2 / threads, &finish);
        let mut counter =
            KeyCounter { counts: Counts::default(), memory, question, spill: &spill, finish };
        let mut partitions =
            std::iter::from_fn(|| waiting.lock().ok()?.pop()).filter(|part| part.records > 0);
        partitions.try_for_each(|partition| counter.count_partition(partition))
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let own = work();
        helpers.into_iter().map(join).fold(own, Result::and)
    })
}

pub fn top(job: &KeyJob, keys: KeySource, top: Top) -> Result<Top, Error> {
    let top = Mutex::new(top);
    count_all(job, Question::AtMost(u64::MAX), vec![keys], |counts, _| {
        let mut top = top.lock().expect("offering a key cannot panic");
        counts.entries().for_each(|(_, key, times)| top.offer(key, times));
        Ok(())
    })?;
    Ok(top.into_inner().expect("offering a key cannot panic"))
}

pub fn answer(
    job: &KeyJob,
    question: Question,
    sources: Vec<KeySource>,
    mut output: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let (spill, runs) = (Spill::new(&job.temp_dir), Mutex::new(Vec::new()));
    count_all(job, question, sources, |counts, in_memory| {
        let run = Run::write(counts.sorted(question), (!in_memory).then_some(&spill))?;
        runs.lock().expect("pushing cannot panic").extend(run);
        Ok(())
    })?;
    let runs = runs.into_inner().expect("pushing cannot panic");
    consume_here(
        job,
        |batcher| {
            merge(runs, &spill, job.memory / 4, |key| batcher.push(key.len() as u32 * 2, key))
        },
        |batch| records(batch).try_for_each(|(key, _)| output(key)),
    )
}
