//! Hashes in, a compact payload out.

use byteorder::{ByteOrder, LittleEndian};

use super::banding::{Banding, Grouped};
use super::shape::{CompactShape, MAX_BUCKETS, MAX_LAYERS, MAX_WORDS, columns_for};
use super::{Equation, WIDTH};
use crate::filter::aligned::AlignedBytes;
use crate::filter::hash::Mixer;
use crate::filter::hash_list::HashList;
use crate::filter::kernel::{Lanes, Work};

/// More keys than slots leaves fewer slots empty, and makes more probes visit a second layer.
const KEYS_PER_BUCKET: f64 = 34.0;

fn buckets_for(keys: usize) -> u32 {
    let buckets = (keys as f64 / KEYS_PER_BUCKET).ceil() as u32;
    buckets.clamp(1, MAX_BUCKETS / u32::from(MAX_LAYERS))
}

/// Builds a payload, followed by `spare` zero bytes. It cannot fail: a key that even the last layer
/// bumps is not stored, and every probe that is bumped so far says "maybe".
pub(crate) struct Build {
    pub(crate) hashes: HashList,
    pub(crate) bits_per_key: f64,
    pub(crate) mixer: Mixer,
    pub(crate) spare: usize,
}

impl Work for Build {
    type Output = (CompactShape, AlignedBytes);

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> Self::Output {
        let (keys, mixer) = (self.hashes.len(), self.mixer);
        let chunks = self.hashes.into_chunks().collect();
        let mut layer = Grouped::new(chunks, |hash| mixer.mix(hash), buckets_for(keys));
        let mut banding = Banding::for_keys(keys);
        loop {
            let bumped = banding.add_layer(layer);
            if bumped.is_empty() || banding.layers.len() == usize::from(MAX_LAYERS) {
                break;
            }
            let buckets = buckets_for(bumped.len());
            layer = Grouped::new(vec![bumped], |mixed| mixed, buckets);
        }

        let blocks = banding.rows.len() / WIDTH;
        let words = (blocks as f64 * columns_for(self.bits_per_key)).ceil() as u32;
        let shape = CompactShape::new(words.min(MAX_WORDS), &banding.layers)
            .expect("the layers and the words were kept within their limits");
        let mut block = AlignedBytes::zeroed(shape.payload_len() + self.spare);
        solve(&banding.rows, shape, &mut block);
        block[shape.codes_offset()..shape.layers_offset()].copy_from_slice(&banding.codes);
        let table = &mut block[shape.layers_offset()..shape.payload_len()];
        LittleEndian::write_u32_into(&banding.layers, table);
        (shape, block)
    }
}

/// Back substitution, from the last slot to the first, four columns abreast.
#[inline(always)]
fn solve(rows: &[Equation], shape: CompactShape, payload: &mut [u8]) {
    // The 32 slots solved last, in each column.
    let mut solved = [[0u32; 4]; 8];
    for (index, rows) in rows.chunks_exact(WIDTH).enumerate().rev() {
        let (word, columns) = shape.block(index);
        for (group, solved) in solved.iter_mut().enumerate().take(columns.div_ceil(4)) {
            let mut windows = *solved;
            for row in rows.iter().rev() {
                let sums = row.fingerprint >> (4 * group);
                for (column, window) in windows.iter_mut().enumerate() {
                    *window <<= 1;
                    *window |= ((*window & row.slots).count_ones() ^ (sums >> column)) & 1;
                }
            }
            *solved = windows;
        }
        let words = &mut payload[4 * word..][..4 * columns];
        LittleEndian::write_u32_into(&solved.as_flattened()[..columns], words);
    }
}
