use std::cell::RefCell;
use std::net::SocketAddrV4;
use std::rc::Rc;

use grabli_lan::CONNECTION_LIMIT;
use grabli_link::{Action, Event};
use smoltcp::socket::tcp::State;

use crate::client::{Client, MINUTE, SERVER, new_lan, pattern};

#[test]
fn an_exchange_takes_no_time_and_leaves_no_deadline() {
    let mut client = Client::new();
    client.exchange(50_000);
    assert_eq!(client.lan.next_deadline(), None);
}

#[test]
fn any_address_and_port_answers_on_the_subnet_or_beyond() {
    let mut client = Client::new();
    for (port, server) in (50_000..).zip(["192.168.77.9:1", "10.0.2.15:65535", "192.0.2.1:443"]) {
        let server: SocketAddrV4 = server.parse().unwrap();
        client.dial(server, port, 1024);
        client.run_for(MINUTE);
        let events = client.events();
        assert!(
            matches!(events[..], [Event::Connected { dialled, .. }] if dialled == server.into())
        );
    }
}

#[test]
fn an_idle_connection_has_no_deadline_and_lasts_for_months() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    assert_eq!(client.lan.next_deadline(), None);
    client.run_for(MINUTE * 60 * 24 * 90);
    client.act(connection, Action::Send(b"push".into()));
    client.run_for(MINUTE);
    assert_eq!(client.read(handle), b"push");
    assert_eq!((client.events(), client.lan.next_deadline()), (vec![], None));
}

#[test]
fn a_large_reply_passes_a_tiny_window_and_segment_size_before_the_fin() {
    let mut client = Client::with_static_address(new_lan(7), 150);
    let (handle, connection) = client.connect(50_000, 200);
    client.act(connection, Action::Send(pattern(100_000)));
    client.act(connection, Action::Close);
    assert!(client.read(handle) == pattern(100_000));
    assert_eq!(client.tcp(handle).state(), State::CloseWait);
}

#[test]
fn a_device_that_has_closed_can_still_read() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    client.tcp(handle).send_slice(b"last").unwrap();
    client.tcp(handle).close();
    let last = Event::Received { connection, bytes: b"last".into() };
    assert_eq!(client.events(), [last, Event::Closed { connection }]);
    client.act(connection, Action::Send(b"reply".into()));
    assert_eq!(client.read(handle), b"reply");
    client.act(connection, Action::Close);
    assert_eq!((client.events(), client.lan.next_deadline()), (vec![], None));
}

#[test]
fn a_reset_follows_the_data_even_if_that_was_lost_once() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    let seen = Rc::new(RefCell::new(Vec::new()));
    let (log, mut frames) = (seen.clone(), 0);
    client.wire = Box::new(move |frame| {
        frames += 1;
        log.borrow_mut().push((frame[47] & 0x04 != 0, frame[54..].starts_with(b"half")));
        frames > 1
    });
    client.act(connection, Action::Send(b"half".into()));
    client.act(connection, Action::Reset);
    client.run_for(MINUTE);
    let (data, ack, reset) = ((false, true), (false, false), (true, false));
    assert_eq!(*seen.borrow(), [data, data, ack, reset]);
    assert_eq!(client.tcp(handle).state(), State::Closed);
    assert_eq!(client.events(), []);
}

#[test]
fn a_reset_by_the_device_is_reported_and_later_actions_are_ignored() {
    let mut client = Client::new();
    let (handle, connection) = client.connect(50_000, 1024);
    client.tcp(handle).abort();
    assert_eq!(client.events(), [Event::Reset { connection }]);
    client.lan.act(client.now, connection, Action::Send(b"late".into()));
    assert_eq!(client.lan.poll_frame(), None);
}

#[test]
fn a_rebooted_device_can_reuse_its_port_and_sequence_number() {
    let mut client = Client::new();
    let (_, old) = client.connect(50_000, 1024);
    let mut client = Client::with_static_address(client.lan, 1514);
    let handle = client.dial(SERVER, 50_000, 1024);
    let [Event::Reset { connection: gone }, Event::Connected { connection, .. }] =
        client.events()[..]
    else {
        panic!("the old connection should give way");
    };
    assert!(gone == old && connection != old);
    client.act(connection, Action::Send(b"hello".into()));
    assert_eq!(client.read(handle), b"hello");
}

#[test]
fn a_segment_of_a_forgotten_connection_is_reset() {
    let mut client = Client::new();
    let (handle, _) = client.connect(50_000, 1024);
    client.lan = new_lan(7);
    client.tcp(handle).send_slice(b"anyone?").unwrap();
    assert_eq!(client.events(), []);
    assert_eq!(client.tcp(handle).state(), State::Closed);
}

#[test]
fn a_vanished_device_is_given_up_on() {
    let mut client = Client::new();
    let (_, connection) = client.connect(50_000, 1024);
    client.run_for(MINUTE * 60);
    client.wire = Box::new(|_| false);
    client.act(connection, Action::Send(b"anyone?".into()));
    client.run_for(MINUTE * 14);
    assert_eq!(client.events(), []);
    client.run_for(MINUTE * 3);
    assert_eq!(client.events(), [Event::Reset { connection }]);
    assert_eq!(client.lan.next_deadline(), None);
}

#[test]
fn one_connection_too_many_resets_the_stalest() {
    let mut client = Client::new();
    let all: Vec<_> = (1..=CONNECTION_LIMIT as u16).map(|port| client.connect(port, 64)).collect();
    client.run_for(MINUTE / 2);
    client.act(all[0].1, Action::Send(b"fresh".into()));
    client.dial(SERVER, 50_000, 64);
    let (stalest, id) = all[1];
    let events = client.events();
    assert!(
        matches!(events[..], [Event::Reset { connection }, Event::Connected { .. }] if connection == id)
    );
    assert_eq!(client.tcp(stalest).state(), State::Closed);
}

#[test]
fn the_seed_decides_every_byte() {
    let capture = |seed| {
        let mut client = Client::with_static_address(new_lan(seed), 1514);
        let frames = Rc::new(RefCell::new(Vec::new()));
        let log = frames.clone();
        client.wire = Box::new(move |frame| {
            log.borrow_mut().push(frame.clone());
            true
        });
        client.exchange(50_000);
        frames.take()
    };
    assert_eq!(capture(1), capture(1));
    assert_ne!(capture(1), capture(2));
}
