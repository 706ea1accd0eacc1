//! Sorted runs of keys, and their merging into one.

use std::collections::VecDeque;
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};
use skipstone_core::Error;
use skipstone_core::filter::kernel::prefetch;

use super::counts::padded;
use super::partitions::{Extent, Spill};

const WRITE_BYTES: usize = 32 << 10;
const LEAST_READ: usize = 4 << 10;
const MOST_READ: usize = 32 << 10;

/// A sorted run of keys, each preceded by its 4-byte length. No key is in two runs.
pub struct Run {
    /// The part that is in memory. The rest is in `extent`.
    buffer: Vec<u8>,
    extent: Extent,
    longest: usize,
}

struct Writer<'a> {
    run: Run,
    written: u64,
    spill: Option<&'a Spill<'a>>,
}

impl<'a> Writer<'a> {
    fn new(len: u64, spill: Option<&'a Spill<'a>>) -> Self {
        let buffer = Vec::with_capacity(if spill.is_some() { 0 } else { len as usize });
        let extent = spill.map(|spill| spill.reserve(len)).unwrap_or_default();
        Self { run: Run { buffer, extent, longest: 0 }, written: 0, spill }
    }

    #[inline(always)]
    fn push(&mut self, key: &[u8]) -> Result<(), Error> {
        self.run.longest = self.run.longest.max(key.len());
        self.run.buffer.extend((key.len() as u32).to_le_bytes());
        self.run.buffer.extend_from_slice(key);
        if self.run.buffer.len() >= WRITE_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        if let Some(spill) = self.spill {
            spill.write(self.run.extent.offset + self.written, &self.run.buffer)?;
            self.written += self.run.buffer.len() as u64;
            self.run.buffer.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Run, Error> {
        self.flush()?;
        self.run.buffer.shrink_to_fit();
        Ok(self.run)
    }
}

impl Run {
    /// With no `spill`, the run stays in memory. `None` if there are no keys.
    pub fn write<'k>(
        mut keys: impl Iterator<Item = &'k [u8]> + Clone,
        spill: Option<&Spill<'_>>,
    ) -> Result<Option<Self>, Error> {
        let len = keys.clone().map(|key| 4 + key.len() as u64).sum();
        if len == 0 {
            return Ok(None);
        }
        let mut writer = Writer::new(len, spill);
        keys.try_for_each(|key| writer.push(key))?;
        writer.finish().map(Some)
    }

    /// The least additional memory needed to read the run.
    fn cost(&self) -> usize {
        if self.extent.len == 0 { 0 } else { LEAST_READ + self.longest }
    }
}

struct Cursor {
    run: Run,
    key: Range<usize>,
}

impl Cursor {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        &self.run.buffer[self.key.clone()]
    }

    /// False at the end of the run.
    #[inline(always)]
    fn advance(&mut self, spill: &Spill<'_>, read_bytes: usize) -> Result<bool, Error> {
        loop {
            let (start, buffer) = (self.key.end + 4, &self.run.buffer);
            let end = buffer
                .get(start - 4..start)
                .map(|len| start + LittleEndian::read_u32(len) as usize);
            if let Some(end) = end.filter(|&end| end <= buffer.len()) {
                prefetch(buffer.as_ptr().wrapping_add(end + 64));
                self.key = start..end;
                return Ok(true);
            }
            if self.run.extent.len == 0 {
                return Ok(false);
            }
            self.refill(spill, read_bytes.max(end.map_or(0, |end| end - buffer.len())))?;
        }
    }

    #[cold]
    fn refill(&mut self, spill: &Spill<'_>, wanted: usize) -> Result<(), Error> {
        let Run { buffer, extent, .. } = &mut self.run;
        buffer.drain(..std::mem::take(&mut self.key).end);
        let (kept, len) = (buffer.len(), extent.len.min(wanted as u64));
        buffer.reserve_exact(len as usize);
        buffer.resize(kept + len as usize, 0);
        spill.read(extent.offset, &mut buffer[kept..])?;
        *extent = Extent { offset: extent.offset + len, len: extent.len - len };
        Ok(())
    }
}

/// Gives `output` every key in order. If `memory` cannot serve all the runs at once, some are first
/// merged into longer ones.
pub fn merge(
    runs: Vec<Run>,
    spill: &Spill<'_>,
    memory: usize,
    output: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut runs = VecDeque::from(runs);
    loop {
        let mut cost = 0;
        let affordable = runs.iter().take_while(|run| {
            cost += run.cost();
            cost <= memory
        });
        let count = affordable.count().max(2);
        if count >= runs.len() {
            return merge_at_once(runs.into(), spill, memory, output);
        }
        let group: Vec<_> = runs.drain(..count).collect();
        let len = group.iter().map(|run| run.buffer.len() as u64 + run.extent.len).sum();
        let mut writer = Writer::new(len, Some(spill));
        merge_at_once(group, spill, memory, |key| writer.push(key))?;
        runs.push_back(writer.finish()?);
    }
}

/// A run in the tournament, with the start of its next key.
#[derive(Clone, Copy)]
struct Player {
    head: u128,
    /// The index of the run, or `usize::MAX` once the run has ended.
    run: usize,
}

const ENDED: Player = Player { head: u128::MAX, run: usize::MAX };

/// Merges all the runs in one pass with a tournament tree, in which each node keeps the loser of
/// its comparison.
fn merge_at_once(
    runs: Vec<Run>,
    spill: &Spill<'_>,
    memory: usize,
    mut output: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let count = runs.len();
    let read_bytes = (memory / count.max(1)).clamp(LEAST_READ, MOST_READ);
    let mut cursors: Vec<_> = runs.into_iter().map(|run| Cursor { run, key: 0..0 }).collect();
    let next = |cursors: &mut [Cursor], run: usize| {
        let more = cursors[run].advance(spill, read_bytes)?;
        Ok::<_, Error>(if more {
            Player { head: u128::from_be_bytes(padded(cursors[run].key())), run }
        } else {
            ENDED
        })
    };
    let beats = |cursors: &[Cursor], a: Player, b: Player| {
        if a.head != b.head {
            return a.head < b.head;
        }
        match (cursors.get(a.run), cursors.get(b.run)) {
            (Some(a), Some(b)) => a.key() < b.key(),
            (a, _) => a.is_some(),
        }
    };

    let (mut winners, mut losers) = (vec![ENDED; 2 * count.max(1)], vec![ENDED; count]);
    for run in 0..count {
        winners[count + run] = next(&mut cursors, run)?;
    }
    for node in (1..count).rev() {
        let (left, right) = (winners[2 * node], winners[2 * node + 1]);
        (winners[node], losers[node]) =
            if beats(&cursors, left, right) { (left, right) } else { (right, left) };
    }
    let mut winner = winners[1];
    while winner.run < count {
        output(cursors[winner.run].key())?;
        let mut node = (count + winner.run) / 2;
        winner = next(&mut cursors, winner.run)?;
        while node > 0 {
            let (held, upset) = (losers[node], beats(&cursors, losers[node], winner));
            (losers[node], winner) =
                std::hint::select_unpredictable(upset, (winner, held), (held, winner));
            node /= 2;
        }
    }
    Ok(())
}
