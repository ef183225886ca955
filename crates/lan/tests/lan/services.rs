use std::net::Ipv4Addr;
use std::time::Duration;

use grabli_lan::{LEASED_ADDRESS, Lan, ROUTER_ADDRESS, SERVER_ADDRESS, answer_dns};
use grabli_link::{DeviceTime, Event};
use smoltcp::socket::{dhcpv4, icmp, udp};
use smoltcp::wire::{DhcpMessageType, DhcpPacket, DhcpRepr, Ipv4Cidr};

use crate::client::{ADDRESS, Client, EPOCH_SECONDS, MAC, new_lan};

const ELSEWHERE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 53);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn leased_client() -> (Client, smoltcp::iface::SocketHandle) {
    let mut client = Client::unconfigured(new_lan(7), 1514);
    let handle = client.sockets.add(dhcpv4::Socket::new());
    client.settle();
    let Some(dhcpv4::Event::Configured(lease)) =
        client.sockets.get_mut::<dhcpv4::Socket>(handle).poll()
    else {
        panic!("no lease");
    };
    assert_eq!(lease.address, Ipv4Cidr::new(LEASED_ADDRESS, 24));
    assert_eq!(lease.router, Some(ROUTER_ADDRESS));
    assert_eq!(lease.dns_servers, [ROUTER_ADDRESS]);
    client.configure(Ipv4Cidr::new(LEASED_ADDRESS, 24).into(), ROUTER_ADDRESS);
    (client, handle)
}

fn ask_udp(client: &mut Client, from_port: u16, to_port: u16, request: &[u8]) -> Vec<u8> {
    let buffer = || udp::PacketBuffer::new(vec![udp::PacketMetadata::EMPTY], vec![0; 1500]);
    let mut socket = udp::Socket::new(buffer(), buffer());
    socket.bind(from_port).unwrap();
    socket.send_slice(request, (ELSEWHERE, to_port)).unwrap();
    let handle = client.sockets.add(socket);
    client.settle();
    let reply = client.sockets.get_mut::<udp::Socket>(handle).recv().unwrap().0.to_vec();
    client.sockets.remove(handle);
    reply
}

fn is_arp_answered(lan: &mut Lan, sender: Ipv4Addr, target: Ipv4Addr) -> bool {
    let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, 1];
    let (sender, target) = (sender.octets(), target.octets());
    let frame = [&[0xff; 6][..], &MAC.0, &header, &MAC.0, &sender, &[0; 6], &target].concat();
    lan.handle_frame(DeviceTime::START, &frame);
    lan.poll_frame().is_some()
}

#[test]
fn a_lease_is_renewed_for_months() {
    let (mut client, handle) = leased_client();
    client.run_for(DAY * 200);
    let change = client.sockets.get_mut::<dhcpv4::Socket>(handle).poll();
    assert_eq!(change, None);
    client.exchange(50_000);
}

/// A message with no address of its own, and a client identifier that is not a MAC address.
fn dhcp_request(message_type: u8, wanted: Ipv4Addr) -> Vec<u8> {
    let mut message = vec![0; 236];
    message[..3].copy_from_slice(&[1, 1, 6]);
    message[28..34].copy_from_slice(&MAC.0);
    message.extend([99, 130, 83, 99, 53, 1, message_type, 61, 7, 0]);
    message.extend(b"sensor\x32\x04");
    message.extend(wanted.octets());
    message.push(255);
    message
}

#[test]
fn dhcp_names_a_time_server_and_refuses_an_address_from_another_network() {
    let mut client = Client::new();
    let ack = ask_udp(&mut client, 68, 67, &dhcp_request(3, LEASED_ADDRESS));
    let ack = DhcpPacket::new_checked(&ack).unwrap();
    assert!(ack.options().any(|it| it.kind == 42 && it.data == ROUTER_ADDRESS.octets()));

    let nak = ask_udp(&mut client, 68, 67, &dhcp_request(3, ELSEWHERE));
    let nak = DhcpPacket::new_checked(&nak).unwrap();
    assert_eq!(DhcpRepr::parse(&nak).unwrap().message_type, DhcpMessageType::Nak);
}

#[test]
fn arp_never_claims_the_devices_own_address() {
    let lan = &mut new_lan(7);
    assert!(is_arp_answered(lan, ADDRESS, ELSEWHERE));
    assert!(is_arp_answered(lan, ADDRESS, LEASED_ADDRESS), "a static device's gateway");
    assert!(!is_arp_answered(lan, Ipv4Addr::UNSPECIFIED, ADDRESS), "a probe");
    assert!(!is_arp_answered(lan, ADDRESS, ADDRESS), "an announcement");

    let lan = &mut leased_client().0.lan;
    assert!(!is_arp_answered(lan, ADDRESS, LEASED_ADDRESS), "a probe from a fallback address");
}

#[test]
fn any_server_resolves_any_name() {
    let mut client = Client::new();
    assert_eq!(client.resolve("Ingest.example.com"), SERVER_ADDRESS);
    assert_eq!(client.events(), [Event::LookedUp { name: "ingest.example.com".into() }]);
}

#[test]
fn an_ipv6_query_gets_an_empty_answer_and_its_name_is_escaped() {
    let question = b"\x02a\x1b\x02io\0\0\x1c\0\x01";
    let edns = b"\0\0\x29\x04\xd0\0\0\0\0\0\0";
    let query = [&b"id\x01\0\0\x01\0\0\0\0\0\x01"[..], question, edns].concat();
    let response = [&b"id\x81\x80\0\x01\0\0\0\0\0\0"[..], question].concat();
    assert_eq!(answer_dns(&query, ELSEWHERE), Some((r"a\x1b.io".into(), response.clone())));
    assert_eq!(answer_dns(&response, ELSEWHERE), None, "a response is not answered");
}

#[test]
fn any_server_tells_the_calendar_in_device_time() {
    let mut client = Client::new();
    client.run_for(DAY + Duration::from_millis(500));
    let request = [&[0x23][..], &[0; 39], b"my clock"].concat();
    let reply = ask_udp(&mut client, 50_000, 123, &request);
    let seconds = (2_208_988_800 + EPOCH_SECONDS + DAY.as_secs()) as u32;
    assert_eq!(reply[..2], [0x24, 1]);
    assert_eq!(reply[24..32], *b"my clock");
    assert_eq!(reply[40..], [seconds.to_be_bytes(), [0x80, 0, 0, 0]].concat());
}

#[test]
fn any_address_answers_a_ping() {
    let mut client = Client::new();
    let buffer = || icmp::PacketBuffer::new(vec![icmp::PacketMetadata::EMPTY], vec![0; 64]);
    let mut socket = icmp::Socket::new(buffer(), buffer());
    socket.bind(icmp::Endpoint::Ident(1)).unwrap();
    socket.send_slice(b"\x08\0\0\0\0\x01\0\x02ping", ELSEWHERE.into()).unwrap();
    let handle = client.sockets.add(socket);
    client.settle();
    let (reply, from) = client.sockets.get_mut::<icmp::Socket>(handle).recv().unwrap();
    assert_eq!((reply[0], &reply[4..], from), (0, &b"\0\x01\0\x02ping"[..], ELSEWHERE.into()));
}
