//! The `skipstone` command. It lives in the library, whose private parts it reports on.

fn main() -> std::process::ExitCode {
    skipstone::run_command_line()
}
