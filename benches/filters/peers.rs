//! Every filter in the race, behind one interface. Each hashes the key itself, as a user's would.

use std::ffi::c_void;

use skipstone::{BloomFilter, Config, Filter, FilterBuilder};
pub use skipstone_bench_peer::{Bytes, refs};
use skipstone_bench_peer::{sk_peer_build, sk_peer_free, sk_peer_probe};
use skipstone_core::filter::kernel::Kernel;
use xxhash_rust::xxh3::xxh3_64;

pub trait Built {
    fn bytes(&self) -> usize;
    fn passes(&self, keys: &[Bytes<'_>]) -> usize;

    /// A peer with no batch call does its best in a plain loop.
    fn passes_in_batches(&self, keys: &[Bytes<'_>]) -> usize {
        self.passes(keys)
    }
}

pub enum Peer {
    RocksDbBloom(f64),
    /// RocksDB sizes a Ribbon filter by the bits of a Bloom filter with the same rate.
    RocksDbRibbon(f64),
    Fuse8,
    Sbbf,
    FastBloom,
    /// These two take inserts from many threads, and are sized for this rate.
    AtomicFastBloom(f64),
    Standalone(f64),
    Skipstone(Config, Kernel),
}

impl Peer {
    pub fn ours(setting: &str, kernel: Kernel) -> Self {
        Self::Skipstone(setting.parse().unwrap(), kernel)
    }

    pub fn name(&self) -> String {
        match self {
            Self::RocksDbBloom(_) => "RocksDB Bloom".to_owned(),
            Self::RocksDbRibbon(_) => "RocksDB Ribbon".to_owned(),
            Self::Fuse8 => "`xorf` fuse8".to_owned(),
            Self::Sbbf => "`sbbf-rs-safe`".to_owned(),
            Self::AtomicFastBloom(_) => "`fastbloom`, atomic".to_owned(),
            Self::Standalone(_) => "`BloomFilter`".to_owned(),
            Self::FastBloom => "`fastbloom`".to_owned(),
            Self::Skipstone(config, kernel) => format!("`{config}`, {kernel}"),
        }
    }

    pub fn build(&self, keys: &[Bytes<'_>]) -> Box<dyn Built> {
        match self {
            Self::RocksDbBloom(bits) => Box::new(Stock::new(false, *bits, keys)),
            Self::RocksDbRibbon(bits) => Box::new(Stock::new(true, *bits, keys)),
            Self::Fuse8 => {
                let hashes: Vec<_> = keys.iter().map(|key| xxh3_64(key.as_ref())).collect();
                Box::new(xorf::BinaryFuse8::try_from(&hashes).unwrap())
            }
            Self::Sbbf => {
                let mut filter = sbbf_rs_safe::Filter::new(10, keys.len());
                keys.iter().for_each(|key| _ = filter.insert_hash(xxh3_64(key.as_ref())));
                Box::new(filter)
            }
            Self::AtomicFastBloom(rate) => {
                let filter =
                    fastbloom::AtomicBloomFilter::with_false_pos(*rate).expected_items(keys.len());
                keys.iter().for_each(|key| _ = filter.insert_hash(xxh3_64(key.as_ref())));
                Box::new(filter)
            }
            Self::Standalone(rate) => {
                let filter = BloomFilter::new(keys.len() as u64, *rate).unwrap();
                keys.iter().for_each(|key| _ = filter.insert(key));
                Box::new(filter)
            }
            Self::FastBloom => {
                let mut filter = fastbloom::BloomFilter::with_num_bits(keys.len() * 10)
                    .expected_items(keys.len());
                keys.iter().for_each(|key| _ = filter.insert_hash(xxh3_64(key.as_ref())));
                Box::new(filter)
            }
            Self::Skipstone(config, kernel) => {
                let mut builder = FilterBuilder::new(config).with_kernel(*kernel);
                keys.iter().for_each(|key| builder.add(key));
                Box::new(builder.finish())
            }
        }
    }
}

impl Built for Filter<'_> {
    fn bytes(&self) -> usize {
        self.as_bytes().len()
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| self.may_contain(key)).count()
    }

    fn passes_in_batches(&self, keys: &[Bytes<'_>]) -> usize {
        let mut answers = [false; 32];
        let batch = |keys: &[Bytes<'_>]| {
            self.may_contain_each(keys, &mut answers[..keys.len()]);
            answers[..keys.len()].iter().filter(|&&passed| passed).count()
        };
        keys.chunks(32).map(batch).sum()
    }
}

impl Built for sbbf_rs_safe::Filter {
    fn bytes(&self) -> usize {
        self.as_bytes().len()
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| self.contains_hash(xxh3_64(key.as_ref()))).count()
    }
}

impl Built for xorf::BinaryFuse8 {
    fn bytes(&self) -> usize {
        self.fingerprints.len()
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| xorf::Filter::contains(self, &xxh3_64(key.as_ref()))).count()
    }
}

/// `fastbloom` is given XXH3 hashes, which are faster than its default.
impl Built for fastbloom::BloomFilter {
    fn bytes(&self) -> usize {
        self.num_bits() / 8
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| self.contains_hash(xxh3_64(key.as_ref()))).count()
    }
}

impl Built for fastbloom::AtomicBloomFilter {
    fn bytes(&self) -> usize {
        self.num_bits() / 8
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| self.contains_hash(xxh3_64(key.as_ref()))).count()
    }
}

impl Built for BloomFilter {
    fn bytes(&self) -> usize {
        self.to_bytes().len()
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        keys.iter().filter(|key| self.may_contain(key)).count()
    }
}

struct Stock {
    filter: *mut c_void,
    bytes: usize,
}

impl Stock {
    fn new(ribbon: bool, bits_per_key: f64, keys: &[Bytes<'_>]) -> Self {
        let mut bytes = 0;
        // SAFETY: the pointer and the count describe `keys`.
        let filter =
            unsafe { sk_peer_build(ribbon, bits_per_key, keys.as_ptr(), keys.len(), &mut bytes) };
        Self { filter, bytes }
    }

    fn probe(&self, keys: &[Bytes<'_>], batched: bool) -> usize {
        // SAFETY: the filter is alive, and the pointer and the count describe `keys`.
        unsafe { sk_peer_probe(self.filter, keys.as_ptr(), keys.len(), batched) }
    }
}

impl Built for Stock {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn passes(&self, keys: &[Bytes<'_>]) -> usize {
        self.probe(keys, false)
    }

    fn passes_in_batches(&self, keys: &[Bytes<'_>]) -> usize {
        self.probe(keys, true)
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        // SAFETY: the filter is ours alone.
        unsafe { sk_peer_free(self.filter) }
    }
}
