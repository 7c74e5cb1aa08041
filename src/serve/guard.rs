//! Keeps out other users of this machine, and other sites that are open in the user's browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::reply::Refusal;
use super::service::Service;
use super::token::is_same_secret;
use crate::diagnostic::{Code, Diagnostic};

/// The header's text, if it is there exactly once.
fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?;
    values.next().is_none().then_some(first.to_str().ok()?)
}

/// Any port will do, since a tunnel may have another. Other names could be made to point here.
fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    (["127.0.0.1", "localhost", "[::1]"].iter()).any(|known| name.eq_ignore_ascii_case(known))
}

fn why_foreign(headers: &HeaderMap) -> Option<Diagnostic> {
    let Some(host) = only(headers, header::HOST).filter(|host| is_loopback(host)) else {
        return Some(
            Diagnostic::error(
                Code::ForeignHost,
                "the request is not addressed to loopback",
            )
            .remedy("use 127.0.0.1 or localhost; from another machine, through an SSH tunnel"),
        );
    };
    let origin = only(headers, header::ORIGIN).and_then(|origin| origin.strip_prefix("http://"));
    let is_own = origin.is_some_and(|origin| origin.eq_ignore_ascii_case(host));
    (headers.contains_key(header::ORIGIN) && !is_own).then(|| {
        Diagnostic::error(
            Code::ForeignOrigin,
            "the request comes from another site's page",
        )
        .remedy("use the server's own page, or a program that sends no Origin")
    })
}

pub async fn demand_local(request: Request, next: Next) -> Response {
    let mut response = match why_foreign(request.headers()) {
        None => next.run(request).await,
        Some(finding) => Refusal::new(StatusCode::FORBIDDEN, finding).into_response(),
    };
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ] {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn demand_token(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let given = only(request.headers(), header::AUTHORIZATION).and_then(|v| v.split_once(' '));
    let is_right = given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && is_same_secret(token.trim(), service.token.text())
    });
    if is_right {
        return next.run(request).await;
    }
    let finding = Diagnostic::error(Code::Token, "the token is missing or wrong")
        .remedy("send `Authorization: Bearer TOKEN`, with the token that the server printed");
    Refusal::new(StatusCode::UNAUTHORIZED, finding).into_response()
}
