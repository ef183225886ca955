//! One device connection that speaks HTTP.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use grabli_cloud::Order;
use grabli_history::{Answer, Ask, ConnectionNo, Ending, ExchangeNo};
use grabli_scenario::{Effect, Framing, HeaderCase, Point, Server};
use grabli_wire::Framed;
use grabli_wire::http::{Broken, Reader, Reply, Request};

use crate::Error;
use crate::outbox::{Delivery, Item, LATENCY, Outbox, Stop};
use crate::servers::{receive, send};
use crate::world::World;

/// nginx's `keepalive_timeout`, and its `client_header_timeout` and `client_body_timeout`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Http {
    reader: Reader<Request>,
    /// Whether the request that is arriving has had its `100 Continue`.
    continued: bool,
    is_broken: bool,
}

impl Http {
    pub(crate) fn unfinished(&self) -> &[u8] {
        self.reader.unfinished()
    }

    pub(crate) fn timeout(&self) -> Duration {
        if self.unfinished().is_empty() { IDLE_TIMEOUT } else { REQUEST_TIMEOUT }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if !self.is_broken {
            self.reader.push(bytes);
        }
    }

    /// The next whole request, and its bytes.
    pub(crate) fn next(
        &mut self,
        number: ConnectionNo,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<Option<(Ask, Vec<u8>)>, Error> {
        match self.reader.next_request() {
            Ok(Some(Framed { message, raw })) => {
                self.continued = false;
                return Ok(Some((Ask::Http(message), raw)));
            }
            Ok(None) => {
                // The body is held back until it is whole, so nginx cannot be the one to ask for it.
                let asks = self
                    .reader
                    .awaiting_body()
                    .is_some_and(|it| it.headers.lists("expect", "100-continue"));
                if asks && !std::mem::replace(&mut self.continued, true) {
                    outbox.deliver(
                        world.now,
                        b"HTTP/1.1 100 Continue\r\n\r\n",
                        0,
                        Delivery::default(),
                    );
                }
            }
            Err(broken) => self.give_up(broken, number, outbox, world)?,
        }
        Ok(None)
    }

    pub(crate) fn forward(
        &mut self,
        exchange: ExchangeNo,
        raw: &[u8],
        effects: &[Effect],
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        let Some(request) = world.history[exchange].request() else { return Ok(()) };
        let mut delivery = Delivery::under(effects);
        if effects.contains(&Effect::Withhold {}) {
            delivery.stop = Some((Point::Reply, Stop::Silence));
        }
        if let Some(stop) = delivery.stop_before_server() {
            outbox.stop(world.now, stop);
            return Ok(());
        }
        let order =
            effects.iter().find_map(|effect| order(effect, request, outbox.tls.is_some(), world));
        let may_fail = order.is_some()
            || world.servers.is_killed(Server::Backend)
            || !world.settings.backend.routes.is_empty();
        let retry_after = order.as_ref().and_then(|order| order.retry_after);
        let (to_head, can_chunk) = (request.method == "HEAD", request.is_http_1_1);
        world.servers.cloud.expect(world.turn(exchange, order));

        let upstream = match world.balancer.take() {
            Some(upstream) => upstream,
            None => world.servers.dial_balancer()?,
        };
        send(&upstream, raw)?;
        std::thread::sleep(world.servers.slowness);
        let reply = read_reply(&upstream, to_head)?
            .filter(|reply| may_fail || !matches!(reply.status, 502 | 504));
        let mut reply = reply.ok_or_else(|| {
            io::Error::other("nginx failed a request though no fault was in force")
        })?;
        world.read_store()?;

        reply.headers.set("Date", httpdate::fmt_http_date(world.history.setup.calendar(world.now)));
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
        world.balancer = Some(upstream).filter(|_| !reply.closes());
        reshape(&mut reply, framing, effects);

        let record = &mut world.history[exchange];
        let backend = reply.headers.get("x-backend").map(Into::into);
        record.answer = Some(Answer::Http { status: reply.status, retry_after, backend });
        (record.forwarded, record.withheld) = (true, delivery.endangers_answer());
        let head = reply.head();
        if outbox.deliver(world.now, &[&head[..], &reply.body].concat(), head.len(), delivery) {
            outbox.push(world.now, Item::Answered(exchange));
        }
        match delivery.stop {
            Some((_, stop)) => outbox.stop(world.now, stop),
            None if reply.closes() && framing != Some(Framing::HeldOpen) => {
                outbox.close(world.now, Ending::Server)
            }
            None => {}
        }
        Ok(())
    }

    /// What is not HTTP goes to nginx as it is, which has the last word.
    fn give_up(
        &mut self,
        broken: Broken,
        number: ConnectionNo,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        let reader = std::mem::take(&mut self.reader);
        self.is_broken = true;
        world.note_garbage(number, &broken, reader.unfinished());
        if !matches!(broken, Broken::Syntax(_)) {
            world.flood(format!("a request is endless: {broken}"));
        } else if !outbox.is_shut {
            let upstream = world.servers.dial_balancer()?;
            send(&upstream, reader.unfinished())?;
            let _ = upstream.shutdown(Shutdown::Write);
            let mut said = Vec::new();
            while receive(&upstream, |bytes| said.extend_from_slice(bytes))? {}
            outbox.deliver(world.now, &said, 0, Delivery::default());
        }
        outbox.close(world.now + LATENCY, Ending::Server);
        Ok(())
    }
}

/// None if the server closes instead.
pub(crate) fn read_reply(upstream: &UnixStream, to_head: bool) -> io::Result<Option<Reply>> {
    let (mut reader, mut is_open) = (Reader::<Reply>::default(), true);
    loop {
        match reader.next_reply(to_head, !is_open).map_err(io::Error::other)? {
            Some(reply) if reply.status == 100 => {}
            None if is_open => is_open = receive(upstream, |bytes| reader.push(bytes))?,
            reply => return Ok(reply),
        }
    }
}

fn order(effect: &Effect, request: &Request, is_tls: bool, world: &World<'_>) -> Option<Order> {
    match *effect {
        Effect::Down {} => Some(Order { status: 502, ..Order::default() }),
        Effect::Reply { status, retry_after, as_date, elsewhere, .. } => {
            let host = if elsewhere {
                Some(&*world.history.setup.elsewhere)
            } else {
                request.headers.get("host")
            };
            let origin = host.map(|host| format!("http{}://{host}", if is_tls { "s" } else { "" }));
            let location =
                (300..400).contains(&status.0).then(|| origin.unwrap_or_default() + request.path());
            Some(Order {
                status: status.0,
                retry_after: retry_after.map(|span| span.0),
                as_date,
                location,
            })
        }
        _ => None,
    }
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
