//! The faults in force, as ordered rules. No I/O: time comes in, and chance comes from a seed.

use std::time::Duration;

use grabli_history::{Ask, DeviceTime, Fault, FaultNo, Purpose, Telemetry};
use grabli_scenario::{Effect, Point, Server, Traffic, Window};
use grabli_wire::mqtt::Packet;

/// What a window leaves unsaid.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub lasting: Duration,
    pub attempts: u32,
    /// How long a fault waits for its next attempt.
    pub patience: Duration,
    /// It ends after this many, lest retries with no pause turn hours of device time into wall time.
    pub most_bites: u32,
}

pub(crate) struct Rules {
    active: Vec<Rule>,
    random: fastrand::Rng,
}

struct Rule {
    number: FaultNo,
    effect: Effect,
    window: Window,
    limits: Limits,
    all: Tally,
    /// Without the heartbeats and polls, which must not use up an outage between two readings.
    telling: Tally,
    /// The reading that [`Traffic::OneReading`] has chosen.
    victim: Option<String>,
}

/// The bites of one rule.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: u32,
    first: Option<DeviceTime>,
    last: Option<DeviceTime>,
}

/// What a rule may bite.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Connection,
    Handshake,
    /// A message that has begun to arrive.
    Flow,
    /// A delivery from the hub.
    Command,
    /// An OK, about to reach the hub.
    Ok,
    Message {
        ask: &'a Ask,
        purpose: Purpose,
        telemetry: &'a Telemetry,
    },
}

impl Rules {
    pub(crate) fn new(seed: u64) -> Self {
        Self { active: Vec::new(), random: fastrand::Rng::with_seed(seed) }
    }

    pub(crate) fn arm(&mut self, number: FaultNo, effect: Effect, window: Window, usual: Limits) {
        let unsaid = if window.attempts.is_some() { Duration::ZERO } else { usual.lasting };
        let lasting = window.lasting.map_or(unsaid, |span| span.0);
        let limits =
            Limits { lasting, attempts: window.attempts.unwrap_or(usual.attempts), ..usual };
        let (all, telling, victim) = Default::default();
        self.active.push(Rule { number, effect, window, limits, all, telling, victim });
    }

    /// The effects on one subject. Of those that keep a message from going its way, only the first
    /// bites; the others add up. A harmful one comes first.
    pub(crate) fn apply(
        &mut self,
        now: DeviceTime,
        subject: Subject<'_>,
        faults: &mut [Fault],
    ) -> Vec<(FaultNo, Effect)> {
        let mut biting: Vec<(FaultNo, Effect)> = Vec::new();
        for rule in &mut self.active {
            let fault = &mut faults[rule.number.0 as usize];
            let is_shadowed =
                is_final(&rule.effect) && biting.iter().any(|(_, effect)| is_final(effect));
            if rule.end(fault) <= now || is_shadowed || !rule.matches(subject) {
                continue;
            }
            if rule.window.after > 0 {
                rule.window.after -= 1;
                rule.all.last = Some(now);
            } else if rule.window.chance.is_none_or(|chance| self.random.f64() < chance.0) {
                rule.bite(now, fault, subject.is_aside());
                biting.push((rule.number, rule.effect.clone()));
            }
        }
        biting.sort_by_key(|(_, effect)| (!is_final(effect), effect.is_benign()));
        biting
    }

    /// Counts a bite that was not on a message, such as a connection that died with its server.
    pub(crate) fn bite(&mut self, number: FaultNo, now: DeviceTime, faults: &mut [Fault]) {
        if let Some(rule) = self.active.iter_mut().find(|rule| rule.number == number) {
            rule.bite(now, &mut faults[number.0 as usize], false);
        }
    }

    pub(crate) fn next_end(&self, faults: &[Fault]) -> DeviceTime {
        self.active
            .iter()
            .map(|rule| rule.end(&faults[rule.number.0 as usize]))
            .min()
            .unwrap_or(DeviceTime::NEVER)
    }

    /// Ends the rules whose time has come, or all of them, and gives their effects.
    pub(crate) fn heal(&mut self, now: DeviceTime, all: bool, faults: &mut [Fault]) -> Vec<Effect> {
        let over = self
            .active
            .extract_if(.., |rule| all || rule.end(&faults[rule.number.0 as usize]) <= now);
        let over: Vec<_> = over.collect();
        for rule in &over {
            let fault = &mut faults[rule.number.0 as usize];
            fault.healed = Some(now);
            let wanted = rule.window.attempts.unwrap_or(0);
            if fault.bites >= rule.limits.most_bites {
                fault.shortfall = Some(format!(
                    "was ended early, after {} attempts. Shorten it under `thresholds` in the profile",
                    fault.bites
                ));
            } else if fault.bites < wanted && !rule.window.background {
                fault.shortfall =
                    Some(format!("met {} of the {wanted} attempts that it waits for", fault.bites));
            }
        }
        over.into_iter().map(|rule| rule.effect).collect()
    }

    pub(crate) fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.active.iter().map(|rule| &rule.effect)
    }
}

fn is_final(effect: &Effect) -> bool {
    use Effect::{Cut, Down, Kill, Pause, Refuse, Reply, Silence, Withhold};
    matches!(
        effect,
        Reply { .. }
            | Down {}
            | Refuse {}
            | Cut { .. }
            | Silence { .. }
            | Withhold {}
            | Pause {}
            | Kill { server: Server::Broker }
    )
}

impl Subject<'_> {
    /// Whether a device sends it beside its readings, on a schedule of its own.
    fn is_aside(self) -> bool {
        let Self::Message { ask, purpose, telemetry } = self else { return false };
        match purpose {
            Purpose::Telemetry => {
                ask.message().is_some_and(|it| !telemetry.carries_readings(it.target))
            }
            Purpose::Poll | Purpose::Other => matches!(ask, Ask::Http(_)),
            Purpose::Login | Purpose::Download | Purpose::Ok => false,
        }
    }
}

impl Tally {
    fn add(&mut self, now: DeviceTime) {
        *self = Self { count: self.count + 1, first: self.first.or(Some(now)), last: Some(now) };
    }
}

impl Rule {
    fn bite(&mut self, now: DeviceTime, fault: &mut Fault, is_aside: bool) {
        self.all.add(now);
        if !is_aside {
            self.telling.add(now);
        }
        (fault.first_bite, fault.bites) = (self.all.first, self.all.count);
    }

    /// When it ends, unless it bites again first.
    fn end(&self, fault: &Fault) -> DeviceTime {
        let Window { background, lasting, attempts, .. } = self.window;
        let is_timed_outage = !background
            && !self.limits.lasting.is_zero()
            && self.traffic() == Traffic::Any
            && self.window.matching.is_none();
        if self.all.count >= self.limits.most_bites {
            self.all.last.unwrap_or(fault.armed)
        } else if background && lasting.is_none() && attempts.is_none() {
            DeviceTime::NEVER
        } else if is_timed_outage {
            self.end_by(self.all, fault).max(self.end_by(self.telling, fault))
        } else {
            self.end_by(self.all, fault)
        }
    }

    fn end_by(&self, bites: Tally, fault: &Fault) -> DeviceTime {
        let Limits { lasting, attempts, patience, .. } = self.limits;
        let last = bites.last.unwrap_or(fault.armed);
        match bites.first {
            Some(first) if bites.count >= attempts => (first + lasting).max(last),
            _ if self.window.background => DeviceTime::NEVER,
            Some(first) => (first + lasting).max(last + patience),
            None => last + patience,
        }
    }

    fn traffic(&self) -> Traffic {
        self.window.on.unwrap_or(self.effect.default_traffic())
    }

    fn matches(&mut self, subject: Subject<'_>) -> bool {
        let at_connect = matches!(
            self.effect,
            Effect::Cut { at: Point::Connect, .. } | Effect::Silence { at: Point::Connect }
        );
        match (subject, &self.effect) {
            (Subject::Connection, _) => at_connect,
            (Subject::Handshake, effect) => matches!(effect, Effect::Present { .. }),
            (Subject::Flow, effect) => matches!(effect, Effect::Stall { .. }),
            (Subject::Ok, effect) => matches!(effect, Effect::Lose {}),
            (_, Effect::Present { .. } | Effect::Stall { .. } | Effect::Lose {}) => false,
            (Subject::Command, _) => self.window.on == Some(Traffic::Command),
            (Subject::Message { ask, purpose, telemetry }, effect) => {
                let is_http = matches!(ask, Ask::Http(_));
                let speaks = match effect {
                    Effect::Reply { .. }
                    | Effect::Reshape { .. }
                    | Effect::Corrupt {}
                    | Effect::Overload { .. }
                    | Effect::Kill { server: Server::Backend } => is_http,
                    Effect::Refuse {}
                    | Effect::Merge { .. }
                    | Effect::Kill { server: Server::Broker } => !is_http,
                    _ => !at_connect,
                };
                speaks && self.takes(ask, purpose, telemetry)
            }
        }
    }

    fn takes(&mut self, ask: &Ask, purpose: Purpose, telemetry: &Telemetry) -> bool {
        let message = ask.message();
        if self
            .window
            .matching
            .as_ref()
            .is_some_and(|text| !message.is_some_and(|it| it.target.contains(text)))
        {
            return false;
        }
        let readings = message
            .filter(|it| purpose == Purpose::Telemetry && telemetry.carries_readings(it.target));
        match self.traffic() {
            Traffic::Any => true,
            Traffic::Readings => readings.is_some(),
            Traffic::OneReading => readings.is_some_and(|message| {
                let readings = telemetry.readings(message).unwrap_or_default();
                let mut keys: Vec<_> =
                    readings.iter().filter_map(|it| telemetry.key(it)).map(|key| key.0).collect();
                keys.push(String::from_utf8_lossy(message.body).into_owned());
                keys.contains(self.victim.get_or_insert_with(|| keys[0].clone()))
            }),
            Traffic::Login => purpose == Purpose::Login,
            Traffic::Download => purpose == Purpose::Download,
            Traffic::Poll => purpose == Purpose::Poll,
            Traffic::Ok => purpose == Purpose::Ok,
            Traffic::Command => false,
            Traffic::Connect => matches!(ask, Ask::Mqtt(Packet::Connect(_))),
            Traffic::Subscribe => matches!(ask, Ask::Mqtt(Packet::Subscribe { .. })),
            Traffic::Ping => matches!(ask, Ask::Mqtt(Packet::PingReq)),
        }
    }
}

#[cfg(test)]
mod tests {
    use grabli_scenario::{Chance, Span};
    use grabli_wire::http::Request;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const USUAL: Limits = Limits {
        lasting: Duration::from_mins(2),
        attempts: 3,
        patience: Duration::from_mins(15),
        most_bites: u32::MAX,
    };

    /// For a request at each of these seconds, the numbers of the rules that bite it.
    fn bites(rules: &[(Effect, Window)], seed: u64, seconds: &[u64]) -> Vec<Vec<u32>> {
        let (mut all, mut faults) = (Rules::new(seed), vec![Fault::default(); rules.len()]);
        for (number, (effect, window)) in (0..).zip(rules.iter().cloned()) {
            all.arm(FaultNo(number), effect, window, USUAL);
        }
        let (ask, telemetry) = (Ask::Http(Request::default()), Telemetry::default());
        let subject =
            Subject::Message { ask: &ask, purpose: Purpose::Telemetry, telemetry: &telemetry };
        let bite =
            |at: &u64| all.apply(DeviceTime::from_micros(at * 1_000_000), subject, &mut faults);
        seconds
            .iter()
            .map(bite)
            .map(|bites| bites.iter().map(|(number, _)| number.0).collect())
            .collect()
    }

    #[test]
    fn one_fault_stops_a_message_and_the_others_add_to_it() {
        let once = Window { attempts: Some(1), ..Window::default() };
        let slow = (Effect::Delay { by: Span::default() }, Window::default());
        let rules = [slow, (Effect::Down {}, once.clone()), (Effect::Withhold {}, once)];
        assert_eq!(bites(&rules, 0, &[0, 0, 1, 200]), [vec![1, 0], vec![2, 0], vec![0], vec![]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn a_short_fault_lasts_two_minutes_or_three_attempts(gaps in prop::collection::vec(0..400_u64, 1..30), after in 0..3_usize) {
            let times: Vec<_> = gaps.iter().scan(0, |at, gap| { *at += gap; Some(*at) }).collect();
            let bitten = bites(&[(Effect::Down {}, Window { after: after as u32, ..Window::default() })], 0, &times);
            for (nth, at) in times.iter().enumerate() {
                let expected = nth >= after && (nth < after + 3 || *at < times[after] + 120);
                prop_assert_eq!(!bitten[nth].is_empty(), expected);
            }
        }

        #[test]
        fn chance_follows_the_seed(seed: u64) {
            let rule = [(Effect::Down {}, Window { chance: Some(Chance(0.25)), background: true, ..Window::default() })];
            let bitten = bites(&rule, seed, &[0; 400]);
            prop_assert_eq!(&bitten, &bites(&rule, seed, &[0; 400]));
            prop_assert!((55..150).contains(&bitten.concat().len()));
        }
    }
}
