//! A report that passes through three services, each a server of its own that calls the next over
//! HTTP. They work in device time: a call says when it starts, and its reply when it is done.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::{self, Path as Segment};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use grabli_history::DeviceTime;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;
use tokio::task::AbortHandle;

use crate::server::Shared;

const SERVICES: [&str; 3] = ["billing", "inventory", "archive"];
/// The one that a scenario can stop.
const MIDDLE: usize = 1;
const SERVICE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub parts: Vec<String>,
    pub ready_at_micros: u64,
}

#[derive(Clone)]
pub(crate) struct Chain(Arc<Mutex<Links>>);

struct Links {
    folder: PathBuf,
    running: BTreeMap<usize, AbortHandle>,
    is_middle_stopped: bool,
    /// None until the chain has been through.
    jobs: Vec<Option<Report>>,
}

impl Chain {
    pub(crate) fn new(folder: &Path) -> Self {
        let links = Links {
            folder: folder.into(),
            running: BTreeMap::new(),
            is_middle_stopped: false,
            jobs: Vec::new(),
        };
        Self(Arc::new(Mutex::new(links)))
    }

    pub(crate) fn set_middle_stopped(&self, stopped: bool) {
        let mut links = self.lock();
        links.is_middle_stopped = stopped;
        if stopped && let Some(server) = links.running.remove(&MIDDLE) {
            server.abort();
            let _ = std::fs::remove_file(links.socket(MIDDLE));
        }
    }

    pub(crate) fn routes(self, cloud: Shared) -> Router {
        let routes = Router::new()
            .route("/.grabli/reports", post(order))
            .route("/.grabli/reports/{job}", get(fetch));
        routes.with_state((self, cloud))
    }

    fn lock(&self) -> MutexGuard<'_, Links> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn build(&self, now: DeviceTime) -> Option<Report> {
        self.start_services().ok()?;
        self.call(0, Report { parts: Vec::new(), ready_at_micros: now.as_micros() }).await
    }

    async fn call(&self, service: usize, report: Report) -> Option<Report> {
        let socket = self.lock().socket(service);
        let client = reqwest::Client::builder().unix_socket(socket).build().ok()?;
        let reply = client
            .post(format!("http://{}/", SERVICES[service]))
            .json(&report)
            .send()
            .await
            .ok()?;
        reply.error_for_status().ok()?.json().await.ok()
    }

    fn start_services(&self) -> std::io::Result<()> {
        let mut links = self.lock();
        for service in 0..SERVICES.len() {
            if !links.running.contains_key(&service)
                && (service != MIDDLE || !links.is_middle_stopped)
            {
                let router =
                    Router::new().route("/", post(add_part)).with_state((self.clone(), service));
                let server = axum::serve(UnixListener::bind(links.socket(service))?, router);
                links.running.insert(service, tokio::spawn(server.into_future()).abort_handle());
            }
        }
        Ok(())
    }
}

impl Links {
    fn socket(&self, service: usize) -> PathBuf {
        self.folder.join(SERVICES[service]).with_extension("sock")
    }
}

async fn add_part(
    extract::State((chain, service)): extract::State<(Chain, usize)>,
    Json(mut report): Json<Report>,
) -> Result<Json<Report>, StatusCode> {
    report.parts.push(SERVICES[service].into());
    report.ready_at_micros += SERVICE_TIME.as_micros() as u64;
    if service + 1 == SERVICES.len() {
        return Ok(Json(report));
    }
    chain.call(service + 1, report).await.map(Json).ok_or(StatusCode::BAD_GATEWAY)
}

/// With `Prefer: respond-async` (RFC 7240), the caller does not wait.
async fn order(
    extract::State((chain, cloud)): extract::State<(Chain, Shared)>,
    headers: HeaderMap,
) -> Response {
    let now = cloud.lock().turn.now;
    let report = chain.build(now).await;
    if headers.get("prefer").is_none_or(|it| it != "respond-async") {
        return report.map(Json).ok_or(StatusCode::BAD_GATEWAY).into_response();
    }
    let mut links = chain.lock();
    links.jobs.push(report);
    (
        StatusCode::ACCEPTED,
        [(header::LOCATION, format!("/.grabli/reports/{}", links.jobs.len() - 1))],
    )
        .into_response()
}

/// The cloud learns the time only from requests, so a job that failed is tried again here.
async fn fetch(
    extract::State((chain, cloud)): extract::State<(Chain, Shared)>,
    Segment(job): Segment<usize>,
) -> Response {
    let now = cloud.lock().turn.now;
    let Some(mut report) = chain.lock().jobs.get(job).cloned() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if report.is_none() {
        report = chain.build(now).await;
        chain.lock().jobs[job].clone_from(&report);
    }
    report
        .filter(|it| it.ready_at_micros <= now.as_micros())
        .map(Json)
        .ok_or(StatusCode::ACCEPTED)
        .into_response()
}
