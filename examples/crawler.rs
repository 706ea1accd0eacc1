//! A crawler's seen-set, shared by its threads and kept between runs.

use std::sync::atomic::{AtomicU64, Ordering};

use skipstone::BloomFilter;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (seen, fetched) = (BloomFilter::new(50_000, 0.0001)?, AtomicU64::new(0));
    std::thread::scope(|scope| {
        for worker in 0..4 {
            let (seen, fetched) = (&seen, &fetched);
            scope.spawn(move || {
                // Each worker meets some of the links that the others do.
                for page in worker * 10_000..worker * 10_000 + 15_000 {
                    if seen.insert(format!("https://example.org/{page}")) {
                        fetched.fetch_add(1, Ordering::Relaxed);
                    }
                }
            });
        }
    });
    println!("fetched {fetched:?} of 60000 links; about {} are distinct", seen.estimated_count());
    if seen.is_over_capacity() {
        println!("the set is too small: it now skips {} of new pages", seen.estimated_fp_rate());
    }

    let folder = tempfile::tempdir()?;
    seen.save(folder.path().join("seen.filter"))?;
    assert!(
        BloomFilter::load(folder.path().join("seen.filter"))?.may_contain("https://example.org/7")
    );
    Ok(())
}
