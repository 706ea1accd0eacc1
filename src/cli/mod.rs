//! The command line: one file a command, with parsing and printing only.

mod advise;
mod asked_keys;
mod backfill;
mod bench;
mod build;
mod database;
mod funnel;
mod get;
mod inspect;
mod keys;
mod load;
mod output;
mod probe;
mod progress;
mod size;
mod target;
mod verify;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::Output;

/// Checksummed per-table filters for RocksDB, and what they are worth.
#[derive(Parser)]
#[command(name = "skipstone", version)]
#[command(after_help = "Exit status: 0 done, 1 damage found, 2 could not do it.")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object in place of a table
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Inspect),
    Verify(verify::Verify),
    Probe(probe::Probe),
    Advise(advise::Advise),
    Backfill(backfill::Backfill),
    Load(load::Load),
    Get(get::Get),
    Bench(bench::Bench),
    Build(build::Build),
    Size(size::Size),
    Keys(keys::Keys),
    /// Print a script of completions for a shell
    #[command(after_help = "Examples:
  source <(skipstone completions bash)
  skipstone completions fish > ~/.config/fish/completions/skipstone.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the `skipstone` command with this process's arguments. Not part of the stable API.
pub fn run() -> ExitCode {
    let line = CommandLine::parse();
    let mut out = Output::new(line.json);
    let outcome = match line.command {
        Command::Inspect(command) => command.run(&mut out),
        Command::Verify(command) => command.run(&mut out),
        Command::Probe(command) => command.run(&mut out),
        Command::Advise(command) => command.run(&mut out),
        Command::Backfill(command) => command.run(&mut out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "skipstone", &mut script);
            out.line(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Build(command) => command.run(&mut out),
        Command::Size(command) => command.run(&mut out),
        Command::Keys(command) => command.run(&mut out),
        Command::Load(command) => command.run(&mut out),
        Command::Get(command) => command.run(&mut out),
        Command::Bench(command) => command.run(&mut out),
    };
    match outcome.and(out.flush()) {
        Err(error) if !is_closed_pipe(&error) => {
            output::complain("error", format_args!("{error:#}"));
            ExitCode::from(2)
        }
        _ => out.exit_code(),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
