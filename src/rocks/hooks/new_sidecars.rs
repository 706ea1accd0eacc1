//! The table builder's calls from C++: making sidecars in the same pass as their table.

use std::sync::Arc;

use super::sizing::{BuildContext, Sizing};
use crate::format::ranges::RangeFilterBuilder;
use crate::rocks::installation::Installation;
use crate::rocks::sst::sidecar::Sidecar;
use crate::rocks::sst::sidecar_builder::SidecarBuilder;
use crate::rocks::sys::{Bytes, SliceTransform, TableFile, shield};
use crate::rocks::tables::catalog::Catalog;
use crate::rocks::tables::warnings::Topic;

struct NewSidecars {
    catalog: Arc<Catalog>,
    sizing: Option<Sizing>,
    /// `None` after a panic, which may have left a key out.
    builder: Option<SidecarBuilder>,
}

/// Null if the table is to have none.
#[unsafe(no_mangle)]
extern "C" fn skipstone_sidecars_new(
    installation: &Installation,
    context: &BuildContext<'_>,
    in_byte_order: bool,
) -> Option<Box<NewSidecars>> {
    shield(None, || {
        let (catalog, family) = (installation.take_into_use(), context.family.text());
        let config = catalog.config.of(&family);
        if config.range_bits.is_some() {
            catalog.note_order(&family, in_byte_order);
        }
        let sizing = config.keeps_stock.then(|| Sizing::of(catalog, context)).flatten();
        let ranges = config.range_bits.filter(|_| in_byte_order).map(RangeFilterBuilder::sized);
        (sizing.is_some() || ranges.is_some()).then(|| {
            let builder =
                Some(SidecarBuilder { keys: sizing.as_ref().map(Sizing::builder), ranges });
            Box::new(NewSidecars { catalog: catalog.clone(), sizing, builder })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_sidecars_add(
    sidecars: &mut NewSidecars,
    key: Bytes<'_>,
    extractor: Option<&SliceTransform>,
) {
    let add =
        |builder: &mut SidecarBuilder| builder.add(key.get(), || extractor?.prefix_of(key.get()));
    if shield(None, || sidecars.builder.as_mut().map(add)).is_none() {
        sidecars.builder = None;
    }
}

/// `table` has its size and its properties, and is not open. It is good without its sidecars, so a
/// failure is only a warning.
#[unsafe(no_mangle)]
extern "C" fn skipstone_sidecars_write(
    sidecars: &mut NewSidecars,
    path: Bytes<'_>,
    table: &TableFile,
) {
    let mut write = || {
        let mut builder = sidecars.builder.take().filter(|_| table.facts().has_keys())?;
        if let Some((sizing, keys)) = sidecars.sizing.as_mut().zip(builder.keys.as_mut()) {
            sizing.fit(keys);
        }
        let written = builder.finish().write(&Sidecar::of(path.path(), table)?, table.files());
        let warning = written.err().map(|error| format!("a new table gets no sidecar: {error}"));
        sidecars.catalog.warnings.set(Topic::UnwrittenSidecar, warning);
        Some(())
    };
    shield(None, &mut write);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_sidecars_free(sidecars: Box<NewSidecars>) {
    shield((), || drop(sidecars));
}
