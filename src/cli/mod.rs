//! The command line: one file a command, with parsing and printing only.

mod advise;
mod asked_keys;
mod backfill;
mod bench;
mod build;
mod database;
mod funnel;
mod get;
mod identify;
mod inspect;
mod key_file;
mod keys;
mod load;
mod many;
mod memory;
mod output;
mod probe;
mod progress;
mod size;
mod target;
mod traced_reads;
mod verify;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::memory::ExitingAllocator;
use self::output::{Output, StdoutError};

/// Checksummed per-table filters for RocksDB, and what they are worth.
#[derive(Parser)]
#[command(name = "skipstone", version)]
#[command(
    after_help = "Exit status: 0 done, 1 damage found, 2 could not do it, 3 findings under `inspect --check`."
)]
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
    let outcome = Output::new().and_then(|mut out| match dispatch(&mut out).and(out.flush()) {
        Err(error) if !is_closed_pipe(&error) => {
            out.error(&format!("{error:#}"));
            Err(error)
        }
        _ => Ok(out.exit_code()),
    });
    outcome.unwrap_or_else(|error| {
        output::complain("error", format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

fn dispatch(out: &mut Output) -> anyhow::Result<()> {
    let line = match CommandLine::try_parse() {
        Ok(line) => line,
        Err(misuse) if misuse.use_stderr() => {
            out.json =
                std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
            out.error(misuse.to_string().trim_start_matches("error: ").trim_end());
            misuse.exit()
        }
        Err(help) => return out.help(&help),
    };
    out.json = line.json;
    // These four call RocksDB only through the adapter, which turns its exceptions into errors that name the file.
    if !matches!(
        line.command,
        Command::Inspect(_) | Command::Verify(_) | Command::Probe(_) | Command::Backfill(_)
    ) {
        skipstone_adapter::binding::foreign::on_out_of_memory(memory::exit_for_lack_of_it);
    }
    match line.command {
        Command::Inspect(command) => command.run(out),
        Command::Verify(command) => command.run(out),
        Command::Probe(command) => command.run(out),
        Command::Advise(command) => command.run(out),
        Command::Backfill(command) => command.run(out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "skipstone", &mut script);
            out.line(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Build(command) => command.run(out),
        Command::Size(command) => command.run(out),
        Command::Keys(command) => command.run(out),
        Command::Load(command) => command.run(out),
        Command::Get(command) => command.run(out),
        Command::Bench(command) => command.run(out),
    }
}

/// Whether the reader of standard output has had enough. Any other broken pipe is a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|StdoutError(cause)| cause.kind() == ErrorKind::BrokenPipe)
}
