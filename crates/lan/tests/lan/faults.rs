use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use grabli_lan::{RECEIVE_WINDOW, SERVER_ADDRESS};
use grabli_link::{Action, DeviceTime, Event, Network};
use smoltcp::socket::tcp::State;

use crate::client::{Client, MINUTE, SERVER, new_lan, pattern};

const MILLISECOND: Duration = Duration::from_millis(1);

fn is_answered(client: &mut Client, server: SocketAddrV4, port: u16) -> bool {
    let handle = client.dial(server, port, 1024);
    client.run_for(MINUTE);
    let state = client.tcp(handle).state();
    assert!(matches!(state, State::Established | State::SynSent), "{state}");
    client.sockets.remove(handle);
    assert_eq!(client.events().len(), usize::from(state == State::Established));
    state == State::Established
}

fn received(events: &[Event]) -> Vec<u8> {
    let pieces = events.iter().map(|event| match event {
        Event::Received { bytes, .. } => &bytes[..],
        _ => &[],
    });
    pieces.collect::<Vec<_>>().concat()
}

#[test]
fn the_window_closes_while_nothing_is_read_and_no_byte_is_lost() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    client.act(connection, Action::StopReading);
    assert_eq!(client.tcp(handle).send_slice(&pattern(4000)), Ok(4000));
    client.tcp(handle).close();
    client.run_for(60 * MINUTE);
    assert_eq!(client.events(), []);
    assert_eq!(client.tcp(handle).send_queue(), 4000 - RECEIVE_WINDOW);

    client.act(connection, Action::ResumeReading);
    client.run_for(2 * MINUTE);
    let events = client.events();
    assert!(received(&events) == pattern(4000));
    assert_eq!(events.last(), Some(&Event::Closed { connection }));
}

#[test]
fn ignored_syns_leave_open_connections_alone() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    client.lan.set_network(&Network { ignores_syn: true, ..Network::default() });
    assert!(!is_answered(&mut client, SERVER, 50_001));
    client.act(connection, Action::Send(b"push".into()));
    assert_eq!(client.read(handle), b"push");
    client.lan.set_network(&Network::default());
    assert!(is_answered(&mut client, SERVER, 50_001));
}

#[test]
fn only_the_ports_that_were_held_are_blocked() {
    let mut client = Client::new();
    client.connect(50_000, 1024);
    let (_, closed) = client.connect(50_001, 1024);
    client.act(closed, Action::Close);
    let blocked_ports = client.lan.held_ports();
    assert_eq!(blocked_ports, [50_000]);

    let mut client = Client::new();
    client.lan.set_network(&Network { blocked_ports, ..Network::default() });
    assert!(!is_answered(&mut client, SERVER, 50_000));
    assert!(is_answered(&mut client, SERVER, 50_001));
}

#[test]
fn a_moved_server_is_silent_at_its_old_address() {
    let https = |address: Ipv4Addr| SocketAddrV4::new(address, 443);
    let mut client = Client::new();
    let old = https(client.resolve("example.com"));
    let handle = client.dial(old, 50_000, 1024);
    client.run_for(MINUTE);
    let [_, Event::Connected { connection, .. }] = client.events()[..] else { panic!() };

    client.lan.set_network(&Network { server_moves: 1, ..Network::default() });
    client.tcp(handle).send_slice(b"anyone?").unwrap();
    client.run_for(MINUTE);
    assert_eq!(client.events(), [Event::Reset { connection }]);
    assert_eq!(client.tcp(handle).state(), State::Established);
    assert_eq!(client.tcp(handle).send_queue(), 7);
    client.sockets.remove(handle);

    let new = https(client.resolve("example.com"));
    client.events();
    assert!(is_answered(&mut client, new, 50_001));
    assert!(!is_answered(&mut client, old, 50_002));
    assert!(is_answered(&mut client, SERVER, 50_003));
}

#[test]
fn an_address_that_dns_never_gave_out_does_not_move() {
    let mut client = Client::new();
    client.lan.set_network(&Network { server_moves: 1, ..Network::default() });
    assert!(is_answered(&mut client, SocketAddrV4::new(SERVER_ADDRESS, 443), 50_000));
}

#[test]
fn a_frame_takes_its_time_on_the_wire_plus_the_delay() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 2048);
    let (delay, bytes_per_second) = (300 * MILLISECOND, Some(1000));
    client.lan.set_network(&Network { delay, bytes_per_second, ..Network::default() });
    // With its headers, that makes a frame of 500 bytes.
    client.act(connection, Action::Send(pattern(446)));
    client.run_for(799 * MILLISECOND);
    assert_eq!(client.read(handle), []);
    client.run_for(MILLISECOND);
    assert_eq!(client.read(handle), pattern(446));
}

/// An upload, then a reply that ends with the connection. Returns when it was all over.
fn exchange_over_2g(seed: u64, window: usize) -> DeviceTime {
    let (request, reply) = (pattern(4000), pattern(12_000));
    let mut client = Client::with_static_address(new_lan(seed), 1514);
    client.lan.set_network(&Network {
        loss: 0.1,
        delay: 300 * MILLISECOND,
        jitter: 700 * MILLISECOND,
        bytes_per_second: Some(2500),
        ..Network::default()
    });
    let handle = client.dial(SERVER, 50_000, window);
    let (mut unsent, mut uploaded, mut read) = (&request[..], Vec::new(), Vec::new());
    while client.tcp(handle).state() != State::CloseWait {
        assert!(client.now.since_start() < 20 * MINUTE, "seed {seed} stalls");
        client.run_for(250 * MILLISECOND);
        unsent = &unsent[client.tcp(handle).send_slice(unsent).unwrap_or(0)..];
        read.extend(client.read(handle));
        for event in client.events() {
            match event {
                Event::Connected { .. } => {}
                Event::Received { connection, bytes } => {
                    uploaded.extend(bytes);
                    if uploaded == request {
                        client.act(connection, Action::Send(reply.clone()));
                        client.act(connection, Action::Close);
                    }
                }
                other => panic!("seed {seed}: {other:?}"),
            }
        }
    }
    read.extend(client.read(handle));
    assert!(read == reply, "seed {seed}");
    client.now
}

#[test]
fn a_living_device_is_never_given_up_on() {
    for window in [536, 2048, 16_384] {
        // With the smallest window, seeds 1316 and 2270 stall under fast retransmit.
        for seed in (0..200).chain([1316, 2270]) {
            exchange_over_2g(seed, window);
        }
    }
}

#[test]
fn the_seed_decides_which_frames_are_lost() {
    assert_eq!(exchange_over_2g(1, 2048), exchange_over_2g(1, 2048));
    assert_ne!(exchange_over_2g(1, 2048), exchange_over_2g(2, 2048));
}
