//! A server that the test starts on loopback, and just enough HTTP to talk to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Sandbox;

pub const JOBS: &str = "/api/v1/jobs";
/// Not a measure of speed: it turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Server {
    process: Child,
    /// As in `127.0.0.1:8470`.
    pub host: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub text: String,
}

impl Answer {
    /// Checks the status, and gives the body.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or(Value::Null)
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, code: &str) {
        assert_eq!(self.is(status)["error"]["code"], code, "{}", self.text);
    }
}

impl Server {
    pub fn start(sandbox: &Sandbox, options: &str) -> Self {
        let mut command = sandbox.command(&format!("serve --port 0 --quiet --threads 2 {options}"));
        let command = command.env_remove("USDTUNE_TOKEN").stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("http://").expect("an address");
        let (host, token) = address.split_once("/#token=").unwrap();
        assert!(host.starts_with("127.0.0.1:"), "{host}");
        Self {
            process,
            host: host.to_owned(),
            token: token.to_owned(),
        }
    }

    /// `line` is a method and a path; `headers` are all that is sent besides the body's length.
    pub fn send(&self, line: &str, headers: &[String], body: &str) -> Answer {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|h| format!("{h}\r\n")).collect();
        let length = body.len();
        let request = format!(
            "{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, text) = answer.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head["HTTP/1.1 ".len()..][..3].parse().unwrap(),
            head: head.to_owned(),
            text: text.to_owned(),
        }
    }

    pub fn headers(&self) -> [String; 2] {
        [
            format!("Host: {}", self.host),
            format!("Authorization: Bearer {}", self.token),
        ]
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &self.headers(), "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.send(&format!("POST {path}"), &self.headers(), &body.to_string())
    }

    /// Gives the job's address.
    #[track_caller]
    pub fn submit(&self, submission: &Value) -> String {
        address(&self.post(JOBS, submission).is(202))
    }

    pub fn cancel(&self, job: &str) -> Value {
        self.post(&format!("{job}/cancel"), &json!({})).is(200)
    }

    pub fn ended(&self, job: &str) -> Value {
        wait_for(|| Some(self.get(job).is(200)).filter(|job| !job["ended_at"].is_null()))
    }

    /// The refusal of a submission, or else its job's result.
    pub fn outcome(&self, submission: &Value) -> Answer {
        let answer = self.post(JOBS, submission);
        if answer.status != 202 {
            return answer;
        }
        let job = address(&answer.is(202));
        self.ended(&job);
        self.get(&format!("{job}/result"))
    }
}

/// As a crash would.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn address(job: &Value) -> String {
    format!("{JOBS}/{}", job["id"].as_str().unwrap())
}

#[track_caller]
pub fn wait_for<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let pause = Duration::from_millis(5);
    for _ in 0..PATIENCE.as_millis() / pause.as_millis() {
        if let Some(value) = ready() {
            return value;
        }
        std::thread::sleep(pause);
    }
    panic!("it never happened");
}
