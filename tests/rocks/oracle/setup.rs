//! Random configurations.

use fastrand::Rng;
use rocksdb::{Cache, DBCompactionStyle, MergeOperands, Options, SliceTransform};
use skipstone::{Config, MemoryLimit};

use crate::fixture::*;

pub const FAMILIES: [&str; 3] = ["default", "one", "two"];
const SETTINGS: [&str; 9] = [
    "auto:10",
    "auto:3",
    "bloom:2",
    "bloom:22.5",
    "compact:6.5",
    "compact:19",
    "stock:10",
    "bloom:8,none",
    "none",
];

/// All that changes when the database is reopened.
pub struct Setup {
    pub families: [(&'static str, Options); 3],
    pub config: Config,
    pub limit: MemoryLimit,
    /// The length of the prefixes in each column family that has them.
    pub prefixes: [Option<usize>; 3],
    /// Whether each has a filter policy of the user's own.
    pub policies: [bool; 3],
    /// Whether the subject too is stock RocksDB, this time.
    pub stock: bool,
}

impl Setup {
    pub fn random(rng: &mut Rng, style: DBCompactionStyle) -> Self {
        let prefixes = [(); 3].map(|()| (rng.u8(0..3) > 0).then(|| rng.usize(8..12)));
        let policies = [(); 3].map(|()| rng.bool());
        let families =
            [0, 1, 2].map(|n| (FAMILIES[n], random_options(rng, style, prefixes[n], policies[n])));
        let limit = [MemoryLimit::new, MemoryLimit::charged_to_block_cache][rng.usize(0..2)];
        let limit = limit(random_bytes(rng));
        let mut config = random_setting(rng)
            .audit([0, 0, 50][rng.usize(0..3)])
            .backfill([0, 64 << 20][rng.usize(0..2)]);
        if rng.bool() {
            config = config.memory_limit(&limit);
        }
        Self { families, config, limit, prefixes, policies, stock: false }
    }

    pub fn database_options(&self) -> &Options {
        &self.families[0].1
    }

    pub fn descriptors(&self) -> [rocksdb::ColumnFamilyDescriptor; 3] {
        (self.families.clone())
            .map(|(name, options)| rocksdb::ColumnFamilyDescriptor::new(name, options))
    }
}

pub fn random_setting(rng: &mut Rng) -> Config {
    let filter = rng.choice(SETTINGS).unwrap();
    let ranges = rng.choice(["", "+ranges:16", "+ranges:16", "+ranges:5"]).unwrap();
    let stock = if !filter.starts_with("stock") && rng.u8(0..4) == 0 { "+stock" } else { "" };
    config(&[filter, ranges, stock].concat())
}

/// From nothing to more than the filters need.
pub fn random_bytes(rng: &mut Rng) -> usize {
    rng.usize(0..400_000) >> rng.u32(0..8)
}

fn with_merges(mut options: Options) -> Options {
    options.set_merge_operator_associative(
        "append",
        |_: &[u8], old: Option<&[u8]>, new: &MergeOperands| {
            Some(old.into_iter().chain(new).flatten().copied().collect())
        },
    );
    options
}

fn random_options(
    rng: &mut Rng,
    style: DBCompactionStyle,
    prefix: Option<usize>,
    policy: bool,
) -> Options {
    let mut options = with_merges(options_with(|table| {
        if rng.bool() {
            partitioned(table);
        }
        // Stock RocksDB writes these. Skipstone replaces the policy.
        match (policy, rng.bool()) {
            (true, true) => table.set_bloom_filter(10.0, false),
            (true, false) => table.set_ribbon_filter(10.0),
            (false, _) => {}
        }
        table.set_format_version(rng.i32(4..=newest_format()));
        table.set_index_block_restart_interval(1 << rng.u32(0..3));
        table.set_whole_key_filtering(prefix.is_none() || rng.bool());
        table.set_cache_index_and_filter_blocks(rng.bool());
        table.set_block_cache(&Cache::new_lru_cache(1 << rng.u32(12..26)));
    }));
    if let Some(len) = prefix {
        options.set_prefix_extractor(SliceTransform::create_fixed_prefix(len));
    }
    options.set_compaction_style(style);
    // A low limit has iterators seek again of their own accord.
    options.set_max_sequential_skip_in_iterations(rng.u64(1..9));
    options.set_optimize_filters_for_hits(rng.u8(0..8) == 0);
    options.set_max_open_files(if rng.bool() { -1 } else { 20 });
    options.set_write_buffer_size(64 << 10);
    options.set_max_write_buffer_number(rng.i32(2..5));
    options.set_min_write_buffer_number_to_merge(rng.i32(1..3));
    options.set_target_file_size_base(8 << 10 << rng.u32(0..4));
    options.set_max_bytes_for_level_base(32 << 10);
    options
}
