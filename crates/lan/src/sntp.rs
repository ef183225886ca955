//! An SNTP server (RFC 4330).

use std::time::SystemTime;

pub(crate) const PORT: u16 = 123;

const MESSAGE_LENGTH: usize = 48;
const SECONDS_FROM_1900_TO_1970: u64 = 2_208_988_800;

const VERSION: u8 = 0b0011_1000;
const MODE: u8 = 0b0000_0111;
const MODE_SYMMETRIC_ACTIVE: u8 = 1;
const MODE_SYMMETRIC_PASSIVE: u8 = 2;
const MODE_CLIENT: u8 = 3;
const MODE_SERVER: u8 = 4;
const STRATUM_PRIMARY: u8 = 1;
/// A microsecond, as a power of two.
const PRECISION: i8 = -20;

/// The reply of RFC 4330 section 6.
pub(crate) fn answer(request: &[u8], now: SystemTime) -> Option<Vec<u8>> {
    let request = request.first_chunk::<MESSAGE_LENGTH>()?;
    let mode = match request[0] & MODE {
        MODE_CLIENT => MODE_SERVER,
        MODE_SYMMETRIC_ACTIVE => MODE_SYMMETRIC_PASSIVE,
        _ => return None,
    };
    let (poll_interval, sent_by_client) = (request[2], &request[40..]);
    let now = timestamp(now)?;

    let mut reply =
        vec![request[0] & VERSION | mode, STRATUM_PRIMARY, poll_interval, PRECISION as u8];
    reply.extend([0; 8]); // Root delay and dispersion
    reply.extend(b"LOCL");
    let reference_originate_receive_transmit = [&now[..], sent_by_client, &now, &now];
    reply.extend(reference_originate_receive_transmit.concat());
    Some(reply)
}

/// Seconds since 1900 in 32.32 fixed point. They wrap in 2036, as section 3 intends.
fn timestamp(time: SystemTime) -> Option<[u8; 8]> {
    let unix = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let fraction = (u64::from(unix.subsec_nanos()) << 32) / 1_000_000_000;
    Some(((unix.as_secs() + SECONDS_FROM_1900_TO_1970) << 32 | fraction).to_be_bytes())
}
