//! Bodies in, and refusals out.

use std::future::poll_fn;
use std::pin::Pin;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::diagnostic::{Code, Diagnostic, Error, Result};

pub const SEE: &str = "see /api/v1/openapi.json";

pub const MOST_BODY_BYTES: usize = 1 << 20;
/// So much of a body that is too large is read and dropped. A client that is cut off while it
/// sends would not see the answer.
const MOST_DRAINED_BYTES: usize = 256 << 20;

pub type Reply<T> = Result<T, Refusal>;

/// The body of every answer with a status of 400 or more.
#[derive(Serialize, JsonSchema)]
pub struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: Box<Diagnostic>,
}

impl Refusal {
    pub fn new(status: StatusCode, finding: Diagnostic) -> Self {
        let error = Box::new(finding);
        Self { status, error }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.diagnostic().code {
            Code::Request => StatusCode::BAD_REQUEST,
            Code::OutsideRoots | Code::NoRoots => StatusCode::FORBIDDEN,
            Code::NoJob => StatusCode::NOT_FOUND,
            Code::OutputExists | Code::Unfinished | Code::Cancelled | Code::Interrupted => {
                StatusCode::CONFLICT
            }
            Code::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Code::Serve => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, error.diagnostic().clone())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "5"),
            _ => return response,
        };
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
        response
    }
}

pub fn bad_request(cause: impl std::fmt::Display) -> Refusal {
    let finding = Diagnostic::error(Code::Request, format!("cannot read the request: {cause}"));
    Refusal::new(StatusCode::BAD_REQUEST, finding.remedy(SEE))
}

pub async fn json_body<T: DeserializeOwned>(mut body: Body) -> Reply<T> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length <= MOST_DRAINED_BYTES
        && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        let data = frame.map_err(bad_request)?.into_data().unwrap_or_default();
        length += data.len();
        if length <= MOST_BODY_BYTES {
            bytes.extend_from_slice(&data);
        }
    }
    if length > MOST_BODY_BYTES {
        let message = format!("a body may have at most {} MiB", MOST_BODY_BYTES >> 20);
        let finding = Diagnostic::error(Code::TooLarge, message)
            .remedy("put the files beneath a root, and send their paths");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, finding));
    }
    serde_json::from_slice(&bytes).map_err(bad_request)
}

/// Does work that waits for a disk or a worker, without holding up other requests.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Reply<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    let lost =
        |cause| Diagnostic::error(Code::Serve, format!("the request failed: {cause}")).fail();
    Ok(ended.unwrap_or_else(lost)?)
}
