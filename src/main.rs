//! The `skipstone` command. It lives in the library, whose private parts it reports on.

#[global_allocator]
static ALLOCATOR: skipstone::ExitingAllocator = skipstone::ExitingAllocator;

fn main() -> std::process::ExitCode {
    skipstone::run_command_line()
}
