use std::thread;
use std::time::Duration;

use grabli_e2e::Reference;
use grabli_judge::Verdict::{self, Fail, Inconclusive, Pass};
use grabli_lab::Lab;
use grabli_link::Clock;
use grabli_report::ClockUsed;
use grabli_scenario::Catalogue;
use grabli_scenario::DeviceKind::{self, Host, Qemu};
use grabli_tap::Servers;

use crate::project;

fn same_on_both_clocks(kind: DeviceKind) {
    let options = "interval=1s defect=gives-up-on-4xx";
    let project = project(kind, options, "thresholds: { all: { fault: 1s, recovery: 5s } }");
    for (clock, used) in [("warp", ClockUsed::Warp), ("real", ClockUsed::Real)] {
        let said = project.check(&["--only", "duplicates,lost-on-408", "--clock", clock]);
        let verdicts: [Verdict; 2] = ["duplicates", "lost-on-408"].map(|id| said.verdict(id));
        assert_eq!(verdicts, [Pass, Fail], "{}", said.stdout);
        assert_eq!(said.results.unwrap().clock, used);
    }
}

/// Side by side, since both mostly wait.
#[test]
fn a_program_and_firmware_get_the_same_verdicts_on_the_real_clock() {
    thread::scope(|scope| {
        scope.spawn(|| same_on_both_clocks(Host));
        same_on_both_clocks(Qemu);
    });
}

#[test]
fn with_one_seed_firmware_sends_the_same_requests_at_the_same_times_however_slow_the_server() {
    let lab = Lab::open(|_| ()).unwrap();
    let mut servers = Servers::new(&lab).unwrap();
    let scenario = Catalogue::built_in().unwrap().get("lossy-link").unwrap().scenario.clone();
    let mut requests = |seed, slowness| {
        servers.slowness = Duration::from_millis(slowness);
        let session = Reference::new(Qemu, "").session(lab.folder(), Clock::Warp, seed).unwrap();
        let watched = session.watch(&mut servers).unwrap();
        let history = session.run(&mut servers, &watched, &scenario).unwrap().history.unwrap();
        Vec::from_iter(history.exchanges.iter().map(|it| (it.at, it.request().cloned())))
    };
    let first = requests(7, 0);
    assert!(first.len() > 30);
    assert_eq!(first, requests(7, 20));
    assert_ne!(first, requests(8, 0));
}

#[test]
fn a_stalled_host_changes_nothing_under_warp_and_is_a_doubt_on_the_real_clock() {
    let lab = Lab::open(|_| ()).unwrap();
    let mut servers = Servers::new(&lab).unwrap();
    let scenario = Catalogue::built_in().unwrap().get("token-in-image").unwrap().scenario.clone();
    for (clock, verdict) in [(Clock::Warp, Pass), (Clock::Real, Inconclusive)] {
        let session = Reference::new(Host, "interval=1s timeout=500ms")
            .session(lab.folder(), clock, 1)
            .unwrap();
        servers.slowness = Duration::ZERO;
        let watched = session.watch(&mut servers).unwrap();
        servers.slowness = Duration::from_secs(1);
        let judgement = session.run(&mut servers, &watched, &scenario).unwrap().judgement;
        assert_eq!(judgement.verdict, verdict, "{judgement:?}");
    }
}
