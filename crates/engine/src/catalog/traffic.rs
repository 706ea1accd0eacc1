//! The count of one table's recent misses. `residency.rs` says what a miss is.

/// A table's weight follows its misses only once they have doubled or halved, with this many added to
/// both sides. So chance alone resizes no filter.
const NOISE: f64 = 32.0;

/// The recent misses of one table.
pub(super) struct Traffic {
    /// All of its misses, as of the last count.
    pub(super) seen: u64,
    /// False until the first count, which ends a period that the table saw only a part of.
    counted: bool,
    /// The misses in a period, with each earlier period weighing half as much.
    pub(super) average: Option<f64>,
    /// The value of `average` that a memory limit goes by.
    pub(super) weight: Option<f64>,
}

impl Traffic {
    pub(super) fn starting_at(misses: u64) -> Self {
        Self { seen: misses, counted: false, average: None, weight: None }
    }

    /// Ends a period, and returns its misses if it was a whole one.
    pub(super) fn count(&mut self, misses: u64) -> Option<u64> {
        let new = misses.saturating_sub(std::mem::replace(&mut self.seen, misses));
        std::mem::replace(&mut self.counted, true).then_some(new)
    }

    /// Takes in the misses of one period, and returns whether the weight has changed.
    pub(super) fn weigh(&mut self, misses: u64) -> bool {
        let average = self.average.map_or(misses as f64, |old| (old + misses as f64) / 2.0);
        self.average = Some(average);
        let is_near = |weight: f64| (0.5..=2.0).contains(&((average + NOISE) / (weight + NOISE)));
        let changes = !self.weight.is_some_and(is_near);
        if changes {
            self.weight = Some(average);
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_ignores_chance_and_follows_a_real_change() {
        let mut traffic = Traffic::starting_at(0);
        assert!(traffic.weigh(1000));
        assert!(![700, 1500, 900, 1300, 600].into_iter().any(|misses| traffic.weigh(misses)));
        assert!(traffic.weigh(10_000));
        (0..20).for_each(|_| _ = traffic.weigh(0));
        assert!(traffic.weight < Some(NOISE));
    }
}
