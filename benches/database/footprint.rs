//! What a process pays for many column families and databases.

use std::time::Duration;

use rocksdb::{DB, Options, WriteBufferManager};
use skipstone::{Config, Db};

use crate::child;
use crate::store::{STANDARD, Workload, put_in_bulk, scratch_root, stock};
use crate::timing::{cpu_time, key, process_memory};

const CHURN: &str = "50 column families, each created and dropped";
const WIDE: &str = "100 column families of 3,000 keys, with 256 MiB buffers and a manager";
const WIDER: &str = "1,000 column families of 500 keys";
const MANY: &str = "200 databases of 3,000 keys";

pub fn peaks() {
    println!("\n| stock, then `auto:10` | peak MiB | threads | idle CPU, ms a second |");
    println!("|---|---|---|---|");
    for shape in [CHURN, WIDE, WIDER, MANY] {
        let [theirs, ours] =
            ["stock", "gated"].map(|engine| child::run::<3>(&[], &["footprint", shape, engine]));
        let pair = |at: usize, digits| format!("{:.digits$}, {:.digits$}", theirs[at], ours[at]);
        println!("| {shape} | {} | {} | {} |", pair(0, 0), pair(1, 0), pair(2, 2));
    }
}

fn fill(db: &DB, family: &str, keys: u64) {
    let family = db.cf_handle(family).unwrap();
    (0..keys).map(key).for_each(|key| db.put_cf(&family, key, "value").unwrap());
    assert!((0..keys).all(|index| db.get_cf(&family, key(index)).unwrap().is_some()));
}

/// The two kinds of database have the same methods, and no trait for them.
macro_rules! take_shape {
    ($shape:expr, $open:expr) => {{
        let folder = tempfile::tempdir_in(scratch_root()).unwrap();
        let sized = |table_bytes| stock().options(Workload { table_bytes, ..STANDARD });
        let (mut options, families, keys) = match $shape {
            WIDE => (sized(256 << 20), 100, 3000),
            WIDER => (sized(64 << 20), 1000, 500),
            _ => (sized(64 << 20), 0, 0),
        };
        options.create_missing_column_families(true);
        if $shape == WIDE {
            let manager = WriteBufferManager::new_write_buffer_manager(1 << 30, false);
            options.set_write_buffer_manager(&manager);
        }
        let names = Vec::from_iter((0..families).map(|family: u32| family.to_string()));
        let open = |number: u32| $open(&options, folder.path().join(number.to_string()), &names);
        #[cfg_attr(feature = "multi-threaded-cf", expect(unused_mut))]
        let mut all = Vec::from_iter((0..if $shape == MANY { 200 } else { 1 }).map(open));
        names.iter().for_each(|name| fill(&all[0], name, keys));
        if $shape == MANY {
            let keys = Vec::from_iter((0..3000).map(key));
            all.iter().for_each(|db| put_in_bulk(db, &keys, STANDARD.value_len));
        }
        for _ in 0..if $shape == CHURN { 50 } else { 0 } {
            all[0].create_cf("passing", &sized(1 << 20)).unwrap();
            fill(&all[0], "passing", 50_000);
            all[0].drop_cf("passing").unwrap();
        }
        report_process();
    }};
}

pub fn report_own_footprint(shape: &str, engine: &str) {
    let each = |options: &Options, names: &[String]| {
        Vec::from_iter(names.iter().map(|name| (name.clone(), options.clone())))
    };
    if engine == "stock" {
        take_shape!(shape, |options, path, names| {
            DB::open_cf_with_opts(options, path, each(options, names)).unwrap()
        });
    } else {
        let config: Config = "auto:10".parse().unwrap();
        take_shape!(shape, |options, path, names| {
            let families = each(options, names).into_iter();
            let families =
                families.map(|(name, own)| skipstone::ColumnFamilyDescriptor::new(name, own));
            Db::open_cf_descriptors(options, path, families, &config).unwrap()
        });
    }
}

fn report_process() {
    std::thread::sleep(Duration::from_secs(2));
    let idle = cpu_time(5_000_000, || std::thread::sleep(Duration::from_secs(5)));
    let threads = std::fs::read_dir("/proc/self/task").unwrap().count();
    println!("{} {threads} {idle}", process_memory("VmHWM") / f64::from(1 << 20));
}
