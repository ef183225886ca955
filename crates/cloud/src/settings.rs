use std::sync::Arc;
use std::time::SystemTime;

use grabli_history::{Purpose, Telemetry};
use grabli_hub::{Delivery, PREFIX};
use grabli_scenario::profile::{Backend, Commands, Login, Route};
use wildmatch::WildMatch;

/// How the cloud imitates the user's backend in one run.
#[derive(Clone, Debug)]
pub struct Settings {
    pub telemetry: Telemetry,
    pub backend: Backend,
    /// Whether each reading is PUT to a path of its own, which then serves as its key.
    pub own_paths: bool,
    pub login: Login,
    pub demands_token: bool,
    pub commands: Commands,
    /// A path, and the file that it serves.
    pub download: Option<(String, Arc<[u8]>)>,
    pub epoch: SystemTime,
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let (telemetry, backend, login, download) = Default::default();
        Self {
            telemetry,
            backend,
            own_paths: false,
            login,
            demands_token: false,
            commands: Commands::default(),
            download,
            epoch: SystemTime::UNIX_EPOCH,
            seed: 0,
        }
    }
}

impl Settings {
    pub fn purpose(&self, method: &str, path: &str) -> Purpose {
        let polled = self.commands.poll.as_ref();
        if let Some(rest) = path.strip_prefix(PREFIX).filter(|rest| rest.starts_with('/')) {
            match method {
                "GET" if rest.starts_with("/events/") => Purpose::Poll,
                "POST" if Self::ok_for(path).is_some() => Purpose::Ok,
                _ => Purpose::Other,
            }
        } else if polled.is_some_and(|poll| WildMatch::new(&poll.path).matches(path)) {
            Purpose::Poll
        } else if WildMatch::new(self.login.path.as_deref().unwrap_or("/v1/login")).matches(path) {
            Purpose::Login
        } else if self
            .download
            .as_ref()
            .is_some_and(|(pattern, _)| WildMatch::new(pattern).matches(path))
        {
            Purpose::Download
        } else if self.route(method, path).is_none() && self.telemetry.takes_request(method, path) {
            Purpose::Telemetry
        } else {
            Purpose::Other
        }
    }

    /// The delivery that one of the hub's own paths confirms.
    pub fn ok_for(path: &str) -> Option<&str> {
        path.strip_prefix(PREFIX)?.strip_prefix("/deliveries/")?.strip_suffix("/ok")
    }

    /// A command in the device's own form.
    pub fn render(&self, delivery: &Delivery, device_id: &str) -> String {
        self.commands.render(delivery.id, &delivery.kind, &delivery.data, device_id)
    }

    pub(crate) fn route(&self, method: &str, path: &str) -> Option<&Route> {
        self.backend.routes.iter().find(|route| {
            route.method.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(method))
                && WildMatch::new(&route.path).matches(path)
        })
    }
}
