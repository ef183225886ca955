//! The testbed's own devices, which send straight to the gateway: one connection an attempt.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use grabli_gateway::Addresses;
use grabli_history::{Conduct, Heard, Sent};
use grabli_scenario::Transport;
use grabli_wire::mqtt::{self, Packet, PacketId, encode};

use super::client::{Client, receive};

/// What a message needs beside its row in the history.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// No other message of the run has it.
    pub number: usize,
    pub bytes: usize,
    pub over: Transport,
    pub tries: usize,
}

pub(super) struct Answer {
    pub heard: Heard,
    /// None if the message is not to be sent again.
    pub again_in: Option<Duration>,
}

impl Plan {
    /// The padding never repeats, so a piece that is lost or out of place shows.
    pub(super) fn body(&self, conduct: Conduct) -> Vec<u8> {
        let value = if conduct == Conduct::SendsInvalid { "nan" } else { "21.5" };
        let mut body = format!(r#"{{"n":{},"temp":{value},"log":""#, self.number).into_bytes();
        let mut random = fastrand::Rng::with_seed(self.number as u64);
        let length = self.bytes.saturating_sub(2).max(body.len());
        body.resize_with(length, || b'a' + (random.u8(..) & 15));
        body.extend(b"\"}");
        body
    }

    /// Returns when the gateway answers or hangs up.
    pub(super) fn send(&self, sent: &Sent, body: &[u8], to: Addresses) -> Answer {
        let Sent { device, stream, .. } = sent;
        let answer = match self.over {
            Transport::Rest => {
                let post = |mut client: Client| client.post(device, &stream.to_string(), body);
                Client::connect(to.rest).and_then(post).map(|reply| {
                    let wait = reply.headers.get("retry-after").and_then(|it| it.parse().ok());
                    let again_in = wait.map(Duration::from_secs);
                    Answer { heard: Heard::Status(reply.status), again_in }
                })
            }
            Transport::Mqtt => {
                publish(to.mqtt, device, &format!("devices/{device}/{stream}"), body)
            }
        };
        answer.unwrap_or(Answer { heard: Heard::Closed, again_in: Some(Duration::from_secs(1)) })
    }
}

fn publish(to: SocketAddr, device: &str, topic: &str, body: &[u8]) -> io::Result<Answer> {
    let mut socket = TcpStream::connect(to)?;
    socket.write_all(
        &[encode::connect(device), encode::publish(PacketId(1), topic, body, false)].concat(),
    )?;
    let mut reader = mqtt::Reader::default();
    loop {
        match reader.next_packet().map_err(io::Error::other)?.map(|it| it.message) {
            Some(Packet::PubAck(_)) => return Ok(Answer { heard: Heard::PubAck, again_in: None }),
            Some(_) => {}
            None => reader.push(&receive(&socket)?),
        }
    }
}
