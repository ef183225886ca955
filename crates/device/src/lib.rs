//! The reference device: takes readings on a fixed grid and delivers them over HTTP or MQTT.
//!
//! It allocates nothing, does no I/O and reads no clock. A shell tells it what happened through
//! the `handle_*` methods of [`Device`], and asks what to do through the `poll*` methods. It is
//! correct by default; every deliberate mistake is behind a [`Defect`].
//!
//! ```
//! use grabli_device::{Config, Device, Event, Instant, Options};
//!
//! let options = Options::parse(["interval=30s", "temp=-1234"]).unwrap();
//! let config = Config::new(options, "unit-1", "boiler", "api.example.com").unwrap();
//! let now = Instant::ZERO;
//! let mut device = Device::<16>::new(config, now);
//!
//! while let Some(event) = device.poll(now) {
//!     match event {
//!         Event::Note(note) => println!("{note}"),
//!         Event::Connect { .. } => device.handle_connected(now),
//!         Event::Save(_) => {} // This example has no flash.
//!         _ => unreachable!("nothing has been received yet"),
//!     }
//! }
//! let mut request = [0; 512];
//! let length = device.poll_transmit(&mut request);
//! assert!(request[..length].ends_with(br#"{"device":"boiler","temp":-12.34,"uptime":0}"#));
//!
//! device.handle_received(now, b"HTTP/1.1 204 No Content\r\n\r\n");
//! assert_eq!(device.poll(now), Some(Event::Close));
//! assert_eq!(device.poll_timeout(), Instant::from_millis(30_000));
//! ```

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

mod backoff;
mod command;
mod config;
mod defect;
mod device;
mod field;
mod http;
mod json;
mod mqtt;
mod note;
mod options;
mod outbox;
mod random;
mod saved;
mod sensor;
mod time;
#[cfg(feature = "tls")]
mod trust;
mod wire;

pub use command::Command;
pub use config::{Config, ConfigError};
pub use defect::{Defect, Defects};
pub use device::{Device, Event};
pub use http::Origin;
pub use note::{Failure, Note};
pub use options::{
    Auth, Commands, Method, MqttVersion, OptionError, Options, Qos, Temp, Transport,
};
pub use saved::Saved;
pub use time::Instant;
#[cfg(feature = "tls")]
pub use trust::{Distrust, Trust};

/// How many readings the host program and the firmware hold: 8.5 hours at one a minute.
pub const STANDARD_QUEUE: usize = 512;

/// The longest TLS record that a shell with [`Defect::SmallTlsBuffer`] can read.
pub const SMALL_TLS_BUFFER: usize = 2_048;
