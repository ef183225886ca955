//! Each run of `cargo xtask e2e`, as a test of its own.
//!
//! Under nextest, tests share servers. Under `cargo test`, each starts its own, which takes five
//! times as long and shows that sharing changes nothing.

mod keeper;

use grabli_e2e::{Proof, Prover, proofs};
use grabli_lab::Lab;
use grabli_report::ScenarioResult;
use grabli_scenario::Catalogue;
use grabli_tap::Servers;
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> Result<(), Failed> {
    let proofs = proofs(&Vec::from_iter(Catalogue::built_in()?.entries()), None)?;
    if keeper::is_this_process() {
        return keeper::serve(&proofs);
    }
    let trials = proofs.into_iter().map(|proof| {
        Trial::test(proof.name(), move || {
            let result = keeper::ask(&proof).unwrap_or_else(|| on_own_servers(&proof))?;
            let ran = proof.verify(result);
            let evidence = grabli_report::render(&ran.result, "cargo xtask e2e {id}");
            ran.problem.map_or(Ok(()), |problem| Err(format!("{problem}\n{evidence}").into()))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}

fn on_own_servers(proof: &Proof) -> Result<ScenarioResult, Failed> {
    let lab = Lab::open(|_| ())?;
    Ok(Prover::new(lab.folder()).run(proof, &mut Servers::new(&lab)?)?)
}
