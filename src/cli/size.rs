//! `skipstone size`.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::output::Output;
use crate::{Config, Layout};
use skipstone_core::filter::bloom::BloomShape;
use skipstone_core::format::trailer::TRAILER_LEN;
use skipstone_core::settings::Policy;
use skipstone_inspect::text::{count, percent, size};

const MOST_KEYS: u64 = 1 << 50;

/// Work out the bytes, probes and false-positive rate of filters for a number of keys
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone size 1000000 --filter bloom:0.1%
  skipstone size 100000000000 --filter compact:10")]
pub(super) struct Size {
    /// How many keys
    keys: u64,

    /// Such as bloom:0.1% or compact:12
    #[arg(long, value_name = "SETTING", default_value = "bloom:10")]
    filter: Config,
}

pub(super) fn standalone_layout(config: &Config) -> Result<Layout> {
    match config.policy {
        Policy::Uniform(_) | Policy::Auto if config.families.is_empty() => Ok(config.layout()),
        _ => {
            bail!("{config} is a setting for a database; use one such as bloom:10 or compact:0.1%")
        }
    }
}

impl Size {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (layout, bits_per_key) = (standalone_layout(&self.filter)?, self.filter.bits_per_key());
        ensure!(self.keys <= MOST_KEYS, "the number of keys must be at most {MOST_KEYS}");
        // One filter must be under 4 GiB, so more keys than that holds are shared among several.
        let filters = (self.keys as f64 * bits_per_key / 8.0 / 4e9).ceil().max(1.0) as u64;
        let keys = self.keys.div_ceil(filters);
        let (payload, probes, fp_rate) = match layout {
            Layout::Bloom => {
                let shape = BloomShape::for_keys(keys, bits_per_key);
                (shape.payload_len() as u64, Some(shape.probes()), shape.rate(keys))
            }
            // A compact filter's last layer rounds up by about a block and a half.
            _ => (
                ((keys + 48) as f64 * bits_per_key / 8.0) as u64,
                None,
                layout.rate_for_bits(bits_per_key),
            ),
        };
        let bytes = filters * (payload + TRAILER_LEN as u64);
        if out.json {
            return out.object(&json!({
                "bytes": bytes, "bits_per_key": bits_per_key, "probes": probes, "fp_rate": fp_rate, "filters": filters,
            }));
        }
        let probes = probes.map_or_else(|| "-".to_owned(), |probes| probes.to_string());
        out.table(
            &[">keys", "filter", ">size", ">probes", ">rate"],
            [vec![
                count(self.keys),
                self.filter.to_string(),
                size(bytes),
                probes,
                percent(fp_rate),
            ]],
        )?;
        if filters > 1 {
            out.line(format_args!(
                "\nA filter must be under 4 GiB, so that is at least {filters} of them."
            ))?;
        }
        Ok(())
    }
}
