//! The kernels: the inner steps of building and probing a filter, written once for each set of
//! vector instructions. The fastest that the CPU supports is chosen at run time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_equations;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(neon)]
mod neon;
mod portable;

use std::fmt;

/// One cache line, seen as sixteen 32-bit lanes.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct LaneSet(pub [u32; 16]);

/// Multipliers that turn a key's hash into one bit in each lane. In the product with entry `i`,
/// bits 27 to 31 pick the bit in lane `i`, and bits 22 to 26 pick the bit in lane `i + 8`. They are
/// the first 32 fraction bits of the square roots of the first eight primes, made odd.
pub const BIT_PICKERS: [u32; 8] = [
    0x6a09_e667,
    0xbb67_ae85,
    0x3c6e_f373,
    0xa54f_f53b,
    0x510e_527f,
    0x9b05_688d,
    0x1f83_d9ab,
    0x5be0_cd19,
];

/// The slots that a key's equation in a compact filter adds up, from its start, and the sum that
/// each column must give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Equation {
    pub slots: u32,
    pub fingerprint: u32,
}

/// Equations that start in the same block of 32 slots, laid out for vector instructions.
#[repr(align(32))]
pub struct EquationBatch {
    /// Each equation's slots in that block.
    here: [u32; Self::LEN],
    /// Its slots in the block after.
    next: [u32; Self::LEN],
    fingerprints: [u32; Self::LEN],
}

impl EquationBatch {
    /// Seven buckets in eight have no more keys than this.
    pub const LEN: usize = 40;

    pub const EMPTY: Self =
        Self { here: [0; Self::LEN], next: [0; Self::LEN], fingerprints: [0; Self::LEN] };

    /// An equation's slots in both blocks, and its fingerprint.
    #[inline(always)]
    pub fn get(&self, index: usize) -> (u64, u32) {
        (u64::from(self.here[index]) | u64::from(self.next[index]) << 32, self.fingerprints[index])
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, (slots, fingerprint): (u64, u32)) {
        self.here[index] = slots as u32;
        self.next[index] = (slots >> 32) as u32;
        self.fingerprints[index] = fingerprint;
    }
}

/// The steps that each instruction set does in its own way. All give the same results.
///
/// # Safety
/// Every method needs a CPU that has the implementor's instructions, as [`Kernel::run`] ensures.
#[expect(clippy::missing_safety_doc, reason = "the section above covers every method")]
pub trait Lanes {
    /// Whether `line` has the bit that `picks` chooses in each lane where `lanes` holds a 1.
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool;

    /// Sets the bits that `bloom_test` looks for.
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32);

    /// Bit `i` is the parity of the chosen `slots` in column `i` of eight. The first 32 slots are
    /// in word `i` of `here`, and the rest in word `i` of `next`.
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32;

    /// Whether this kernel implements [`reduce`](Self::reduce).
    const REDUCES: bool = false;

    /// Does the Gaussian elimination for a whole batch at once.
    ///
    /// `rows` holds the equation that starts at each slot of the batch's block, or zeros, and none
    /// may reach past that block. Rows and earlier equations are added to each equation, until it
    /// has no slots left or starts where none of them does. It still spans at most 32 slots.
    #[inline(always)]
    unsafe fn reduce(_batch: &mut EquationBatch, _rows: &[Equation; 32]) {}

    /// Solves one block of `rows` by back substitution, in at least the first `columns` columns.
    /// `words` has a word for each column: the following block's on entry, and this block's on
    /// return.
    #[inline(always)]
    unsafe fn solve_block(rows: &[Equation; 32], columns: usize, words: &mut [u32; 32]) {
        portable::solve_block(rows, columns, words);
    }
}

/// Work that is compiled once for each kernel. `run` must be `#[inline(always)]`, and must not call
/// the kernel from a closure, or the vector instructions will not be inlined into it.
pub trait Work {
    type Output;

    /// # Safety
    /// The CPU must have the instructions of `L`.
    unsafe fn run<L: Lanes>(self) -> Self::Output;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(neon)]
    Neon,
    Portable,
}

/// A set of vector instructions that this CPU has. Every kernel writes the same bytes and gives the
/// same answers, and the fastest is chosen unless another is asked for. This is public only for the
/// tests and benchmarks, and is not part of the stable API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(InstructionSet);

impl Kernel {
    /// The kernels that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            avx512::is_supported().then_some(InstructionSet::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::is_supported().then_some(InstructionSet::Avx2),
            #[cfg(neon)]
            Some(InstructionSet::Neon),
            Some(InstructionSet::Portable),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// The kernel that filters use by default.
    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self(InstructionSet::Portable))
    }

    #[inline(always)]
    pub fn run<W: Work>(self, work: W) -> W::Output {
        match self.0 {
            // SAFETY: only `available` makes this variant, after detecting every feature that `run`
            // enables.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::run(work) },
            // SAFETY: only `available` makes this variant, after detecting every feature that `run`
            // enables.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::run(work) },
            #[cfg(neon)]
            InstructionSet::Neon => neon::run(work),
            InstructionSet::Portable => portable::run(work),
        }
    }

    /// [`Lanes::bloom_test`], for a probe that is not part of any larger [`Work`].
    #[inline(always)]
    pub fn bloom_test(self, line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        match self.0 {
            // SAFETY: only `available` makes this variant, after detecting AVX-512.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::lone_bloom_test(line, lanes, picks) },
            // SAFETY: only `available` makes this variant, after detecting AVX2.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::lone_bloom_test(line, lanes, picks) },
            // SAFETY: this arm is compiled only for targets that have NEON.
            #[cfg(neon)]
            InstructionSet::Neon => unsafe { neon::Neon::bloom_test(line, lanes, picks) },
            InstructionSet::Portable => portable::lone_bloom_test(line, lanes, picks),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            #[cfg(neon)]
            InstructionSet::Neon => "neon",
            InstructionSet::Portable => "portable",
        })
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
