//! The gateway's own process in front of Kafka and S3: its rate beside a bare producer's, its
//! memory under backlogs, and how long an alarm takes while bulk data is shed.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use futures_util::future::try_join_all;
use grabli::{Client, Error};
use grabli_e2e::{GatewayProcess, Pipeline};
use grabli_gateway::{Message, Server};
use grabli_lab::Lab;
use grabli_wire::http::Reply;
use prost::Message as _;
use rskafka::client::ClientBuilder;
use rskafka::client::partition::{Compression, UnknownTopicHandling};
use rskafka::record::Record;

use crate::measure::{Memory, median};

const DEVICES: usize = 250;
const READINGS: usize = 1_000_000;
const SMALL_BATCH: usize = 100;
const LARGE_BATCH: usize = 500;
/// As much as fits into Kafka's usual limit.
const WRITE_BYTES: usize = 900_000;
const ROUNDS: usize = 5;
const BACKLOG_BYTES: usize = 5_000_000;
const ALARMS: usize = 1000;
const ALARM_GAP: Duration = Duration::from_millis(5);
/// A few connections stand for a whole fleet.
const NO_DEVICE_LIMIT: &str = "device_per_second: 1000000";

/// How long it takes to write so many copies of a batch.
type Way = fn(&Pipeline, &GatewayProcess, &str, usize) -> Result<Duration, Error>;

pub(crate) fn run(lab: &Lab) -> Result<(), Error> {
    let mut pipeline = Pipeline::new(lab)?;
    println!(
        "| Readings in a batch | Batches a second: through the gateway | from a bare producer | Ratio |"
    );
    println!("|---|---|---|---|");
    let most = rate(&mut pipeline, SMALL_BATCH)?;
    rate(&mut pipeline, LARGE_BATCH)?;
    memory(&mut pipeline)?;
    alarms(&mut pipeline, most)
}

/// Gives the gateway's batches a second.
fn rate(pipeline: &mut Pipeline, size: usize) -> Result<f64, Error> {
    let (batch, count) = (readings(size), READINGS / size);
    let ways: [Way; 2] = [through_the_gateway, bare_producer];
    let mut times = [(); 2].map(|()| Vec::new());
    for round in 0..ROUNDS {
        for (way, times) in ways.iter().zip(&mut times) {
            let gateway = fresh_gateway(pipeline, NO_DEVICE_LIMIT)?;
            times.push(way(pipeline, &gateway, &batch, count)?);
            if round == 0 {
                expect_in_log(pipeline, "batches", &batch, count)?;
            }
        }
    }
    let [through, bare] = times.map(|times| count as f64 / median(times).as_secs_f64());
    let (bytes, ratio) = (batch.len(), through / bare);
    println!("| {size}, in {bytes} bytes | {through:.0} | {bare:.0} | {ratio:.2} |");
    Ok(through)
}

/// Each device awaits its answer before its next batch. One thread serves them in turn, to leave
/// the CPU to what is measured.
fn through_the_gateway(
    _: &Pipeline,
    gateway: &GatewayProcess,
    batch: &str,
    count: usize,
) -> Result<Duration, Error> {
    let mut devices = Vec::new();
    for number in 0..DEVICES {
        let line = format!("POST /v1/devices/car-{number}/streams/batches");
        devices.push((
            Client::connect(gateway.at.rest)?,
            Client::request(&line, "", batch.as_bytes()),
        ));
    }
    let started = Instant::now();
    for turn in 0..count + DEVICES {
        let (client, request) = &mut devices[turn % DEVICES];
        if turn >= DEVICES {
            stored(client.reply()?)?;
        }
        if turn < count {
            client.send(request)?;
        }
    }
    Ok(started.elapsed())
}

/// The gateway's own Kafka client on the same port, with full writes to all partitions at once.
fn bare_producer(
    pipeline: &Pipeline,
    _: &GatewayProcess,
    batch: &str,
    count: usize,
) -> Result<Duration, Error> {
    let (kafka, value) = (&pipeline.settings.kafka, Some(encoded(batch)));
    let record =
        Record { key: None, value, headers: Default::default(), timestamp: Default::default() };
    let partitions = usize::from(kafka.partitions.get());
    let produce = async {
        let client = ClientBuilder::new(kafka.brokers.clone()).build().await?;
        let open = |at| client.partition_client("batches", at as i32, UnknownTopicHandling::Error);
        let (clients, started) = (try_join_all((0..partitions).map(open)).await?, Instant::now());
        let shares = vec![&record; count / partitions];
        try_join_all(clients.iter().map(async |client| {
            for write in shares.chunks(WRITE_BYTES / record.approximate_size()) {
                let records = write.iter().copied().cloned().collect();
                client.produce(records, Compression::NoCompression).await?;
            }
            Ok::<_, rskafka::client::error::Error>(())
        }))
        .await?;
        Ok::<_, grabli_gateway::Error>(started.elapsed())
    };
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(produce)?)
}

fn encoded(batch: &str) -> Vec<u8> {
    Message { device_id: "car".into(), reference: None, body: Some(batch.into()) }.encode_to_vec()
}

fn memory(pipeline: &mut Pipeline) -> Result<(), Error> {
    pipeline.start(Server::Bucket)?;
    let backlog = readings(BACKLOG_BYTES / readings(1).len());
    println!(
        "\n| Backlogs of 5 MB at once | The gateway's peak memory | Against what they hold | All stored in |"
    );
    println!("|---|---|---|---|");
    for count in [1, 10, 100] {
        let gateway = fresh_gateway(pipeline, "")?;
        let time = crowd(&gateway, count, |client, device| {
            stored(client.post(device, "batches", backlog.as_bytes())?)
        })?;
        let peak = Memory::Peak.of(gateway.id())?;
        expect_in_log(pipeline, "batches", &backlog, count)?;
        let (share, time) = (100.0 * peak / (count * backlog.len()) as f64, time.as_secs_f64());
        println!("| {count} | {:.1} MB | {share:.0}% | {time:.1} s |", peak / 1e6);
    }
    Ok(())
}

fn alarms(pipeline: &mut Pipeline, most: f64) -> Result<(), Error> {
    let batch = readings(SMALL_BATCH);
    println!(
        "\n| Bulk data is limited by | Batches a second: stored | shed | An alarm's p99: idle | saturated | Ratio |"
    );
    println!("|---|---|---|---|---|---|");
    let share = format!("log_per_second: {:.0}", most / 4.0);
    for (name, limit) in [("A quarter of the rate above", &*share), ("The broker and the CPU", "")]
    {
        let limits = format!("{NO_DEVICE_LIMIT}, queue_messages: {}, {limit}", DEVICES / 5);
        let gateway = fresh_gateway(pipeline, &limits)?;
        let idle = alarms_p99(&gateway)?;

        let (is_over, taken, shed) =
            (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
        let press = |client: &mut Client, device: &str| {
            while !is_over.load(Relaxed) {
                let reply = client.post(device, "batches", batch.as_bytes())?;
                match reply.headers.get("retry-after").and_then(|it| it.parse().ok()) {
                    Some(seconds) if reply.status == 429 => {
                        shed.fetch_add(1, Relaxed);
                        thread::sleep(Duration::from_secs(seconds));
                    }
                    _ => _ = stored(reply).map(|()| taken.fetch_add(1, Relaxed))?,
                }
            }
            Ok(())
        };
        let (busy, [taken, shed]) = thread::scope(|scope| {
            let (started, bulk) = (Instant::now(), scope.spawn(|| crowd(&gateway, DEVICES, press)));
            let busy = alarms_p99(&gateway);
            let rates =
                [&taken, &shed].map(|it| it.load(Relaxed) as f64 / started.elapsed().as_secs_f64());
            is_over.store(true, Relaxed);
            bulk.join().expect("the devices do not panic").and(busy).map(|busy| (busy, rates))
        })?;
        expect_in_log(pipeline, "alarms", "true", 2 * ALARMS)?;
        let [idle, busy] = [idle, busy].map(|it| it.as_secs_f64() * 1e3);
        println!(
            "| {name} | {taken:.0} | {shed:.0} | {idle:.1} ms | {busy:.1} ms | {:.1} |",
            busy / idle
        );
    }
    Ok(())
}

fn alarms_p99(gateway: &GatewayProcess) -> io::Result<Duration> {
    let (mut client, mut times) = (Client::connect(gateway.at.rest)?, Vec::new());
    for _ in 0..ALARMS {
        thread::sleep(ALARM_GAP);
        let started = Instant::now();
        stored(client.post("airbag", "alarms", b"true")?)?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[ALARMS * 99 / 100])
}

/// On an empty log, with its topics made and its connections open.
fn fresh_gateway(pipeline: &mut Pipeline, limits: &str) -> Result<GatewayProcess, Error> {
    pipeline.settings = pipeline.sinks.renew(&mut pipeline.stack)?;
    let gateway = pipeline.gateway(limits)?;
    for stream in ["batches", "alarms"] {
        stored(Client::connect(gateway.at.rest)?.post("first", stream, b"0")?)?;
    }
    Ok(gateway)
}

/// How long these devices take, each with a connection of its own, from when all are connected.
fn crowd(
    gateway: &GatewayProcess,
    devices: usize,
    work: impl Fn(&mut Client, &str) -> io::Result<()> + Sync,
) -> io::Result<Duration> {
    let clients = (0..devices).map(|_| Client::connect(gateway.at.rest));
    let (clients, work) = (clients.collect::<Result<Vec<_>, _>>()?, &work);
    let start = &Barrier::new(devices + 1);
    thread::scope(|scope| {
        let threads =
            Vec::from_iter(clients.into_iter().enumerate().map(|(number, mut client)| {
                scope.spawn(move || {
                    start.wait();
                    work(&mut client, &format!("car-{number}"))
                })
            }));
        let started = Instant::now();
        start.wait();
        threads.into_iter().try_for_each(|it| it.join().expect("a device does not panic"))?;
        Ok(started.elapsed())
    })
}

fn readings(count: usize) -> String {
    r#"{"at":1893456000,"temp":21.5,"volts":3.71,"speed":87,"heading":270} "#.repeat(count)
}

fn stored(reply: Reply) -> io::Result<()> {
    match reply.status {
        201 => Ok(()),
        status => Err(io::Error::other(format!("the gateway answered {status}"))),
    }
}

fn expect_in_log(pipeline: &Pipeline, topic: &str, body: &str, count: usize) -> Result<(), Error> {
    match pipeline.read(topic)?.iter().filter(|(_, it)| it == body.as_bytes()).count() {
        found if found == count => Ok(()),
        found => Err(Error::Testbed(format!("`{topic}` has {found} of {count} messages"))),
    }
}
