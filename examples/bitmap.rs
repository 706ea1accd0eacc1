//! The bitmap behind `skipstone keys --ints`, which is the `fixedbitset` crate's, and then that job.

use fixedbitset::FixedBitSet;
use skipstone::{KeyJob, KeySource};

fn main() -> Result<(), skipstone::Error> {
    let mut ours = FixedBitSet::with_capacity(8);
    ours.insert(1);
    ours.insert(3);
    ours.insert(5);
    assert!(ours.contains(3));
    ours.remove(3);
    ours.grow_and_insert(1000);

    let theirs: FixedBitSet = [5, 6].into_iter().collect();
    let members = |set: FixedBitSet| set.ones().collect::<Vec<_>>();
    assert_eq!(members(&ours & &theirs), [5]);
    assert_eq!(members(&ours | &theirs), [1, 5, 6, 1000]);
    assert_eq!(members(&ours ^ &theirs), [1, 6, 1000]);

    let numbers = KeySource::items(["1000", "5", "1", "5"]);
    KeyJob::new(64 << 20)?.integers(true).unique(numbers, Some(1), |number| {
        println!("{} came once", number.escape_ascii());
        Ok(())
    })
}
