//! A program with its own `rocksdb` dependency, which reads a database with and without Skipstone.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: dependent DB")?;
    let options = rocksdb::Options::default();

    let db = skipstone::Db::open(&options, &path, &skipstone::Config::default())?;
    db.put("added", "value")?;
    db.flush()?;
    for odd in (1..2000).step_by(2) {
        assert!(db.get(format!("key{odd:06}"))?.is_none());
    }
    assert!(db.stats().gate.is_some_and(|gate| gate.rejected > 900), "{}", db.stats());
    drop(db);

    let stock = rocksdb::DB::open(&options, &path)?;
    assert!(stock.get("added")?.is_some() && stock.get("key000002")?.is_some());
    Ok(())
}
