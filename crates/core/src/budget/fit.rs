//! Chooses how far to shrink each filter to fit a memory budget, giving up the least useful bits
//! first.

/// One size that a filter can have.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub bytes: usize,
    /// The false-positive rate at this size.
    pub rate: f64,
}

const DROPPED: Size = Size { bytes: 0, rate: 1.0 };

/// One filter that competes for the budget.
pub struct Demand {
    /// The share of lookups of absent keys that probe this filter.
    pub share: f64,
    /// The sizes that it can have, largest first. An index into this list is called a step.
    pub sizes: Vec<Size>,
}

impl Demand {
    fn size(&self, step: usize) -> Size {
        self.sizes.get(step).copied().unwrap_or(DROPPED)
    }

    /// The later step that adds the fewest false positives for each byte that it frees, and that
    /// ratio.
    fn next_stop(&self, from: usize) -> Option<(usize, f64)> {
        let loss = |to: usize| {
            let (before, after) = (self.size(from), self.size(to));
            (to, self.share * (after.rate - before.rate) / (before.bytes - after.bytes) as f64)
        };
        (from + 1..=self.sizes.len()).map(loss).min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// The step that each filter should shrink to. One past its last size means that it is dropped.
pub fn fit_to_budget(demands: &[Demand], budget: usize) -> Vec<usize> {
    let mut steps = vec![0; demands.len()];
    let mut total: usize = demands.iter().map(|demand| demand.size(0).bytes).sum();
    if total <= budget {
        return steps;
    }
    let mut moves = Vec::new();
    for (filter, demand) in demands.iter().enumerate() {
        let stops = std::iter::successors(demand.next_stop(0), |&(at, _)| demand.next_stop(at));
        moves.extend(stops.map(|(step, loss)| (loss, filter, step)));
    }
    moves.sort_by(|a, b| a.0.total_cmp(&b.0));
    let bytes = |filter: usize, step: usize| demands[filter].size(step).bytes;
    let mut made = Vec::new();
    for (_, filter, step) in moves {
        if total > budget && step > steps[filter] {
            total -= bytes(filter, steps[filter]) - bytes(filter, step);
            made.push((filter, std::mem::replace(&mut steps[filter], step), step));
        }
    }
    // The last shrinking may have freed far more than was needed, so undo any earlier ones that now
    // fit.
    for (filter, before, after) in made.into_iter().rev() {
        let cost = bytes(filter, before) - bytes(filter, after);
        if steps[filter] == after && total + cost <= budget {
            (steps[filter], total) = (before, total + cost);
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(share: f64, bytes_a_column: usize) -> Demand {
        let size = |columns: usize| Size {
            bytes: columns * bytes_a_column,
            rate: 0.5f64.powi(columns as i32),
        };
        Demand { share, sizes: (1..=8).rev().map(size).collect() }
    }

    #[test]
    fn the_large_run_gives_up_its_bits_before_the_small_one() {
        let demands = [demand(1.0, 100), demand(1.0, 10)];
        assert_eq!(fit_to_budget(&demands, 880), [0, 0]);
        assert_eq!(fit_to_budget(&demands, 580), [3, 0]);
        assert_eq!(fit_to_budget(&demands, 90), [8, 0]);
        assert_eq!(fit_to_budget(&demands, 0), [8, 8]);
    }
}
