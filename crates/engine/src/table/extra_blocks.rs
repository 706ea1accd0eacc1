//! Reading a table's extra blocks: the filters of ours that are inside the table, but are not its filter
//! block. `+stock` puts the filter of keys there, and `+ranges` the range filter.

use skipstone_core::filter::aligned::Block;
use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks};
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::stats::Unusable;

use crate::host::{BlockLocation, TableFile, TableProperties};

/// The extra blocks that a table's properties list, which are none for most tables.
pub fn listed(properties: &TableProperties) -> Result<ExtraBlocks, Unusable> {
    let Some(property) = &properties.extra_blocks else { return Ok(ExtraBlocks::default()) };
    let blocks = ExtraBlocks::decode(property)?;
    if blocks.entries != properties.entries {
        return Err(Unusable::Damaged("its extra blocks were made for another table".to_owned()));
    }
    Ok(blocks)
}

/// `None` if the table has no such block.
pub fn read_keys(file: &dyn TableFile) -> Option<Result<Filter<'static>, Unusable>> {
    let listed = listed(file.properties()).map(|blocks| blocks.keys).transpose()?;
    Some(listed.and_then(|block| Ok(Filter::parse_block(read(file, block)?)?)))
}

/// `None` if the table has no such block.
pub fn read_ranges(file: &dyn TableFile) -> Option<Result<RangeFilter<'static>, Unusable>> {
    let listed = listed(file.properties()).map(|blocks| blocks.ranges).transpose()?;
    Some(listed.and_then(|block| Ok(RangeFilter::parse_block(read(file, block)?)?)))
}

fn read(file: &dyn TableFile, block: ExtraBlock) -> Result<Block<'static>, Unusable> {
    let bytes = file.read_block(BlockLocation { offset: block.offset, len: block.len.into() })?;
    if !block.names(&bytes) {
        return Err(Unusable::Damaged(
            "an extra block is not the one that the table's properties name".to_owned(),
        ));
    }
    Ok(Block::Owned(bytes))
}
