//! Why each table's filter does less than it could for the database's own reader, and the remedy.

use super::model::{Finding, Fix, Reader, Source, TableReport};
use crate::text::percent;

/// Three times the rate of RocksDB's usual 10 bits a key.
const WEAK_RATE: f64 = 0.03;

const POLICY: &str = "block_based_table_factory={filter_policy=bloomfilter:10}";
const BACKFILL: &str = "skipstone backfill DB";
const BACKFILL_BOTH: &str = "skipstone backfill DB --filter auto:10+ranges:16";
pub const BACKFILL_RANGES: &str = "skipstone backfill DB --filter none+ranges:16";

/// In the order that they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Unreadable,
    Damaged,
    NotRunning,
    NoPolicy,
    PolicyRemoved,
    ForHits,
    Ignored,
    Ingested,
    Missing,
    PrefixOnly,
    Weak,
    Legacy,
    IgnoredSidecar,
    IgnoredExtraBlock,
}

impl Cause {
    /// The first that holds of a table's filter, with any detail. Mending it may uncover the next.
    fn of(table: &TableReport) -> Option<(Self, Option<String>)> {
        let (offered, stock) = (table.offered(), table.reader != Reader::Skipstone);
        let problem = table.problem();
        let cause = match offered {
            _ if table.problem.is_some() => return Some((Self::Unreadable, table.problem.clone())),
            _ if problem.is_some_and(|problem| problem.is_damage()) => Self::Damaged,
            _ if table.keyless => return None,
            // A filter of ours beside one that stock RocksDB reads, as under `+stock`, does it no harm.
            Some(filter) if stock && filter.is_ours() => Self::NotRunning,
            None if stock
                && table.filter.as_ref().is_some_and(|it| it.source == Source::Sidecar) =>
            {
                Self::NotRunning
            }
            None if table.reader == Reader::StockWithoutFilters => Self::NoPolicy,
            _ if table.reader == Reader::StockWithoutFilters => Self::PolicyRemoved,
            _ if table.for_hits && (stock || offered.is_none()) => Self::ForHits,
            _ if problem.is_some() => Self::Ignored,
            None if table.ingested => Self::Ingested,
            None => Self::Missing,
            Some(filter) if !filter.whole_keys || (stock && table.no_whole_keys) => {
                Self::PrefixOnly
            }
            Some(_) if table.pass_rate() > WEAK_RATE => {
                return Some((
                    Self::Weak,
                    Some(format!("it passes {} of absent keys", percent(table.pass_rate()))),
                ));
            }
            Some(filter) if filter.kind == "rocksdb-legacy-bloom" => Self::Legacy,
            Some(_) => return None,
        };
        Some((cause, problem.map(|problem| problem.cause())))
    }

    /// The id, the kind, what such tables are like, and the advice that comes before the steps.
    fn text(self) -> [&'static str; 4] {
        let same = |id, state, advice| [id, id, state, advice];
        match self {
            Self::Unreadable => same(
                "unreadable-table",
                "cannot be read",
                "Restore them from a backup. If they are in another folder, name it with --table-dir.",
            ),
            Self::Damaged => {
                same("damaged-filter", "have a damaged filter, which says \"maybe\"", "")
            }
            Self::NotRunning => same(
                "skipstone-not-running",
                "have a filter of Skipstone's, though the database last ran without it",
                "Run it with Skipstone, or take these steps to stay on stock RocksDB.",
            ),
            Self::NoPolicy => {
                ["no-filter-policy", "no-filter", "have no filter, as no filter policy is set", ""]
            }
            Self::PolicyRemoved => [
                "filter-policy-removed",
                "ignored-filter",
                "have a filter that is ignored, as no filter policy is set",
                "",
            ],
            Self::ForHits => [
                "optimize-filters-for-hits",
                "no-filter",
                "are in the last level, where optimize_filters_for_hits does without filters",
                "That suits only a database whose lookups nearly always find their key.",
            ],
            Self::Ignored => same("ignored-filter", "have a filter that is ignored", ""),
            Self::Ingested => [
                "ingested-without-filter",
                "no-filter",
                "were ingested with no filter",
                "From now on, give SstFileWriter options that have a filter policy.",
            ],
            Self::Missing => {
                same("no-filter", "have no filter, so every lookup in their range reads them", "")
            }
            Self::PrefixOnly => same(
                "prefix-only-filter",
                "filter only prefixes, so an absent key with a stored prefix is always read",
                "",
            ),
            Self::Weak => same("weak-filter", "have a weak filter", ""),
            Self::Legacy => same(
                "legacy-filter",
                "have RocksDB's legacy Bloom filter, which worsens as tables grow",
                "",
            ),
            Self::IgnoredExtraBlock => {
                same("ignored-extra-block", "have an extra filter block that cannot be used", "")
            }
            Self::IgnoredSidecar => same("ignored-sidecar", "have a sidecar that is ignored", ""),
        }
    }

    fn fix(self, table: &TableReport) -> Fix {
        let stock = table.reader != Reader::Skipstone;
        let options = match self {
            Self::Unreadable => return Fix::default(),
            Self::IgnoredSidecar | Self::IgnoredExtraBlock => {
                let command = match (table.bad_keys, table.bad_ranges) {
                    (true, true) => BACKFILL_BOTH,
                    (false, true) => BACKFILL_RANGES,
                    (_, false) => BACKFILL,
                };
                return Fix { command: Some(command), ..Fix::default() };
            }
            Self::ForHits => Some("optimize_filters_for_hits=false"),
            Self::PrefixOnly => Some("block_based_table_factory={whole_key_filtering=true}"),
            Self::Legacy if stock => Some("block_based_table_factory={format_version=5}"),
            Self::Weak if stock => Some(POLICY),
            _ => (table.reader == Reader::StockWithoutFilters).then_some(POLICY),
        };
        // A sidecar needs Skipstone to read it, and a table that is new enough to have an identity.
        let backfills = !stock && table.sidecar.is_some() && self != Self::Legacy;
        Fix {
            rocksdb_options: options.map(str::to_owned),
            compact: !backfills && self != Self::PolicyRemoved,
            command: backfills.then_some(BACKFILL),
        }
    }
}

/// One finding for each cause and remedy.
pub fn about(tables: &[TableReport]) -> Vec<Finding> {
    let mut groups: Vec<(Cause, Fix, Option<String>, Vec<&TableReport>)> = Vec::new();
    for table in tables {
        let of_sidecar =
            table.sidecar_problem.as_ref().map(|it| (Cause::IgnoredSidecar, Some(it.cause())));
        let of_extra_block = table
            .extra_block_problem
            .as_ref()
            .map(|it| (Cause::IgnoredExtraBlock, Some(it.cause())));
        for (cause, detail) in Cause::of(table).into_iter().chain(of_sidecar).chain(of_extra_block)
        {
            let fix = cause.fix(table);
            match groups.iter_mut().find(|group| (group.0, &group.1) == (cause, &fix)) {
                Some((.., members)) => members.push(table),
                None => groups.push((cause, fix, detail, vec![table])),
            }
        }
    }
    groups.sort_by_key(|group| group.0);
    let finding =
        |(cause, fix, detail, members): (Cause, Fix, Option<String>, Vec<&TableReport>)| {
            let ([id, kind, state, advice], first) = (cause.text(), members[0]);
            let name = first.file.file_name().unwrap_or_default().display();
            let family = first
                .column_family
                .as_ref()
                .map(|family| format!(" in {family:?}"))
                .unwrap_or_default();
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            let (some, all) = (members.len(), tables.len());
            let message =
                format!("Tables that {state}: {some} of {all}, such as {name}{family}{detail}.");
            let files = members.iter().map(|table| table.file.display().to_string()).collect();
            Finding { kind, files, ..Finding::new(id, message, advice, fix) }
        };
    groups.into_iter().map(finding).collect()
}
