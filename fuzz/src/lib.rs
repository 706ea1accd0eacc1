//! The bodies of the fuzz targets. Each takes any bytes, and panics only on a fault of
//! ours. It returns whether a parser accepted them.

mod filters;
mod table;
mod text;

pub use filters::{block, file};
pub use table::table;
pub use text::text;

#[cfg(test)]
mod tests {
    use std::fs;

    use fastrand::Rng;

    /// A short, seeded stand-in for the fuzzer. Trailers and headers get most of the changes.
    fn mutate_and_run(target: fn(&[u8]) -> bool, seeds: &[Vec<u8>], runs: usize) {
        let (mut rng, mut accepted) = (Rng::with_seed(1), 0);
        for _ in 0..runs {
            let mut bytes = rng.choice(seeds).unwrap().clone();
            for _ in 0..rng.usize(1..4).min(bytes.len() / 2) {
                let inward = rng.usize(0..bytes.len().min(1 << rng.clone().u32(3..12)));
                let place = if rng.u8(0..4) == 0 { inward } else { bytes.len() - 1 - inward };
                match rng.u8(0..8) {
                    0 => _ = bytes.remove(place),
                    1 => bytes.insert(place, rng.u8(..)),
                    2 => bytes[place] = [0, 1, 0x7f, 0xff][rng.usize(0..4)],
                    _ => bytes[place] ^= 1 << rng.u8(0..8),
                }
            }
            accepted += usize::from(target(&bytes));
        }
        assert!((runs / 20..runs).contains(&accepted), "{accepted} of {runs} got past the checks");
    }

    fn golden(folder: &str) -> Vec<Vec<u8>> {
        let files =
            fs::read_dir(format!("{}/../tests/golden/{folder}", env!("CARGO_MANIFEST_DIR")));
        let mut paths: Vec<_> = files.unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().filter(|path| path.is_file()).map(|path| fs::read(path).unwrap()).collect()
    }

    #[test]
    fn blocks() {
        let stock = [[0xff, 0, 6, 0, 0], [0xfe, 1, 2, 0, 0], [6, 2, 0, 0, 0]];
        let stock = stock.map(|metadata| [&[0x55; 128][..], &metadata].concat());
        mutate_and_run(super::block, &[&golden("")[..], &stock].concat(), 5000);
    }

    #[test]
    fn files() {
        let guava = vec![skipstone::GuavaFilter::new(20, 0.01).unwrap().to_bytes()];
        let seeds = [golden(""), golden("v1-database/skipstone"), guava].concat();
        mutate_and_run(super::file, &seeds, 3000);
    }

    #[test]
    fn properties() {
        use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks};
        let blocks = golden("");
        let [keys, ranges] = [0, 1].map(|index| Some(ExtraBlock::of(&blocks[index], 4096)));
        let seeds = [(keys, ranges), (keys, None), (None, ranges)]
            .map(|(keys, ranges)| ExtraBlocks { keys, ranges, entries: 1000 }.encode().to_vec());
        mutate_and_run(super::file, &seeds, 3000);
    }

    #[test]
    fn tables() {
        let mut rng = Rng::with_seed(2);
        let seeds: Vec<_> = (0..500).map(|_| (0..7).map(|_| rng.u8(..)).collect()).collect();
        mutate_and_run(super::table, &seeds, 3000);
    }

    #[test]
    fn texts() {
        let seeds = ["auto:10", "bloom:1%,compact:7.5,none", "\u{feff}0x1f\tv\r\n\n4294967295\n"];
        mutate_and_run(super::text, &seeds.map(Vec::from), 3000);
    }
}
