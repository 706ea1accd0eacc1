//! The statistics as a database's properties. Each function returns false for a name that is not ours.

use skipstone_core::stats::Stats;
use skipstone_engine::installation::{Installation, metrics_of_all};
use skipstone_engine::sync::catch_panic;

use crate::ffi::{Bytes, CxxString};

fn number(installation: &Installation, name: &[u8]) -> Option<u64> {
    let name = name.strip_prefix(b"skipstone.")?;
    let stats = installation.stats();
    let gate = stats.gate.unwrap_or_default();
    Some(match name {
        b"gate-rejected" => gate.rejected,
        b"gate-passed" => gate.passed,
        b"gate-stood-aside" => gate.stood_aside.total(),
        b"gate-mismatches" => gate.mismatches,
        b"reads-skipped" => stats.total.reads_skipped,
        b"false-positives" => stats.total.false_positives,
        b"memory-bytes" => stats.total.memory_bytes + gate.memory_bytes,
        b"memory-limit" => stats.memory_limit.unwrap_or(u64::MAX),
        b"shed-bytes" => stats.total.shed_bytes,
        b"gate-enabled" => gate.enabled.into(),
        b"gate-audited" => gate.audited,
        b"unusable-tables" => stats.total.tables_to_mend(),
        b"warnings" => stats.warnings.len() as u64,
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_int_property(
    installation: &Installation,
    name: Bytes<'_>,
    value: &mut u64,
) -> bool {
    catch_panic(None, || number(installation, &name)).map(|number| *value = number).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_property(
    installation: &Installation,
    name: Bytes<'_>,
    database: Bytes<'_>,
    value: &mut CxxString,
) -> bool {
    let text = || match &*name {
        b"skipstone.stats" => Some(installation.stats().to_string()),
        b"skipstone.metrics" => {
            Some(Stats::to_prometheus([(database.text().as_str(), &installation.stats())]))
        }
        b"skipstone.all-metrics" => Some(metrics_of_all()),
        name => number(installation, name).map(|number| number.to_string()),
    };
    catch_panic(None, text).map(|text| value.set(text.as_bytes())).is_some()
}
