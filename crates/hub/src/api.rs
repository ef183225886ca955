//! The HTTP API. It is described in the cloud's `openapi.json`.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post, put};
use axum::{Json, Router};
use serde::de::DeserializeOwned;

use crate::{Answer, Centre, Error, Event, EventId, Hub, PublicationNo, Refusal, Ticket, event};

/// No device's own telemetry goes to a path under this.
pub const PREFIX: &str = "/.grabli/hub";

/// nginx's. A body is read to its end even if it is refused, or nginx would lose the reply.
const BODY_LIMIT: usize = 8 << 20;
const USUAL_POLL: Duration = Duration::from_secs(60);

/// `?wait=SECONDS`.
struct Wait(Option<Duration>);

type Reply = Result<Response, Error>;

pub fn router(centre: Centre) -> Router {
    let at = |path: &str| format!("{PREFIX}/{path}");
    Router::new()
        .route(&at("events"), post(publish))
        .route(&at("events/{*id}"), get(subscribe))
        .route(&at("deliveries/{id}/ok"), post(confirm))
        .route(&at("publications/{number}"), get(outcome).delete(stop))
        .route(&at("groups/{name}"), put(set_group))
        .route(&at("{*other}"), any(unknown))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .with_state(centre)
}

async fn publish(State(centre): State<Centre>, wait: Result<Wait, Error>, body: Bytes) -> Reply {
    let (event, wait): (Event, _) = (parse(body)?, wait?.0.unwrap_or_default());
    let begin = |hub: &mut Hub, now, ticket: Ticket| {
        let publication = hub.publish(now, &event)?;
        hub.await_outcome(now, ticket, publication, wait)
    };
    centre.hold(begin, |answer| (StatusCode::CREATED, answer).into_response()).await
}

async fn subscribe(State(centre): State<Centre>, Path(id): Path<String>, wait: Wait) -> Reply {
    let (event, wait) = (EventId::try_from(id)?, wait.0.unwrap_or(USUAL_POLL));
    let begin = |hub: &mut Hub, now, ticket| hub.subscribe(now, ticket, &event, wait);
    centre.hold(begin, Answer::into_response).await
}

async fn confirm(State(centre): State<Centre>, Path(id): Path<String>, _: Bytes) -> Reply {
    centre.with(|hub, now| hub.confirm(now, id.parse()?))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn outcome(State(centre): State<Centre>, Path(number): Path<String>, wait: Wait) -> Reply {
    let (publication, wait) = (publication(&number)?, wait.0.unwrap_or_default());
    let begin = |hub: &mut Hub, now, ticket| hub.await_outcome(now, ticket, publication, wait);
    centre.hold(begin, Answer::into_response).await
}

async fn stop(State(centre): State<Centre>, Path(number): Path<String>) -> Reply {
    centre.with(|hub, now| hub.stop(now, publication(&number)?))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn set_group(State(centre): State<Centre>, Path(name): Path<String>, body: Bytes) -> Reply {
    let group = parse(body)?;
    centre.with(|hub, now| hub.set_group(now, &name, &group))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn unknown(_: Bytes) -> Error {
    Refusal::Unknown("such path in the hub; see /openapi.json".into()).into()
}

/// Whatever its `Content-Type`, since `curl -d` says that it sends a form.
fn parse<T: DeserializeOwned>(body: Bytes) -> Result<T, Refusal> {
    serde_json::from_slice(&body).map_err(|error| Refusal::Invalid(format!("bad JSON: {error}")))
}

fn publication(number: &str) -> Result<PublicationNo, Refusal> {
    let unknown = |_| Refusal::Unknown(format!("publication {number:.64}"));
    number.parse().map(PublicationNo).map_err(unknown)
}

impl<S: Sync> FromRequestParts<S> for Wait {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Error> {
        let mut pairs = request.uri.query().unwrap_or_default().split('&');
        let wait = pairs.find_map(|pair| pair.strip_prefix("wait=")).map(|text| {
            let bad = |_| Refusal::Invalid("`wait` is a whole number of seconds".into());
            event::seconds("wait", text.parse().map_err(bad)?)
        });
        Ok(Self(wait.transpose()?))
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        match self {
            Self::Delivery(delivery) => Json(delivery).into_response(),
            Self::Outcome(outcome) => Json(outcome).into_response(),
            Self::Nothing => StatusCode::NO_CONTENT.into_response(),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::Refused(Refusal::Invalid(_)) => StatusCode::BAD_REQUEST,
            Self::Refused(Refusal::Unknown(_)) => StatusCode::NOT_FOUND,
            Self::Refused(Refusal::TooLarge { .. }) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Refused(Refusal::Expired(_)) => StatusCode::GONE,
            Self::Refused(Refusal::Undelivered(_)) => StatusCode::CONFLICT,
            Self::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(serde_json::json!({ "error": self.to_string() }))).into_response()
    }
}
