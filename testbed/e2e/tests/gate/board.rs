//! A "real board": a program in a network namespace, which knows only a host name and a resolver.

use std::process::Command;

use grabli_e2e::{Project, Said, built};
use grabli_judge::Verdict::{Fail, Pass, Skipped};

/// grabli gets a namespace too, so that nothing of the host's network changes. The engine's socket
/// is a file, and is still in reach.
const WIRING: &str = r#"
set -e
ip link set lo up
unshare --net sleep infinity & board=$!
trap 'kill $board' EXIT
until [ "$(readlink /proc/$board/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do :; done
ip link add bench type veth peer name board netns $board
ip address add 192.0.2.1/24 dev bench && ip link set bench up
nsenter --target $board --net sh -c 'ip address add 192.0.2.2/24 dev board && ip link set board up'
BOARD=$board "$@"
"#;

/// The reset starts the board anew. Its console is a file that the other command follows.
const PROFILE: &str = r#"
device:
  listen: 192.0.2.1
  ports: [80]
  dns_port: 53
  reset: ': > console; nohup nsenter --target $BOARD --net unshare --mount sh board.sh >> console 2>&1 &'
  console: tail -n +1 -f console
console:
  reading: 'reading \d+ uptime=(?<uptime>\d+)'
thresholds:
  all: { fault: 1s, recovery: 5s }
"#;

#[test]
fn a_board_with_a_hard_coded_name_is_judged_over_a_real_link() {
    let project = Project::default();
    project.write("grabli.yaml", PROFILE);
    project.write("resolv.conf", "nameserver 192.0.2.1\n");
    let device = built("reference-device");
    project.write(
        "board.sh",
        format!(
            "mount --bind resolv.conf /etc/resolv.conf\n\
             GRABLI_HTTP_URL=http://ingest.example.com:80 GRABLI_DEVICE_ID=board GRABLI_DEVICE_NAME=board \
             exec '{}' interval=1s defect=gives-up-on-4xx",
            device.display()
        ),
    );
    let mut unshare = Command::new("unshare");
    unshare
        .args(["--user", "--map-root-user", "--net", "sh", "-c", WIRING, "sh"])
        .arg(built("grabli"));
    unshare.args([
        "check",
        "--json",
        "results.json",
        "--only",
        "duplicates,lost-on-408,thundering-herd",
    ]);
    let mut said = Said::from(unshare.current_dir(project.folder()).output().unwrap());
    assert_eq!(said.code, Some(1), "{said:?}");
    said.results = project.results();

    assert_eq!(
        ["duplicates", "lost-on-408", "thundering-herd"].map(|id| said.verdict(id)),
        [Pass, Fail, Skipped],
        "{said:?}"
    );
    assert!(project.read("grabli-out/lost-on-408.log").contains("reading 1 uptime=0"));
}
