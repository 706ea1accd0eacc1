//! Jobs on 32-bit integers. They are partitioned by their high bits, so the results come out in
//! order, and each partition's bitmaps fit in the CPU's cache.

use fixedbitset::FixedBitSet;
use skipstone_core::Error;

use super::file::quoted;
use super::partitions::{Partition, Spill};
use super::pipeline::{Batcher, consume_here, produce_here};
use super::source::{KeySource, StopReason};
use super::{KeyJob, Question, SetOperation};

const LOW_BITS: u32 = 22;
const RANGE: usize = 1 << LOW_BITS;
const PARTITIONS: usize = 1 << (32 - LOW_BITS);

/// Two bits for every value.
const ALL_BITMAPS: usize = 1 << 30;

/// The size of a partition's buffer when all bitmaps stay in memory. It then only batches their
/// updates.
const GATHERING_BUFFER: usize = 32 << 10;

/// Parses a decimal integer. Returns `None` for a line that has only spaces.
#[inline(always)]
pub fn parse(key: &[u8]) -> Result<Option<u32>, StopReason> {
    parse_quickly(key).map_or_else(|| parse_slowly(key), |value| Ok(Some(value)))
}

/// Reads 8 to 10 digits, as nearly all 32-bit values have, with no branch on how many there are.
#[inline(always)]
fn parse_quickly(key: &[u8]) -> Option<u32> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let (leading, last) = key.split_last_chunk::<8>().filter(|(leading, _)| leading.len() <= 2)?;
    let digits = |bytes: [u8; 8]| u64::from_le_bytes(bytes) ^ (EACH * u64::from(b'0'));
    let low = digits(*last);
    let high = (digits(*key.first_chunk()?) << (16 - 8 * leading.len())) & 0xffff;
    let past_nine = |digits: u64| (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    if past_nine(low) | past_nine(high) != 0 {
        return None;
    }
    // Joins neighbouring digits into pairs, the pairs into fours, and the fours into one number.
    let pairs = (low * 10 + (low >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let eight = (fours & 0xffff) * 10_000 + (fours >> 32);
    (((high & 0xff) * 10 + (high >> 8)) * 100_000_000 + eight).try_into().ok()
}

#[inline(never)]
fn parse_slowly(key: &[u8]) -> Result<Option<u32>, StopReason> {
    let digits = key.trim_ascii();
    if digits.is_empty() {
        return Ok(None);
    }
    let step =
        |value: u32, byte: &u8| value.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?);
    let value = digits.iter().try_fold(0, step).map(Some);
    value.ok_or_else(|| {
        StopReason::BadKey(format!("{} is not an integer from 0 to {}", quoted(key), u32::MAX))
    })
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// A record is a value's low bits, and above them whether it is from the second source.
fn records(block: &[u8]) -> impl Iterator<Item = (usize, bool)> {
    words(block).map(|record| (record as usize % RANGE, record as usize >= RANGE))
}

/// Reads the sources, and divides their values among partitions. `drain` is called with each full
/// buffer and may empty it. Otherwise the buffer is spilled to disk.
fn scatter(
    job: &KeyJob,
    sources: Vec<KeySource>,
    buffer_bytes: usize,
    spill: &Spill<'_>,
    mut drain: impl FnMut(usize, &mut Vec<u8>) + Send,
) -> Result<Vec<Partition>, Error> {
    let mut partitions: Vec<_> = (0..PARTITIONS).map(|_| Partition::default()).collect();
    for (source, second) in sources.into_iter().zip([0, 1 << LOW_BITS]) {
        let place = |value: u32,
                     partitions: &mut [Partition],
                     drain: &mut dyn FnMut(usize, &mut Vec<u8>)| {
            let (index, record) =
                ((value >> LOW_BITS) as usize, ((value % RANGE as u32) | second).to_le_bytes());
            let partition = &mut partitions[index];
            partition.records += 1;
            if !partition.has_room(record.len()) {
                drain(index, &mut partition.buffer);
                return partition.add_slowly([&record, &[]], buffer_bytes, spill);
            }
            partition.add([&record, &[]]);
            Ok(())
        };
        produce_here(
            job,
            |batcher| {
                source.for_each(
                    #[inline(always)]
                    |key| Ok(parse(key)?.map_or(Ok(()), |value| batcher.push(value, &[]))?),
                )
            },
            |batch| words(batch).try_for_each(|value| place(value, &mut partitions, &mut drain)),
        )?;
    }
    Ok(partitions)
}

/// Two bits for each value of one partition. For a set operation, each bitmap has the values of one
/// source. For a count, a value in only `first` came once, in both twice, and in only `second` more
/// often.
#[derive(Clone)]
struct Bitmaps {
    first: FixedBitSet,
    second: FixedBitSet,
}

impl Bitmaps {
    fn new() -> Self {
        Self { first: FixedBitSet::with_capacity(RANGE), second: FixedBitSet::with_capacity(RANGE) }
    }

    fn add(&mut self, block: &[u8], question: Question) {
        let Self { first, second } = self;
        match question {
            Question::AtMost(u64::MAX) => records(block).for_each(|(value, _)| first.insert(value)),
            Question::AtMost(_) => records(block).for_each(|(value, _)| {
                let (was_first, was_second) = (first.contains(value), second.contains(value));
                first.set(value, !was_second);
                second.set(value, was_first | was_second);
            }),
            Question::Combine(_) => records(block).for_each(|(value, side)| {
                if side { second.insert(value) } else { first.insert(value) }
            }),
        }
    }

    fn kept(&mut self, question: Question) -> &FixedBitSet {
        let Self { first, second } = self;
        match question {
            Question::AtMost(0) => first.clear(),
            Question::AtMost(1) | Question::Combine(SetOperation::Difference) => {
                first.difference_with(second)
            }
            Question::AtMost(_) => {}
            Question::Combine(SetOperation::Intersection) => first.intersect_with(second),
            Question::Combine(SetOperation::Union) => first.union_with(second),
            Question::Combine(SetOperation::SymmetricDifference) => {
                first.symmetric_difference_with(second)
            }
        }
        first
    }
}

/// Gives `output` each value that `question` keeps, in ascending order.
pub(crate) fn answer(
    job: &KeyJob,
    question: Question,
    mut sources: Vec<KeySource>,
    mut output: impl FnMut(u32) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Question::AtMost(most @ 3..) = question
        && most != u64::MAX
    {
        return count(
            job,
            sources.remove(0),
            |value, times| if times <= most { output(value) } else { Ok(()) },
        );
    }
    // Buffering the whole input is faster than keeping all the bitmaps, so only an input that may
    // be too large for that gets small buffers.
    let most_keys =
        sources.iter().try_fold(0u64, |sum, source| sum.checked_add(source.most_keys()?));
    let resident = job.memory >= ALL_BITMAPS;
    let large = most_keys.is_none_or(|keys| keys > job.memory as u64 / 10);
    let spare = job.memory.saturating_sub(ALL_BITMAPS / PARTITIONS);
    let buffer_bytes =
        if resident && large { GATHERING_BUFFER } else { (spare / 4 * 3 / PARTITIONS).max(256) };
    let (spill, mut kept) = (Spill::new(&job.temp_dir), vec![None; PARTITIONS]);
    let partitions = scatter(job, sources, buffer_bytes, &spill, |index, buffer| {
        if resident && !buffer.is_empty() {
            kept[index].get_or_insert_with(Bitmaps::new).add(buffer, question);
            buffer.clear();
        }
    })?;

    let sift = |batcher: &mut Batcher<'_>| {
        let mut scratch = Bitmaps::new();
        for ((high, partition), mut kept) in
            (0..).zip(partitions).zip(kept).filter(|((_, part), _)| part.records > 0)
        {
            scratch.first.clear();
            scratch.second.clear();
            let bitmaps = kept.as_mut().unwrap_or(&mut scratch);
            partition.for_each_block(&spill, |block| {
                bitmaps.add(block, question);
                Ok(())
            })?;
            bitmaps
                .kept(question)
                .ones()
                .try_for_each(|low| batcher.push(high << LOW_BITS | low as u32, &[]))?;
        }
        Ok(())
    };
    consume_here(job, sift, |batch| words(batch).try_for_each(&mut output))
}

/// Gives `output` each value with how often it came, in order.
pub fn count(
    job: &KeyJob,
    keys: KeySource,
    mut output: impl FnMut(u32, u64) -> Result<(), Error>,
) -> Result<(), Error> {
    let spill = Spill::new(&job.temp_dir);
    let partitions = scatter(job, vec![keys], job.memory / 2 / PARTITIONS, &spill, |_, _| {})?;
    let room = job.memory / 4;
    for (high, partition) in (0..).zip(partitions).filter(|(_, partition)| partition.records > 0) {
        let mut output = |low: usize, times: u64| output(high << LOW_BITS | low as u32, times);
        if partition.records as usize <= room / 4 {
            let mut values = Vec::with_capacity(partition.records as usize);
            partition.for_each_block(&spill, |block| {
                values.extend(records(block).map(|(value, _)| value as u32));
                Ok(())
            })?;
            values.sort_unstable();
            values
                .chunk_by(u32::eq)
                .try_for_each(|same| output(same[0] as usize, same.len() as u64))?;
            continue;
        }
        // Too many to sort, so there is a counter for each value, in as many passes as that takes.
        let window = (room / 8).min(RANGE);
        for start in (0..RANGE).step_by(window) {
            let mut counters = vec![0u64; window];
            partition.for_each_block(&spill, |block| {
                records(block)
                    .filter_map(|(value, _)| value.checked_sub(start).filter(|&at| at < window))
                    .for_each(|at| counters[at] += 1);
                Ok(())
            })?;
            (start..)
                .zip(counters)
                .filter(|&(_, times)| times > 0)
                .try_for_each(|(low, times)| output(low, times))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_parser_agrees_with_the_plain_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let mut key = (rng.u64(0..9_000_000_000) >> rng.u32(0..10)).to_string().into_bytes();
            if rng.bool() {
                let place = rng.usize(0..key.len());
                key[place] = rng.u8(..);
            }
            assert_eq!(parse(&key).ok(), parse_slowly(&key).ok(), "{key:?}");
        }
    }
}
