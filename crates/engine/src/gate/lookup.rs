//! The gate's checks of point lookups: `Get`, `MultiGet` and their relatives. They take no lock.

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::layout::BATCH;
use skipstone_core::stats::counters::Stripe;
use smallvec::SmallVec;

use super::answers::{GateAnswers, KeyAnswers};
use super::check::{CheckEach, CheckOne};
use super::counters::{GateCounters, Outcome};
use super::state::Gate;
use super::views::{View, Views};
use crate::host::{Answered, ColumnFamily, GateDecision, ReadKind};

/// The result of looking up one key: an error, a value, or `None` if it is absent.
type Read<T, E> = Result<Option<T>, E>;

#[inline(always)]
fn is_found<T, E>(result: &Read<T, E>) -> bool {
    matches!(result, Ok(Some(_)))
}

/// One item for each key of a batch.
type PerKey<T> = SmallVec<[T; BATCH]>;

impl Gate {
    /// Checks one key against the filters, and counts the outcome.
    #[inline]
    fn check_one(
        &self,
        view: Option<&View>,
        family: &impl ColumnFamily,
        answers: &mut KeyAnswers<'_>,
        kind: ReadKind,
        audit_one_in: u64,
    ) -> Outcome {
        let stripe = Stripe::current();
        let outcome = match self.live_snapshot(view, family) {
            Ok(snapshot) => self.kernel.run(CheckOne { snapshot, answers, stripe }),
            Err(reason) => reason,
        };
        let outcome = self.counters(view).record(stripe, kind, outcome, audit_one_in);
        if let Some(view) = view.filter(|view| view.has_statistics && outcome == Outcome::Rejected)
        {
            view.count_in_statistics(family, answers.key, Answered::Key);
        }
        outcome
    }

    /// For `KeyMayExist`. Returns `None` if the key is surely absent, and otherwise calls
    /// `ask_host`. RocksDB's own answer may be a false positive, so these lookups are never
    /// audited.
    pub fn key_may_exist<T>(
        &self,
        family: &impl ColumnFamily,
        key: &[u8],
        ask_host: impl FnOnce(GateDecision, &GateAnswers<'_>) -> T,
    ) -> Option<T> {
        let mut answers = [KeyAnswers::new(key)];
        let outcome = self.check_one(
            self.publisher.views.load().of(family),
            family,
            &mut answers[0],
            ReadKind::MayExist,
            0,
        );
        (outcome != Outcome::Rejected).then(|| ask_host(self.passed(), &GateAnswers::of(&answers)))
    }

    /// For `Get`. Returns `Ok(None)` if the key is surely absent, and otherwise calls `read` to
    /// look it up in RocksDB. An audit calls `read` for an absent key too, and disables the gate if
    /// the key is found.
    #[inline]
    pub fn get<T, E>(
        &self,
        kind: ReadKind,
        family: &impl ColumnFamily,
        key: &[u8],
        read: impl FnOnce(GateDecision, &GateAnswers<'_>) -> Read<T, E>,
    ) -> Read<T, E> {
        self.get_unless_expecting_hit(kind, family, key, read).unwrap_or_else(|read| {
            let result = read(GateDecision::ExpectHit, &GateAnswers::default());
            if !is_found(&result) {
                self.record_unchecked_miss(kind, family);
            }
            result
        })
    }

    /// The same, except that it gives `read` back if the key is expected to be present. The caller must
    /// then read it with [`GateDecision::ExpectHit`], and call
    /// [`record_unchecked_miss`](Self::record_unchecked_miss) if it is not found.
    #[inline]
    pub fn get_unless_expecting_hit<T, E, R>(
        &self,
        kind: ReadKind,
        family: &impl ColumnFamily,
        key: &[u8],
        read: R,
    ) -> Result<Read<T, E>, R>
    where
        R: FnOnce(GateDecision, &GateAnswers<'_>) -> Read<T, E>,
    {
        let (views, stripe) = (self.publisher.views.load(), Stripe::current());
        let view = views.of(family);
        if let Some(counters) = self.expecting_hits(view, stripe, kind) {
            counters.record_unchecked(stripe, kind, 1);
            return Err(read);
        }
        let mut answers = [KeyAnswers::new(key)];
        let result = match self.check_one(view, family, &mut answers[0], kind, self.audit_one_in())
        {
            Outcome::Rejected => Ok(None),
            Outcome::Audited => {
                let result = read(GateDecision::Audit, &GateAnswers::default());
                if is_found(&result) && still_ruled_out(&views, family, [answers[0].hash]) {
                    self.report_mismatch();
                }
                result
            }
            _ => read(self.passed(), &GateAnswers::of(&answers)),
        };
        self.counters(view).hit_streak(stripe, kind).record(is_found(&result));
        Ok(result)
    }

    #[cold]
    pub fn record_unchecked_miss(&self, kind: ReadKind, family: &impl ColumnFamily) {
        let views = self.publisher.views.load();
        self.counters(views.of(family)).record_unchecked_misses(Stripe::current(), kind, 1);
    }

    /// The column family's counters, if this thread's last reads there all hit, so that checking the next
    /// is unlikely to pay.
    #[inline(always)]
    fn expecting_hits<'v>(
        &self,
        view: Option<&'v View>,
        stripe: Stripe,
        kind: ReadKind,
    ) -> Option<&'v GateCounters> {
        let counters = &*view.filter(|view| view.snapshot.is_some())?.counters;
        (counters.hit_streak(stripe, kind).is_long() && self.is_enabled()).then_some(counters)
    }

    /// Checks each key of a batch against the filters, and counts the outcomes. `family_of(i)` is
    /// the column family of `keys[i]`.
    fn check_each<'f, F: ColumnFamily + 'f>(
        &self,
        views: &Views,
        family_of: &impl Fn(usize) -> &'f F,
        keys: &mut [KeyAnswers<'_>],
        kind: ReadKind,
        audit_one_in: u64,
    ) -> PerKey<Outcome> {
        let (stripe, mut all) = (Stripe::current(), PerKey::from_elem(Outcome::Passed, keys.len()));
        // RocksDB fails a whole batch if one of its column families needs a timestamp. So if any
        // column family is ungated, every key must go to RocksDB, to get the same error.
        let is_ungated = |place: usize| {
            (place == 0 || !std::ptr::eq(family_of(place - 1), family_of(place)))
                && views.snapshot(family_of(place)).is_none()
        };
        let (may_be_refused, mut start) = ((0..keys.len()).any(is_ungated), 0);
        while start < keys.len() {
            let family = family_of(start);
            let differs = |&index: &usize| !std::ptr::eq(family_of(index), family);
            let end = (start..keys.len()).find(differs).unwrap_or(keys.len());
            let (answers, outcomes) = (&mut keys[start..end], &mut all[start..end]);
            let view = views.of(family);
            match self.live_snapshot(view, family) {
                Ok(_) if may_be_refused => outcomes.fill(Outcome::Ungated),
                Ok(snapshot) => self.kernel.run(CheckEach { snapshot, answers, outcomes, stripe }),
                Err(reason) => outcomes.fill(reason),
            }
            let counters = self.counters(view);
            for outcome in outcomes {
                *outcome = counters.record(stripe, kind, *outcome, audit_one_in);
            }
            start = end;
        }
        all
    }

    /// For each key, false if it is surely absent.
    pub fn may_hold_each(
        &self,
        family: &impl ColumnFamily,
        keys: &[impl AsRef<[u8]>],
    ) -> Vec<bool> {
        let views = self.publisher.views.load();
        let mut may_hold = Vec::with_capacity(keys.len());
        for keys in keys.chunks(BATCH) {
            let mut answers =
                PerKey::from_iter(keys.iter().map(|key| KeyAnswers::new(key.as_ref())));
            let outcomes =
                self.check_each(&views, &|_| family, &mut answers, ReadKind::MayExist, 0);
            may_hold.extend(outcomes.iter().map(|&outcome| outcome != Outcome::Rejected));
            let Some(snapshot) = views.snapshot(family) else { continue };
            for (key, _) in keys.iter().zip(outcomes).filter(|(_, it)| *it == Outcome::Unfiltered) {
                snapshot.note_misses(key.as_ref(), &self.publisher.catalog);
            }
        }
        may_hold
    }

    /// For `MultiGet`. Calls `read` with the indexes of the keys that may be present, and reports
    /// the other keys as absent. The results show the database at one instant, as RocksDB's own do.
    /// To keep that true after a concurrent write, `read` may be called a second time with every
    /// key.
    pub fn get_each<'f, F: ColumnFamily + 'f, T, E>(
        &self,
        kind: ReadKind,
        family_of: impl Fn(usize) -> &'f F,
        keys: &[impl AsRef<[u8]>],
        read: impl Fn(GateDecision, &GateAnswers<'_>, &[usize]) -> Vec<Read<T, E>>,
    ) -> Vec<Read<T, E>> {
        let (views, stripe) = (self.publisher.views.load(), Stripe::current());
        let in_one_family =
            !keys.is_empty() && (1..keys.len()).all(|it| std::ptr::eq(family_of(it), family_of(0)));
        let view = in_one_family.then(|| views.of(family_of(0))).flatten();
        if let Some(counters) = self.expecting_hits(view, stripe, kind) {
            let all = PerKey::from_iter(0..keys.len());
            let results = read(GateDecision::ExpectHit, &GateAnswers::default(), &all);
            let misses = results.iter().filter(|result| !is_found(result)).count();
            counters.record_unchecked(stripe, kind, keys.len());
            counters.record_unchecked_misses(stripe, kind, misses);
            return results;
        }
        let results = self.check_and_get_each(&views, kind, family_of, keys, read);
        if let Some(view) = view {
            view.counters.hit_streak(stripe, kind).record(results.iter().all(is_found));
        }
        results
    }

    fn check_and_get_each<'f, F: ColumnFamily + 'f, T, E>(
        &self,
        views: &Views,
        kind: ReadKind,
        family_of: impl Fn(usize) -> &'f F,
        keys: &[impl AsRef<[u8]>],
        read: impl Fn(GateDecision, &GateAnswers<'_>, &[usize]) -> Vec<Read<T, E>>,
    ) -> Vec<Read<T, E>> {
        let mut answers = PerKey::with_capacity(keys.len());
        for key in keys {
            answers.push(KeyAnswers::new(key.as_ref()));
        }
        let outcomes = self.check_each(views, &family_of, &mut answers, kind, self.audit_one_in());
        let places_where = |wanted: fn(Outcome) -> bool| {
            outcomes
                .iter()
                .enumerate()
                .filter(move |(_, outcome)| wanted(**outcome))
                .map(|(place, _)| place)
        };
        let to_read = PerKey::from_iter(places_where(|outcome| outcome != Outcome::Rejected));
        let auditing = outcomes.contains(&Outcome::Audited);
        if to_read.len() == keys.len() && !auditing && !keys.is_empty() {
            return read(self.passed(), &GateAnswers::of(&answers), &to_read);
        }
        let mut results: Vec<Read<T, E>> = keys.iter().map(|_| Ok(None)).collect();
        let count_in_statistics = || {
            // The statistics belong to the database, so any column family can say if there are any.
            if !views.iter().next().is_some_and(|view| view.has_statistics) {
                return;
            }
            for place in places_where(|outcome| outcome == Outcome::Rejected) {
                let (family, whole) = (family_of(place), place == 0 && to_read.is_empty());
                let answered = if whole { Answered::WholeBatch } else { Answered::KeyOfBatch };
                let key = keys[place].as_ref();
                views.of(family).inspect(|view| view.count_in_statistics(family, key, answered));
            }
        };
        if to_read.is_empty() {
            count_in_statistics();
            return results;
        }
        let found = if auditing {
            read(GateDecision::Audit, &GateAnswers::default(), &to_read)
        } else {
            let passed = PerKey::from_iter(to_read.iter().map(|&place| answers[place]));
            read(self.passed(), &GateAnswers::of(&passed), &to_read)
        };

        // Since the check, an atomic write may have added both a rejected key and a key that
        // RocksDB has just read. Returning only the second would show half of that write.
        let mut ruled_out =
            places_where(|outcome| matches!(outcome, Outcome::Rejected | Outcome::Audited))
                .peekable();
        while let Some(&first) = ruled_out.peek() {
            let family = family_of(first);
            let run = std::iter::from_fn(|| {
                ruled_out.next_if(|&place| std::ptr::eq(family_of(place), family))
            });
            if !still_ruled_out(views, family, run.map(|place| answers[place].hash)) {
                return read(
                    self.passed(),
                    &GateAnswers::default(),
                    &Vec::from_iter(0..keys.len()),
                );
            }
        }
        count_in_statistics();
        for (place, result) in to_read.into_iter().zip(found) {
            if outcomes[place] == Outcome::Audited && is_found(&result) {
                self.report_mismatch();
            }
            results[place] = result;
        }
        results
    }
}

impl View {
    /// Adds a rejected lookup to RocksDB's own `Statistics`.
    #[cold]
    fn count_in_statistics(&self, family: &impl ColumnFamily, key: &[u8], answered: Answered) {
        let tables = self.snapshot.as_ref().map_or(0, |snapshot| snapshot.count_covering(key));
        family.record_answered(answered, tables as u64);
    }
}

/// Whether keys that the gate rejected are still absent. `views` must be the views that rejected
/// them.
fn still_ruled_out(
    views: &Views,
    family: &impl ColumnFamily,
    hashes: impl IntoIterator<Item = KeyHash>,
) -> bool {
    let hashes = hashes.into_iter().map(|hash| hash.0);
    views
        .snapshot(family)
        .is_some_and(|snapshot| snapshot.still_rules_out(family.live_version(), hashes))
}
