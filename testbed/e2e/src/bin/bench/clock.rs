//! How fast device time runs, and that it stands still when it must.

use std::env;
use std::path::Path;
use std::time::Duration;

use grabli::{Error, Pool};
use grabli_e2e::{Project, Reference, tools};
use grabli_history::{Ending, Purpose};
use grabli_lab::Lab;
use grabli_link::Clock;
use grabli_scenario::{DeviceKind, Params, Scenario, ScenarioId, Source};

use crate::measure::{beside_busy_loops, check, quiet_for};

pub(crate) fn speeds(_: &Lab) -> Result<(), Error> {
    println!("| Device | Device time | Wall time | Ratio |\n|---|---|---|---|");
    let row = |name: &str, project: Project, time: &str, arguments: &[&str]| {
        project.write("quiet.yaml", quiet_for(time));
        let run = check(&project, &[&["--scenario", "quiet.yaml"], arguments].concat())?
            .results
            .scenarios
            .remove(0);
        println!(
            "| {name} | {time} | {:.2} s | {:.0}× |",
            run.wall_seconds,
            run.device_seconds / run.wall_seconds
        );
        Ok::<_, Error>(())
    };
    for (name, image, options, time) in [
        ("Tickless firmware", "tickless", "", "24 h"),
        ("Tickless firmware, MQTT over TLS", "tickless", "transport=mqtt tls=yes", "24 h"),
        ("1 kHz firmware", "ticking", "", "1 h"),
        ("1 kHz firmware that never idles", "spinning", "", "1 h"),
    ] {
        row(
            name,
            Reference::project(
                &Reference { image, ..Reference::new(DeviceKind::Qemu, options) },
                "",
            )?,
            time,
            &[],
        )?;
    }
    let (examples, tools) = (env::current_dir()?.join("testbed/devices"), tools());
    let path = |folder: &Path, file: &str| folder.join(file).display().to_string();
    let lwip = path(&tools, "firmware/lwip-mps2-an385.elf");
    row("1 kHz firmware in C, on lwIP", Project::default(), "1 h", &["--firmware", &lwip])?;
    row("Reference client", Reference::new(DeviceKind::Host, "").project("")?, "24 h", &[])?;
    row(
        "Shell loop around curl",
        Project::default(),
        "6 h",
        &["--", "sh", &path(&examples, "curl/device.sh")],
    )?;
    let python = path(&tools, "venv/bin/python3");
    row(
        "Python with threads and paho-mqtt",
        Project::default(),
        "6 h",
        &["--", &python, &path(&examples, "paho/device.py")],
    )
}

/// A day of requests with a 2 s timeout, each held up for 50 ms of wall time, beside four busy loops.
pub(crate) fn false_timeouts(lab: &Lab) -> Result<(), Error> {
    let source = Source::new("quiet.yaml", quiet_for("24h").as_bytes())?;
    let day = Scenario::parse(ScenarioId::default(), &source, &Params::new())?;
    let mut pool = Pool::new(lab, 2)?;
    let rows = beside_busy_loops(|| {
        pool.map(&[DeviceKind::Host, DeviceKind::Qemu], |servers, kind| {
            servers.slowness = Duration::from_millis(50);
            let session =
                Reference::new(*kind, "timeout=2s").session(lab.folder(), Clock::Warp, 1)?;
            let watched = session.watch(servers)?;
            let history = session.run(servers, &watched, &day)?.history.unwrap_or_default();
            let requests = history
                .exchanges
                .iter()
                .filter(|it| it.purpose == Purpose::Telemetry && it.at < history.end);
            let gave_up = |it: &&grabli_history::Exchange| {
                history[it.connection].ended.is_some_and(|(at, by)| {
                    by == Ending::Device && it.answered_at.is_none_or(|answered| answered > at)
                })
            };
            Ok(format!(
                "| {kind} | {} | {} |",
                requests.clone().count(),
                requests.filter(gave_up).count()
            ))
        })
    });
    println!("| Device | Requests | Timeouts |\n|---|---|---|");
    rows.into_iter().flatten().try_for_each(|row| row.map(|row| println!("{row}")))
}
