//! A crowd of waiting subscribers and one event for them all: through nginx and the hub, and
//! through Mosquitto.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use grabli::Error;
use grabli_cloud::Cloud;
use grabli_hub::PREFIX;
use grabli_lab::Lab;
use grabli_lab::Service::{B1, B2, Lb, Mosquitto};
use grabli_wire::http::{self, Reply};
use grabli_wire::mqtt::{self, Packet, PacketId, encode};
use nix::sys::socket::{getsockopt, sockopt};

use crate::measure::Memory;

const SUBSCRIBERS: usize = 10_000;
/// Connections that are opened before the hub is asked to catch up. nginx's backlog is 511.
const BATCH: usize = 200;
const GUARD: Duration = Duration::from_secs(60);
/// Makes this program the cloud, so that the memory that is measured is the cloud's alone.
const CLOUD_SOCKET: &str = "GRABLI_BENCH_CLOUD";

struct Figures {
    kilobytes_each: Option<f64>,
    all_reached: Duration,
    /// For one subscriber, both ways.
    bytes: usize,
}

pub(crate) fn subscribers(lab: &Lab) -> Result<(), Error> {
    grabli_tap::allow_many_connections()?;
    let rows = [("nginx and the hub", over_http(lab)?), ("Mosquitto, QoS 1", over_mqtt(lab)?)];
    println!(
        "| {SUBSCRIBERS} subscribers | Memory for each | One event reaches all in | Bytes for a command and its OK |"
    );
    println!("|---|---|---|---|");
    for (name, Figures { kilobytes_each, all_reached, bytes }) in rows {
        let memory = kilobytes_each.map_or("not visible".into(), |it| format!("{it:.1} KB"));
        println!("| {name} | {memory} | {:.2} s | {bytes} |", all_reached.as_secs_f64());
    }
    Ok(())
}

/// If this process is the cloud: for each line on its input, says how many requests the hub holds.
pub(crate) fn serve_as_cloud() -> Option<Result<u8, Error>> {
    let socket = env::var_os(CLOUD_SOCKET)?;
    let serve = || {
        let cloud = Cloud::start(Path::new(&socket)).map_err(io::Error::other)?;
        for _ in io::stdin().lines() {
            println!("{}", cloud.hub().centre.with(|hub, _| hub.held()));
        }
        Ok(0)
    };
    Some(serve())
}

fn over_http(lab: &Lab) -> Result<Figures, Error> {
    let mut stack = lab.stack()?;
    let mut cloud = Command::new(env::current_exe()?)
        .env(CLOUD_SOCKET, stack.dir().join("cloud.sock"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    await_held(&mut cloud, 0)?;
    stack.start(&[Lb, B1, B2], &[])?;
    let lb = stack.socket(Lb)?;
    let send = |method: &str, path: &str, body: &str| {
        let length =
            if method == "GET" { "" } else { &format!("Content-Length: {}\r\n", body.len()) };
        let request =
            format!("{method} {PREFIX}/{path} HTTP/1.1\r\nHost: api\r\n{length}\r\n{body}");
        dial(&lb, request.as_bytes()).map(|socket| (socket, request.len()))
    };

    let ids = Vec::from_iter((0..SUBSCRIBERS).map(|number| format!("bikes/{number}")));
    let group = serde_json::json!({ "members": ids }).to_string();
    reply(&send("PUT", "groups/fleet", &group)?.0, 204)?;
    let (before, mut polls) = (Memory::Now.of(cloud.id()), Vec::new());
    for batch in ids.chunks(BATCH) {
        for id in batch {
            polls.push(send("GET", &format!("events/{id}"), "")?);
        }
        await_held(&mut cloud, polls.len())?;
    }
    let kilobytes_each = growth(before, Memory::Now.of(cloud.id()));

    let started = Instant::now();
    let _publisher = send("POST", "events", r#"{"group":"fleet","type":"unlock"}"#)?;
    let replies: Vec<_> =
        polls.iter().map(|(poll, _)| reply(poll, 200)).collect::<Result<_, _>>()?;
    let all_reached = started.elapsed();

    let last = SUBSCRIBERS - 1;
    let (ok, asked) = send("POST", &format!("deliveries/d{SUBSCRIBERS}/ok"), "")?;
    let size = |reply: &Reply| reply.head().len() + reply.body.len();
    let bytes = polls[last].1 + size(&replies[last]) + asked + size(&reply(&ok, 204)?);
    drop(cloud.stdin.take());
    cloud.wait()?;
    Ok(Figures { kilobytes_each, all_reached, bytes })
}

fn over_mqtt(lab: &Lab) -> Result<Figures, Error> {
    let mut stack = lab.stack()?;
    stack.start(&[Mosquitto], &[])?;
    let broker = stack.socket(Mosquitto)?;
    let mut publisher = dial(&broker, &encode::connect("publisher"))?;
    packet(&publisher, |it| matches!(it, Packet::ConnAck { code: 0, .. }))?;
    let pid =
        getsockopt(&publisher, sockopt::PeerCredentials).map_err(io::Error::from)?.pid() as u32;

    let mut subscribe = encode::subscribe(PacketId(1), "bikes/all");
    // Its last byte is the QoS.
    subscribe.last_mut().into_iter().for_each(|qos| *qos = 1);
    let (before, mut clients) = (Memory::Now.of(pid), Vec::new());
    for number in 0..SUBSCRIBERS {
        let hello = [encode::connect(&format!("bike-{number}")), subscribe.clone()].concat();
        clients.push(dial(&broker, &hello)?);
        packet(&clients[number], |it| matches!(it, Packet::SubAck(_)))?;
    }
    let kilobytes_each = growth(before, Memory::Now.of(pid));

    let started = Instant::now();
    let command = br#"{"id":"d10000","action":"unlock"}"#;
    publisher.write_all(&encode::publish(PacketId(1), "bikes/all", command, false))?;
    let mut size = 0;
    for client in &clients {
        size = packet(client, |it| matches!(it, Packet::Publish(_)))?;
    }
    /// MQTT 3.1.1 §3.4.
    const PUBACK: usize = 4;
    Ok(Figures { kilobytes_each, all_reached: started.elapsed(), bytes: size + PUBACK })
}

fn dial(socket: &Path, first: &[u8]) -> io::Result<UnixStream> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(GUARD))?;
    stream.write_all(first).map(|()| stream)
}

fn receive(mut socket: &UnixStream, push: impl FnOnce(&[u8])) -> io::Result<()> {
    let mut buffer = [0; 1024];
    match socket.read(&mut buffer)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        length => {
            push(&buffer[..length]);
            Ok(())
        }
    }
}

fn reply(socket: &UnixStream, status: u16) -> io::Result<Reply> {
    let mut reader = http::Reader::<Reply>::default();
    loop {
        match reader.next_reply(false, false).map_err(io::Error::other)? {
            Some(reply) if reply.status == status => return Ok(reply),
            Some(reply) => {
                return Err(io::Error::other(format!("nginx answered {}", reply.status)));
            }
            None => receive(socket, |bytes| reader.push(bytes))?,
        }
    }
}

/// Reads up to the packet that is wanted, and gives its size.
fn packet(socket: &UnixStream, is_wanted: impl Fn(&Packet) -> bool) -> io::Result<usize> {
    let mut reader = mqtt::Reader::default();
    loop {
        match reader.next_packet().map_err(io::Error::other)? {
            Some(framed) if is_wanted(&framed.message) => return Ok(framed.raw.len()),
            Some(_) => {}
            None => receive(socket, |bytes| reader.push(bytes))?,
        }
    }
}

fn await_held(cloud: &mut Child, wanted: usize) -> io::Result<()> {
    let (Some(input), Some(output)) = (&mut cloud.stdin, &mut cloud.stdout) else { return Ok(()) };
    let (started, mut lines) = (Instant::now(), BufReader::new(output).lines());
    loop {
        writeln!(input)?;
        let held = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        if held == wanted.to_string() {
            return Ok(());
        } else if started.elapsed() > GUARD {
            let advice = "are containers allowed 21,000 open files?";
            return Err(io::Error::other(format!("the hub holds {held} of {wanted}; {advice}")));
        }
    }
}

/// In KB for each subscriber.
fn growth(before: io::Result<f64>, after: io::Result<f64>) -> Option<f64> {
    Some((after.ok()? - before.ok()?) / 1e3 / SUBSCRIBERS as f64)
}
