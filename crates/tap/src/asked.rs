//! From nginx's reply to the bytes that the device gets.

use std::io;
use std::time::Duration;

use grabli_history::{Answer, DeviceTime, Ending, ExchangeNo};
use grabli_scenario::{Effect, Framing, HeaderCase};
use grabli_wire::http::Reply;

use crate::http::delivery_under;
use crate::outbox::{Item, Outbox};
use crate::world::World;

/// A request that nginx has, and what is to become of its reply.
pub(crate) struct Asked {
    pub exchange: ExchangeNo,
    /// When the server answers it.
    pub at: DeviceTime,
    /// Whether a fault or the profile may ask for a 502 or a 504.
    pub may_fail: bool,
    pub effects: Vec<Effect>,
    pub retry_after: Option<Duration>,
    pub to_head: bool,
    pub can_chunk: bool,
    /// When nginx would give up on it.
    pub proxy_deadline: Option<DeviceTime>,
}

impl Asked {
    /// A failure that nothing asked for is the testbed's, and must not reach the device.
    pub(crate) fn unless_unprovoked(&self, reply: Option<Reply>) -> io::Result<Reply> {
        reply.filter(|it| self.may_fail || !matches!(it.status, 502 | 504)).ok_or_else(unprovoked)
    }

    /// False if not all of the reply goes out.
    pub(crate) fn answer(
        self,
        mut reply: Reply,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> bool {
        let Self { exchange, at, ref effects, retry_after, to_head, can_chunk, .. } = self;
        let delivery = delivery_under(effects);
        reply.headers.set("Date", httpdate::fmt_http_date(world.history.setup.calendar(at)));
        let needs_body = world.settings.backend.reply.body.is_some()
            || world.settings.backend.reply.status.is_some();
        let framing = effects.iter().find_map(|effect| match *effect {
            Effect::Reshape { framing: Some(Framing::Chunked), .. } if !can_chunk => None,
            Effect::Reshape { framing: Some(Framing::NoBody), .. }
                if needs_body || reply.status >= 300 =>
            {
                None
            }
            Effect::Reshape { framing, .. } if !to_head && reply.status != 204 => framing,
            _ => None,
        });
        reshape(&mut reply, framing, effects);

        let record = &mut world.history[exchange];
        let backend = reply.headers.get("x-backend").map(Into::into);
        record.answer = Some(Answer::Http { status: reply.status, retry_after, backend });
        (record.forwarded, record.withheld) = (true, delivery.endangers_answer());
        let head = reply.head();
        let text = [&head[..], &reply.body].concat();
        let is_whole = outbox.deliver(at, &text, head.len(), delivery) && !outbox.is_shut;
        if is_whole {
            outbox.push(at, Item::Answered(exchange));
        }
        match delivery.stop {
            Some((_, stop)) => outbox.stop(at, stop),
            None if reply.closes() && framing != Some(Framing::HeldOpen) => {
                outbox.close(at, Ending::Server)
            }
            None => {}
        }
        is_whole
    }
}

pub(crate) fn unprovoked() -> io::Error {
    io::Error::other("nginx failed a request though no fault was in force")
}

fn reshape(reply: &mut Reply, framing: Option<Framing>, effects: &[Effect]) {
    // hyper lowers the case of names. A backend seldom does, and that is a fault of its own.
    for (name, _) in
        reply.headers.0.iter_mut().filter(|(name, _)| name.starts_with(char::is_lowercase))
    {
        let words = name.split_inclusive('-').map(|word| word[..1].to_uppercase() + &word[1..]);
        *name = words.collect();
    }
    for effect in effects.iter().filter(|_| !reply.body.is_empty()).collect::<Vec<_>>() {
        match effect {
            Effect::Corrupt {} => {
                let middle = reply.body.len() / 2;
                reply.body[middle] ^= 0x20;
            }
            Effect::Reshape { padding: Some(spaces), .. } => {
                reply.body.resize(reply.body.len() + spaces.0 as usize, b' ');
                reply.headers.set("Content-Length", reply.body.len().to_string());
            }
            _ => {}
        }
    }
    if framing.is_some_and(|framing| framing != Framing::HeldOpen) {
        reply.headers.remove("content-length");
    }
    match framing {
        Some(Framing::Chunked) => {
            reply.headers.set("Transfer-Encoding", "chunked");
            let chunks = reply.body.chunks(reply.body.len().div_ceil(2).max(1)).chain([&[][..]]);
            reply.body = chunks
                .flat_map(|it| [format!("{:x}\r\n", it.len()).as_bytes(), it, b"\r\n"].concat())
                .collect();
        }
        Some(Framing::UntilClose) => reply.headers.set("Connection", "close"),
        Some(Framing::NoBody) => {
            reply.headers.remove("content-type");
            (reply.status, reply.reason, reply.body) = (204, "No Content".into(), Vec::new());
        }
        Some(Framing::HeldOpen) | None => {}
    }
    for (name, _) in &mut reply.headers.0 {
        for effect in effects {
            match effect {
                Effect::Reshape { header_case: Some(HeaderCase::Lower), .. } => {
                    name.make_ascii_lowercase()
                }
                Effect::Reshape { header_case: Some(HeaderCase::Upper), .. } => {
                    name.make_ascii_uppercase()
                }
                _ => {}
            }
        }
    }
}
