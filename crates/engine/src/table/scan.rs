//! Reading all of a table's keys, and checking their number against its properties.

use std::ops::RangeInclusive;

use skipstone_core::stats::Unusable;

use crate::host::{KeyIterator, TableFile};

/// It must not outlive the file system that the table was opened with.
pub struct KeyScan {
    keys: Box<dyn KeyIterator>,
    seen: u64,
    /// How many keys the table's properties say that it has.
    promised: RangeInclusive<u64>,
}

impl KeyScan {
    pub fn of(file: &dyn TableFile) -> Result<Self, Unusable> {
        let properties = file.properties();
        let promised = properties.least_point_entries()..=properties.point_entries();
        Ok(Self { keys: file.keys()?, seen: 0, promised })
    }

    /// Gives `visit` the next keys, for as long as it returns true. Returns whether the table has
    /// ended, and then succeeds only if it had as many keys as its properties say.
    pub fn advance(&mut self, mut visit: impl FnMut(&[u8]) -> bool) -> Result<bool, Unusable> {
        let ended = self.keys.advance(&mut |key| {
            self.seen += 1;
            visit(key)
        })?;
        if ended && !self.promised.contains(&self.seen) {
            let (seen, promised) = (self.seen, self.promised.end());
            return Err(Unusable::Damaged(format!(
                "it has {seen} entries where its properties say {promised}"
            )));
        }
        Ok(ended)
    }
}
