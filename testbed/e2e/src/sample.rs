//! A long history with no device behind it, to measure the judge on.

use std::time::Duration;

use grabli_history::{
    Answer, Ask, Boot, Connection, ConnectionNo, DeviceTime, Exchange, Fault, Habits, History,
    Purpose, Recovery, Row, Telemetry,
};
use grabli_judge::{Terms, learn};
use grabli_wire::http::Request;

const CLEAN: usize = 10;
/// After the clean start, one attempt in this many gets 503, and its reading comes again.
const FAILS_EVERY: usize = 20;

/// A request a second, from a device that loses nothing, doubles nothing, and recovers.
///
/// # Panics
/// With fewer than 100 exchanges, which leave no time for the fault and the recovery.
pub fn sample(exchanges: usize) -> (History, Habits) {
    assert!(exchanges >= 100, "a sample has at least 100 exchanges");
    let mut history = History::default();
    let (boot, opened) = (history.add_boot(Boot::default()), DeviceTime::START);
    let dialled = ([127, 0, 0, 1], 80).into();
    history.add_connection(Connection {
        boot,
        opened,
        dialled,
        tls: None,
        bitten_by: None,
        ended: None,
    });
    (0..CLEAN).for_each(|_| send(&mut history, 201));
    let habits = learn(&history, &Telemetry::default(), &Terms::default());

    let (description, armed) = ("answer 503".into(), history.end);
    let fault = history.add_fault(Fault { description, armed, ..Fault::default() });
    for number in CLEAN..exchanges {
        let fails = number % FAILS_EVERY == 0 && number + CLEAN < exchanges;
        send(&mut history, if fails { 503 } else { 201 });
        if fails {
            let now = history.end;
            history.exchanges[number].bitten_by = Some(fault);
            history[fault].first_bite.get_or_insert(now);
            history[fault].bites += 1;
            history[fault].healed = Some(now);
        }
    }
    let (began, ended) = (history.healed(), history.end);
    history.recoveries.push(Recovery { began, allowed: Duration::from_mins(15), ended });
    (history, habits.expect("the clean start shows the habits"))
}

fn send(history: &mut History, status: u16) {
    let seq = history.rows.len();
    let mut request = Request {
        method: "POST".into(),
        target: "/v1/readings".into(),
        body: format!(r#"{{"device":"boiler","seq":{seq},"temp":21.{}}}"#, seq * 7 % 10).into(),
        ..Request::default()
    };
    request.headers.set("Content-Type", "application/json");
    request.headers.set("Idempotency-Key", format!("boiler-{seq}"));
    history.end = history.end + Duration::from_secs(1);
    let mut sent =
        Exchange::new(history.end, ConnectionNo(0), Ask::Http(request), Purpose::Telemetry);
    sent.answer = Some(Answer::Http { status, retry_after: None, backend: None });
    let stored = sent.telemetry().filter(|_| sent.accepted());
    let readings = stored.and_then(|it| it.readings(it.format(), None).ok()).unwrap_or_default();
    let exchange = history.add_exchange(sent);
    history.rows.extend(readings.into_iter().map(|reading| Row { exchange, reading }));
}
