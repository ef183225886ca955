//! Runs proofs by the same path as `grabli check`, which watches a device once for all its scenarios.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use grabli::{Error, Session, Watched};
use grabli_history::History;
use grabli_link::Clock;
use grabli_report::ScenarioResult;
use grabli_tap::Servers;

use crate::{Proof, Reference};

const SEED: u64 = 1;

pub struct Prover<'a> {
    scratch: &'a Path,
    watched: Mutex<HashMap<Reference, Arc<Watched>>>,
}

impl<'a> Prover<'a> {
    pub fn new(scratch: &'a Path) -> Self {
        Self { scratch, watched: Mutex::default() }
    }

    pub fn run(&self, proof: &Proof, servers: &mut Servers) -> Result<ScenarioResult, Error> {
        let folder = tempfile::tempdir_in(self.scratch)?;
        let session = proof.device.session(folder.path(), Clock::Warp, SEED)?;
        let watched = self.watch(&proof.device, &session, servers)?;
        Ok(session.run(servers, &watched, &proof.scenario)?.result(proof.suite, &proof.scenario))
    }

    fn watch(
        &self,
        device: &Reference,
        session: &Session,
        servers: &mut Servers,
    ) -> Result<Arc<Watched>, Error> {
        let known = || self.watched.lock().expect("a look-up does not panic");
        if let Some(watched) = known().get(device) {
            return Ok(watched.clone());
        }
        // Scenarios need only the habits, and a history holds the whole image.
        let watched = Arc::new(Watched { history: History::default(), ..session.watch(servers)? });
        known().insert(device.clone(), watched.clone());
        Ok(watched)
    }
}
