//! Questions for an IPv4 address, and their answers (RFC 1035). smoltcp's own resolver does not
//! say how long an answer holds.

use core::time::Duration;

use grabli_device::Instant;
use heapless::Vec;
use smoltcp::wire::{DnsFlags, DnsPacket, DnsQuestion, DnsRecord, DnsRecordData, IpAddress};

use crate::network::Broken;

pub(crate) const PORT: u16 = 53;

#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) address: IpAddress,
    pub(crate) expires: Instant,
}

pub(crate) fn question(id: u16, name: &str) -> Result<Vec<u8, 160>, Broken> {
    const RECURSIVE_WITH_ONE_QUESTION: [u8; 10] = [1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    const ROOT_TYPE_A_CLASS_IN: [u8; 5] = [0, 0, 1, 0, 1];
    let mut packet = Vec::new();
    let mut put = |bytes: &[u8]| packet.extend_from_slice(bytes).or(Err(Broken));
    put(&id.to_be_bytes())?;
    put(&RECURSIVE_WITH_ONE_QUESTION)?;
    for label in name.split_terminator('.') {
        if !(1..64).contains(&label.len()) {
            return Err(Broken);
        }
        put(&[label.len() as u8])?;
        put(label.as_bytes())?;
    }
    put(&ROOT_TYPE_A_CLASS_IN)?;
    Ok(packet)
}

/// `None` unless `reply` answers the question with this id.
pub(crate) fn answer(id: u16, reply: &[u8], now: Instant) -> Option<Result<Answer, Broken>> {
    let packet = DnsPacket::new_checked(reply).ok()?;
    let is_ours = packet.transaction_id() == id && packet.flags().contains(DnsFlags::RESPONSE);
    is_ours.then(|| first_address(&packet, now).ok_or(Broken))
}

fn first_address(packet: &DnsPacket<&[u8]>, now: Instant) -> Option<Answer> {
    let (mut rest, _) = DnsQuestion::parse(packet.payload()).ok()?;
    // An address holds no longer than the aliases that led to it.
    let mut seconds = u32::MAX;
    for _ in 0..packet.answer_record_count() {
        let record;
        (rest, record) = DnsRecord::parse(rest).ok()?;
        seconds = seconds.min(record.ttl);
        if let DnsRecordData::A(address) = record.data {
            let expires = now + Duration::from_secs(seconds.into());
            return Some(Answer { address: address.into(), expires });
        }
    }
    None
}
