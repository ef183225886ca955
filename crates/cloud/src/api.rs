//! The HTTP side. A profile can put telemetry and the login on any path, so the routes are chosen
//! for each request.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::extract::{self, DefaultBodyLimit};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Json, Router};
use grabli_history::{ExchangeNo, Message, Purpose};
use grabli_hub::{Answer, Centre, Hub};
use grabli_scenario::profile::Canned;
use serde::Serialize;

use crate::ingest::{self, Taken, Via, header};
use crate::server::{Shared, State};
use crate::tokens::{Claims, Refusal};
use crate::{Error, Order, Settings, download, polled_event};

pub(crate) const TURN: &str = "grabli-turn";
const JSON: &str = "application/json";
const LOGIN_REPLY: &str = r#"{"token":"${TOKEN}","expires_in":${EXPIRES_IN}}"#;

#[derive(Serialize)]
struct Problem {
    error: String,
}

pub(crate) fn router(state: Shared, centre: Centre) -> Router {
    let orders = middleware::from_fn_with_state(state.clone(), unless_ordered);
    let hub = grabli_hub::router(centre.clone()).route_layer(orders);
    let rest = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
    rest.with_state((state, centre)).merge(hub)
}

async fn unless_ordered(
    extract::State(shared): extract::State<Shared>,
    request: extract::Request,
    next: Next,
) -> Response {
    let order = shared.lock().turn.order.take();
    let Some(order) = order else { return next.run(request).await };
    // nginx loses a reply that comes before the body is read.
    let _ = to_bytes(request.into_body(), usize::MAX).await;
    obey(&shared.lock(), order)
}

async fn handle(
    extract::State((shared, centre)): extract::State<(Shared, Centre)>,
    request: Parts,
    body: Bytes,
) -> Response {
    let answered = answer(&mut shared.lock(), &request, &body);
    let answered = match answered.transpose() {
        Some(answered) => answered,
        None => hold_poll(&shared, &centre, &request).await,
    };
    answered.unwrap_or_else(|error| {
        shared.lock().failure = Some(error);
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    })
}

/// A poll on the device's own path. With no command for it, it gets its route's reply, or 204.
async fn hold_poll(shared: &Shared, centre: &Centre, request: &Parts) -> Result<Response, Error> {
    let settings: Arc<Settings> = shared.lock().settings.clone();
    let device = shared.lock().turn.device_id.clone();
    let wait = settings.commands.poll.as_ref().map_or(Duration::ZERO, |poll| poll.hold.0);
    let begin =
        |hub: &mut Hub, now, ticket| hub.subscribe(now, ticket, &polled_event(&device)?, wait);
    let reply = |answer| match (answer, settings.route(request.method.as_str(), request.uri.path()))
    {
        (Answer::Delivery(it), _) => {
            canned(&Canned::default(), StatusCode::OK, &settings.render(&it, &device))
        }
        (_, Some(route)) => canned(&route.reply, StatusCode::OK, ""),
        (_, None) => StatusCode::NO_CONTENT.into_response(),
    };
    Ok(centre.hold(begin, reply).await?)
}

/// None for a poll.
fn answer(state: &mut State, request: &Parts, body: &[u8]) -> Result<Option<Response>, Error> {
    let named = header(&request.headers, TURN).and_then(|it| it.parse().ok()).map(ExchangeNo);
    if let Some(turn) = named.and_then(|exchange| state.turns.remove(&exchange)) {
        state.turn = turn;
    }
    if let Some(order) = state.turn.order.take() {
        return Ok(Some(obey(state, order)));
    }
    let (settings, headers) = (state.settings.clone(), &request.headers);
    let (method, path) = (request.method.as_str(), request.uri.path());
    let purpose = if state.turn.is_ok { Purpose::Ok } else { settings.purpose(method, path) };
    Ok(Some(match purpose {
        Purpose::Poll => return Ok(None),
        Purpose::Login => log_in(state),
        Purpose::Download => {
            let file = settings.download.as_ref().map(|(_, file)| &**file);
            download::serve(file.unwrap_or_default(), header(headers, "range"))
        }
        Purpose::Telemetry => match settings.demands_token.then(|| session(state, headers)) {
            Some(Err(refusal)) => unauthorised(refusal),
            _ => take_readings(state, request, body)?,
        },
        Purpose::Ok | Purpose::Other => match (settings.route(method, path), method, path) {
            (Some(route), ..) => canned(&route.reply, StatusCode::OK, ""),
            (_, "GET", "/.grabli/session") => {
                session(state, headers).map_or_else(unauthorised, |it| Json(it).into_response())
            }
            (_, "GET", "/.grabli/readings") => {
                Json(Vec::from_iter(state.store.rows_after(0)?.into_iter().map(|row| row.reading)))
                    .into_response()
            }
            (_, "GET", "/openapi.json") => {
                ([(header::CONTENT_TYPE, JSON)], include_str!("openapi.json")).into_response()
            }
            _ => StatusCode::NO_CONTENT.into_response(),
        },
    }))
}

fn take_readings(state: &mut State, request: &Parts, body: &[u8]) -> Result<Response, Error> {
    let target = request.uri.path_and_query().map_or("/", |it| it.as_str());
    let message = Message::http(target, |name| header(&request.headers, name), body);
    let via = Via::Http { headers: &request.headers, is_put: request.method == Method::PUT };
    let (status, text) = match ingest::take(state, message, via)? {
        Taken::Stored => (StatusCode::CREATED, r#"{"stored":true}"#),
        Taken::Repeat => (StatusCode::OK, r#"{"stored":false}"#),
        Taken::Refused(malformed) => return Ok(problem(StatusCode::BAD_REQUEST, malformed)),
    };
    Ok(canned(&state.settings.backend.reply, status, text))
}

/// Any secret will do: the testbed does not know the real ones.
fn log_in(state: &mut State) -> Response {
    let now = state.calendar();
    let token = state.tokens.issue(&state.turn.device_id, now);
    let reply = state.settings.login.reply.as_deref().unwrap_or(LOGIN_REPLY);
    let reply = reply
        .replace("${TOKEN}", &token)
        .replace("${EXPIRES_IN}", &state.tokens.lifetime.as_secs().to_string());
    ([(header::CONTENT_TYPE, JSON)], reply).into_response()
}

fn session(state: &State, headers: &HeaderMap) -> Result<Claims, Refusal> {
    let name = state.settings.login.header.as_deref().unwrap_or("authorization");
    let token = header(headers, name).and_then(|value| value.rsplit(' ').next());
    state.tokens.check(token.ok_or(Refusal::Missing)?, state.calendar())
}

fn unauthorised(refusal: Refusal) -> Response {
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem(StatusCode::UNAUTHORIZED, refusal))
        .into_response()
}

fn obey(state: &State, order: Order) -> Response {
    let Order { status, retry_after, as_date, location } = order;
    if matches!(status, 404 | 502) && retry_after.is_none() {
        return nginx_page(status);
    }
    if status == 204 {
        return StatusCode::NO_CONTENT.into_response();
    }
    let spell = |wait: Duration| match as_date {
        true => httpdate::fmt_http_date(state.calendar() + wait),
        false => wait.as_secs().to_string(),
    };
    let retry_after = retry_after.map(|wait| ("Retry-After", spell(wait)));
    let headers =
        AppendHeaders(retry_after.into_iter().chain(location.map(|url| ("Location", url))));
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (headers, problem(status, status.canonical_reason().unwrap_or_default())).into_response()
}

/// `lb` has one for 404, 502 and 504.
pub(crate) fn nginx_page(status: u16) -> Response {
    [("x-accel-redirect", format!("/.grabli/{status}"))].into_response()
}

fn canned(reply: &Canned, status: StatusCode, body: &str) -> Response {
    let status = reply.status.and_then(|it| StatusCode::from_u16(it.0).ok()).unwrap_or(status);
    if status == StatusCode::NO_CONTENT {
        return status.into_response();
    }
    let kind = [(header::CONTENT_TYPE, reply.content_type.as_deref().unwrap_or(JSON))];
    (status, kind, reply.body.as_deref().unwrap_or(body).to_owned()).into_response()
}

fn problem(status: StatusCode, error: impl ToString) -> Response {
    (status, Json(Problem { error: error.to_string() })).into_response()
}
