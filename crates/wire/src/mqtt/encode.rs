//! The few packets that the testbed writes itself.

use super::{PacketId, Version};

pub const PINGREQ: [u8; 2] = [0xc0, 0];
pub const PINGRESP: [u8; 2] = [0xd0, 0];

/// 3.1.1, a clean session, and no keep-alive, which would run on the wall clock.
pub fn connect(client_id: &str) -> Vec<u8> {
    packet(0x10, &[&string("MQTT"), &[4, 0x02, 0, 0], &string(client_id)])
}

/// At QoS 0.
pub fn subscribe(id: PacketId, filter: &str) -> Vec<u8> {
    packet(0x82, &[&id.0.to_be_bytes(), &string(filter), &[0]])
}

/// At QoS 1.
pub fn publish(id: PacketId, topic: &str, payload: &[u8], retain: bool) -> Vec<u8> {
    packet(0x32 | u8::from(retain), &[&string(topic), &id.0.to_be_bytes(), payload])
}

/// The CONNACK that says "server unavailable".
pub fn unavailable(version: Version) -> Vec<u8> {
    match version {
        Version::V3 => packet(0x20, &[&[0, 3]]),
        Version::V5 => packet(0x20, &[&[0, 0x88, 0]]),
    }
}

/// The CONNACK of a server that keeps no session, and takes QoS 1 at most (MQTT 5 §3.2.2.3).
pub fn welcome(version: Version, largest_packet: u32) -> Vec<u8> {
    let properties = [12, 0x11, 0, 0, 0, 0, 0x24, 1, 0x27];
    match version {
        Version::V3 => packet(0x20, &[&[0, 0]]),
        Version::V5 => packet(0x20, &[&[0, 0], &properties, &largest_packet.to_be_bytes()]),
    }
}

/// Only MQTT 5 can refuse.
pub fn puback(id: PacketId, refusal: Option<u8>) -> Vec<u8> {
    packet(0x40, &[&id.0.to_be_bytes(), refusal.as_slice()])
}

/// The SUBACK that refuses every filter.
pub fn no_subscription(version: Version, id: PacketId, filters: usize) -> Vec<u8> {
    let properties = (version == Version::V5).then_some(0);
    packet(0x90, &[&id.0.to_be_bytes(), properties.as_slice(), &vec![0x80; filters]])
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn packet(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![first];
    let mut length: usize = parts.iter().map(|part| part.len()).sum();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend(parts.concat());
    bytes
}
