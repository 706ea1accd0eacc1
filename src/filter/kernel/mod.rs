//! The vector code, and the choice of it at run time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(neon)]
mod neon;
mod portable;

use std::fmt;

/// One cache line, seen as sixteen 32-bit lanes.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(crate) struct LaneSet(pub(crate) [u32; 16]);

/// Each product with one of these picks two bits: bits 27 to 31 pick in lane `i`, and bits 22 to
/// 26 in lane `i + 8`. They are the first 32 fraction bits of the square roots of the first eight
/// primes, made odd.
pub(crate) const BIT_PICKERS: [u32; 8] = [
    0x6a09_e667,
    0xbb67_ae85,
    0x3c6e_f373,
    0xa54f_f53b,
    0x510e_527f,
    0x9b05_688d,
    0x1f83_d9ab,
    0x5be0_cd19,
];

/// The steps that each instruction set does in its own way. All give the same results.
///
/// # Safety
/// Every method needs a CPU that has the implementor's instructions, as [`Kernel::run`] ensures.
pub(crate) trait Lanes {
    /// Whether `line` has the bit that `picks` chooses in each lane where `lanes` holds a 1.
    unsafe fn bloom_test(line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool;

    /// Sets the bits that `bloom_test` looks for.
    unsafe fn bloom_set(line: &mut [u8; 64], lanes: &LaneSet, picks: u32);

    /// Bit `i` is the parity of the chosen `slots` in column `i` of eight. The first 32 slots are
    /// in word `i` of `here`, and the rest in word `i` of `next`.
    unsafe fn column_sums(here: &[u8; 32], next: &[u8; 32], slots: u64) -> u32;
}

/// Work that is compiled once for each kernel. `run` must be `#[inline(always)]`, and must not call
/// the kernel from a closure, or the vector instructions will not be inlined into it.
pub(crate) trait Work {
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
    pub(crate) fn run<W: Work>(self, work: W) -> W::Output {
        match self.0 {
            // SAFETY: only `available` makes this kernel, having found its instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::run(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::run(work) },
            #[cfg(neon)]
            InstructionSet::Neon => neon::run(work),
            InstructionSet::Portable => portable::run(work),
        }
    }

    /// [`Lanes::bloom_test`], for a probe that is not part of any larger [`Work`].
    #[inline(always)]
    pub(crate) fn bloom_test(self, line: &[u8; 64], lanes: &LaneSet, picks: u32) -> bool {
        match self.0 {
            // SAFETY: only `available` makes this kernel, having found its instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::lone_bloom_test(line, lanes, picks) },
            // SAFETY: as above.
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
pub(crate) fn prefetch<T>(address: *const T) {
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
