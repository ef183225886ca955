use crate::bench::Bench;

/// Past its first reading.
fn listening() -> Bench<'static> {
    let mut bench = Bench::new("commands=hub");
    bench.answer(201);
    bench
}

#[test]
fn a_poll_lasts_until_the_next_reading_and_empty_ones_are_a_second_apart() {
    let mut bench = listening();
    for left in [60, 59, 58] {
        let poll = format!("GET /.grabli/hub/events/devices/d7/commands?wait={left} ");
        assert!(bench.answer(204).starts_with(&poll));
    }
}

#[test]
fn polls_that_fail_do_not_hold_a_reading_up() {
    let mut bench = listening();
    for due in (1..10).map(|minute| minute * 60_000) {
        while bench.next().starts_with("GET") {
            bench.send("HTTP/1.1 504 \r\nContent-Length: 0\r\n\r\n");
        }
        assert_eq!(bench.now, due);
        bench.send("HTTP/1.1 204 \r\n\r\n");
    }
}

#[test]
fn an_id_cannot_change_the_path_of_its_ok() {
    let mut bench = listening();
    bench.next();
    bench.send("HTTP/1.1 200 \r\nContent-Length: 13\r\n\r\n{\"id\":\"../?\"}");
    assert!(bench.next().starts_with("POST /.grabli/hub/deliveries/%2E%2E%2F%3F/ok "));
}
