//! One device connection that speaks HTTP.

use std::net::Shutdown;
use std::time::Duration;

use grabli_cloud::{Order, Settings};
use grabli_history::{Ask, ConnectionNo, DeviceTime, Ending, ExchangeNo, Purpose};
use grabli_hub::Ticket;
use grabli_scenario::{Effect, Point, Server};
use grabli_wire::Framed;
use grabli_wire::http::{Broken, Reader, Request};

use crate::Error;
use crate::asked::{Asked, unprovoked};
use crate::balancer::{Heard, await_reply, read_reply};
use crate::hub::Parked;
use crate::outbox::{Delivery, LATENCY, Outbox, Stop};
use crate::rules::Subject;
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
    parked: Option<(Parked, Asked)>,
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
        if let Some(stop) = delivery_under(effects).stop_before_server() {
            outbox.stop(world.now, stop);
            return Ok(());
        }
        let mut order =
            effects.iter().find_map(|effect| order(effect, request, outbox.tls.is_some(), world));
        let may_fail = order.is_some()
            || world.servers.is_killed(Server::Backend)
            || !world.settings.backend.routes.is_empty();
        let retry_after = order.as_ref().and_then(|order| order.retry_after);
        let (to_head, can_chunk) = (request.method == "HEAD", request.is_http_1_1);
        let record = &world.history[exchange];
        let own_ok = Settings::ok_for(request.path()).filter(|_| record.purpose == Purpose::Ok);
        match own_ok.map(str::to_owned) {
            _ if order.is_some() => {}
            Some(id) => {
                order = (!world.note_ok(&id)).then(|| Order { status: 204, ..Order::default() })
            }
            None => world.confirm(world.ok_in(record.connection, &record.ask))?,
        }
        let proxy_deadline = effects.iter().find_map(|effect| match effect {
            Effect::TimeOut { idle } => Some(world.now + idle.0),
            _ => None,
        });
        let (at, effects, turn) = (world.now, effects.to_vec(), world.turn(exchange, order));
        let asked = Asked {
            exchange,
            at,
            may_fail,
            effects,
            retry_after,
            to_head,
            can_chunk,
            proxy_deadline,
        };
        world.servers.make_room(raw.len())?;
        if let Some(crowd) = &mut world.crowd
            && world.history[exchange].purpose != Purpose::Poll
            && !world.servers.minds_order()
        {
            return crowd.send(raw, asked, turn, world.servers);
        }

        world.servers.cloud.expect(turn);
        let upstream = world.upstreams.send(raw, world.servers)?;
        std::thread::sleep(world.servers.slowness);
        match await_reply(&upstream, to_head, world.servers.cloud.hub())? {
            Heard::Held(ticket) => {
                world.history[exchange].forwarded = true;
                self.parked = Some((Parked::new(ticket, upstream, world), asked));
            }
            Heard::Reply(reply) => {
                let reply = asked.unless_unprovoked(reply)?;
                world.upstreams.keep(upstream, &reply);
                world.read_store()?;
                asked.answer(reply, outbox, world);
            }
        }
        Ok(())
    }

    pub(crate) fn parked(&self) -> Option<Ticket> {
        self.parked.as_ref().map(|(parked, _)| parked.ticket)
    }

    pub(crate) fn proxy_deadline(&self) -> Option<DeviceTime> {
        self.parked.as_ref()?.1.proxy_deadline
    }

    pub(crate) fn hang_up(&mut self) {
        self.parked = None;
    }

    /// The reply to the parked request is on its way through nginx.
    pub(crate) fn resume(
        &mut self,
        command: Option<&grabli_hub::Delivery>,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        let Some((parked, mut asked)) = self.parked.take() else { return Ok(()) };
        let reply = read_reply(&parked.upstream, asked.to_head)?.ok_or_else(unprovoked)?;
        if let Some((fault, effect)) = command.and_then(|_| world.bite(Subject::Command)) {
            world.history[asked.exchange].bitten_by = Some(fault);
            asked.effects.push(effect);
        }
        world.read_store()?;
        let is_whole = Asked { at: world.now, ..asked }.answer(reply, outbox, world);
        command.inspect(|command| world.note_handover(command, is_whole, None));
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

pub(crate) fn delivery_under(effects: &[Effect]) -> Delivery {
    let mut delivery = Delivery::under(effects);
    if effects.contains(&Effect::Withhold {}) {
        delivery.stop = Some((Point::Reply, Stop::Silence));
    }
    delivery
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
