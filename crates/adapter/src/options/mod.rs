//! What the user has chosen in RocksDB's options, in the engine's terms.

pub(crate) mod keys;

use skipstone_engine::host::FamilyOptions;

use crate::ffi::{Bytes, opaque};

opaque!(Options, ColumnFamilyOptions);

/// [`FamilyOptions`], as C++ fills it in.
#[repr(C)]
struct OptionsSummary<'a> {
    /// Empty for RocksDB's block-based table factory, and for ours.
    other_table_format: Bytes<'a>,
    /// Empty unless the comparator may call different bytes equal.
    aliasing_comparator: Bytes<'a>,
    replaced_bits_per_key: f64,
    has_merge_operator: bool,
    has_timestamps: bool,
    other_memtable: bool,
}

unsafe extern "C" {
    safe fn sk_options_summary(options: &ColumnFamilyOptions) -> OptionsSummary<'_>;
}

impl ColumnFamilyOptions {
    pub fn summary(&self) -> FamilyOptions {
        let summary = sk_options_summary(self);
        let name = |name: Bytes<'_>| (!name.is_empty()).then(|| name.text());
        FamilyOptions {
            other_table_format: name(summary.other_table_format),
            aliasing_comparator: name(summary.aliasing_comparator),
            replaced_bits_per_key: summary.replaced_bits_per_key,
            has_timestamps: summary.has_timestamps,
            other_memtable: summary.other_memtable,
        }
    }

    #[cfg(feature = "foreign")]
    pub fn has_merge_operator(&self) -> bool {
        sk_options_summary(self).has_merge_operator
    }
}
