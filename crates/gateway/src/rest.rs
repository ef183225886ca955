//! The HTTP APIs, for devices and for the operator. `openapi.json` describes them.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures_util::TryStreamExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_util::io::StreamReader;

use crate::body::SILENCE;
use crate::{Envelope, Gateway, Refusal, Stream};

/// Each connection's buffer, and so the limit on a request's head.
const BUFFER: usize = 16 << 10;
const LABELS: [&str; 2] = ["content-type", "idempotency-key"];
const LABEL_LIMIT: usize = 256;
/// Wall time for which the rest of a refused body is thrown away. To close on a client that is
/// still sending would reset the connection, and it might never see the answer.
const LINGER: Duration = Duration::from_secs(10);

pub(crate) fn for_devices(gateway: Gateway) -> Router {
    described(Router::new().route("/v1/devices/{device}/streams/{stream}", post(ingest)))
        .with_state(gateway)
}

pub(crate) fn for_the_operator(gateway: Gateway) -> Router {
    let routes = Router::new()
        .route("/health", get(async |State::<Gateway>(it)| Json(it.health())))
        .route("/routes", get(async |State::<Gateway>(it)| Json(it.routes())))
        .route("/routes/{stream}", put(set_route).delete(remove_route));
    described(routes).with_state(gateway)
}

pub(crate) async fn converse(router: Router, socket: TcpStream) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SILENCE).max_buf_size(BUFFER);
    // A device with a dying battery sends and is gone. Its message is still to be written.
    http.half_close(true);
    let _ = http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router)).await;
}

fn described(router: Router<Gateway>) -> Router<Gateway> {
    let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    let unknown = json!({ "error": "there is no such path; see /openapi.json" });
    router.route("/openapi.json", get(description)).fallback((StatusCode::NOT_FOUND, Json(unknown)))
}

async fn ingest(
    State(gateway): State<Gateway>,
    Path((device, stream)): Path<(String, String)>,
    request: Request,
) -> Result<impl IntoResponse, Refusal> {
    let (head, body) = request.into_parts();
    let length = body.size_hint().exact();
    let mut body = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let header = |name| head.headers.get(name).map(|it| it.as_bytes());
    let outcome = async {
        let labels =
            LABELS.into_iter().filter_map(|it| Some((it.to_owned(), header(it)?.to_vec())));
        let labels = BTreeMap::from_iter(labels);
        if let Some((name, _)) = labels.iter().find(|(_, value)| value.len() > LABEL_LIMIT) {
            return Err(Refusal::Invalid(format!("`{name}` has more than {LABEL_LIMIT} bytes")));
        }
        let firmware = header("firmware-version").map(|it| String::from_utf8_lossy(it).into());
        let (device, stream) = (device.try_into()?, stream.try_into()?);
        gateway.take(Envelope { device, stream, firmware, labels, length }, &mut body).await
    };
    let outcome = outcome.await;
    // To read would ask a client that awaits `100 Continue` for the body.
    if outcome.is_err() && header("expect").is_none() {
        let discard = async move { tokio::io::copy_buf(&mut body, &mut tokio::io::sink()).await };
        tokio::spawn(tokio::time::timeout(LINGER, discard));
    }
    outcome.map(|()| (StatusCode::CREATED, Json(json!({ "stored": true }))))
}

async fn set_route(
    State(gateway): State<Gateway>,
    Path(stream): Path<String>,
    body: Bytes,
) -> Result<StatusCode, Refusal> {
    let bad = |error| Refusal::Invalid(format!("this is not a route: {error}"));
    gateway.set_route(stream.try_into()?, Some(serde_json::from_slice(&body).map_err(bad)?));
    Ok(StatusCode::NO_CONTENT)
}

async fn remove_route(
    State(gateway): State<Gateway>,
    Path(stream): Path<String>,
) -> Result<StatusCode, Refusal> {
    let stream = Stream::try_from(stream)?;
    let removed = gateway.set_route(stream.clone(), None);
    removed.map(|_| StatusCode::NO_CONTENT).ok_or(Refusal::Unrouted(stream))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Unrouted(_) => StatusCode::NOT_FOUND,
            Self::Unfinished => StatusCode::REQUEST_TIMEOUT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooFast(_) | Self::Shed(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Away(_) | Self::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
        };
        let wait = AppendHeaders(self.retry_after().map(|seconds| (header::RETRY_AFTER, seconds)));
        (status, wait, Json(json!({ "error": self.to_string() }))).into_response()
    }
}
