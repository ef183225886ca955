use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use grabli_lan::answer_dns;
use grabli_link::{Action, ConnectionId, Event};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use smoltcp::socket::{dhcpv4, dns};
use smoltcp::wire::{DnsQueryType, IpProtocol, Ipv4Packet, TcpPacket, UdpPacket};

use crate::client::{Client, MAC, SERVER};

const HOUR: Duration = Duration::from_secs(60 * 60);

/// A client with a connection that has data in flight both ways, and all the frames that it sent.
fn busy_client() -> (Client, ConnectionId, Vec<Vec<u8>>) {
    let mut client = Client::new();
    let sent = Rc::new(RefCell::new(Vec::new()));
    let log = sent.clone();
    client.wire = Box::new(move |frame| {
        if frame[6..12] == MAC.0 {
            log.borrow_mut().push(frame.clone());
        }
        true
    });
    let mut resolver = dns::Socket::new(&[(*SERVER.ip()).into()], vec![]);
    resolver.start_query(client.interface.context(), "example.com", DnsQueryType::A).unwrap();
    let handles = [client.sockets.add(resolver), client.sockets.add(dhcpv4::Socket::new())];
    client.events();
    client.exchange(50_000);
    let (handle, connection) = client.connect(50_000, 100);
    client.tcp(handle).send_slice(b"request").unwrap();
    client.act(connection, Action::Send(vec![0; 300]));
    for handle in handles.into_iter().chain([handle]) {
        client.sockets.remove(handle);
    }
    (client, connection, sent.take())
}

/// Without this, next to nothing would get past the first parser.
fn mend_checksums(frame: &mut [u8]) -> Option<()> {
    let mut ip = Ipv4Packet::new_checked(frame.get_mut(14..)?).ok()?;
    ip.fill_checksum();
    let (from, to) = (ip.src_addr().into(), ip.dst_addr().into());
    match ip.next_header() {
        IpProtocol::Tcp => TcpPacket::new_checked(ip.payload_mut()).ok()?.fill_checksum(&from, &to),
        IpProtocol::Udp => UdpPacket::new_checked(ip.payload_mut()).ok()?.fill_checksum(&from, &to),
        _ => {}
    }
    Some(())
}

#[derive(Clone, Debug)]
enum Step {
    Noise(Vec<u8>),
    /// One of the device's real frames, with some bits flipped, and perhaps cut short.
    Mangled(Index, Vec<(Index, u8)>, Option<Index>),
    Act(u32, Action),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let bits = prop_oneof![(0..8).prop_map(|bit| 1u8 << bit), any::<u8>()];
    let mangled = (any::<Index>(), vec((any::<Index>(), bits), 0..4));
    let actions = vec![Action::Send(vec![0; 200]), Action::Close, Action::Reset];
    prop_oneof![
        1 => vec(any::<u8>(), 0..1600).prop_map(Step::Noise),
        12 => (mangled, prop::option::weighted(0.05, any::<Index>()))
            .prop_map(|((frame, flips), cut)| Step::Mangled(frame, flips, cut)),
        2 => (0..5u32, prop::sample::select(actions)).prop_map(|(id, it)| Step::Act(id, it)),
        1 => (0..5_000u64).prop_map(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_network_works_after_any_garbage(steps in vec(step(), 0..100)) {
        let (mut client, busy, real) = busy_client();
        let Client { lan, now, .. } = &mut client;
        for step in steps {
            match step {
                Step::Noise(frame) => lan.handle_frame(*now, &frame),
                Step::Mangled(which, flips, cut) => {
                    let mut frame = which.get(&real).clone();
                    for (place, bits) in flips {
                        *place.get_mut(&mut frame) ^= bits;
                    }
                    frame.truncate(cut.map_or(frame.len(), |cut| cut.index(frame.len())));
                    mend_checksums(&mut frame);
                    lan.handle_frame(*now, &frame);
                }
                Step::Act(id, action) => lan.act(*now, ConnectionId(id), action),
                Step::Wait(millis) => {
                    *now = *now + Duration::from_millis(millis);
                    lan.advance(*now);
                }
            }
        }
        client.wire = Box::new(|_| false);
        client.run_for(HOUR);
        prop_assert_eq!(client.lan.next_deadline(), None);

        let mut open = vec![busy];
        for event in client.events() {
            match event {
                Event::Connected { connection, .. } => open.push(connection),
                Event::Received { connection, .. } | Event::Closed { connection } => {
                    prop_assert!(open.contains(&connection));
                }
                Event::Reset { connection } => open.retain(|it| *it != connection),
                _ => {}
            }
        }
        client.wire = Box::new(|_| true);
        client.exchange(1234);
    }

    #[test]
    fn a_lossy_wire_changes_no_byte(arrives in vec(prop::bool::weighted(0.8), 0..40)) {
        let mut client = Client::new();
        let mut arrives = arrives.into_iter();
        client.wire = Box::new(move |_| arrives.next().unwrap_or(true));
        let handle = client.dial(SERVER, 50_000, 600);
        client.run_for(HOUR);
        let [Event::Connected { connection, .. }] = client.events()[..] else {
            return Err(TestCaseError::fail("not exactly one connection"));
        };
        let reply: Vec<u8> = (0..=255).cycle().take(5000).collect();
        client.act(connection, Action::Send(reply.clone()));
        let mut read = Vec::new();
        for _ in 0..60 {
            read.extend(client.read(handle));
            client.run_for(HOUR / 60);
        }
        prop_assert!(read == reply);
    }

    #[test]
    fn a_dns_response_fits_a_datagram_and_its_name_is_printable(
        labels in vec(vec(any::<u8>(), 1..70), 0..8),
        tail in vec(any::<u8>(), 0..20),
    ) {
        let mut query = b"id\x01\0\0\x01\0\0\0\0\0\0".to_vec();
        for label in labels {
            query.push(label.len() as u8);
            query.extend(label);
        }
        query.push(0);
        query.extend(tail);
        if let Some((name, response)) = answer_dns(&query, Ipv4Addr::LOCALHOST) {
            prop_assert!(response.len() <= 512);
            prop_assert!(name.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        }
    }
}
