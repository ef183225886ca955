//! Finding the part of a running device that the shim does not reach.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use crate::census::Census;
use crate::layout::Shared;
use crate::syscall::Wait;
use crate::{executable, tasks};

const BYPASSES: &str = "keeps time without the C library";

#[derive(Default)]
pub(crate) struct Audit {
    obstacles: HashMap<PathBuf, Option<&'static str>>,
    rounds: u64,
}

impl Audit {
    /// Why the device needs the wall clock, if it does. Called after each successful census.
    pub(crate) fn find(&mut self, census: &mut Census, shared: &Shared) -> Option<String> {
        for thread in census.threads_mut() {
            let Some(wait) = thread.new_wait.take() else { continue };
            let mut posted = shared.waits.taken().filter(|row| row.deadline().is_some());
            if posted.any(|row| row.owner() == thread.id.as_raw_pid()) {
                continue;
            }
            // It may have had a row, and woken since.
            let bypasses = wait == Wait::Timed && thread.has_slept_on();
            if let Some(reason) = self.accuse(thread.id, bypasses) {
                return Some(reason);
            }
        }
        // Listing descriptors is slow, and an event loop makes its timer early.
        self.rounds += 1;
        let due = self.rounds <= 8 || self.rounds.is_power_of_two();
        let holder = census.processes().find(|&process| due && holds_timerfd(process))?;
        self.accuse(holder, true)
    }

    fn accuse(&mut self, thread: Pid, bypasses: bool) -> Option<String> {
        let path = fs::read_link(format!("/proc/{thread}/exe")).ok()?;
        let known = self.obstacles.entry(path.clone());
        let obstacle = *known.or_insert_with(|| executable::obstacle(&path));
        Some(format!("{} {}", path.display(), obstacle.or(bypasses.then_some(BYPASSES))?))
    }
}

/// The shim's own are pipes.
fn holds_timerfd(process: Pid) -> bool {
    let mut files = tasks::descriptors(process).filter_map(|link| fs::read_link(link).ok());
    files.any(|file| file == Path::new("anon_inode:[timerfd]"))
}
