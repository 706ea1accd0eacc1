//! Builds the payload of a compact filter from the hashes of its keys.

use byteorder::{ByteOrder, LittleEndian};

use super::banding::Banding;
use super::shape::{CompactShape, MAX_BUCKETS, MAX_LAYERS, MAX_WORDS, columns_for};
use super::{Equation, WIDTH};
use crate::filter::aligned::AlignedBytes;
use crate::filter::hash::Mixer;
use crate::filter::hash_list::{ChunkList, HashList};
use crate::filter::kernel::{Lanes, Work};

/// More keys than slots leaves fewer slots empty, and makes more probes visit a second layer.
const KEYS_PER_BUCKET: f64 = 34.0;

fn buckets_for(keys: usize) -> u32 {
    let buckets = (keys as f64 / KEYS_PER_BUCKET).ceil() as u32;
    buckets.clamp(1, MAX_BUCKETS / u32::from(MAX_LAYERS))
}

/// Builds a payload, followed by `spare` zero bytes. It cannot fail: a key that even the last layer
/// bumps is not stored, and a probe that every layer bumps answers "maybe".
///
/// It needs little more memory than the hashes and the payload: the equations, at eight bytes a
/// slot, are allocated as the hashes are freed.
pub struct Build {
    pub hashes: HashList,
    pub bits_per_key: f64,
    pub mixer: Mixer,
    pub spare: usize,
}

impl Work for Build {
    type Output = (CompactShape, AlignedBytes);

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> Self::Output {
        let (mut hashes, mut mixer) = (self.hashes, self.mixer);
        let mut banding = Banding::for_keys(hashes.len());
        loop {
            let buckets = buckets_for(hashes.len());
            // SAFETY: `Work::run` requires a CPU that supports `L`.
            hashes = unsafe { banding.add_layer::<L>(hashes, mixer, buckets) };
            mixer = Mixer::IDENTITY;
            if hashes.is_empty() || banding.layers.len() == usize::from(MAX_LAYERS) {
                break;
            }
        }
        // The last bucket's equations run on into one more block.
        banding.finish_block();

        let blocks = banding.rows.len() / WIDTH;
        let words = (blocks as f64 * columns_for(self.bits_per_key)).ceil() as u32;
        let shape = CompactShape::new(words.min(MAX_WORDS), &banding.layers)
            .expect("the layers and the words were kept within their limits");
        let mut block = AlignedBytes::zeroed(shape.payload_len() + self.spare);
        // SAFETY: `Work::run` requires a CPU that supports `L`.
        unsafe { solve::<L>(&banding.rows, shape, &mut block) };
        block[shape.codes_offset()..shape.layers_offset()].copy_from_slice(&banding.codes);
        let table = &mut block[shape.layers_offset()..shape.payload_len()];
        LittleEndian::write_u32_into(&banding.layers, table);
        (shape, block)
    }
}

/// Solves the equations by back substitution, from the last block to the first.
///
/// # Safety
/// The CPU must support `L`.
#[inline(always)]
unsafe fn solve<L: Lanes>(rows: &ChunkList<Equation>, shape: CompactShape, payload: &mut [u8]) {
    let (mut index, mut words) = (shape.blocks(), [0; 32]);
    for chunk in rows.chunks().rev() {
        for rows in chunk.as_chunks().0.iter().rev() {
            index -= 1;
            // No block has more columns than the one after it, so `words` has all that it needs.
            let (word, columns) = shape.block(index);
            // SAFETY: this function requires a CPU that supports `L`.
            unsafe { L::solve_block(rows, columns, &mut words) };
            LittleEndian::write_u32_into(
                &words[..columns],
                &mut payload[4 * word..][..4 * columns],
            );
        }
    }
    assert_eq!(index, 0, "a block of rows was split between two chunks");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::hash::KeyHash;
    use crate::filter::kernel::Kernel;
    use crate::filter::layout::{Layout, Prober};
    use crate::format::trailer::TRAILER_LEN;

    /// Checks that every kernel builds the same payload and that it passes every key. Returns its
    /// CRC-32.
    fn check(keys: &[KeyHash], bits_per_key: f64, mixer: Mixer) -> u32 {
        let mut checksums = Vec::new();
        for kernel in Kernel::available() {
            let mut hashes = HashList::default();
            keys.iter().for_each(|&key| hashes.push(key));
            let (shape, block) =
                Layout::Compact.build(hashes, bits_per_key, mixer, kernel, TRAILER_LEN);
            let prober = Prober::new(shape, mixer, &block, shape.payload_len()).unwrap();
            // SAFETY: `block` outlives the prober.
            assert!(keys.iter().all(|&key| unsafe { prober.contains(kernel, key) }), "{kernel}");
            checksums.push(crc32fast::hash(&block[..shape.payload_len()]));
        }
        checksums.dedup();
        assert_eq!(checksums.len(), 1, "{} keys at {bits_per_key} bits", keys.len());
        checksums[0]
    }

    #[test]
    fn kernels_agree_at_every_size_and_number_of_columns() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in (0..120).chain((120..3000).step_by(37)) {
            let keys: Vec<_> = (0..count).map(|_| KeyHash(rng.u64(..))).collect();
            check(&keys, f64::from(rng.u32(10..=320)) / 10.0, Mixer::new(rng.u64(..)));
        }
    }

    #[test]
    fn kernels_agree_on_repeated_keys() {
        let mut rng = fastrand::Rng::with_seed(2);
        for distinct in [1u32, 3, 50, 2000, 20_000] {
            let keys: Vec<_> =
                (0..20_000).map(|_| KeyHash::of(rng.u32(..distinct).to_le_bytes())).collect();
            check(&keys, 10.0, Mixer::new(7));
        }
    }

    #[test]
    fn kernels_agree_when_keys_crowd_into_few_buckets() {
        let mut rng = fastrand::Rng::with_seed(3);
        for shift in [1, 3, 8, 20] {
            let keys: Vec<_> = (0..20_000).map(|_| KeyHash(rng.u64(..) >> shift)).collect();
            check(&keys, 10.0, Mixer::IDENTITY);
        }
    }

    /// The golden files are too small to have more than one group of buckets. 17,408 keys fill
    /// exactly one, and 400,000 need a second in their second layer too.
    #[test]
    fn large_payloads_keep_their_bytes() {
        for (count, bits_per_key, checksum) in
            [(17_408, 9.0, 0x9088_5df2), (17_409, 20.5, 0xe592_91f4), (400_000, 16.3, 0x07d1_5fcf)]
        {
            let keys: Vec<_> = (0..count).map(|key: u32| KeyHash::of(key.to_le_bytes())).collect();
            assert_eq!(check(&keys, bits_per_key, Mixer::new(7)), checksum, "{count} keys");
        }
    }
}
