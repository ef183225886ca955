use grabli_device::{Device, Event, Failure, Instant, Note};

use crate::bench::{Bench, CREATED, config};

#[test]
fn a_post_carries_its_key_and_a_put_its_number() {
    let rest = "Content-Type: application/json\r\nContent-Length: 42\r\n\r\n\
                {\"device\":\"boiler\",\"temp\":1.00,\"uptime\":0}";
    let head = "HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n";
    for (options, expected) in [
        ("", format!("POST /v1/readings {head}Idempotency-Key: d7-1\r\n{rest}")),
        ("defect=no-request-key", format!("POST /v1/readings {head}{rest}")),
        ("method=put", format!("PUT /v1/devices/d7/readings/1 {head}{rest}")),
    ] {
        assert_eq!(Bench::new(&format!("temp=100 {options}")).next(), expected);
    }
}

#[test]
fn short_writes_send_the_same_bytes() {
    for options in ["", "transport=mqtt"] {
        for window in 1..200 {
            let mut bench = Bench::new(options);
            bench.window = window;
            assert_eq!(bench.next_bytes(), Bench::new(options).next_bytes());
        }
    }
}

#[test]
fn the_status_decides_whether_a_reading_is_repeated() {
    let statuses = [200, 204, 301, 400, 401, 404, 408, 429, 500, 503];
    for (options, expected) in [
        ("", &[301, 401, 408, 429, 500, 503][..]),
        ("defect=gives-up-on-4xx", &[301, 500, 503]),
        ("defect=gives-up-on-5xx", &[301, 401, 408, 429]),
        ("defect=retries-400", &[301, 400, 401, 404, 408, 429, 500, 503]),
    ] {
        let is_repeated = |&status: &u16| {
            let mut bench = Bench::new(options);
            bench.answer(status) == bench.next()
        };
        let repeated: Vec<_> = statuses.into_iter().filter(is_repeated).collect();
        assert_eq!(repeated, expected, "{options}");
    }
}

#[test]
fn a_rejection_is_said_on_the_console() {
    let mut bench = Bench::new("");
    bench.answer(404);
    assert_eq!(bench.console, ["reading 1 uptime=0", "dropped 1: status 404"]);
}

#[test]
fn a_connection_that_never_opens_times_out() {
    let mut device = Device::<8>::new(config("timeout=2s", "d7", ""), Instant::ZERO);
    let mut events_at = |millis| -> Vec<_> {
        std::iter::from_fn(|| device.poll(Instant::from_millis(millis))).collect()
    };
    assert_eq!(events_at(0)[2..], [Event::Connect { after_failure: false }]);
    assert_eq!(events_at(1_999), []);
    assert_eq!(events_at(2_000), [Event::Note(Note::Retrying(Failure::TimedOut)), Event::Abort]);
    assert_eq!(events_at(3_000), [Event::Connect { after_failure: true }]);
}

#[test]
fn silence_anywhere_in_a_reply_times_out_and_a_cut_is_retried() {
    for length in 0..CREATED.len() {
        let mut bench = Bench::new("");
        let request = bench.next();
        bench.send(&CREATED[..length]);
        bench.wait_for_close();
        assert_eq!(bench.now, 10_000);
        assert_eq!(bench.next(), request);
        bench.send(&CREATED[..length]);
        bench.hang_up();
        assert_eq!(bench.next(), request);
    }
}

#[test]
fn a_dripping_reply_gets_six_timeouts_and_no_more() {
    let mut bench = Bench::new("interval=1h");
    bench.next();
    bench.send("HTTP/1.1 200 OK\r\nX: ");
    while bench.is_open && bench.now < 100_000 {
        bench.now += 5_000;
        bench.send("x");
    }
    assert_eq!(bench.now, 60_000);
}

#[test]
fn keep_alive_reuses_a_connection_until_the_server_is_done_with_it() {
    let mut bench = Bench::new("keep-alive=yes");
    for status in [201, 503, 201] {
        assert!(!bench.answer(status).contains("Connection:"));
    }
    assert_eq!(bench.connections, 1);
    bench.hang_up();
    bench.answer(201);
    bench.send("HTTP/1.1 408 Idle\r\n\r\n");
    bench.next();
    bench.send("HTTP/1.1 204 \r\nConnection: Close\r\n\r\n");
    assert_eq!((bench.connections, bench.is_open, bench.now), (3, false, 180_000));
}

#[test]
fn a_day_has_8640_polls() {
    let mut bench = Bench::new("commands=poll");
    let mut polls = 0;
    while bench.now < 86_390_000 || bench.is_open {
        polls += usize::from(bench.answer(204).starts_with("GET /v1/commands HTTP/1.1\r\n"));
    }
    assert_eq!(polls, 8_640);
    assert!(!bench.said("command received"));
}
