//! The job API and the guided page, on loopback.
//!
//! The server itself only keeps the queue and its records. Whatever reads a user's files runs in a
//! `worker`: a process of its own, which is confined to the roots and can be stopped at any point.

mod api;
mod guard;
mod job;
mod launcher;
#[cfg(test)]
pub mod openapi;
mod page;
mod queue;
mod reply;
mod service;
mod store;
mod token;
mod worker;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use axum::http::StatusCode;
use axum::{Router, middleware};
use tokio::sync::Semaphore;

#[cfg(test)]
pub use self::job::Job;
pub use self::token::TOKEN_VARIABLE;
pub use self::worker::work;

use self::launcher::Launcher;
use self::queue::Queue;
use self::reply::Refusal;
use self::service::{Service, no_roots};
use self::store::Store;
use self::token::Token;
use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result};
use crate::roots::Roots;

/// Workers for the page's questions, and as many again for looking over submissions.
const SIDE_WORKERS: usize = 4;

pub struct Options<'a> {
    pub roots: &'a [PathBuf],
    pub port: u16,
    /// How many jobs may wait.
    pub queue: usize,
    /// For each job.
    pub threads: usize,
    /// By default a random one.
    pub token: Option<OsString>,
}

pub struct Server {
    listener: TcpListener,
    port: u16,
    service: Arc<Service>,
    pub findings: Vec<Diagnostic>,
}

impl Server {
    pub fn start(options: &Options) -> Result<Self> {
        let token = Token::new(options.token.as_deref())?;
        let roots = Roots::new(options.roots)?;
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?.port(), listener))
        };
        let (port, listener) = listen().map_err(|cause: io::Error| {
            let message = format!("cannot listen on port {}: {cause}", options.port);
            Diagnostic::error(Code::Port, message).remedy("choose another with --port; 0 takes any")
        })?;
        let (mut findings, mut queue) = (Vec::new(), None);
        if roots.folders().is_empty() {
            let mut finding = no_roots();
            finding.severity = crate::diagnostic::Severity::Warning;
            findings.push(finding);
        } else {
            let store = Store::open(&roots)?;
            let launcher = Launcher::new(&roots, store.scratch(), options.threads)?;
            let known = store.recall(&mut findings)?;
            queue = Some(Arc::new(Queue::new(store, launcher, known, options.queue)));
        }
        let service = Service {
            token,
            roots,
            capacity: options.queue,
            queue,
            questions: Arc::new(Semaphore::new(SIDE_WORKERS)),
            admissions: Arc::new(Semaphore::new(SIDE_WORKERS)),
        };
        Ok(Self {
            listener,
            port,
            service: Arc::new(service),
            findings,
        })
    }

    /// The token is in the fragment, which a browser sends to nobody.
    pub fn address(&self) -> String {
        let token = self.service.token.text();
        format!("http://127.0.0.1:{}/#token={token}", self.port)
    }

    /// Answers requests until `stopped` is cancelled, and then ends the jobs.
    pub fn run(self, stopped: &Progress) -> Result<()> {
        let failed = |cause: io::Error| -> Error {
            Diagnostic::error(Code::Serve, format!("cannot serve: {cause}"))
                .remedy("check the limits on threads and open files")
                .into()
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(failed)?;
        let queue = self.service.queue.clone();
        let runner = (queue.clone()).map(|queue| thread::Builder::new().spawn(move || queue.run()));
        let runner = runner.transpose().map_err(failed)?;
        let served = runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            let until_stopped = async {
                while stopped.checkpoint().is_ok() {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            };
            tokio::select! {
                served = axum::serve(listener, router(self.service)).into_future() => served,
                () = until_stopped => Ok(()),
            }
        });
        if let Some((queue, runner)) = queue.zip(runner) {
            queue.close();
            let _ = runner.join();
        }
        runtime.shutdown_background();
        served.map_err(failed)
    }
}

fn router(service: Arc<Service>) -> Router {
    let with_token = middleware::from_fn_with_state(service.clone(), guard::demand_token);
    let private = api::routes().merge(page::questions()).layer(with_token);
    let no_route = async || {
        let finding = Diagnostic::error(Code::NoRoute, "there is nothing at this address");
        Refusal::new(StatusCode::NOT_FOUND, finding.remedy(reply::SEE))
    };
    let no_method = async || {
        let finding = Diagnostic::error(Code::NoRoute, "this address does not take this method");
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, finding.remedy(reply::SEE))
    };
    (private.merge(page::files()).merge(api::description()))
        .fallback(no_route)
        .method_not_allowed_fallback(no_method)
        .layer(middleware::from_fn(guard::demand_local))
        .with_state(service)
}
