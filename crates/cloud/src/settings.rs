use std::sync::Arc;
use std::time::SystemTime;

use grabli_history::{Purpose, Telemetry};
use grabli_scenario::profile::{Backend, Login, Route};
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
            download,
            epoch: SystemTime::UNIX_EPOCH,
            seed: 0,
        }
    }
}

impl Settings {
    pub fn purpose(&self, method: &str, path: &str) -> Purpose {
        if WildMatch::new(self.login.path.as_deref().unwrap_or("/v1/login")).matches(path) {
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

    pub(crate) fn route(&self, method: &str, path: &str) -> Option<&Route> {
        self.backend.routes.iter().find(|route| {
            route.method.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(method))
                && WildMatch::new(&route.path).matches(path)
        })
    }
}
