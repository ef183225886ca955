//! Each run of `cargo xtask e2e`, as a test of its own on servers of its own.

use grabli_e2e::proofs;
use grabli_lab::Lab;
use grabli_scenario::Catalogue;
use grabli_tap::Servers;
use libtest_mimic::{Arguments, Trial};

fn main() {
    let catalogue = Catalogue::built_in().unwrap();
    let trials =
        proofs(&Vec::from_iter(catalogue.entries()), None).unwrap().into_iter().map(|proof| {
            Trial::test(proof.name(), move || {
                let lab = Lab::open(|_| ())?;
                let ran = proof.run(&mut Servers::new(&lab)?, lab.folder())?;
                let evidence = grabli_report::render(&ran.result, "cargo xtask e2e {id}");
                ran.problem.map_or(Ok(()), |problem| Err(format!("{problem}\n{evidence}").into()))
            })
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
