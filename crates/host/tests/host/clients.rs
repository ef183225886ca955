use std::thread;
use std::time::Duration;

use grabli_link::{Action, Device, Timekeeping};

use crate::bench::{Bench, OK, seconds};

const IMPATIENT: &str = "
while True:
    with dial() as s:
        s.settimeout(2)
        s.sendall(b'ping')
        assert s.recv(99)
    time.sleep(60)";

#[test]
fn curl_in_a_shell_loop_obeys_retry_after_in_device_time() {
    let mut bench =
        Bench::shell("while :; do curl -s --retry 3 -m 2 127.0.0.1:$PORT; sleep 3600; done");
    let busy = b"HTTP/1.1 429 Busy\r\nRetry-After: 20\r\nContent-Length: 0\r\n\r\n";
    let mut replies = [&busy[..]].into_iter();
    bench.answer(seconds(8000), || vec![Action::Send(replies.next().unwrap_or(OK).into())]);
    let times: Vec<_> = bench.arrival_times().iter().map(|it| it.since_start().as_secs()).collect();
    assert_eq!(times, [0, 20, 3620, 7220]);
    assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
}

#[test]
fn devices_side_by_side_have_no_false_timeout_in_a_day_with_a_server_that_stalls() {
    let day = || {
        let mut bench = Bench::python(IMPATIENT);
        let mut requests = 0;
        bench.answer(seconds(86_399), || {
            requests += 1;
            if requests % 100 == 0 {
                thread::sleep(Duration::from_millis(50));
            }
            vec![Action::Send(OK.into())]
        });
        assert_eq!((bench.console(), bench.halt()), (vec![], None));
        assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
        let minutes: Vec<_> = (0..1440).map(|minute| seconds(minute * 60)).collect();
        assert_eq!(bench.arrival_times(), minutes);
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(day))));
}
