use std::process::Command;

use grabli_e2e::{Project, Said};
use grabli_judge::Verdict::{Inconclusive, Pass};

use crate::python;

fn check(project: &Project, setup: &str) -> Said {
    let [python, script] = python("tls.py");
    project.check(&[
        "--only",
        "cert-untrusted,cert-wrong-name,cert-expired",
        "--",
        &python,
        &script,
        setup,
    ])
}

#[track_caller]
fn is_diagnosed(said: &Said, cause: &str) {
    assert_eq!((said.code, said.verdict("cert-untrusted")), (Some(3), Inconclusive), "{said:?}");
    assert!(said.stdout.contains(cause), "{}", said.stdout);
}

#[test]
fn a_failed_handshake_is_diagnosed_and_never_a_pass() {
    is_diagnosed(&check(&Project::default(), "no-ca"), "does not know the CA");
    is_diagnosed(&check(&Project::default(), "old-cipher"), "no shared cipher");
}

#[test]
fn a_client_certificate_serves_as_the_login_under_the_users_own_rsa_ca() {
    let project = Project::default();
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ours -keyout ca.key -out ca.pem -days 30 &&
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=unit -keyout unit.key -out unit.pem -days 30 \
            -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    assert!(
        Command::new("sh")
            .args(["-c", make])
            .current_dir(project.folder())
            .output()
            .unwrap()
            .status
            .success()
    );
    project.write("grabli.yaml", "tls: { ca: ca.pem, ca_key: ca.key, client_ca: ca.pem }");

    let said = check(&project, "client-certificate");
    assert_eq!(
        ["cert-untrusted", "cert-wrong-name", "cert-expired"].map(|id| said.verdict(id)),
        [Pass; 3],
        "{}",
        said.stdout
    );
    is_diagnosed(&check(&project, "no-certificate"), "shows no client certificate");
}
