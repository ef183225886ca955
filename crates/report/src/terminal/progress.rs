//! One live line on a terminal. In a log, a plain line now and then.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use grabli_scenario::ScenarioId;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::plain;

/// Between lines of a log that are about the same thing.
const LOG_PAUSE: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(120);

#[derive(Default)]
pub(super) struct Progress {
    line: Option<ProgressBar>,
    planned: usize,
    done: usize,
    running: Vec<ScenarioId>,
    log: Throttle,
}

/// A status's topic is what stands before its first colon or digit.
#[derive(Default)]
struct Throttle(Vec<(String, Instant)>);

impl Progress {
    pub(super) fn status(&mut self, text: &str) {
        let text = plain(text);
        if !self.show(text.clone()) && self.log.admits(&text, Instant::now()) {
            let _ = writeln!(io::stderr(), "{text}");
        }
    }

    pub(super) fn begin(&mut self, planned: usize) {
        self.planned = planned;
        self.show_running();
    }

    pub(super) fn started(&mut self, id: &ScenarioId) {
        self.running.push(id.clone());
        self.show_running();
    }

    pub(super) fn finished(&mut self, id: &ScenarioId) {
        self.running.retain(|it| it != id);
        self.done += 1;
        self.show_running();
    }

    pub(super) fn clear(&mut self) {
        self.line = None;
    }

    pub(super) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.line {
            Some(line) => line.suspend(print),
            None => print(),
        }
    }

    fn show_running(&mut self) {
        let running: Vec<_> = self.running.iter().map(|id| plain(&id.0)).collect();
        self.show(format!("{}/{}  {}", self.done, self.planned, running.join(", ")));
    }

    /// False where stderr is no terminal.
    fn show(&mut self, message: String) -> bool {
        let line = self.line.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
            let line = ProgressBar::new_spinner()
                .with_style(style.expect("the template is a constant"))
                .with_finish(ProgressFinish::AndClear);
            if !line.is_hidden() {
                line.enable_steady_tick(TICK);
            }
            line
        });
        line.set_message(message);
        !line.is_hidden()
    }
}

impl Throttle {
    fn admits(&mut self, text: &str, now: Instant) -> bool {
        let topic = text.split(|it: char| it == ':' || it.is_ascii_digit()).next().unwrap_or(text);
        self.0.retain(|(_, shown)| now - *shown < LOG_PAUSE);
        let is_fresh = self.0.iter().all(|(shown, _)| shown != topic);
        if is_fresh {
            self.0.push((topic.into(), now));
        }
        is_fresh
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_each_topic_at_once_and_its_updates_seldom() {
        let (mut log, start) = (Throttle::default(), Instant::now());
        assert!(log.admits("building nginx: step 1", start));
        assert!(log.admits("building qemu: step 1", start));
        assert!(!log.admits("building nginx: step 2", start + LOG_PAUSE / 2));
        assert!(log.admits("building nginx: step 3", start + LOG_PAUSE));
    }
}
