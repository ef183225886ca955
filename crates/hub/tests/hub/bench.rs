//! The real router, called with no socket, on a clock that the test moves.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use grabli_hub::{Centre, PREFIX, Setup, Time};
use serde_json::Value;
use tempfile::TempDir;
use tower_service::Service;

/// 2030-01-01 00:00 UTC.
pub(crate) const START: Time = Time(1_893_456_000_000);

pub(crate) struct Bench {
    pub(crate) centre: Centre,
    pub(crate) now: Time,
    router: Router,
    setup: Setup,
    _folder: TempDir,
}

/// Dropping it is closing its connection.
pub(crate) struct Pending(Pin<Box<dyn Future<Output = Response>>>);

impl Bench {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup::durable(folder.path().join("hub.db"));
        let centre = Centre::open(setup.clone(), |_| ()).unwrap();
        centre.advance(START).unwrap();
        let router = grabli_hub::router(centre.clone());
        Self { centre, now: START, router, setup, _folder: folder }
    }

    /// The hub is away for this long.
    pub(crate) fn restart(&mut self, seconds: u64) {
        self.centre
            .restart(self.setup.clone(), || StatusCode::BAD_GATEWAY.into_response())
            .unwrap();
        self.pass(seconds);
    }

    pub(crate) fn pass(&mut self, seconds: u64) {
        self.move_to(self.now + Duration::from_secs(seconds));
    }

    pub(crate) fn move_to(&mut self, time: Time) {
        self.now = time;
        self.centre.advance(time).unwrap();
    }

    /// `line` is a method and a path below the hub's. Nothing happens until the reply is asked for.
    pub(crate) fn send(&mut self, line: &str, body: &str) -> Pending {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("{PREFIX}{path}"));
        let call = self.router.call(request.body(Body::from(body.to_owned())).unwrap());
        Pending(Box::pin(async { call.await.unwrap() }))
    }

    #[track_caller]
    pub(crate) fn ask(&mut self, line: &str, body: &str) -> (u16, Value) {
        self.send(line, body).reply().expect("the request is held")
    }

    #[track_caller]
    pub(crate) fn hold(&mut self, line: &str, body: &str) -> Pending {
        let mut pending = self.send(line, body);
        assert_eq!(pending.reply(), None);
        pending
    }

    pub(crate) fn statuses(&mut self, publication: u32) -> Vec<String> {
        let (_, outcome) = self.ask(&format!("GET /publications/{publication}"), "");
        let deliveries = outcome["deliveries"].as_array().unwrap().iter();
        deliveries.map(|it| it["status"].as_str().unwrap().to_owned()).collect()
    }
}

impl Pending {
    pub(crate) fn reply(&mut self) -> Option<(u16, Value)> {
        let response = now(self.0.as_mut())?;
        let status = response.status().as_u16();
        let body = now(to_bytes(response.into_body(), usize::MAX)).unwrap().unwrap();
        Some((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

fn now<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}
