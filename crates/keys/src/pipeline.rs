//! Two stages of a job on two threads, with batches of bytes between them.

use std::sync::mpsc::sync_channel;
use std::thread::{self, ScopedJoinHandle};

use skipstone_core::Error;

use super::KeyJob;

const BATCH_BYTES: usize = 128 << 10;
const BATCHES_IN_FLIGHT: usize = 4;

/// With less, the batches would be a noticeable part of the memory.
const LEAST_MEMORY: usize = 16 << 20;

/// Collects whole records, and passes them on when there are enough.
pub struct Batcher<'a> {
    batch: Vec<u8>,
    enough: usize,
    pass_on: &'a mut dyn FnMut(Vec<u8>) -> Result<(), Error>,
}

impl Batcher<'_> {
    #[inline(always)]
    pub fn push(&mut self, word: u32, bytes: &[u8]) -> Result<(), Error> {
        self.batch.extend(word.to_le_bytes());
        self.batch.extend_from_slice(bytes);
        if self.batch.len() >= self.enough { self.flush() } else { Ok(()) }
    }

    #[cold]
    fn flush(&mut self) -> Result<(), Error> {
        let next = Vec::with_capacity(self.enough + self.enough / 8);
        (self.pass_on)(std::mem::replace(&mut self.batch, next))
    }
}

fn batched(
    job: &KeyJob,
    produce: impl FnOnce(&mut Batcher<'_>) -> Result<(), Error>,
    pass_on: &mut dyn FnMut(Vec<u8>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut batcher =
        Batcher { batch: Vec::new(), enough: BATCH_BYTES.min(job.memory / 64), pass_on };
    produce(&mut batcher).and_then(|()| batcher.flush())
}

fn is_serial(job: &KeyJob) -> bool {
    job.threads.get() == 1 || job.memory < LEAST_MEMORY
}

/// Stops a producer whose consumer has failed. The consumer's error is the one that is reported.
fn abandoned<T>(_: T) -> Error {
    Error::Output { cause: std::io::ErrorKind::BrokenPipe.into() }
}

/// Joins a thread, and resumes its panic if it had one.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs `produce` on this thread, because key sources are not `Send`, and `consume` on another if
/// the job has the threads and memory for that.
pub fn produce_here(
    job: &KeyJob,
    produce: impl FnOnce(&mut Batcher<'_>) -> Result<(), Error>,
    mut consume: impl FnMut(&[u8]) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    if is_serial(job) {
        return batched(job, produce, &mut |batch| consume(&batch));
    }
    let (sender, batches) = sync_channel::<Vec<u8>>(BATCHES_IN_FLIGHT);
    thread::scope(|scope| {
        let consumer = scope.spawn(move || batches.iter().try_for_each(|batch| consume(&batch)));
        let produced = batched(job, produce, &mut |batch| sender.send(batch).map_err(abandoned));
        drop(sender);
        join(consumer).and(produced)
    })
}

/// Runs `consume` on this thread, because the caller's output is not `Send`, and `produce` on
/// another if the job has the threads and memory for that.
pub fn consume_here(
    job: &KeyJob,
    produce: impl FnOnce(&mut Batcher<'_>) -> Result<(), Error> + Send,
    mut consume: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_serial(job) {
        return batched(job, produce, &mut |batch| consume(&batch));
    }
    let (sender, batches) = sync_channel(BATCHES_IN_FLIGHT);
    thread::scope(|scope| {
        let producer = scope.spawn(move || {
            batched(job, produce, &mut |batch| sender.send(batch).map_err(abandoned))
        });
        let consumed = batches.iter().try_for_each(|batch| consume(&batch));
        // A producer that waits for room stops only when the receiver has gone.
        drop(batches);
        consumed.and(join(producer))
    })
}
