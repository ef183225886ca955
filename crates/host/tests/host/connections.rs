use grabli_link::{Action, Device, Event, Timekeeping};

use crate::bench::{Bench, seconds};

#[test]
fn a_reset_is_a_reset_and_comes_after_the_bytes() {
    let mut bench = Bench::python(
        "
s = dial()
print(s.recv(99))
try: s.recv(99)
except OSError as error: print(type(error).__name__)",
    );
    bench.run(seconds(7));
    bench.act(Action::Send(b"half".into()));
    bench.act(Action::Reset);
    bench.run(seconds(99));
    assert_eq!(bench.console(), ["7 b'half'", "7 ConnectionResetError"]);
}

#[test]
fn small_writes_that_nagle_holds_back_arrive_in_the_same_instant() {
    let mut bench = Bench::python(
        "
s = dial()
while True:
    for byte in b'abc': s.send(bytes([byte]))
    time.sleep(1)
    s.recv(99)",
    );
    bench.answer(seconds(199), || vec![Action::Send(b"k".into())]);
    let times = bench.arrivals().flat_map(|(at, bytes)| bytes.iter().map(move |_| at));
    assert!(times.eq((0..200).flat_map(|second| [seconds(second); 3])));
}

#[test]
fn a_megabyte_each_way_takes_no_time_and_waits_for_a_slow_reader() {
    let mut bench = Bench::python(
        "
s = dial()
s.sendall(bytes(1 << 20))
time.sleep(5)
s.settimeout(0.001)
print(len(s.makefile('rb').read()))",
    );
    bench.run(seconds(0));
    assert_eq!(bench.arrivals().map(|(_, bytes)| bytes.len()).sum::<usize>(), 1 << 20);
    bench.act(Action::Send(vec![7; 1 << 20]));
    bench.act(Action::Close);
    bench.run(seconds(9));
    assert_eq!(bench.console(), ["5 1048576"]);
}

#[test]
fn a_testbed_that_stops_reading_fills_the_send_buffer_and_loses_nothing() {
    for size in [100, 30_000] {
        let mut bench = Bench::python(&format!(
            "
s = dial()
s.setblocking(False)
total = 0
while True:
    time.sleep(1)
    try: sent = s.send(bytes({size}))
    except BlockingIOError: sent = 0
    total += sent
    if sent < {size}: break
print(total)
time.sleep(1e6)"
        ));
        bench.run(seconds(0));
        bench.act(Action::StopReading);
        bench.run(seconds(5000));
        assert_eq!(bench.arrivals().count(), 0);
        let total: usize = bench.console()[0].split(' ').nth(1).unwrap().parse().unwrap();
        assert!(total < 256 * 1024, "{total}");
        bench.act(Action::ResumeReading);
        bench.run(seconds(5000));
        assert_eq!(bench.arrivals().map(|(_, bytes)| bytes.len()).sum::<usize>(), total);
    }
}

#[test]
fn thousands_of_connections_are_all_seen_and_most_are_reset() {
    let mut bench = Bench::python(
        "
held = []
for _ in range(2000):
    try: held.append(dial())
    except ConnectionResetError: pass
time.sleep(1e6)",
    );
    bench.run(seconds(60));
    let count = |wanted: fn(&Event) -> bool| bench.log.iter().filter(|(_, it)| wanted(it)).count();
    assert_eq!(count(|it| matches!(it, Event::Connected { .. })), 2000);
    assert_eq!(count(|it| matches!(it, Event::Reset { .. })), 2000 - 256);
    assert_eq!(bench.halt(), None);
}

#[test]
fn a_timer_of_the_kernels_is_named_once_a_silence_outlasts_it() {
    for (option, name) in [
        (
            "TCP_KEEPIDLE, 30); s.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1",
            "TCP keep-alive",
        ),
        ("TCP_USER_TIMEOUT, 30000", "TCP_USER_TIMEOUT"),
    ] {
        let mut bench = Bench::python(&format!(
            "
s = dial()
s.setsockopt(socket.IPPROTO_TCP, socket.{option})
while True: s.send(b'ping'); s.recv(99); time.sleep(10)"
        ));
        bench.answer(seconds(100), || vec![Action::Send(b"pong".into())]);
        assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
        bench.run(seconds(150));
        assert_eq!(bench.device.timekeeping(), Timekeeping::WarpedExcept(name.into()));
    }
}

#[test]
fn a_socket_timeout_that_stdio_hides_is_named() {
    let mut bench = Bench::python(
        "
import ctypes, struct
s = dial()
s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack('ll', 5, 0))
time.sleep(10)
ctypes.CDLL(None).fdopen(s.fileno(), b'r')",
    );
    bench.run(seconds(9));
    assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
    bench.run(seconds(10));
    let named = Timekeeping::WarpedExcept("a socket timeout under stdio".into());
    assert_eq!(bench.device.timekeeping(), named);
}
