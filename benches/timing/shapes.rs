//! The kinds of key that real databases have.

use super::timing::key;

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
    /// Twenty random bytes, and a row's number. Four rows of each come far apart in time.
    Addresses,
    /// One of 10,000 ids, and a time in milliseconds that rises with the index.
    Series,
    /// 50,000 users, with files in six folders of up to 1,000 folders each.
    Paths,
}

pub fn hash(index: u64) -> u64 {
    twox_hash::XxHash3_64::oneshot_with_seed(11, &index.to_le_bytes())
}

impl Shape {
    /// Each index has a key of its own.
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
            Self::Addresses => {
                let address = if index < 1 << 36 { index % 2_500_000 } else { index };
                let words = [0, 1, 2].map(|word| hash(3 * address + word).to_be_bytes());
                [&words.as_flattened()[..20], &((index / 2_500_000) as u32).to_be_bytes()].concat()
            }
            Self::Series => {
                [choice % 10_000, 1_700_000_000_000 + index].map(u64::to_be_bytes).concat()
            }
            Self::Paths => {
                let folders = ["backups", "documents", "music", "photos", "projects", "shared"];
                let (user, folder) =
                    (hash(choice % 50_000) >> 32, folders[(choice >> 32) as usize % 6]);
                format!("/{user:08x}/{folder}/{}/{:012x}.dat", id % 1000, id >> 16).into()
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
