//! Looks for rakes that nobody listed. Each mix of faults is run from the text of a scenario file,
//! so the file that is handed over fails just as the mix did.

mod mix;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use grabli_history::Habits;
use grabli_judge::{Judgement, Verdict};
use grabli_scenario::{Entry, Params, Scenario, ScenarioId, Source, Suite};
use grabli_tap::Servers;
pub(crate) use mix::{Fitted, Mix};

use crate::{Error, Outcome, Pool, Session, Watched};

const FIX: &str = "Follow one reading through the faults in the log, and look for state that outlives an attempt.";

pub(crate) struct Explorer<'a> {
    session: &'a Session,
    watched: &'a Watched,
    pub fitted: Fitted,
}

#[derive(Clone)]
pub(crate) struct Trial {
    pub seed: u64,
    pub mix: Mix,
    pub judgement: Judgement,
}

impl<'a> Explorer<'a> {
    pub(crate) fn new(session: &'a Session, watched: &'a Watched, habits: &Habits) -> Self {
        Self { session, watched, fitted: Fitted::new(|need| session.meets(need, habits)) }
    }

    /// In the order of the seeds, up to the first that fails.
    pub(crate) fn search(
        &self,
        pool: &mut Pool,
        seeds: RangeInclusive<u64>,
        most_faults: usize,
        on_start: impl Fn(u64) + Sync,
    ) -> Result<Vec<Trial>, Error> {
        let mixes = Vec::from_iter(seeds.map(|seed| (seed, self.fitted.draw(seed, most_faults))));
        self.until_one_fails(pool, &mixes, |_| true, on_start)
    }

    /// To a mix that fails the same check, and has no simpler form that does.
    pub(crate) fn shrink(&self, pool: &mut Pool, mut failed: Trial) -> Result<Trial, Error> {
        let check = failed.judgement.findings.first().map(|it| it.check.clone());
        let is_same =
            |it: &Judgement| it.findings.iter().any(|it| Some(&it.check) == check.as_ref());
        loop {
            let simpler = Vec::from_iter(
                self.fitted.simpler(&failed.mix).into_iter().map(|mix| (failed.seed, mix)),
            );
            let last = self.until_one_fails(pool, &simpler, is_same, |_| ())?.pop();
            match last.filter(|it| it.judgement.verdict == Verdict::Fail && is_same(&it.judgement))
            {
                Some(smaller) => failed = smaller,
                None => return Ok(failed),
            }
        }
    }

    /// The text of the file `<id>.yaml`.
    pub(crate) fn file(&self, seed: u64, mix: &Mix, title: &str) -> String {
        let title = serde_json::Value::from(title);
        format!(
            "# Written by `grabli explore`, from seed {seed}.\ntitle: {title}\nfix: {FIX}\n\n{}",
            self.fitted.script(mix)
        )
    }

    pub(crate) fn run(
        &self,
        servers: &mut Servers,
        seed: u64,
        mix: &Mix,
    ) -> Result<(Scenario, Outcome), Error> {
        let id = ScenarioId(format!("explore-{seed}"));
        let source =
            Source::new(format!("{id}.yaml"), self.file(seed, mix, "A mix of faults").as_bytes())?;
        let scenario = Scenario::parse(id, &source, &Params::new())?;
        let scenario = self.session.profile.fit(&Entry { suite: Suite::Own, scenario, source })?;
        let outcome = self.session.run(servers, self.watched, &scenario)?;
        Ok((scenario, outcome))
    }

    /// The result is the same however many run side by side.
    fn until_one_fails(
        &self,
        pool: &mut Pool,
        mixes: &[(u64, Mix)],
        counts: impl Fn(&Judgement) -> bool + Sync,
        on_start: impl Fn(u64) + Sync,
    ) -> Result<Vec<Trial>, Error> {
        let first_failed = AtomicU64::new(u64::MAX);
        let tried = pool.map(&Vec::from_iter((0..).zip(mixes)), |servers, &(at, (seed, mix))| {
            if at > first_failed.load(Ordering::SeqCst) {
                return Ok(None);
            }
            on_start(*seed);
            let trial = self.attempt(servers, *seed, mix.clone())?;
            if trial.judgement.verdict == Verdict::Fail && counts(&trial.judgement) {
                first_failed.fetch_min(at, Ordering::SeqCst);
            }
            Ok(Some(trial))
        });
        let wanted = tried.into_iter().take(first_failed.into_inner().saturating_add(1) as usize);
        wanted.flatten().filter_map(Result::transpose).collect()
    }

    /// One fault can keep another from biting. That is the mix's flaw, so it runs again without.
    fn attempt(&self, servers: &mut Servers, seed: u64, mut mix: Mix) -> Result<Trial, Error> {
        loop {
            let (_, Outcome { judgement, history, .. }) = self.run(servers, seed, &mix)?;
            let faults = history.map(|it| it.faults).unwrap_or_default();
            let bit = mix.keeping(|at| faults.get(at).is_none_or(|it| it.bites > 0));
            if judgement.verdict != Verdict::Inconclusive || bit == mix || bit.0.is_empty() {
                return Ok(Trial { seed, mix, judgement });
            }
            mix = bit;
        }
    }
}
