//! The wording that all reports share.

use std::time::Duration;

use grabli_judge::Verdict;
pub(crate) use grabli_judge::{counted, grouped};
use grabli_scenario::Span;

use crate::{ClockUsed, Exit, Results, ScenarioResult, Standing};

/// Text that can neither drive a terminal nor reorder or break a line: such characters are
/// spelt out, as `\x1b` or `\u{202e}`.
pub fn plain(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\t' => safe.push(' '),
            '\0'..='\x1f' | '\x7f' => safe.extend((letter as u8).escape_ascii().map(char::from)),
            '\u{80}'..='\u{9f}'
            | '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{fffe}'
            | '\u{ffff}' => safe.extend(letter.escape_unicode()),
            _ => safe.push(letter),
        }
    }
    safe
}

/// Seconds from a file may be negative or absurd.
pub(crate) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

pub(crate) fn span(seconds: f64) -> String {
    Span(duration(seconds)).to_string()
}

/// A result as the reader should take it, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Label {
    Fail,
    /// The baseline had a verdict, and this run has none.
    Uncovered,
    Inconclusive,
    Known,
    Waived,
    Pass,
    Skipped,
}

impl ScenarioResult {
    pub(crate) fn label(&self) -> Label {
        match self.verdict {
            Verdict::Pass => Label::Pass,
            _ if self.fails_gate() && !self.is_judged() => Label::Uncovered,
            Verdict::Skipped => Label::Skipped,
            _ if self.waiver.is_some() => Label::Waived,
            _ if self.standing == Some(Standing::Known) => Label::Known,
            Verdict::Fail => Label::Fail,
            Verdict::Inconclusive => Label::Inconclusive,
        }
    }

    /// The result in one line.
    pub(crate) fn headline(&self) -> &str {
        let found = self.findings.first().map(|it| &it.summary).or(self.reason.as_ref());
        found.or_else(|| self.telling_fact()).map_or("", |it| it)
    }

    /// The facts begin with what was done to the device, and go on to the scenario's checks, of
    /// which the first is the one that it is about.
    fn telling_fact(&self) -> Option<&String> {
        let is_setting = |fact: &str| fact.starts_with("fault: ") || fact.starts_with("answers: ");
        self.facts.iter().find(|fact| !is_setting(fact)).or(self.facts.last())
    }

    /// The reason, unless the headline or a finding has said it.
    pub(crate) fn further_reason(&self) -> Option<&str> {
        let is_told = |reason: &str| self.findings.iter().any(|it| it.summary == reason);
        let reason = self.reason.as_deref().filter(|it| *it != self.headline() && !is_told(it));
        let is_inherited = !self.has_run() && !self.findings.is_empty();
        reason.or(is_inherited.then_some("this was found in the clean run, before any scenario"))
    }

    /// A scenario that failed without running carries the clean run's finding, which its fix does
    /// not cure.
    pub(crate) fn fix_if_needed(&self) -> Option<&str> {
        let is_needed = self.verdict == Verdict::Fail && self.has_run();
        Some(self.fix.trim()).filter(|fix| is_needed && !fix.is_empty())
    }

    /// As when the clean run failed, and every scenario carries its finding.
    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        (self.verdict, &self.findings, &self.reason)
            == (other.verdict, &other.findings, &other.reason)
            && self.remark() == other.remark()
    }

    /// What the waiver and the baseline add to the verdict.
    pub(crate) fn remark(&self) -> Option<String> {
        if let Some(reason) = &self.waiver {
            return Some(match self.verdict {
                Verdict::Pass => format!("needlessly waived: {reason}"),
                _ => format!("waived: {reason}"),
            });
        }
        let remark = match self.standing? {
            Standing::New => "new since the baseline",
            Standing::Known if self.verdict == Verdict::Fail => "failed in the baseline too",
            Standing::Known => "inconclusive in the baseline too",
            Standing::Fixed => "fixed since the baseline",
            Standing::LostCoverage => "lost coverage: the baseline had a verdict here",
        };
        Some(remark.into())
    }
}

impl Results {
    /// How many results have each label, leaving out those that none has.
    pub(crate) fn tally(&self) -> Vec<(Label, usize)> {
        let count = |label| self.scenarios.iter().filter(|it| it.label() == label).count();
        let labels = <Label as strum::IntoEnumIterator>::iter();
        labels.map(|label| (label, count(label))).filter(|(_, count)| *count > 0).collect()
    }

    /// Why the exit code is what it is.
    pub(crate) fn conclusion(&self) -> String {
        let count = |label| self.scenarios.iter().filter(|it| it.label() == label).count();
        let (failed, doubted) = (count(Label::Fail), count(Label::Inconclusive));
        let lost = count(Label::Uncovered);
        match Exit::of(self) {
            Exit::Passed if count(Label::Known) + count(Label::Waived) > 0 => {
                "Nothing was found but what is known or waived".into()
            }
            Exit::Passed => "No rake was found".into(),
            Exit::RakeFound if failed > 0 => format!("Rakes in {}", counted(failed, "scenario")),
            Exit::RakeFound => format!("Coverage was lost in {}", counted(lost, "scenario")),
            _ if doubted > 0 => format!("No verdict in {}", counted(doubted, "scenario")),
            _ => "No verdict: nothing was judged".into(),
        }
    }

    pub(crate) fn clock_in_words(&self) -> String {
        let clock = match self.clock {
            ClockUsed::Warp => "warp",
            ClockUsed::Real => "real",
        };
        self.clock_note.as_ref().map_or(clock.into(), |note| format!("{clock} ({note})"))
    }
}

impl Label {
    /// `3 failed`.
    pub(crate) fn counted(&self, count: usize) -> String {
        match self {
            Self::Fail => format!("{count} failed"),
            Self::Pass => format!("{count} passed"),
            _ => format!("{count} {self}"),
        }
    }
}

impl Exit {
    /// The label whose colour it takes.
    pub(crate) fn label(self) -> Label {
        match self {
            Self::Passed => Label::Pass,
            Self::RakeFound => Label::Fail,
            Self::BadInput | Self::NoVerdict => Label::Inconclusive,
        }
    }
}
