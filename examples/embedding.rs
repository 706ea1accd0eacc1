//! A small engine of sorted tables that adopts Skipstone's core. It needs no features.

use skipstone::{Config, Filter, FilterBuilder, KeyHash};

struct Table {
    keys: Vec<String>,
    /// `None` stands for "maybe".
    filter: Option<Filter<'static>>,
}

/// Returns the block to store with the table. Every key goes in, those of tombstones too.
fn write_filter(keys: &[String], config: &Config) -> Vec<u8> {
    let mut builder = FilterBuilder::new(config);
    keys.iter().for_each(|key| builder.add(key));
    builder.finish().as_bytes().to_vec()
}

fn open_table(keys: Vec<String>, block: &[u8]) -> Table {
    let filter =
        Filter::parse(block).inspect_err(|cause| eprintln!("a table is unfiltered: {cause}"));
    Table { keys, filter: filter.ok().map(Filter::into_owned) }
}

fn contains(tables: &[Table], key: &String, reads: &mut u32) -> bool {
    let hash = KeyHash::of(key);
    tables
        .iter()
        .filter(|table| table.filter.as_ref().is_none_or(|filter| filter.may_contain_hash(hash)))
        .any(|table| {
            *reads += 1;
            table.keys.binary_search(key).is_ok()
        })
}

fn main() -> Result<(), skipstone::Error> {
    let config: Config = "compact:10".parse()?;
    let make_table = |table: u32| {
        let keys: Vec<_> = (0..10_000).map(|index| format!("key{index:05}.{table}")).collect();
        let block = write_filter(&keys, &config);
        open_table(keys, &block)
    };
    let (tables, mut reads) = ([0, 1, 2].map(make_table), 0);
    assert!(contains(&tables, &"key00042.1".to_owned(), &mut reads));
    assert!(!(0..10_000).any(|index| contains(&tables, &format!("key{index:05}.9"), &mut reads)));
    println!("10001 lookups in 3 tables made {reads} reads");
    Ok(())
}
