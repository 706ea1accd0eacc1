//! Lets the inspection commands read the tables of a SlateDB database.

use std::path::Path;

use skipstone_adapter::offline::live_tables::{LiveTableScan, ScannedFamily};
use skipstone_adapter::offline::manifest::{LiveFamily, LiveTable};
use skipstone_core::Error;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::BYTEWISE_NAME;
use skipstone_inspect::any_filter::{AnyFilter, OtherFilter};
use skipstone_inspect::model::{Finding, Fix, Report};
use skipstone_inspect::store::{Properties, Table, TableStore, Visit, Visited};
use skipstone_inspect::table_findings;
use slatedb::bytes::Bytes;
use slatedb::{BloomFilterPolicy, FilterPolicy, FilterQuery};

use crate::slate::database::{SlateBlock, SlateDatabase, SlateTable};

const REMEDY: &str = "Register Skipstone's policies with the writer and every compactor, and let compaction rewrite them. SlateDB gives no filter to a table under min_filter_keys.";

impl TableStore for SlateDatabase {
    /// Visits one table at a time, because the policies that capture a filter's bytes hold only one
    /// block each.
    fn visit(&self, scan: LiveTableScan<'_>, visit: Visit<'_>) -> Result<Visited, Error> {
        let mut trees = self.trees();
        trees.retain(|(name, _)| scan.family.is_none_or(|wanted| wanted == name));
        if let (Some(wanted), true) = (scan.family, trees.is_empty()) {
            return Err(Error::unreadable(scan.folder, format!("it has no segment {wanted:?}")));
        }
        let visit_tree = |(name, tables): (String, Vec<SlateTable>)| {
            let family = LiveFamily::named(name, BYTEWISE_NAME);
            let visit_table = |(done, table): (usize, &SlateTable)| {
                (scan.progress)(done, tables.len());
                let info = &table.handle.info;
                let live = LiveTable {
                    path: table.path.clone(),
                    level: table.level,
                    identity: Default::default(),
                    smallest: info.first_entry.as_deref().unwrap_or_default().to_vec(),
                    // Old tables do not record their last key, so use one that no key can exceed.
                    largest: info
                        .last_entry
                        .as_deref()
                        .map_or_else(|| vec![0xff; 1 << 16], <[u8]>::to_vec),
                };
                let result =
                    visit(&family, &live, &|| Ok(Box::new(OpenTable { database: self, table })));
                self.check_reachable().map(|()| (live, result))
            };
            let tables = tables.iter().enumerate().map(visit_table).collect::<Result<_, _>>()?;
            Ok(ScannedFamily { family, tables })
        };
        trees.into_iter().map(visit_tree).collect()
    }

    fn findings(&self, _: LiveTableScan<'_>, report: &Report) -> Vec<Finding> {
        let all = table_findings::about(&report.tables).into_iter();
        all.map(|finding| Finding { remedy: REMEDY.to_owned(), fix: Fix::default(), ..finding })
            .collect()
    }

    fn unflushed_writes(&self, _: &Path) -> Option<&'static str> {
        Some("writes that are only in SlateDB's log are in no table yet, and were not asked")
    }
}

struct OpenTable<'a> {
    database: &'a SlateDatabase,
    table: &'a SlateTable,
}

impl Table for OpenTable<'_> {
    fn properties(&self) -> Properties {
        Properties { filter_bytes: self.table.handle.info.filter_len, ..Properties::default() }
    }

    fn entries(&self) -> Result<u64, String> {
        self.database.entries(self.table).map_err(|error| error.to_string())
    }

    fn filter(&self) -> Result<AnyFilter, Unusable> {
        let block = self.database.block(self.table);
        match block.map_err(|error| Unusable::Unreadable(error.to_string()))? {
            SlateBlock::None => Err(Unusable::Missing),
            SlateBlock::Other => Err(Unusable::Unknown(
                "it is under another policy's name, or a prefix extractor's".to_owned(),
            )),
            SlateBlock::Ours(bytes) => Ok(Filter::parse(&bytes)?.into_owned().into()),
            SlateBlock::BuiltIn(bytes) => {
                let (probes, bits) = bytes
                    .split_first_chunk()
                    .ok_or(Unusable::Damaged("it is too short".to_owned()))?;
                let set: f64 = bits.iter().map(|byte| f64::from(byte.count_ones())).sum();
                let inner = BloomFilterPolicy::new(0).decode(&bytes);
                Ok(AnyFilter::Other(OtherFilter {
                    kind: "slatedb-bloom",
                    bytes: bytes.len() as u64,
                    keys: None,
                    probes: u16::from_be_bytes(*probes).try_into().unwrap_or(u8::MAX),
                    share_of_bits_set: set / (8 * bits.len().max(1)) as f64,
                    checksummed: true,
                    passes: Box::new(move |key| {
                        inner.might_match(&FilterQuery::point(Bytes::copy_from_slice(key)))
                    }),
                }))
            }
        }
    }

    /// A failure to read is left for `filter` to report.
    fn range_filter(&self) -> Option<Result<RangeFilter<'static>, Unusable>> {
        let bytes = self.database.range_block(self.table).ok()??;
        Some(RangeFilter::parse(&bytes).map(RangeFilter::into_owned).map_err(Into::into))
    }

    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), String> {
        self.database.scan(self.table, visit).map_err(|error| error.to_string())
    }
}
