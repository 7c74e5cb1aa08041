use std::process::ExitCode;

fn main() -> ExitCode {
    usdtune::command_line(std::env::args_os())
}
