//! The same runs again and again, half of them on a loaded machine. Each must match its snapshot.

use std::process::{Command, Stdio};

use grabli::{Error, Pool};
use grabli_e2e::{Proof, Prover, proofs};
use grabli_lab::Lab;
use grabli_scenario::Catalogue;

use crate::measure::{beside_busy_loops, e2e_program};

const E2E_ROUNDS: usize = 10;
const RUNS: usize = 200;
/// These race with a server's start or death, run several devices on one clock, or cut at a byte.
const SENSITIVE: [&str; 5] =
    ["skewed-balancing", "thundering-herd", "backend-loss", "mqtt-lost-on-restart", "power-cut"];

pub(crate) fn repeats(lab: &Lab) -> Result<(), Error> {
    println!(
        "| What | Runs | Wrong, on a quiet machine | Beside four busy loops |\n|---|---|---|---|"
    );
    let (catalogue, mut pool) = (Catalogue::built_in()?, Pool::new(lab, Pool::usual_size())?);
    for id in SENSITIVE {
        let variants = proofs(&[catalogue.get(id)?], None)?;
        let half: Vec<&Proof> = variants.iter().cycle().take(RUNS / 2).collect();
        row(&format!("`{id}`"), RUNS, || {
            // Each run watches the device anew.
            let ran = pool.map(&half, |servers, proof| {
                Ok(proof.verify(Prover::new(lab.folder()).run(proof, servers)?))
            });
            let ran = ran.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
            Ok(ran.iter().filter(|it| it.problem.is_some()).count())
        })?;
    }
    row("`cargo xtask e2e`", E2E_ROUNDS, || {
        (0..E2E_ROUNDS / 2).try_fold(0, |wrong, _| {
            let output = Command::new(e2e_program()).stderr(Stdio::inherit()).output()?;
            if !output.status.success() {
                eprintln!("{}", String::from_utf8_lossy(&output.stdout));
            }
            Ok(wrong + usize::from(!output.status.success()))
        })
    })
}

fn row(
    what: &str,
    runs: usize,
    mut wrong_in_half: impl FnMut() -> Result<usize, Error>,
) -> Result<(), Error> {
    let (quiet, loaded) = (wrong_in_half()?, beside_busy_loops(wrong_in_half)?);
    println!("| {what} | {runs} | {quiet} | {loaded} |");
    Ok(())
}
