//! What the tap adds to a request: the same one through it and past it, turn about.

use std::time::{Duration, Instant};

use grabli::Error;
use grabli_history::{Boot, Setup};
use grabli_lab::Lab;
use grabli_link::{ConnectionId, Event};
use grabli_tap::{Authority, Servers, Tap};

use crate::measure::median;

const REQUESTS: u32 = 5000;

pub(crate) fn overhead(lab: &Lab) -> Result<(), Error> {
    let (mut servers, authority) =
        (Servers::new(lab)?, Authority::new(Authority::new_ca()?, None, None)?);
    let mut tap = Tap::new(&mut servers, &authority, Default::default(), Setup::default(), false)?;
    let boot = tap.history_mut().add_boot(Boot::default());
    let (mut past, mut through) = (Vec::new(), Vec::new());
    for number in 0..REQUESTS {
        let body = format!(r#"{{"device":"boiler","seq":{number},"temp":21.5}}"#);
        let head = "POST /v1/readings HTTP/1.1\r\nHost: api\r\nContent-Type: application/json\r\nConnection: close";
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let started = Instant::now();
        tap.probe(&request)?;
        past.push(started.elapsed());

        let (started, connection) = (Instant::now(), ConnectionId(number));
        tap.handle(boot, Event::Connected { connection, dialled: ([127, 0, 0, 1], 80).into() })?;
        tap.handle(boot, Event::Received { connection, bytes: request.into() })?;
        tap.set_time(tap.now() + Duration::from_secs(1));
        tap.advance(|_, _, _| ())?;
        through.push(started.elapsed());
    }
    let [past, through] = [past, through].map(|times| median(times).as_secs_f64() * 1e6);
    println!("| Median of {REQUESTS} requests | Time |\n|---|---|");
    println!(
        "| Straight to `lb` | {past:.0} µs |\n| Through the tap | {through:.0} µs, {:.0} µs more |",
        through - past
    );
    Ok(())
}
