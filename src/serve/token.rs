//! The secret that clients must show.

use std::ffi::OsStr;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::hashes::sha256;

pub const TOKEN_VARIABLE: &str = "USDTUNE_TOKEN";

const SHORTEST_TOKEN: usize = 16;

pub struct Token(String);

impl Token {
    pub fn new(chosen: Option<&OsStr>) -> Result<Self> {
        let Some(chosen) = chosen else {
            return random_hex(24).map(Self);
        };
        let suits = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
        match chosen.to_str() {
            Some(text) if text.len() >= SHORTEST_TOKEN && text.chars().all(suits) => {
                Ok(Self(text.to_owned()))
            }
            _ => Diagnostic::error(Code::Token, format!("{TOKEN_VARIABLE} is no usable token"))
                .remedy(format!(
                    "give it at least {SHORTEST_TOKEN} letters, digits or any of -._~+/=, or unset it"
                ))
                .fail(),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Opens one job's report and nothing else. A frame or a link can send no header.
    pub fn report_key(&self, job: &str) -> String {
        sha256(format!("report {job} {}", self.0).as_bytes())[..32].to_owned()
    }
}

pub fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|cause| {
        Diagnostic::error(
            Code::Serve,
            format!("the system gives no random bytes: {cause}"),
        )
    })?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Compares hashes, so that the time taken tells nothing of the secret.
pub fn is_same_secret(a: &str, b: &str) -> bool {
    sha256(a.as_bytes()) == sha256(b.as_bytes())
}
