//! A reader written from `format-spec.md` alone. It shares no code with the crate, not even the
//! hash or the checksum.

use twox_hash::XxHash3_64;

const PATTERNS: [u16; 16] = [
    0x0001, 0x0003, 0x000b, 0x0053, 0x0127, 0x0167, 0x053b, 0x06b7, 0x0b77, 0x0ddf, 0x1b7f, 0x2eff,
    0x2fff, 0x3fff, 0x7fff, 0xffff,
];
const PICKERS: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef373, 0xa54ff53b, 0x510e527f, 0x9b05688d, 0x1f83d9ab, 0x5be0cd19,
];

pub fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn scale(value: u64, range: u64) -> u64 {
    ((u128::from(value) * u128::from(range)) >> 64) as u64
}

pub struct Block<'a> {
    payload: &'a [u8],
    descriptor: &'a [u8],
}

impl<'a> Block<'a> {
    /// `None` means that the reader must answer "maybe" to everything.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let sealed = bytes.strip_suffix(b"\0SKIP")?;
        let (covered, checksum) = sealed.split_at_checked(sealed.len().checked_sub(4)?)?;
        let (payload, descriptor) = covered.split_at(covered.len().checked_sub(32)?);
        let known = u64::from(crc32(covered)) == number(checksum)
            && descriptor[31] == 1
            && descriptor[29] == 1
            && descriptor[28] < 4
            && number(&descriptor[22..28]) == 0;
        let block = Self { payload, descriptor };
        let fits = match descriptor[30] {
            1 => block.bloom_fits(),
            2 => block.compact_fits().unwrap_or(false),
            _ => false,
        };
        (known && fits).then_some(block)
    }

    pub fn entries(&self) -> u64 {
        number(&self.descriptor[8..16])
    }

    pub fn may_hold_key(&self, key: &[u8]) -> bool {
        self.descriptor[28] & 1 == 0 || self.probe(key)
    }

    pub fn may_hold_prefix(&self, prefix: &[u8]) -> bool {
        self.descriptor[28] & 2 == 0 || self.probe(prefix)
    }

    fn probe(&self, entry: &[u8]) -> bool {
        let multiplier = XxHash3_64::oneshot(&self.descriptor[..8]) | 1;
        let x = XxHash3_64::oneshot(entry).wrapping_mul(multiplier);
        if self.descriptor[30] == 1 { self.bloom_probe(x) } else { self.compact_probe(x) }
    }

    fn bloom_fits(&self) -> bool {
        let lines = number(&self.descriptor[16..20]);
        let (probes, folds) = (self.descriptor[20], self.descriptor[21]);
        (1..1 << 26).contains(&lines)
            && (1..=16).contains(&probes)
            && folds <= 26
            && self.payload.len() as u64 == lines.div_ceil(1 << folds) * 64
    }

    fn bloom_probe(&self, x: u64) -> bool {
        let line = (scale(x, number(&self.descriptor[16..20])) >> self.descriptor[21]) as usize;
        let lanes = PATTERNS[self.descriptor[20] as usize - 1].rotate_right((x >> 32) as u32 % 16);
        (0..16).filter(|lane| lanes >> lane & 1 == 1).all(|lane| {
            let product = (x as u32).wrapping_mul(PICKERS[lane % 8]);
            let bit = if lane < 8 { product >> 27 } else { product >> 22 & 31 };
            number(&self.payload[line * 64 + lane * 4..][..4]) >> bit & 1 == 1
        })
    }

    fn layers(&self) -> Option<Vec<u64>> {
        let table = self.payload.len().checked_sub(4 * self.descriptor[20] as usize)?;
        Some(self.payload[table..].chunks(4).map(number).collect())
    }

    fn compact_fits(&self) -> Option<bool> {
        let (words, layers) = (number(&self.descriptor[16..20]), self.layers()?);
        let buckets: u64 = layers.iter().sum();
        Some(
            (1..=16).contains(&layers.len())
                && self.descriptor[21] == 0
                && !layers.contains(&0)
                && buckets <= 1 << 30
                && words <= (32 * (buckets + 1)).min(1_000_000_000)
                && self.payload.len() as u64
                    == 4 * words + buckets.div_ceil(4) + 4 * layers.len() as u64,
        )
    }

    fn compact_probe(&self, mut x: u64) -> bool {
        let (words, layers) = (number(&self.descriptor[16..20]), self.layers().unwrap());
        let blocks = layers.iter().sum::<u64>() + 1;
        let narrow = blocks - words % blocks;
        let first_word = |block: u64| block * (words / blocks) + block.saturating_sub(narrow);
        let bit = |slot: u64, column: u64| {
            let word = (first_word(slot / 32) + column) as usize;
            number(&self.payload[4 * word..][..4]) >> (slot % 32) & 1
        };
        let mut before = 0;
        for buckets in layers {
            let start = 32 * before + scale(x, 32 * buckets);
            let bucket = start / 32;
            let code = self.payload[(4 * words + bucket / 4) as usize] >> (2 * (bucket % 4)) & 3;
            if start % 32 >= [0, 6, 14, 32][code as usize] {
                let spread = scale(x, 0x9e3779b97f4a7c15) ^ x.wrapping_mul(0x9e3779b97f4a7c15);
                let chosen = (0..32).filter(|i| (spread | 1) >> i & 1 == 1);
                return (0..first_word(bucket + 1) - first_word(bucket)).all(|column| {
                    let sum: u64 = chosen.clone().map(|i| bit(start + i, column)).sum();
                    sum % 2 == spread >> (32 + column) & 1
                });
            }
            x = x.rotate_left(32).wrapping_mul(0xbb67ae8584caa73b);
            before += buckets;
        }
        true
    }
}

/// The block of a saved standalone filter of this kind, and the bytes that follow it.
pub fn saved_parts(bytes: &[u8], kind: u8) -> Option<(&[u8], &[u8])> {
    let sealed = bytes.strip_suffix(b"\0SKIX")?;
    let (body, record) = sealed.split_at(sealed.len().checked_sub(22)?);
    let (block, extra) = body.split_at_checked(number(&record[..8]) as usize)?;
    let covered = &sealed[block.len().checked_sub(9)?..sealed.len() - 4];
    (u64::from(crc32(covered)) == number(&record[18..]) && record[16..18] == [kind, 1])
        .then_some((block, extra))
}

/// The block of a sidecar, and the identity and entry count of its table.
pub fn sidecar_parts(bytes: &[u8]) -> Option<(&[u8], &[u8], u64)> {
    let sealed = bytes.strip_suffix(b"\0SIDE")?;
    let (block, record) = sealed.split_at(sealed.len().checked_sub(45)?);
    let intact = u64::from(crc32(&record[..41])) == number(&record[41..])
        && record[40] == 1
        && block[block.len().checked_sub(9)?..][..4] == record[36..40];
    intact.then_some((block, &record[..16], number(&record[24..32])))
}

/// A table's extra block of keys, and that of ranges. `None` means that neither may be used.
pub fn extra_blocks<'a>(
    table: &'a [u8],
    property: &[u8],
    entries: u64,
) -> Option<[Option<&'a [u8]>; 2]> {
    let intact = property.len() == 45
        && u64::from(crc32(&property[..41])) == number(&property[41..])
        && property[40] == 1
        && number(&property[32..40]) == entries;
    let block = |fields: &[u8]| {
        let (offset, len) = (number(&fields[..8]) as usize, number(&fields[8..12]) as usize);
        let (block, trailer) = table.get(offset..)?.split_at_checked(len)?;
        let named = block[len.checked_sub(9)?..][..4] == fields[12..];
        (named && trailer.first() == Some(&0)).then_some(block)
    };
    intact.then(|| [block(&property[..16]), block(&property[16..32])])
}
