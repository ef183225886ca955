use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use grabli_lab::Service::{B1, B2, Lb, Mosquitto};
use grabli_lab::{Lab, Stack};

fn get(stack: &Stack) -> String {
    let mut socket = UnixStream::connect(stack.socket(Lb).unwrap()).unwrap();
    socket.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

fn docker(args: &[&str]) -> String {
    let output = Command::new("docker").args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_killed_backend_is_gone_until_it_is_started_and_the_lab_leaves_nothing() {
    let lab = Lab::open(|_| ()).unwrap();
    let folder = lab.folder().to_owned();
    let mut stack = lab.stack().unwrap();
    stack.start(&[Lb, B1, B2], &[]).unwrap();
    assert!(get(&stack).contains("X-Backend: backend-1"));
    assert!(get(&stack).contains("X-Backend: backend-2"));

    stack.kill(B1);
    assert!(!get(&stack).contains("X-Backend"));
    assert!(get(&stack).contains("X-Backend: backend-2"));
    stack.check_health().unwrap();
    stack.start(&[B1], &[]).unwrap();
    assert!(get(&stack).contains("X-Backend: backend-1"));

    let filter = format!("label=grabli.lab={}", folder.display());
    assert_eq!(docker(&["ps", "-aq", "-f", &filter]).lines().count(), 3);
    drop((stack, lab));
    assert_eq!(docker(&["ps", "-aq", "-f", &filter]), "");
    assert_eq!(docker(&["network", "ls", "-q", "-f", &filter]), "");
    assert!(!folder.exists());
}

#[test]
fn a_server_that_does_not_start_shows_its_log() {
    let mut stack = Lab::open(|_| ()).unwrap().stack().unwrap();
    let error = stack.start(&[Lb], &[("LB_CONFIG", "missing.conf")]).unwrap_err().to_string();
    assert!(error.starts_with("`lb` did not start"), "{error}");
    assert!(error.contains(r#"open() "/etc/grabli/missing.conf" failed"#), "{error}");
}

#[test]
fn a_server_that_dies_unasked_is_noticed_and_live_labs_are_not_swept() {
    let lab = Lab::open(|_| ()).unwrap();
    let mut stack = lab.stack().unwrap();
    stack.start(&[Mosquitto], &[]).unwrap();
    drop(Lab::open(|_| ()).unwrap());
    stack.check_health().unwrap();

    let filter = format!("label=grabli.lab={}", lab.folder().display());
    docker(&["rm", "--force", docker(&["ps", "-q", "-f", &filter]).trim()]);
    let error = stack.check_health().unwrap_err().to_string();
    assert!(error.starts_with("`mosquitto` died"), "{error}");
}
