//! A blocklist with an allow-list, which one process builds and sends to another.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use skipstone::BloomFilter;

fn partners() -> impl Iterator<Item = String> {
    (0..1000).map(|number| format!("partner{number}.example"))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().nth(1).is_some_and(|role| role == "receive") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        let blocked = BloomFilter::from_bytes(&bytes)?;
        assert!(blocked.may_contain("spam7.example"));
        assert!(!partners().any(|domain| blocked.may_contain(domain)));
        println!("received {} bytes: spam is blocked, and no partner is", bytes.len());
        return Ok(());
    }

    let blocked = BloomFilter::new(100_000, 0.01)?;
    (0..100_000).for_each(|number| _ = blocked.insert(format!("spam{number}.example")));
    for mistake in partners().filter(|domain| blocked.may_contain(domain)) {
        println!("allowing {mistake}");
        blocked.allow(mistake);
    }
    let mut receiver =
        Command::new(std::env::current_exe()?).arg("receive").stdin(Stdio::piped()).spawn()?;
    receiver.stdin.take().ok_or("no pipe")?.write_all(&blocked.to_bytes())?;
    assert!(receiver.wait()?.success());
    Ok(())
}
