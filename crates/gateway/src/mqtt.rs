//! The side of MQTT 3.1.1 and 5 that takes publications. The gateway is the server itself, since
//! a broker's PUBACK would say nothing of the log.

use std::io::{self, ErrorKind};
use std::time::Duration;

use grabli_wire::mqtt::{Packet, Publish, Qos, Reader, Version, encode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::body::SILENCE;
use crate::{Envelope, Gateway, Refusal};

/// How much of a packet is read before it is decoded. Only a payload may go on past it.
const HEAD_LIMIT: u64 = 4096;

type Socket = BufReader<TcpStream>;

/// Returns when the connection is to be closed.
pub(crate) async fn converse(gateway: Gateway, socket: TcpStream) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    let (Packet::Connect(connect), 0) = timeout(SILENCE, next(&mut socket, Version::V3)).await??
    else {
        return Ok(());
    };
    let (version, patience) = (connect.version, connect.patience().unwrap_or(Duration::MAX));
    let largest = gateway.0.settings.limits.body_bytes.clamp(HEAD_LIMIT, u32::MAX.into());
    socket.write_all(&encode::welcome(version, largest as u32)).await?;
    loop {
        let answer = match timeout(patience, next(&mut socket, version)).await?? {
            (Packet::Publish(publish), unread) if publish.qos != Qos::ExactlyOnce => {
                let mut rest = (&mut socket).take(unread);
                let outcome = take(&gateway, &publish, &mut rest).await;
                let refusal = match (outcome, version) {
                    (Ok(()), _) => None,
                    (Err(Refusal::Unfinished | Refusal::TooLarge(_)), _) => return Ok(()),
                    // 3.1.1 has no way to say no but to close (§3.3.5).
                    (Err(_), Version::V3) if publish.id.is_some() => return Ok(()),
                    (Err(refusal), _) => Some(reason_code(&refusal)),
                };
                timeout(SILENCE, tokio::io::copy_buf(&mut rest, &mut tokio::io::sink())).await??;
                publish.id.map(|id| encode::puback(id, refusal)).unwrap_or_default()
            }
            (Packet::Subscribe { id, filters }, 0) => {
                encode::no_subscription(version, id, filters.len())
            }
            (Packet::PingReq, 0) => encode::PINGRESP.into(),
            _ => return Ok(()),
        };
        timeout(SILENCE, socket.write_all(&answer)).await??;
    }
}

async fn take(
    gateway: &Gateway,
    publish: &Publish,
    rest: &mut tokio::io::Take<&mut Socket>,
) -> Result<(), Refusal> {
    let (device, stream, firmware) = match Vec::from_iter(publish.topic.split('/'))[..] {
        ["devices", device, stream] => (device, stream, None),
        ["devices", device, stream, firmware] => (device, stream, Some(firmware.into())),
        _ => return Err(Refusal::Invalid("a topic is devices/ID/STREAM".into())),
    };
    let (device, stream, labels) = (device.parse()?, stream.parse()?, Default::default());
    let length = Some(publish.payload.len() as u64 + rest.limit());
    let envelope = Envelope { device, stream, firmware, labels, length };
    gateway.take(envelope, publish.payload.as_slice().chain(rest)).await
}

/// A packet as far as [`HEAD_LIMIT`], and how many of its bytes are still to be read.
async fn next(
    socket: &mut (impl AsyncRead + Unpin),
    version: Version,
) -> io::Result<(Packet, u64)> {
    let (first, mut length) = (socket.read_u8().await?, 0);
    for shift in [0, 7, 14, 21] {
        let byte = socket.read_u8().await?;
        length |= u64::from(byte & 0x7f) << shift;
        match (byte, shift) {
            (..0x80, _) => break,
            (_, 21) => return Err(ErrorKind::InvalidData.into()),
            _ => {}
        }
    }
    let head = length.min(HEAD_LIMIT);
    let mut packet = vec![first, head as u8 | 0x80, (head >> 7) as u8];
    packet.resize(3 + head as usize, 0);
    timeout(SILENCE, socket.read_exact(&mut packet[3..])).await??;
    let mut reader = Reader::default();
    reader.version = version;
    reader.push(&packet);
    let packet = reader.next_packet().map_err(io::Error::other)?.ok_or(ErrorKind::InvalidData)?;
    Ok((packet.message, length - head))
}

/// MQTT 5 §3.4.2.1.
fn reason_code(refusal: &Refusal) -> u8 {
    match refusal {
        Refusal::Unrouted(_) => 0x90,
        Refusal::TooFast(_) | Refusal::Shed(_) => 0x97,
        Refusal::Invalid(_) => 0x99,
        _ => 0x80,
    }
}

#[cfg(test)]
mod tests {
    use grabli_wire::mqtt::PacketId;

    use super::*;

    #[tokio::test]
    async fn a_packet_of_any_length_is_read_no_further_than_its_head() {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = (0..200).map(|_| random.usize(..40_000)).collect::<Vec<_>>();
        for length in lengths.into_iter().chain(4085..4095).chain([0, 122, 123, 3 << 20]) {
            let payload = Vec::from_iter((0..length).map(|_| random.u8(..)));
            let bytes = encode::publish(PacketId(7), "a", &payload, false);
            let mut rest = &bytes[..];
            let Ok((Packet::Publish(head), unread)) = next(&mut rest, Version::V3).await else {
                panic!("a payload of {length} bytes is not read");
            };
            assert!(head.payload.len() < HEAD_LIMIT as usize && unread == rest.len() as u64);
            assert!([&head.payload, rest].concat() == payload);
        }
    }

    #[tokio::test]
    async fn noise_is_an_error_or_a_packet_of_the_length_that_it_declares() {
        let (mut random, mut packets) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5_000 {
            let bytes = Vec::from_iter((0..random.usize(..200)).map(|_| random.u8(..)));
            let mut rest = &bytes[..];
            if next(&mut rest, Version::V5).await.is_ok() && bytes[1] < 0x80 {
                assert_eq!(bytes.len() - rest.len(), 2 + usize::from(bytes[1]));
                packets += 1;
            }
        }
        assert!((100..4_000).contains(&packets), "{packets}");
        let endless = next(&mut tokio::io::repeat(0xff), Version::V3).await;
        assert_eq!(endless.unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
