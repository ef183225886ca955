//! The reference device's core against the hub, on a network that loses things.

use std::collections::HashMap;
use std::time::Duration;

use grabli_device::{Config, Device, Event, Instant, Options, Saved};
use grabli_hub::{PREFIX, Time};

use crate::bench::{Bench, Pending, START};

const COMMANDS: u32 = 6;
const UNLOCK: &str = r#"{"id":"devices/d7/commands","type":"unlock","expires_in":600}"#;

/// What happened in all, to show that the faults bit.
#[derive(Debug, Default)]
struct Tally {
    confirmed: u32,
    not_once: u32,
    lost_commands: u32,
    lost_oks: u32,
    restarts: u32,
    cuts_before_acting: u32,
}

struct Mix<'a> {
    bench: Bench,
    random: fastrand::Rng,
    loss: f64,
    config: Config<'static>,
    device: Device<'static, 8>,
    saved: Saved,
    request: Option<Pending>,
    /// The lock's turns, by command.
    turns: HashMap<String, u32>,
    tally: &'a mut Tally,
}

impl Mix<'_> {
    fn now(&self) -> Instant {
        Instant::from_millis((self.bench.now.0 - START.0) as u64)
    }

    fn is_unlucky(&mut self) -> bool {
        self.random.f64() < self.loss
    }

    fn cut_power(&mut self) {
        self.saved = self.saved.checked_against_lock(self.turns.values().sum());
        (self.device, self.request) = (Device::resume(self.config, self.saved, self.now()), None);
    }

    fn run_for(&mut self, seconds: u64) {
        let end = self.bench.now + Duration::from_secs(seconds);
        while self.bench.now < end {
            while self.step() {}
            let device = START + Duration::from_millis(self.device.poll_timeout().as_millis());
            let hub: Option<Time> = self.bench.centre.with(|hub, _| hub.next_deadline());
            self.bench.move_to(hub.unwrap_or(end).min(device).min(end));
        }
    }

    /// False once nothing more happens at this time.
    fn step(&mut self) -> bool {
        match self.device.poll(self.now()) {
            Some(Event::Save(saved)) => self.saved = saved,
            Some(Event::Command(_)) if self.is_unlucky() => {
                self.tally.cuts_before_acting += 1;
                self.cut_power();
            }
            Some(Event::Command(command)) => {
                *self.turns.entry(command.id().into()).or_default() += 1;
                if self.is_unlucky() {
                    self.cut_power();
                }
            }
            Some(Event::Connect { .. }) => self.send(),
            Some(Event::Close | Event::Abort) => self.request = None,
            Some(Event::Note(_)) => {}
            None => match self.request.as_mut().and_then(Pending::reply) {
                Some((status, body)) => self.reply(status, &body.to_string()),
                None => return false,
            },
        }
        true
    }

    fn send(&mut self) {
        self.device.handle_connected(self.now());
        let mut buffer = [0; 512];
        let length = self.device.poll_transmit(&mut buffer);
        let line = str::from_utf8(&buffer[..length]).unwrap().split(" HTTP/").next().unwrap();
        if !line.contains(PREFIX) {
            self.reply(204, "");
        } else if line.ends_with("/ok") && self.is_unlucky() {
            self.tally.lost_oks += 1;
            // A gateway may have said yes before it lost the OK.
            let status = [204, 502][self.random.usize(..2)];
            self.reply(status, "");
        } else {
            self.request = Some(self.bench.send(&line.replace(PREFIX, ""), ""));
        }
    }

    fn reply(&mut self, status: u16, body: &str) {
        self.request = None;
        let body = if status == 204 { "" } else { body };
        let mut text =
            format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let is_cut = self.is_unlucky();
        if is_cut {
            self.tally.lost_commands += u32::from(status == 200);
            text.truncate(self.random.usize(..text.len()));
        }
        self.device.handle_received(self.now(), text.as_bytes());
        if is_cut && self.random.bool() {
            self.device.handle_failed(self.now());
        }
    }
}

fn play(seeds: u64, defect: &str) -> Tally {
    let words = ["commands=hub", "interval=5m"].into_iter().chain(defect.split_whitespace());
    let config = Config::new(Options::parse(words).unwrap(), "d7", "bike", "api.test").unwrap();
    let mut tally = Tally::default();
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mix = Mix {
            bench: Bench::new(),
            loss: random.f64() / 2.0,
            random,
            config,
            device: Device::new(config, Instant::ZERO),
            saved: Saved::default(),
            request: None,
            turns: HashMap::new(),
            tally: &mut tally,
        };
        for _ in 0..COMMANDS {
            assert_eq!(mix.bench.ask("POST /events", UNLOCK).0, 201);
            let seconds = mix.random.u64(..30);
            mix.run_for(seconds);
            if mix.is_unlucky() {
                mix.tally.restarts += 1;
                mix.bench.restart(0);
            }
        }
        mix.run_for(600);
        for number in 1..=COMMANDS {
            let turns = mix.turns.get(&format!("d{number}")).copied().unwrap_or(0);
            let status = mix.bench.statuses(number).concat();
            assert!(["confirmed", "expired"].contains(&&*status), "seed {seed}: {status}");
            mix.tally.confirmed += u32::from(status == "confirmed");
            mix.tally.not_once += u32::from(turns > 1 || status == "confirmed" && turns == 0);
        }
    }
    tally
}

#[test]
fn in_a_thousand_mixes_of_faults_each_confirmed_command_is_carried_out_exactly_once() {
    let tally = play(1_000, "");
    println!("{tally:?}");
    assert_eq!(tally.not_once, 0);
    assert!(tally.confirmed > 4_000, "{tally:?}");
    let faults = [tally.lost_commands, tally.lost_oks, tally.restarts, tally.cuts_before_acting];
    assert!(faults.iter().all(|count| *count > 1_000), "{tally:?}");
}

#[test]
fn the_mixes_catch_each_defect() {
    for defect in ["repeats-commands", "forgets-commands", "ticks-off-early"] {
        assert!(play(30, &format!("defect={defect}")).not_once > 0, "{defect}");
    }
}
