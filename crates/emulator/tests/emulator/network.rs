use std::time::Duration;

use grabli_emulator::Emulator;
use grabli_link::{Boot, Device, Direction, Event, Network};

use crate::bench::{
    reference, request_seconds, sandbox, second, serve, serve_in_steps, traffic, warp,
};

#[test]
fn each_instance_has_its_own_mac_address() {
    let boot = Boot { instance: 0x0102, ..warp() };
    let (sandbox, firmware) = (sandbox(), reference("tickless", ""));
    let log = serve(&mut Emulator::boot(&sandbox, &firmware, &boot).unwrap(), second(1));
    let source = log.iter().find_map(|(_, event)| match event {
        Event::Frame { direction: Direction::FromDevice, bytes } => Some(&bytes[6..12]),
        _ => None,
    });
    assert_eq!(source.unwrap(), [2, 0, 0, 0, 1, 2]);
}

#[test]
fn a_bad_link_repeats_with_its_seed() {
    let (sandbox, firmware) = (sandbox(), reference("tickless", ""));
    let network = Network {
        loss: 0.1,
        delay: Duration::from_millis(300),
        jitter: Duration::from_millis(300),
        bytes_per_second: Some(2500),
        ..Network::default()
    };
    let run = |seed, step| {
        let mut board = Emulator::boot(&sandbox, &firmware, &Boot { seed, ..warp() }).unwrap();
        assert!(board.set_network(&network));
        traffic(serve_in_steps(&mut board, second(1800), step))
    };
    let log = run(1, Duration::MAX);
    assert!(request_seconds(&log).len() >= 30);
    assert!(log == run(1, Duration::from_millis(777)));
    assert!(log != run(2, Duration::MAX));
}

#[test]
fn a_kept_connection_holds_its_port() {
    let (sandbox, firmware) = (sandbox(), reference("tickless", "keep-alive=yes"));
    let mut board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
    assert!(board.held_ports().is_empty());
    serve(&mut board, second(1));
    assert_eq!(board.held_ports().len(), 1);
}
