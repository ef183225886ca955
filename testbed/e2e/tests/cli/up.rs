//! `grabli up`.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use grabli_e2e::Project;
use grabli_wire::mqtt::{PacketId, encode};
use serde_json::Value;

use crate::ends;

struct Up {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    welcome: Vec<String>,
}

impl Up {
    fn start(project: &Project) -> Self {
        let mut process =
            project.command(&["up", "--ports", "0,0,0,0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let welcome =
            lines.by_ref().map(Result::unwrap).take_while(|it| !it.starts_with("Ctrl-C")).collect();
        Self { process, lines, welcome }
    }

    fn value(&self, label: &str) -> &str {
        let found = self.welcome.iter().find_map(|line| line.strip_prefix(&format!("  {label} ")));
        found.unwrap_or_else(|| panic!("no {label} in {:#?}", self.welcome)).trim()
    }

    fn hear(&mut self, words: &str) {
        assert!(self.lines.any(|line| line.unwrap().contains(words)), "it ended before `{words}`");
    }

    fn rows(&self) -> usize {
        let rows = shell(&format!("curl -s {}/.grabli/readings", self.value("HTTP")));
        serde_json::from_str::<Vec<Value>>(&rows).unwrap().len()
    }

    fn folder(&self) -> String {
        self.value("CA").trim_end_matches("/ca.pem").into()
    }

    fn end(&mut self, signal: &str) -> Option<i32> {
        shell(&format!("kill -{signal} {}", self.process.id()));
        self.process.wait().unwrap().code()
    }
}

impl Drop for Up {
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|it| it.is_none()) {
            self.end("INT");
        }
    }
}

fn shell(line: &str) -> String {
    ends(Command::new("sh").args(["-c", line]).output().unwrap().into(), 0, "").stdout
}

fn has_remains(folder: &str) -> bool {
    let filter = format!("-q --filter label=grabli.lab={folder}");
    !shell(&format!("docker ps -a {filter}; docker network ls {filter}")).is_empty()
        || Path::new(folder).exists()
}

#[test]
fn its_examples_work_a_repeat_is_one_row_and_ctrl_c_leaves_nothing() {
    let project = Project::default();
    let mut up = Up::start(&project);
    assert!(up.value("HTTP").starts_with("http://127.0.0.1:"));
    let examples = up.welcome.iter().filter(|line| line.starts_with("  curl -i"));
    for example in Vec::from_iter(examples.cloned()) {
        assert!(shell(&example).starts_with("HTTP/1.1 201"));
        assert!(shell(&example).starts_with("HTTP/1.1 200"));
    }
    up.hear("PUT /v1/devices/a/readings/2  -> 201  (rows: 2)");
    assert_eq!(up.rows(), 2);
    assert!(shell(&format!("curl -s {}", up.value("OpenAPI"))).contains("\"openapi\""));

    let mut client = TcpStream::connect(up.value("MQTT")).unwrap();
    client
        .write_all(
            &[encode::connect("hand"), encode::publish(PacketId(1), "a/b", b"1", false)].concat(),
        )
        .unwrap();
    let mut connack = [0; 4];
    client.read_exact(&mut connack).unwrap();
    assert_eq!(connack, [0x20, 2, 0, 0]);
    up.hear("PUBLISH a/b");
    assert_eq!(up.rows(), 3);

    let folder = up.folder();
    assert!(has_remains(&folder));
    assert_eq!(up.end("INT"), Some(130));
    assert!(!has_remains(&folder));
}

#[test]
fn it_begins_anew_before_it_fills_the_memory() {
    let project = Project::default();
    let mut up = Up::start(&project);
    let body = project.write("body", vec![b'x'; 7 << 20]);
    let post = format!(
        "curl -sf -H 'Content-Type: text/plain' --data-binary '@{}' {}/in",
        body.display(),
        up.value("HTTP")
    );
    (0..5).for_each(|_| _ = shell(&post));
    up.hear("the store is emptied");
    shell(&format!("curl -sf -d a=1 {}/in", up.value("HTTP")));
    assert_eq!(up.rows(), 1);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let said = Project::default().run(&["up", "--ports", &format!("0,0,{},0", address.port())]);
    assert!(ends(said, 2, &format!("cannot listen on {address}")).stderr.contains("--ports"));
}

#[test]
fn clean_spares_a_live_run() {
    let project = Project::default();
    let up = Up::start(&project);
    ends(project.run(&["clean"]), 0, "");
    assert_eq!(up.rows(), 0);
}

#[test]
fn the_hub_works_with_curl_on_the_real_clock() {
    let project = Project::default();
    let up = Up::start(&project);
    let hub = format!("{}/.grabli/hub", up.value("HTTP"));
    let start = |path: &str, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "-m", "60", &format!("{hub}/{path}")]).args(more);
        curl.stdout(Stdio::piped()).spawn().unwrap()
    };
    let finish = |curl: Child| {
        serde_json::from_slice::<Value>(&curl.wait_with_output().unwrap().stdout)
            .unwrap_or_default()
    };

    let device = start("events/bikes/7?wait=60", &[]);
    let user = start("events?wait=60", &["-d", r#"{"id":"bikes/7","type":"unlock","delay":1}"#]);
    assert_eq!(finish(device)["id"], "d1");
    finish(start("deliveries/d1/ok", &["-X", "POST"]));
    assert_eq!(finish(user)["deliveries"][0]["status"], "confirmed");

    let large = format!(r#"{{"id":"a","type":"t","data":"{}"}}"#, "x".repeat(2 << 20));
    let file = format!("@{}", project.write("large.json", large).display());
    let refusal = finish(start("events", &["-d", &file]));
    assert!(refusal["error"].as_str().unwrap().contains("the limit is 16384"), "{refusal}");
}
