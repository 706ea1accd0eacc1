//! The kinds of key that real databases have.

use crate::timing::key;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// The standard workload's.
    Hashed,
    /// 300 sites, with six sections each.
    Urls,
    /// 40 tenants of 8 tables.
    Tenants,
    /// Eight bytes, big-endian, of which three are zero.
    Integers,
}

fn hash(index: u64) -> u64 {
    twox_hash::XxHash3_64::oneshot_with_seed(11, &index.to_le_bytes())
}

impl Shape {
    /// Each index has a key of its own, and they come in no order.
    pub fn key(self, index: u64) -> Vec<u8> {
        let (id, choice) = (hash(index), hash(!index));
        match self {
            Self::Hashed => key(index).to_vec(),
            Self::Urls => {
                let sections =
                    ["articles", "products/catalog", "users", "tags", "wiki/page", "img"];
                let (site, section) =
                    (hash(choice % 300) >> 40, sections[(choice >> 32) as usize % 6]);
                format!("https://www.site-{site:06x}.example.com/{section}/{id:016x}").into()
            }
            Self::Tenants => {
                let (tenant, table) = (hash(choice % 40) >> 32, choice >> 61);
                format!("{tenant:08x}-production/table_{table:04}/row/{id:016x}").into()
            }
            Self::Integers => {
                (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) % (1 << 40)).to_be_bytes().to_vec()
            }
        }
    }

    pub fn keys(self, indices: impl IntoIterator<Item = u64>) -> Vec<Vec<u8>> {
        indices.into_iter().map(|index| self.key(index)).collect()
    }

    /// Keys that no workload stores.
    pub fn absent(self, count: usize) -> Vec<Vec<u8>> {
        self.keys((1 << 36..).take(count))
    }
}
