//! The calendar, which certificates need, from SNTP (RFC 4330).

use core::time::Duration;

use grabli_device::Instant;
use rustls_pki_types::UnixTime;

pub(crate) const SERVER: &str = "pool.ntp.org";
pub(crate) const PORT: u16 = 123;

const LENGTH: usize = 48;
const SECONDS_FROM_1900_TO_1970: u32 = 2_208_988_800;

/// The date at one moment of the device's own clock.
#[derive(Clone, Copy)]
pub(crate) struct Calendar {
    at: Instant,
    since_1970: Duration,
}

impl Calendar {
    /// `None` unless `reply` answers `request`, and comes from a server that knows the time.
    pub(crate) fn from_reply(request: &[u8; LENGTH], reply: &[u8], at: Instant) -> Option<Self> {
        let reply: &[u8; LENGTH] = reply.first_chunk()?;
        let (leap, mode, stratum) = (reply[0] >> 6, reply[0] & 7, reply[1]);
        let is_sound = leap != 3 && mode == 4 && (1..16).contains(&stratum);
        // Wrapping carries this over the end of NTP's era in 2036.
        let seconds = u32::from_be_bytes(reply.as_chunks().0[10]);
        let seconds = seconds.wrapping_sub(SECONDS_FROM_1900_TO_1970);
        (is_sound && reply[24..32] == request[40..])
            .then_some(Self { at, since_1970: Duration::from_secs(seconds.into()) })
    }

    pub(crate) fn date(self, now: Instant) -> UnixTime {
        UnixTime::since_unix_epoch(self.since_1970 + now.since(self.at))
    }
}

/// The server echoes the transmit time, which tells its answer from an older one.
pub(crate) fn request(now: Instant) -> [u8; LENGTH] {
    const VERSION_4_CLIENT: u8 = (4 << 3) | 3;
    let mut request = [0; LENGTH];
    request[0] = VERSION_4_CLIENT;
    request[40..].copy_from_slice(&(now.as_millis() + 1).to_be_bytes());
    request
}
