//! Under a cap on memory, and given huge input, a command does its job or gives an error. It never aborts.

use std::process::{Command, Output};

use crate::{Shell, text};

fn capped(shell: &Shell, script: &str) -> Output {
    let mut bash = Command::new("bash");
    bash.current_dir(shell.path(".")).env("SKIPSTONE", env!("CARGO_BIN_EXE_skipstone"));
    bash.args(["-c", &format!("ulimit -v 600000; {script}")]).output().unwrap()
}

#[test]
fn jobs_on_keys_fit_themselves_to_the_cap() {
    let shell = Shell::new();
    shell.write(
        "numbers.txt",
        String::from_iter((0..30_000).map(|number| format!("{}\n", number * 100_003u32))),
    );
    for (job, lines) in [
        ("unique numbers.txt", 30_000),
        ("unique - --memory 8GiB --threads 64 < numbers.txt", 30_000),
        ("unique numbers.txt --ints", 30_000),
        ("top numbers.txt --ints", 10),
        ("union stored.txt absent.txt", 10_000),
    ] {
        let output = capped(&shell, &format!("$SKIPSTONE keys {job}"));
        assert_eq!(text(&output.stdout).lines().count(), lines, "{job}: {}", text(&output.stderr));
    }
}

#[test]
fn running_out_of_memory_is_an_error() {
    let output = capped(&Shell::new(), "$SKIPSTONE bench --count 100000000");
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("out of memory"));
}

#[test]
fn a_huge_setting_is_parsed_or_refused_in_a_few_words() {
    let (shell, long) = (Shell::new(), format!("auto:10{}", "+stock".repeat(20_000)));
    let parse = move || long.parse::<skipstone::Config>().unwrap().to_string();
    let on_a_small_stack = std::thread::Builder::new().stack_size(64 << 10).spawn(parse);
    assert_eq!(on_a_small_stack.unwrap().join().unwrap(), "auto:10+stock");
    let refused = format!("auto:10{}+sock", "+stock".repeat(20_000))
        .parse::<skipstone::Config>()
        .unwrap_err()
        .to_string();
    assert!(refused.len() < 1000 && refused.contains("there is no +sock"));
    shell.run(&format!("size 1000 --filter auto:10{}", "+stock".repeat(20_000)));
}
