//! Jobs whose sink or source gives up while another thread is at work.

use std::io;
use std::num::NonZero;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use skipstone::{Error, KeyJob, KeySource, SetOperation};

/// More than the batches between two threads can hold, even as integers.
const MANY: u32 = 300_000;

type Sink = fn(&[u8]) -> io::Result<()>;

fn numbers() -> KeySource {
    KeySource::items((0..MANY).map(|number| number.to_string()))
}

/// Runs every job that has a sink. The deadline only turns a hang into a failure.
fn outcomes(source: fn() -> KeySource, sink: Sink) -> Vec<thread::Result<Result<(), Error>>> {
    let jobs: [fn(KeyJob, KeySource, Sink) -> _; 4] = [
        |job, keys, sink| job.unique(keys, None, sink),
        |job, keys, sink| job.unique(keys, Some(3), sink),
        |job, keys, sink| job.combine(SetOperation::Union, keys, numbers(), sink),
        |job, keys, sink| job.intersect_approximately(keys, numbers(), sink).map(drop),
    ];
    let run = |(work, integers): (fn(_, _, _) -> _, bool)| {
        let job = KeyJob::new(64 << 20).unwrap().threads(NonZero::new(2).unwrap());
        let (running, ended) = channel::<()>();
        let thread = thread::spawn(move || {
            let _running = running;
            work(job.integers(integers), source(), sink)
        });
        let waited = ended.recv_timeout(Duration::from_secs(60));
        assert_eq!(waited, Err(RecvTimeoutError::Disconnected), "the job hangs");
        thread.join()
    };
    jobs.into_iter().flat_map(|work| [(work, false), (work, true)]).map(run).collect()
}

#[test]
fn a_failing_sink_ends_the_job_with_its_own_error() {
    for outcome in outcomes(numbers, |_| Err(io::ErrorKind::StorageFull.into())) {
        let Ok(Err(Error::Output { cause, .. })) = outcome else { panic!("{outcome:?}") };
        assert_eq!(cause.kind(), io::ErrorKind::StorageFull);
    }
}

#[test]
fn a_panic_in_the_sink_or_the_source_reaches_the_caller() {
    let broken = || {
        let keys = (0..MANY).map(|number| number.to_string());
        KeySource::items(keys.chain(std::iter::from_fn(|| panic!("broken"))))
    };
    let all = [outcomes(numbers, |_| panic!("broken")), outcomes(broken, |_| Ok(()))];
    for outcome in all.into_iter().flatten() {
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"broken"));
    }
}
