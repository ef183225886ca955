//! Results go to stdout, and progress to stderr.

mod progress;
mod text;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use grabli_scenario::ScenarioId;
use progress::Progress;
use text::Transcript;

use crate::{Comparison, Results, ScenarioResult};

/// What is about to be run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub scenarios: usize,
    /// In wall time.
    pub estimate: Option<Duration>,
}

pub struct Terminal(Mutex<Screen>);

struct Screen {
    out: Box<dyn Write + Send>,
    transcript: Transcript,
    progress: Progress,
}

/// One result as the terminal shows it, without colour. `again` is as for [`Terminal::new`], and
/// may be empty.
pub fn render(result: &ScenarioResult, again: &str) -> String {
    Transcript::new(again.into(), false).result(result)
}

impl Terminal {
    /// `again` is the command line that runs one scenario, with `{id}` in place of its id.
    pub fn new(again: String) -> Self {
        let colour = io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
            && console::colors_enabled();
        Self::with(io::stdout(), Transcript::new(again, colour))
    }

    /// Results go to `out` instead, without colour: for when stdout carries a report.
    pub fn writing_to(out: impl Write + Send + 'static, again: String) -> Self {
        Self::with(out, Transcript::new(again, false))
    }

    fn with(out: impl Write + Send + 'static, transcript: Transcript) -> Self {
        Self(Mutex::new(Screen { out: Box::new(out), transcript, progress: Progress::default() }))
    }

    /// What is going on, until the next status or result.
    pub fn status(&self, text: &str) {
        self.screen().progress.status(text);
    }

    /// Takes the live line away, so that something else can be printed. Dropping does so too.
    pub fn clear(&self) {
        self.screen().progress.clear();
    }

    pub fn begin(&self, results: &Results, plan: &Plan) {
        let mut screen = self.screen();
        screen.progress.begin(plan.scenarios);
        let text = screen.transcript.begin(results, plan);
        screen.print(&text);
    }

    pub fn started(&self, id: &ScenarioId) {
        self.screen().progress.started(id);
    }

    pub fn finished(&self, result: &ScenarioResult) {
        let mut screen = self.screen();
        screen.progress.finished(&result.id);
        let text = screen.transcript.finished(result);
        screen.print(&text);
    }

    pub fn end(&self, results: &Results, comparison: Option<&Comparison>, out_dir: &Path) {
        let mut screen = self.screen();
        screen.progress.clear();
        let text = screen.transcript.end(results, comparison, out_dir);
        screen.print(&text);
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Screen {
    fn print(&mut self, text: &str) {
        // A reader that has gone away must not cost the run its files and its exit code.
        let print = || self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush());
        let _ = self.progress.suspend(print);
    }
}
