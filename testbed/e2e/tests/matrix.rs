//! Every defect of the reference device against every scenario that judges a device, so that a
//! check which fires on the wrong defect shows.

use std::collections::BTreeSet;
use std::fmt::Write;

use grabli::Pool;
use grabli_e2e::{Reference, proofs};
use grabli_judge::Verdict;
use grabli_lab::Lab;
use grabli_link::Clock;
use grabli_scenario::{Catalogue, DeviceKind, Params, Subject};

#[test]
fn each_defect_fails_the_scenarios_that_it_should_and_no_others() {
    let catalogue = Catalogue::built_in().unwrap();
    let mut entries = catalogue.select(&[]).unwrap();
    entries.retain(|entry| entry.scenario.subject == Subject::Device);
    // Retries with no backoff make six hours costly, and teach nothing that one does not.
    let scenarios = entries.iter().map(|entry| match &*entry.id().0 {
        "long-outage" => entry.with(&Params::from([("outage".into(), "1h".into())])),
        _ => entry.with(&Params::new()),
    });
    let scenarios: Vec<_> = scenarios.collect::<Result<_, _>>().unwrap();
    // On the host where it can be, since that is quicker and both shells share their snapshots.
    let all = proofs(&entries, None).unwrap().into_iter();
    let devices = all.filter(|it| {
        it.device.kind == DeviceKind::Host
            || it.scenario.reproduce.as_ref().is_some_and(|it| it.device.is_some())
    });
    let devices = BTreeSet::from_iter(
        devices.map(|it| (it.device.options, it.device.kind == DeviceKind::Qemu)),
    );
    // A defect's row also shows all that the device passes without it.
    let mut devices = Vec::from_iter(devices.into_iter().filter(|it| it.0.contains("defect=")));
    devices.push(("defect=two-faults".into(), false));

    let lab = Lab::open(|_| ()).unwrap();
    let rows = Pool::new(&lab, Pool::usual_size()).unwrap().map(
        &devices,
        |servers, (options, is_firmware)| {
            let kind = if *is_firmware { DeviceKind::Qemu } else { DeviceKind::Host };
            let folder = tempfile::tempdir_in(lab.folder())?;
            let session = Reference::new(kind, options).session(folder.path(), Clock::Warp, 1)?;
            let watched = session.watch(servers)?;
            let mut row = format!("{kind} {options}").trim().to_owned() + "\n";
            for scenario in &scenarios {
                let verdict = session.run(servers, &watched, scenario)?.judgement.verdict;
                if matches!(verdict, Verdict::Fail | Verdict::Inconclusive) {
                    let _ = writeln!(row, "    {verdict} {}", scenario.id);
                }
            }
            Ok(row)
        },
    );
    let matrix: String = rows.into_iter().flatten().collect::<Result<_, _>>().unwrap();
    insta::assert_snapshot!("matrix", matrix);
}
