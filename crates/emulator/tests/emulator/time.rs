use std::time::{Duration, Instant};

use grabli_emulator::Emulator;
use grabli_link::{Boot, Clock, Device, Timekeeping};

use crate::bench::{
    lines, reference, request_seconds, sandbox, second, serve, serve_in_steps, traffic, warp,
};

const IDLE_STYLES: [&str; 3] = ["tickless", "ticking", "spinning"];

#[test]
fn every_style_of_idling_keeps_time() {
    let sandbox = sandbox();
    for name in IDLE_STYLES {
        let mut board = Emulator::boot(&sandbox, &reference(name, ""), &warp()).unwrap();
        let log = serve(&mut board, second(150));
        assert_eq!(request_seconds(&log), [0, 60, 120].into(), "{name}");
        let expected = ["reading 1 uptime=0", "reading 2 uptime=60", "reading 3 uptime=120"];
        assert_eq!(lines(&log), expected, "{name}");
        assert_eq!(board.timekeeping(), Timekeeping::Warped);
    }
}

#[test]
fn a_run_repeats_exactly_wherever_it_is_stopped() {
    let sandbox = sandbox();
    for name in IDLE_STYLES {
        let firmware = reference(name, "interval=2s");
        let [whole, again, chopped] = [Duration::MAX, Duration::MAX, Duration::from_micros(7_321)]
            .map(|step| {
                let mut board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
                serve_in_steps(&mut board, second(9), step)
            });
        assert_eq!(request_seconds(&whole).len(), 5, "{name}");
        assert!(whole == again, "{name}");
        assert_eq!(lines(&whole), lines(&chopped), "{name}");
        let [whole, chopped] = [whole, chopped].map(traffic);
        assert_eq!(whole.iter().zip(&chopped).find(|(a, b)| a != b), None, "{name}");
        assert_eq!(whole.len(), chopped.len(), "{name}");
    }
}

#[test]
fn uptime_starts_at_power_on() {
    let (sandbox, boot) = (sandbox(), Boot { at: second(1000), ..warp() });
    let mut board = Emulator::boot(&sandbox, &reference("tickless", ""), &boot).unwrap();
    let log = serve(&mut board, second(1100));
    assert_eq!(request_seconds(&log), [1000, 1060].into());
    assert_eq!(lines(&log), ["reading 1 uptime=0", "reading 2 uptime=60"]);
}

#[test]
fn on_the_real_clock_the_board_never_runs_ahead() {
    let (sandbox, firmware) = (sandbox(), reference("ticking", "interval=1s"));
    let started = Instant::now();
    let boot = Boot { clock: Clock::Real, ..warp() };
    let mut board = Emulator::boot(&sandbox, &firmware, &boot).unwrap();
    let log = serve(&mut board, second(2));
    assert!(started.elapsed() >= Duration::from_secs(2));
    assert_eq!(request_seconds(&log), [0, 1].into());
    assert!(matches!(board.timekeeping(), Timekeeping::Real { unwarpable: None, .. }));
}
