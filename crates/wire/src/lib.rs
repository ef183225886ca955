//! Observers of HTTP/1 and MQTT. They take bytes split in any way, do no I/O, and keep the
//! original bytes of each message, so that the real server gets exactly what the device sent.

pub mod http;
pub mod mqtt;

/// The largest HTTP body or MQTT packet. nginx is set to the same.
pub const MESSAGE_LIMIT: usize = 8 << 20;

/// A whole message, and the bytes that it came as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Framed<T> {
    pub message: T,
    pub raw: Vec<u8>,
}
