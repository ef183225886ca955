//! The cloud's own connection to the broker.

use std::collections::HashSet;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use grabli_wire::mqtt::{Packet, PacketId, Publish, Reader, encode};

pub struct Subscriber {
    socket: UnixStream,
    reader: Reader,
    filters: HashSet<String>,
}

impl Subscriber {
    /// Returns once it is subscribed to everything.
    pub fn connect(mut socket: UnixStream) -> io::Result<Self> {
        socket.write_all(
            &[encode::connect("grabli-cloud"), encode::subscribe(PacketId(1), "#")].concat(),
        )?;
        let mut subscriber = Self { socket, reader: Reader::default(), filters: HashSet::new() };
        subscriber.drain()?;
        Ok(subscriber)
    }

    /// `#` leaves out topics that start with `$` (MQTT 3.1.1 §4.7.2), such as AWS's.
    pub fn cover(&mut self, topic: &str) -> io::Result<()> {
        let is_plain = |root: &&str| {
            root.starts_with('$')
                && !["$SYS", "$share"].contains(root)
                && !root.contains(['+', '#'])
        };
        let Some(root) = topic.split('/').next().filter(is_plain) else { return Ok(()) };
        if self.filters.insert(root.into()) {
            self.socket.write_all(&encode::subscribe(PacketId(1), &format!("{root}/#")))?;
            self.drain()?;
        }
        Ok(())
    }

    /// Returns once the broker has handed the message on.
    pub fn publish(&mut self, topic: &str, payload: &[u8], retain: bool) -> io::Result<()> {
        self.socket.write_all(&encode::publish(PacketId(1), topic, payload, retain))?;
        self.drain().map(drop)
    }

    /// All that the broker has taken so far. It answers in order, so PINGRESP marks the end.
    pub fn drain(&mut self) -> io::Result<Vec<Publish>> {
        self.socket.write_all(&encode::PINGREQ)?;
        let (mut published, mut buffer) = (Vec::new(), [0; 16 << 10]);
        loop {
            match self.reader.next_packet().map_err(io::Error::other)?.map(|it| it.message) {
                Some(Packet::PingResp) => return Ok(published),
                Some(Packet::Publish(publish)) => published.push(publish),
                Some(_) => {}
                None => match self.socket.read(&mut buffer)? {
                    0 => return Err(ErrorKind::UnexpectedEof.into()),
                    length => self.reader.push(&buffer[..length]),
                },
            }
        }
    }
}
