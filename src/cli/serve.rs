//! `usdtune serve`: the guided page and the job API.

use std::path::PathBuf;

use clap::Args;

use super::console::Answer;
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::serve::{self, Options, Server};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune serve --root .
  usdtune serve --root robots --root recordings --port 0

It prints the page's address, with the token that every request needs. To choose the token, set USDTUNE_TOKEN.")]
pub struct Serve {
    /// A folder beneath which files may be read and written; repeatable. Relative paths start from
    /// the first, and the jobs are recorded there [default: no file is touched]
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8470)]
    port: u16,
    /// How many jobs may wait behind the one that runs
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(..=1000))]
    queue: u16,
    /// Do one task for a server. It is how the server calls itself, and may change
    #[arg(long, hide = true)]
    worker: bool,
}

impl Serve {
    pub fn run(self, console: &Console) -> Result<Answer> {
        if self.worker {
            return Ok(serve::work(interrupt::flag()).into());
        }
        let server = Server::start(&Options {
            roots: &self.roots,
            port: self.port,
            queue: self.queue.into(),
            threads: rayon::current_num_threads(),
            token: std::env::var_os(serve::TOKEN_VARIABLE),
        })?;
        let stopped = interrupt::deferred();
        console.tell(&server.findings);
        if console.seed.is_some() {
            let message = "--seed has no effect here: each job's run spec has its own";
            console.tell([&Diagnostic::warning(Code::Usage, message)]);
        }
        console.print(&format!("{}\n", server.address()))?;
        console.tell([&Diagnostic::note(
            Code::Serve,
            "open that address in a browser; Ctrl-C stops the server",
        )]);
        server.run(&stopped)?;
        Ok(Answer::Yes)
    }
}
