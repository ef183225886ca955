//! A random mix of faults, its simpler forms, and the scenario file that it stands for.

use std::fmt::Write;

use fastrand::Rng;
use grabli_scenario::Need::{self, Acknowledged, Firmware, HeldConnection, Http, Mqtt, Token};

/// Short enough that a correct backoff of up to 5 min is back within the usual `recovery`.
const OUTAGES: [&str; 3] = ["2m", "5m", "10m"];
const PAUSES: [&str; 3] = ["5s", "45s", "3m"];

/// A step of a scenario that a correct device must survive.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    verb: &'static str,
    keys: &'static str,
    needs: &'static [Need],
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// It takes no time, and has no window.
    Instant,
    /// It bites once. If it lasted, the messages that it lets through would pass for a storm.
    Single,
    /// It bites once, or lasts.
    Failure,
    /// It lasts, and the next step waits for it.
    Outage,
}

const fn fault(
    verb: &'static str,
    keys: &'static str,
    needs: &'static [Need],
    form: Form,
) -> Fault {
    Fault { verb, keys, needs, form }
}

/// Within a verb, the plainest comes first.
static VOCABULARY: &[Fault] = &[
    fault("reply", "status: 503", &[Http], Form::Failure),
    fault("reply", "status: 429", &[Http], Form::Failure),
    fault("reply", "status: 408", &[Http], Form::Failure),
    fault("reply", "status: 500", &[Http], Form::Failure),
    fault("reply", "status: 429, retry_after: 20s", &[Http], Form::Failure),
    fault("reply", "status: 503, retry_after: 90s, as_date: true", &[Http], Form::Failure),
    fault("down", "", &[], Form::Failure),
    fault("refuse", "", &[Mqtt], Form::Failure),
    fault("cut", "at: request", &[], Form::Failure),
    fault("cut", "at: reply", &[Acknowledged], Form::Single),
    fault("cut", "at: connect", &[], Form::Failure),
    fault("cut", "at: request, gently: true", &[], Form::Failure),
    fault("cut", "at: mid-reply", &[Acknowledged], Form::Single),
    fault("cut", "at: mid-reply, gently: true", &[Acknowledged], Form::Single),
    fault("cut", "at: after-reply", &[Acknowledged], Form::Single),
    fault("cut", "at: reply, on: connect", &[Mqtt], Form::Failure),
    fault("silence", "at: request", &[], Form::Single),
    fault("silence", "at: reply", &[Acknowledged], Form::Single),
    fault("silence", "at: connect", &[], Form::Single),
    fault("silence", "at: mid-reply", &[Acknowledged], Form::Single),
    fault("withhold", "on: connect", &[Mqtt], Form::Single),
    fault("delay", "by: 2s", &[Acknowledged], Form::Single),
    fault("delay", "by: 45s", &[Acknowledged], Form::Single),
    fault("pause", "", &[Http], Form::Outage),
    fault("split", "bytes: 1", &[Acknowledged], Form::Single),
    fault("throttle", "bytes_per_second: 100", &[Acknowledged], Form::Single),
    fault("reshape", "framing: chunked", &[Http], Form::Single),
    fault("reshape", "framing: until-close", &[Http], Form::Single),
    fault("reshape", "header_case: lower", &[Http], Form::Single),
    fault("merge", "within: 500ms", &[Mqtt], Form::Single),
    fault("network", "loss: 20%, delay: 300ms, jitter: 400ms, after: 3", &[Firmware], Form::Single),
    fault("disconnect", "", &[HeldConnection], Form::Instant),
    fault("revoke-tokens", "", &[Token], Form::Instant),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mix(pub Vec<Blow>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blow {
    fault: &'static Fault,
    /// With none, it bites once.
    lasting: Option<&'static str>,
    next: Next,
}

/// When the next fault begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Next {
    /// As this one ends, so that a retry meets it.
    BackToBack,
    Overlapping,
    After(&'static str),
}

/// The faults that can bite a device.
pub(crate) struct Fitted {
    faults: Vec<&'static Fault>,
    /// QoS 0 promises no delivery, so no loss is laid on it.
    pub owes_delivery: bool,
}

impl Fitted {
    pub(crate) fn new(meets: impl Fn(Need) -> bool) -> Self {
        let faults = VOCABULARY.iter().filter(|fault| fault.needs.iter().all(|need| meets(*need)));
        Self { faults: faults.collect(), owes_delivery: meets(Acknowledged) }
    }

    /// From two faults to `most`, which may also be one.
    pub(crate) fn draw(&self, seed: u64, most: usize) -> Mix {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(most.min(2)..=most);
        let mut blow = || {
            let fault = random.choice(&self.faults)?;
            let lasts =
                fault.form == Form::Outage || fault.form == Form::Failure && random.u8(..4) == 0;
            let next = match random.u8(..6) {
                0 | 1 if matches!(fault.form, Form::Single | Form::Failure) => Next::Overlapping,
                2 => Next::After(random.choice(PAUSES)?),
                _ => Next::BackToBack,
            };
            Some(Blow { fault, lasting: random.choice(OUTAGES).filter(|_| lasts), next })
        };
        Mix::new((0..count).filter_map(|_| blow()))
    }

    /// The fewest faults first, and then the plainest. None leads back to `mix`.
    pub(crate) fn simpler(&self, mix: &Mix) -> Vec<Mix> {
        let places = || 0..mix.0.len();
        let fewer = places().map(|gone| mix.keeping(|at| at != gone)).filter(|it| !it.0.is_empty());
        let plainer = places().flat_map(|at| {
            self.plainer(mix.0[at]).into_iter().map(move |blow| {
                let mut mix = mix.clone();
                mix.0[at] = blow;
                mix
            })
        });
        fewer.chain(plainer).collect()
    }

    fn plainer(&self, blow: Blow) -> Vec<Blow> {
        let shortest = (blow.fault.form == Form::Outage).then_some(OUTAGES[0]);
        let shorter =
            [shortest, blow.lasting.and(Some(OUTAGES[0]))].map(|lasting| Blow { lasting, ..blow });
        let earlier = self.faults.iter().take_while(|it| **it != blow.fault);
        let kin = earlier.filter(|it| {
            it.verb == blow.fault.verb && (blow.lasting.is_none() || it.form == blow.fault.form)
        });
        let mut all = vec![Blow { next: Next::BackToBack, ..blow }];
        all.extend(shorter.into_iter().chain(kin.map(|fault| Blow { fault, ..blow })));
        all.retain(|it| *it != blow);
        all.dedup();
        all
    }

    /// The part of a scenario file that is run.
    pub(crate) fn script(&self, mix: &Mix) -> String {
        let mut text = String::from("steps:\n  - wait: { stored: 2 }\n");
        for Blow { fault, lasting, next } in &mix.0 {
            let window = lasting.map_or("attempts: 1".into(), |span| format!("for: {span}"));
            let background = if *next == Next::Overlapping { "background: true" } else { "" };
            let keys = Vec::from_iter(
                [fault.keys, &window, background].into_iter().filter(|it| !it.is_empty()),
            );
            let _ = match fault.form {
                Form::Instant => writeln!(text, "  - {}", fault.verb),
                _ => writeln!(text, "  - {}: {{ {} }}", fault.verb, keys.join(", ")),
            };
            if let Next::After(pause) = next {
                let _ = writeln!(text, "  - wait: {{ time: {pause} }}");
            }
        }
        let lost = if self.owes_delivery { "  - nothing-lost\n" } else { "" };
        format!(
            "{text}  - recover\nexpect:\n{lost}  - nothing-duplicated\n  - recovers\n  - backs-off: 5s\n"
        )
    }
}

impl Mix {
    /// The last fault is waited for, since `recover` would end it.
    fn new(blows: impl Iterator<Item = Blow>) -> Self {
        let mut blows = Vec::from_iter(blows);
        blows.last_mut().into_iter().for_each(|last| last.next = Next::BackToBack);
        Self(blows)
    }

    pub(crate) fn keeping(&self, wanted: impl Fn(usize) -> bool) -> Self {
        Self::new((0..self.0.len()).filter(|at| wanted(*at)).map(|at| self.0[at]))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use grabli_scenario::{Params, Scenario, ScenarioId, Source};

    use super::*;

    #[test]
    fn every_mix_is_a_scenario_and_every_fault_is_drawn() {
        let (fitted, mut drawn) = (Fitted::new(|_| true), HashSet::new());
        for seed in 0..300 {
            let mix = fitted.draw(seed, 4);
            assert!((2..=4).contains(&mix.0.len()) && mix == fitted.draw(seed, 4));
            drawn.extend(mix.0.iter().map(|it| (it.fault.verb, it.fault.keys)));
            let text = format!("title: a mix\n{}", fitted.script(&mix));
            let source = Source::new("mix.yaml", text.as_bytes()).unwrap();
            Scenario::parse(ScenarioId::default(), &source, &Params::new()).unwrap();
        }
        assert_eq!(drawn.len(), VOCABULARY.len());
    }

    #[test]
    fn shrinking_ends_whichever_way_it_goes() {
        let fitted = Fitted::new(|_| true);
        for seed in 0..300 {
            let (mut random, first) = (Rng::with_seed(seed), fitted.draw(seed, 8));
            let way = std::iter::successors(Some(first), |mix| random.choice(fitted.simpler(mix)));
            assert!(way.take(200).count() < 200);
        }
    }

    #[test]
    fn a_device_meets_only_what_it_speaks() {
        let fitted = Fitted::new(|need| need == Mqtt);
        let scripts: String = (0..200).map(|seed| fitted.script(&fitted.draw(seed, 4))).collect();
        assert!(scripts.contains("refuse"));
        assert!(
            ["status", "network", "delay", "nothing-lost"].iter().all(|it| !scripts.contains(it))
        );
    }
}
