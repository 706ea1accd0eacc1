//! The descriptor, checksum and magic that follow a payload.

use byteorder::{ByteOrder, LittleEndian};

use crate::filter::bloom::BloomShape;
use crate::filter::compact::shape::CompactShape;
use crate::filter::layout::Shape;

pub const VERSION: u8 = 1;

/// Stock RocksDB takes the zero for "this filter always says maybe".
const SIGNATURE: [u8; 5] = *b"\0SKIP";
const DESCRIPTOR_LEN: usize = 32;
pub const SEAL_LEN: usize = 4 + SIGNATURE.len();
pub const TRAILER_LEN: usize = DESCRIPTOR_LEN + SEAL_LEN;

const LAYOUT_BLOOM: u8 = 1;
const LAYOUT_COMPACT: u8 = 2;
pub(super) const LAYOUT_RANGES: u8 = 3;
const HASH_XXH3: u8 = 1;
const WHOLE_KEYS: u8 = 1;
const PREFIXES: u8 = 2;

/// Why bytes are not a usable filter. Whoever gets one must answer "maybe" for every key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The block does not end as a Skipstone filter does.
    #[error("not a Skipstone filter, or a truncated one")]
    NotAFilter,
    /// The checksum does not match the bytes.
    #[error("the filter's checksum does not match")]
    Checksum,
    /// The checksum matches, but the fields contradict each other or the length.
    #[error("the filter's descriptor does not fit its contents")]
    Malformed,
    /// The bytes are a filter, but of another kind than was asked for.
    #[error("it is another kind of filter")]
    OtherKind,
    /// The bytes do not start as one of Guava's filters does.
    #[error("not a Guava filter")]
    NotGuava,
    /// A Guava filter is longer or shorter than its header says.
    #[error("it declares {declared} bytes, and holds {actual}")]
    #[non_exhaustive]
    Length {
        /// The length that follows from the header.
        declared: u64,
        /// The real length.
        actual: u64,
    },
    /// The block is intact, but uses something that this release does not know.
    #[error("the filter has an unknown {field} ({value}); a newer Skipstone wrote it")]
    #[non_exhaustive]
    Unknown {
        /// The field, such as `version`, `layout` or `hash`.
        field: &'static str,
        /// The value that it holds.
        value: u32,
    },
}

/// For the crates above this one, which cannot build these variants themselves.
#[doc(hidden)]
impl FormatError {
    pub fn length(declared: u64, actual: u64) -> Self {
        Self::Length { declared, actual }
    }

    pub fn unknown(field: &'static str, value: u32) -> Self {
        Self::Unknown { field, value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub shape: Shape,
    pub salt: u64,
    /// Advice only: no answer depends on it.
    pub entries: u64,
    pub whole_keys: bool,
    pub prefixes: bool,
}

/// Has `describe` fill in the descriptor, and does the rest of the last [`TRAILER_LEN`] bytes of `block`,
/// which must be zero.
pub(super) fn seal(block: &mut [u8], describe: impl FnOnce(&mut [u8])) {
    let (covered, seal) = block.split_at_mut(block.len() - SEAL_LEN);
    let payload_len = covered.len() - DESCRIPTOR_LEN;
    let fields = &mut covered[payload_len..];
    describe(fields);
    (fields[29], fields[31]) = (HASH_XXH3, VERSION);
    LittleEndian::write_u32(seal, crc32fast::hash(covered));
    seal[4..].copy_from_slice(&SIGNATURE);
}

/// Checks the whole block, and the fields that all layouts have. Gives the payload and the descriptor.
pub(super) fn unseal(block: &[u8]) -> Result<(&[u8], &[u8; DESCRIPTOR_LEN]), FormatError> {
    if !is_signed(block) || block.len() <= SEAL_LEN {
        return Err(FormatError::NotAFilter);
    }
    let (covered, seal) = block.split_at(block.len() - SEAL_LEN);
    if crc32fast::hash(covered) != LittleEndian::read_u32(seal) {
        return Err(FormatError::Checksum);
    }
    expect("version", covered[covered.len() - 1].into(), VERSION.into())?;
    let (payload, fields) = covered.split_last_chunk().ok_or(FormatError::Malformed)?;
    let fields: &[u8; DESCRIPTOR_LEN] = fields;
    expect("hash", fields[29].into(), HASH_XXH3.into())?;
    expect("hash seed", LittleEndian::read_u32(&fields[24..]), 0)?;
    expect("flag", (fields[28] & !(WHOLE_KEYS | PREFIXES)).into(), 0)?;
    if !(LAYOUT_BLOOM..=LAYOUT_RANGES).contains(&fields[30]) {
        return Err(FormatError::Unknown { field: "layout", value: fields[30].into() });
    }
    expect("layout parameter", LittleEndian::read_u16(&fields[22..]).into(), 0)?;
    Ok((payload, fields))
}

impl Descriptor {
    pub fn seal(&self, block: &mut [u8]) {
        seal(block, |fields| {
            LittleEndian::write_u64(fields, self.salt);
            LittleEndian::write_u64(&mut fields[8..], self.entries);
            match self.shape {
                Shape::Bloom(shape) => {
                    LittleEndian::write_u32(&mut fields[16..], shape.lines());
                    (fields[20], fields[21], fields[30]) =
                        (shape.probes(), shape.folds(), LAYOUT_BLOOM);
                }
                Shape::Compact(shape) => {
                    LittleEndian::write_u32(&mut fields[16..], shape.words());
                    (fields[20], fields[30]) = (shape.layers(), LAYOUT_COMPACT);
                }
            }
            fields[28] =
                u8::from(self.whole_keys) * WHOLE_KEYS + u8::from(self.prefixes) * PREFIXES;
        });
    }

    pub fn unseal(block: &[u8]) -> Result<Self, FormatError> {
        let (payload, fields) = unseal(block)?;
        let size = LittleEndian::read_u32(&fields[16..]);
        let shape = match fields[30] {
            LAYOUT_BLOOM => BloomShape::new(size, fields[20], fields[21]).map(Shape::Bloom),
            LAYOUT_COMPACT => {
                expect("layout parameter", fields[21].into(), 0)?;
                CompactShape::parse(size, fields[20], payload).map(Shape::Compact)
            }
            _ => return Err(FormatError::OtherKind),
        };
        Ok(Self {
            shape: shape.ok_or(FormatError::Malformed)?,
            salt: LittleEndian::read_u64(fields),
            entries: LittleEndian::read_u64(&fields[8..]),
            whole_keys: fields[28] & WHOLE_KEYS != 0,
            prefixes: fields[28] & PREFIXES != 0,
        })
    }
}

/// Whether `block` claims to be one of ours.
pub fn is_signed(block: &[u8]) -> bool {
    block.ends_with(&SIGNATURE)
}

/// The checksum that a valid block carries.
pub(super) fn checksum_of(block: &[u8]) -> u32 {
    LittleEndian::read_u32(&block[block.len() - SEAL_LEN..])
}

pub fn expect(field: &'static str, value: u32, known: u32) -> Result<(), FormatError> {
    if value == known { Ok(()) } else { Err(FormatError::Unknown { field, value }) }
}
