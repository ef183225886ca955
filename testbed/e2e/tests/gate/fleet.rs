//! A fleet's requests overlap, unless the scenario names a balancer. That must change nothing.

use grabli_e2e::Reference;
use grabli_lab::Lab;
use grabli_link::Clock;
use grabli_scenario::{Balancer, DeviceKind, Params, Scenario, ScenarioId, Source};
use grabli_tap::Servers;

const SCENARIO: &str = "
title: A fleet meets one fault after another
expect: [server-gets-up]
steps:
- fleet: { devices: 300, jitter: full }
- down: { for: 3s }
- pause: { for: 12s }
- cut: { at: reply, for: 2s }
- overload: { per_second: 50, queue: 40, restart: 2s, for: 20s }
- reply: { status: 429, retry_after: 2s, for: 5s }
- wait: { time: 2m }
";

#[test]
fn a_fleet_has_the_same_history_whether_or_not_its_requests_overlap() {
    let lab = Lab::open(|_| ()).unwrap();
    let mut servers = Servers::new(&lab).unwrap();
    let device = Reference::new(DeviceKind::Host, "");
    let session = device.session(lab.folder(), Clock::Warp, 1).unwrap();
    let watched = session.watch(&mut servers).unwrap();
    let source = Source::new("fleet.yaml", SCENARIO.as_bytes()).unwrap();
    let herd = Scenario::parse(ScenarioId::default(), &source, &Params::new()).unwrap();
    let [overlapping, in_turn] = [None, Some(Balancer::Zone)].map(|balancer| {
        let scenario = Scenario { balancer, ..herd.clone() };
        let history = session.run(&mut servers, &watched, &scenario).unwrap().history.unwrap();
        let exchanges = history.exchanges.iter().map(|it| {
            (it.at, history.boot_of(it).instance, it.status(), it.answered_at, it.withheld)
        });
        let rows = history.rows.iter().map(|it| (it.exchange, it.reading.clone()));
        (Vec::from_iter(exchanges), Vec::from_iter(rows))
    });
    assert_eq!(in_turn.1.len(), 300);
    for status in [201, 429, 502] {
        assert!(in_turn.0.iter().any(|it| it.2 == Some(status)), "no {status}");
    }
    assert_eq!(overlapping.0.iter().zip(&in_turn.0).find(|(a, b)| a != b), None);
    assert_eq!(overlapping.1.iter().zip(&in_turn.1).find(|(a, b)| a != b), None);
    assert_eq!((overlapping.0.len(), overlapping.1.len()), (in_turn.0.len(), in_turn.1.len()));
}
