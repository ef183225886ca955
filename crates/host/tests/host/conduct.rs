//! Devices that hang, spin and flood.

use std::time::Duration;

use grabli_link::{Action, Boot, DeviceTime, Halt};

use crate::bench::{Bench, boot, seconds};

fn stuck(argv: &[&str], wall_guard: Duration) -> (Bench, String) {
    let mut bench = Bench::start(argv, &Boot { wall_guard, ..boot() });
    bench.run(DeviceTime::NEVER);
    let Some(Halt::Stuck(how)) = bench.halt().cloned() else { panic!("{:?}", bench.halt()) };
    (bench, how)
}

#[test]
fn a_spinning_program_is_stuck_after_its_last_words() {
    let script = "printf 'last words'; while :; do :; done";
    let (bench, how) = stuck(&["sh", "-c", script], Duration::from_secs(1));
    assert_eq!(bench.console(), ["0 last words"]);
    assert!(how.starts_with("`sh` was busy"), "{how}");
}

#[test]
fn a_program_that_waits_for_nothing_is_stuck_only_when_the_testbed_does_too() {
    let script = "exec 3<>/dev/tcp/127.0.0.1/$PORT; read -u 3";
    assert_eq!(stuck(&["bash", "-c", script], boot().wall_guard).1, "it waits with no timeout");
    let mut bench = Bench::shell(script);
    bench.run(seconds(86_400));
    assert_eq!(bench.halt(), None);
}

#[test]
fn a_console_flood_is_cut_and_the_console_recovers() {
    let mut bench = Bench::shell("yes | head -n 200000; sleep 1; echo later");
    bench.run(seconds(9));
    let console = bench.console();
    assert!(console.len() < 70_000);
    assert!(console[console.len() - 2].contains("flooded"));
    assert_eq!(console.last().unwrap(), "1 later");
}

#[test]
fn an_endless_console_flood_is_stuck() {
    assert!(stuck(&["yes"], Duration::from_millis(300)).0.log.len() < 70_000);
}

#[test]
fn a_program_that_polls_the_clock_and_its_socket_gets_on() {
    let mut bench = Bench::python(
        "
s = dial()
s.setblocking(False)
while True:
    due = time.monotonic() + 60
    while time.monotonic() < due: pass
    s.send(b'ping')
    sent = time.monotonic()
    while True:
        try: s.recv(99); break
        except BlockingIOError: assert time.monotonic() < sent + 0.5",
    );
    bench.answer(seconds(130), || vec![Action::Send(b"pong".into())]);
    let times: Vec<_> = bench.arrival_times().iter().map(|it| it.since_start().as_secs()).collect();
    assert_eq!((times, bench.console()), (vec![60, 120], vec![]));
}

#[test]
fn a_loop_of_requests_with_no_pause_lets_time_pass() {
    let mut bench = Bench::python("s = dial()\nwhile True: s.send(b'ping'); s.recv(99)");
    let until = DeviceTime::from_micros(10_000);
    bench.answer(until, || vec![Action::Send(b"pong".into())]);
    assert_eq!((bench.now, bench.halt()), (until, None));
}
