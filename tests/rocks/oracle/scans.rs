//! Random scans, in every mode, with an iterator on the subject and one on the oracle.

use rocksdb::{DB, DBRawIterator, ReadOptions, Snapshot};

use super::operations::{Driver, KEYS};
use super::setup::{FAMILIES, Setup};
use crate::fixture::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    TotalOrder,
    /// RocksDB's default, where a scan may cross prefixes.
    Open,
    SamePrefix,
    SamePrefixInTotalOrder,
    Tailing,
}

#[derive(Debug)]
#[expect(dead_code, reason = "some fields are only shown with a failure")]
struct Plan {
    family: usize,
    mode: Mode,
    prefix: Option<usize>,
    /// Whether RocksDB's own answers past the first prefix are by chance: that of a false positive,
    /// or of where a range deletion ends a table.
    chancy: bool,
    /// Whether RocksDB itself may lose rows, by chance, if the scan turns round.
    one_way: bool,
    /// Bounds and targets lie around this key.
    centre: u32,
    bounds: [Option<Vec<u8>>; 2],
}

pub struct Cursors<'a> {
    pair: [DBRawIterator<'a>; 2],
    plan: Plan,
}

impl<'a> Cursors<'a> {
    pub fn random<'o: 'a>(
        driver: &mut Driver<'o>,
        subject: &'a DB,
        setup: &Setup,
        snapshots: [&Snapshot<'_>; 2],
    ) -> Self {
        use Mode::*;
        let (rng, oracle) = (&mut driver.rng, driver.oracle);
        let (family, centre) = (rng.usize(0..3), rng.u32(0..KEYS) >> (6 * rng.u32(0..2)));
        let prefix = setup.prefixes[family];
        let mode = match rng.choice([
            TotalOrder,
            Open,
            SamePrefix,
            SamePrefix,
            SamePrefixInTotalOrder,
            Tailing,
        ]) {
            Some(Tailing) if driver.range_deletes || prefix.is_none() => Open,
            Some(Tailing) if setup.stock && setup.policies[family] => SamePrefix,
            mode => mode.unwrap(),
        };
        let start = stored(centre).as_bytes()[..prefix.unwrap_or(10)].to_vec();
        let mut end = start.clone();
        *end.last_mut().unwrap() += 1;
        let bounds = match rng.u8(0..8) {
            _ if mode == Tailing => [None, None],
            0 => [Some(start), Some(end)],
            1 => [None, Some(end)],
            2 => [Some(start), None],
            3 => [Some(start), Some(stored(centre + rng.u32(1..30)).into())],
            // Few keys or none, so that range filters have something to rule out.
            4 | 5 => {
                let ends = [centre, centre + rng.u32(0..4)]
                    .map(|it| [stored, absent][rng.usize(0..2)](it));
                [ends.iter().min().unwrap().clone(), ends.iter().max().unwrap().clone() + "+"]
                    .map(|it| Some(it.into()))
            }
            _ => [None, None],
        };
        let earlier = mode != Tailing && rng.u8(0..4) == 0;
        let pair = [(subject, snapshots[0]), (oracle, snapshots[1])].map(|(db, snapshot)| {
            let mut how = ReadOptions::default();
            how.set_total_order_seek(matches!(mode, TotalOrder | SamePrefixInTotalOrder));
            how.set_prefix_same_as_start(!matches!(mode, TotalOrder | Open));
            how.set_tailing(mode == Tailing);
            bounds[0].clone().into_iter().for_each(|key| how.set_iterate_lower_bound(key));
            bounds[1].clone().into_iter().for_each(|key| how.set_iterate_upper_bound(key));
            if earlier {
                how.set_snapshot(snapshot);
            }
            db.raw_iterator_cf_opt(&db.cf_handle(FAMILIES[family]).unwrap(), how)
        });
        let chancy = prefix.is_some()
            && mode != TotalOrder
            && (setup.policies[family] || driver.range_deletes || mode == Tailing);
        let one_way = mode == SamePrefixInTotalOrder && setup.policies[family];
        Self { pair, plan: Plan { family, mode, prefix, chancy, one_way, centre, bounds } }
    }

    pub fn refresh(&mut self) {
        #[cfg(not(rocksdb_before_11))]
        if self.plan.mode != Mode::Tailing {
            let [ours, theirs] = self.pair.each_mut().map(|cursor| cursor.refresh());
            assert_eq!(ours, theirs);
        }
    }

    /// Positions both iterators, and takes a few steps either way.
    pub fn scan<'o: 'a>(&mut self, driver: &mut Driver<'o>) {
        let (rng, plan) = (&mut driver.rng, &self.plan);
        let near = rng.choice([0, 0, 3, 400]).unwrap();
        let mut target = [stored, absent][rng.usize(0..2)](plan.centre + rng.u32(0..=near));
        // Some of these are too short to have a prefix. Up to 11.1, RocksDB would read past their end.
        let shortest =
            plan.prefix.filter(|_| plan.chancy || cfg!(rocksdb_before_11_8)).unwrap_or(0);
        target.truncate(rng.usize(6..20).max(shortest));
        let forward_only = plan.mode == Mode::Tailing;
        // With filters, stock tailing iterators lose rows. So the oracle's is a new, plain one.
        if forward_only {
            let mut how = ReadOptions::default();
            how.set_prefix_same_as_start(true);
            let family = driver.oracle.cf_handle(FAMILIES[plan.family]).unwrap();
            self.pair[1] = driver.oracle.raw_iterator_cf_opt(&family, how);
        }
        let start = if forward_only { 0 } else { rng.u8(0..if plan.chancy { 4 } else { 6 }) };
        for cursor in &mut self.pair {
            match start {
                0..3 => cursor.seek(&target),
                3 => cursor.seek_for_prev(&target),
                4 => cursor.seek_to_first(),
                _ => cursor.seek_to_last(),
            }
        }
        let sure = &target.as_bytes()[..plan.prefix.filter(|_| plan.chancy).unwrap_or(0)];
        let mut steps = Vec::new();
        for _ in 0..rng.u8(1..12) {
            let [ours, theirs] = self.pair.each_ref().map(|cursor| {
                let item = cursor.item().filter(|(key, _)| key.starts_with(sure));
                // A compaction can take merge operands from under a tailing iterator.
                (item.map(|(key, value)| (key, (!forward_only).then_some(value))), cursor.status())
            });
            assert_eq!(ours, theirs, "start {start} at {target}, then {steps:?}: {plan:?}");
            if ours.0.is_none() {
                break;
            }
            let against = rng.u8(0..4) == 0 && !plan.one_way;
            let forward = forward_only || against == (start % 2 == 1 && start > 1);
            steps.push(forward);
            self.pair
                .iter_mut()
                .for_each(|cursor| if forward { cursor.next() } else { cursor.prev() });
        }
        driver.reads += 1;
    }
}
