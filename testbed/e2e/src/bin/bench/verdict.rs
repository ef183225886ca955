//! Time to verdict, beside what a team would write with Compose.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use grabli::Error;
use grabli_e2e::{Reference, proofs};
use grabli_judge::Verdict;
use grabli_lab::Lab;
use grabli_scenario::{Catalogue, DeviceKind};

use crate::measure::{self, median};

const SERVICES: [(&str, &str); 4] =
    [("lb", "nginx"), ("b1", "nginx"), ("b2", "nginx"), ("mosquitto", "mosquitto")];
const SHORT: [&str; 3] = ["duplicates", "lost-on-408", "header-case"];

pub(crate) fn e2e(lab: &Lab) -> Result<(), Error> {
    let compose =
        median((0..5).map(|_| compose_up_and_down(lab)).collect::<Result<_, _>>()?).as_secs_f64();
    let runs = proofs(&Catalogue::built_in()?.select(&[])?, None)?.len();
    let e2e = timed(Command::new(measure::e2e_program()).stdout(Stdio::null()))?.as_secs_f64();
    println!("| What | Wall time |\n|---|---|");
    println!("| `compose up` and `down`, median of 5 | {compose:.1} s |");
    println!("| That for each of {runs} runs (extrapolated) | {:.0} s |", compose * runs as f64);
    println!("| `cargo xtask e2e` | {e2e:.0} s, {:.1}× faster |", compose * runs as f64 / e2e);

    println!(
        "\n| Scenario, a reading a second | Compose and the real clock | On device time |\n|---|---|---|"
    );
    let project = Reference::project(
        &Reference::new(DeviceKind::Host, "interval=1s"),
        "thresholds: { all: { fault: 3s } }",
    )?;
    let only = SHORT.join(",");
    let [real, warped] = ["real", "warp"]
        .map(|clock| measure::check(&project, &["--only", &only, "--clock", clock]));
    for (real, warped) in real?.results.scenarios.iter().zip(&warped?.results.scenarios) {
        println!(
            "| `{}` | {:.1} s | {:.2} s |",
            real.id,
            compose + real.device_seconds,
            warped.wall_seconds
        );
    }
    Ok(())
}

pub(crate) fn check(_: &Lab) -> Result<(), Error> {
    println!("| Device | Scenarios that apply | First verdict | All verdicts |\n|---|---|---|---|");
    for (name, kind, image, options) in [
        ("Tickless firmware", DeviceKind::Qemu, "tickless", ""),
        ("Tickless firmware, TLS and a login", DeviceKind::Qemu, "tickless", "tls=yes auth=login"),
        ("Host program", DeviceKind::Host, "", ""),
        ("Host program, MQTT", DeviceKind::Host, "", "transport=mqtt commands=subscribe"),
        ("1 kHz firmware", DeviceKind::Qemu, "ticking", ""),
    ] {
        let measured = measure::check(
            &Reference::project(&Reference { image, ..Reference::new(kind, options) }, "")?,
            &[],
        )?;
        let ran =
            measured.results.scenarios.iter().filter(|it| it.verdict != Verdict::Skipped).count();
        println!(
            "| {name} | {ran} | {:.1} s | {:.1} s |",
            measured.first_verdict.as_secs_f64(),
            measured.wall.as_secs_f64()
        );
    }
    Ok(())
}

/// The same four servers from the same file, on images that are already built.
fn compose_up_and_down(lab: &Lab) -> Result<Duration, Error> {
    let folder = tempfile::tempdir_in(lab.folder())?;
    fs::set_permissions(folder.path(), Permissions::from_mode(0o777))?;
    let mut images = "services:\n".to_owned();
    for (service, image) in SERVICES {
        images += &format!("  {service}: {{ image: \"{}\" }}\n", lab.image(image)?);
    }
    fs::write(folder.path().join("images.yaml"), images)?;
    let is_plugin = Command::new("docker")
        .args(["compose", "version"])
        .output()
        .is_ok_and(|it| it.status.success());
    let compose = |arguments: &[&str]| {
        let mut command = Command::new(if is_plugin { "docker" } else { "docker-compose" });
        command
            .args(is_plugin.then_some("compose"))
            .args(["-p", &format!("grabli-bench-{}", std::process::id())]);
        command.args(["-f", "compose/testbed.yaml", "-f"]).arg(folder.path().join("images.yaml"));
        timed(command.args(arguments).env("GRABLI_DIR", folder.path()).stderr(Stdio::null()))
    };
    let up = compose(&["up", "--detach", "--no-build", "lb", "b1", "b2", "mosquitto"]);
    Ok(compose(&["down"])? + up?)
}

fn timed(command: &mut Command) -> Result<Duration, Error> {
    let started = Instant::now();
    let status = command.status()?;
    status
        .success()
        .then(|| started.elapsed())
        .ok_or_else(|| Error::Testbed(format!("{command:?} failed: {status}")))
}
