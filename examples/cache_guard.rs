//! A guard in front of a remote cache, which follows its evictions.

use std::collections::HashMap;

use skipstone::CountingFilter;

struct GuardedCache {
    guard: CountingFilter,
    remote: HashMap<String, String>,
    round_trips: u32,
}

impl GuardedCache {
    fn put(&mut self, key: String, value: String) {
        if self.remote.insert(key.clone(), value).is_none() {
            self.guard.insert(key);
        }
    }

    /// Only a key that was really there may be removed from the guard.
    fn evict(&mut self, key: &str) {
        if self.remote.remove(key).is_some() {
            self.guard.remove(key);
        }
    }

    fn get(&mut self, key: &str) -> Option<&String> {
        if !self.guard.may_contain(key) {
            return None;
        }
        self.round_trips += 1;
        self.remote.get(key)
    }
}

fn main() -> Result<(), skipstone::Error> {
    let guard = CountingFilter::new(10_000, 0.01)?;
    let mut cache = GuardedCache { guard, remote: HashMap::new(), round_trips: 0 };
    (0..10_000).for_each(|id| cache.put(format!("user:{id}"), "profile".to_owned()));
    (0..5_000).for_each(|id| cache.evict(&format!("user:{id}")));

    let hits = (0..100_000).filter(|id| cache.get(&format!("user:{id}")).is_some()).count();
    assert_eq!(hits, 5_000);
    println!("100000 lookups, {hits} hits, {} round trips", cache.round_trips);
    Ok(())
}
