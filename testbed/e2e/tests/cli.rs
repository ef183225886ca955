//! The commands of `grabli`, through the binary.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;

use grabli_e2e::{Project, Said, built};
use grabli_judge::Verdict;
use grabli_wire::mqtt::{PacketId, encode};

fn device() -> String {
    built("reference-device").display().to_string()
}

#[track_caller]
fn ends(said: Said, code: i32, words: &str) -> Said {
    let output = format!("{}{}", said.stdout, said.stderr);
    assert!(said.code == Some(code) && output.contains(words), "exit {:?}:\n{output}", said.code);
    said
}

fn without_engine(project: &Project, arguments: &[&str]) -> Said {
    let socket = format!("unix://{}", std::env::temp_dir().join("grabli-no-such.sock").display());
    project.command(arguments).env("DOCKER_HOST", socket).output().unwrap().into()
}

fn has(project: &Project, name: &str) -> bool {
    project.folder().join(name).exists()
}

mod published {
    use super::*;

    /// `INSTA_UPDATE=always` writes the file.
    fn is_current(file: &str, arguments: &[&str]) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(file);
        let fresh = ends(Project::default().run(arguments), 0, "").stdout;
        if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
            fs::write(&path, &fresh).unwrap();
        }
        let is_same = fs::read_to_string(path).is_ok_and(|text| text == fresh);
        assert!(is_same, "docs/{file} is stale: run this test with INSTA_UPDATE=always");
    }

    #[test]
    fn the_schemas_are_current() {
        for kind in ["profile", "scenario", "results"] {
            is_current(&format!("schemas/{kind}.json"), &["schema", kind]);
        }
    }

    #[test]
    fn the_page_of_rakes_is_current() {
        is_current("rakes.md", &["explain", "--all"]);
    }

    #[test]
    fn bash_takes_the_completions() {
        let project = Project::default();
        project.write("grabli.bash", ends(project.run(&["completions", "bash"]), 0, "").stdout);
        let script = ". ./grabli.bash; COMP_WORDS=(grabli explore --fa); COMP_CWORD=2; \
                      _grabli grabli --fa explore; echo $COMPREPLY";
        let bash = Command::new("bash").args(["-c", script]).current_dir(project.folder()).output();
        assert_eq!(Said::from(bash.unwrap()).stdout, "--faults\n");
    }
}

mod init {
    use super::*;

    /// As a user would, who takes every suggestion.
    fn uncommented(profile: &str) -> String {
        let lines = profile.lines().skip(1).map(|line| line.strip_prefix("# ").unwrap_or(line));
        Vec::from_iter(lines).join("\n")
    }

    #[test]
    fn the_profile_changes_no_verdict_and_its_suggestions_work() {
        let (project, device) = (Project::default(), device());
        let program = ["--", &device, "defect=gives-up-on-4xx", "method=put"];
        let only = ["--only", "duplicates,lost-on-429,long-outage,mqtt-keepalive"];
        let verdicts = |said: Said| {
            Vec::from_iter(
                said.results.unwrap().scenarios.into_iter().map(|it| (it.id, it.verdict)),
            )
        };
        let before = verdicts(ends(project.check(&[&only[..], &program].concat()), 1, ""));

        ends(project.run(&[&["init"][..], &program].concat()), 0, "grabli-ca/ca.pem");
        let key = fs::metadata(project.folder().join("grabli-ca/ca.key")).unwrap();
        assert_eq!(key.permissions().mode() & 0o777, 0o600);
        assert!(has(&project, "grabli-ca/.gitignore"));
        let profile = project.read("grabli.yaml");
        assert!(profile.starts_with("# yaml-language-server: $schema=grabli.schema.json\n"));
        assert_eq!(project.read("grabli.schema.json"), project.run(&["schema", "profile"]).stdout);
        assert!(
            profile.contains("'/v1/devices/*/readings/*'") && profile.contains("uptime=(?<uptime>"),
            "{profile}"
        );
        assert_eq!(verdicts(project.check(&only)), before);

        project.write("grabli.yaml", uncommented(&profile));
        assert_eq!(verdicts(project.check(&only)), before);
    }

    #[test]
    fn firmware_gets_its_symbols_suggested() {
        let project = Project::default();
        let images = std::env::var("GRABLI_FIRMWARE_DIR").expect("run this through `cargo xtask`");
        project.write("app.elf", fs::read(Path::new(&images).join("tickless")).unwrap());
        ends(project.run(&["init", "--firmware", "app.elf"]), 0, "Next: grabli check");
        project.write("grabli.yaml", uncommented(&project.read("grabli.yaml")));
        // These need an id, a name and retained memory.
        let only = ["thundering-herd", "unescaped-quote", "power-cut"];
        let said = project.check(&["--only", &only.join(",")]);
        assert_eq!(only.map(|id| said.verdict(id)), [Verdict::Pass; 3], "{}", said.stdout);
    }

    #[test]
    fn it_takes_force_to_rewrite_and_then_all_is_kept() {
        let project = Project::default();
        let own =
            "# ours\ndevice:\n  command: old\n  env: { V: 1.10 }\nwaivers:\n  polling: by design\n";
        project.write("grabli.yaml", own);
        ends(project.run(&["init", "--", &device()]), 2, "--force");
        assert_eq!(project.read("grabli.yaml"), own);

        ends(project.run(&["init", "--force", "--", &device()]), 0, "");
        let (profile, ca) = (project.read("grabli.yaml"), project.read("grabli-ca/ca.pem"));
        assert!(own.lines().all(|line| profile.contains(line.trim())), "{profile}");
        ends(project.run(&["init", "--force"]), 0, "");
        assert_eq!((project.read("grabli.yaml"), project.read("grabli-ca/ca.pem")), (profile, ca));
    }

    #[test]
    fn a_profile_in_another_folder_holds_no_path_of_this_checkout() {
        let project = Project::default();
        std::os::unix::fs::symlink(device(), project.folder().join("device")).unwrap();
        ends(project.run(&["init", "--profile", "ci/a.yaml", "--", "./device"]), 0, "ci/grabli-ca");
        assert!(project.read("ci/a.yaml").contains("dir: '..'\n"));
        ends(project.check(&["--profile", "ci/a.yaml", "--only", "duplicates"]), 0, "");
    }

    #[test]
    fn a_device_that_never_connects_gets_a_hint_and_no_profile() {
        let project = Project::default();
        ends(project.run(&["init", "--", "sleep", "infinity"]), 3, "GRABLI_HTTP_URL");
        assert!(!has(&project, "grabli.yaml") && has(&project, "grabli-ca/ca.pem"));
    }

    #[test]
    fn a_credential_reaches_neither_the_profile_nor_again() {
        let project = Project::default();
        // Only the wire shows that the argument is a secret.
        let script = "n=0; while sleep 60; do n=$((n+1)); \
                      curl -s -H \"X-Api-Key: $1\" -d n=$n \"$GRABLI_HTTP_URL/in/$1\"; done";
        project.write("device.sh", script);
        let program = ["--", "sh", "device.sh", "opensesame", "--password", "hunter2"];
        let init = ends(project.run(&[&["init"][..], &program].concat()), 0, "credential");
        let check = project.run(&[&["check", "--only", "lost-on-5xx"][..], &program].concat());
        let check = ends(check, 1, "-- sh device.sh '[redacted]' --password '[redacted]'");
        let all = [init.stdout, init.stderr, project.read("grabli.yaml"), check.stdout].concat();
        assert!(!all.contains("opensesame") && !all.contains("hunter2"), "{all}");
    }
}

mod up {
    use super::*;

    struct Up {
        process: Child,
        lines: Lines<BufReader<ChildStdout>>,
        welcome: Vec<String>,
    }

    impl Up {
        fn start(project: &Project) -> Self {
            let mut process = project
                .command(&["up", "--ports", "0,0,0,0"])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
            let welcome = lines
                .by_ref()
                .map(Result::unwrap)
                .take_while(|it| !it.starts_with("Ctrl-C"))
                .collect();
            Self { process, lines, welcome }
        }

        fn value(&self, label: &str) -> &str {
            let found =
                self.welcome.iter().find_map(|line| line.strip_prefix(&format!("  {label} ")));
            found.unwrap_or_else(|| panic!("no {label} in {:#?}", self.welcome)).trim()
        }

        fn hear(&mut self, words: &str) {
            assert!(
                self.lines.any(|line| line.unwrap().contains(words)),
                "it ended before `{words}`"
            );
        }

        fn rows(&self) -> usize {
            let rows = shell(&format!("curl -s {}/.grabli/readings", self.value("HTTP")));
            serde_json::from_str::<Vec<serde_json::Value>>(&rows).unwrap().len()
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
                &[encode::connect("hand"), encode::publish(PacketId(1), "a/b", b"1", false)]
                    .concat(),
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
}

mod host {
    use super::*;

    #[test]
    fn doctor_tries_each_part_and_its_code_says_whose_fault_it_is() {
        let project = Project::default();
        let said = ends(project.run(&["doctor"]), 0, "This host can run grabli");
        assert!(
            ["ok    warp", "nginx/", "mosquitto version"].iter().all(|it| said.stdout.contains(it)),
            "{}",
            said.stdout
        );
        ends(without_engine(&project, &["doctor"]), 3, "FAIL  engine");
        project.write("grabli.yaml", "devise: {}");
        ends(without_engine(&project, &["doctor"]), 2, "did you mean `device`?");
    }

    /// Answers as an engine with a dead run's network and three images, since the real one's images
    /// are needed by the other tests. Passes on what it is told to remove.
    fn serve_engine(listener: &UnixListener, removed: &mpsc::Sender<String>) {
        let image = |tag: &str| {
            serde_json::json!({ "Id": tag, "ParentId": "", "RepoTags": [tag], "RepoDigests": [],
                "Created": 0, "Size": 0, "SharedSize": 0, "Labels": {}, "Containers": 0 })
        };
        let images =
            serde_json::json!(["grabli-nginx:1", "grabli-qemu:1", "grabli-theirs:1"].map(image))
                .to_string();
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let Some(request) = head.first() else { continue };
            let path = request.split([' ', '?']).nth(1).unwrap();
            let (status, body) =
                match (request.starts_with("DELETE"), path.rsplit('/').next().unwrap()) {
                    (true, name) if name.contains("qemu") => (409, r#"{"message":"in use"}"#),
                    (true, name) => {
                        removed.send(name.replace("%3A", ":")).map(|()| (200, "[]")).unwrap()
                    }
                    (_, "version") => (200, r#"{"ApiVersion":"1.41"}"#),
                    (_, "networks") if !request.contains("tmp") => {
                        (200, r#"[{"Id":"dead","Labels":{"grabli.lab":"/nowhere/grabli-0"}}]"#)
                    }
                    _ if path.ends_with("images/json") => (200, &*images),
                    _ => (200, "[]"),
                };
            let length = body.len();
            // A client that needs only the status may hang up before the body.
            let _ = write!(
                stream,
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
            );
        }
    }

    #[test]
    fn clean_says_what_it_removes_and_takes_only_its_own_images() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("engine.sock");
        let (listener, (sender, removed)) = (UnixListener::bind(&socket).unwrap(), mpsc::channel());
        std::thread::spawn(move || serve_engine(&listener, &sender));
        let project = Project::default();
        let clean = |arguments: &[&str]| {
            let mut command = project.command(arguments);
            command
                .env("DOCKER_HOST", format!("unix://{}", socket.display()))
                .env("HOME", folder.path())
                .env("TMPDIR", "/tmp");
            Said::from(command.output().unwrap())
        };
        ends(clean(&["clean"]), 0, "0 containers, 1 network");
        assert_eq!(Vec::from_iter(removed.try_iter()), ["dead"]);
        ends(clean(&["clean", "--images"]), 0, "Kept the image grabli-qemu:1");
        assert_eq!(Vec::from_iter(removed.try_iter()), ["dead", "grabli-nginx:1"]);
    }
}

mod check {
    use super::*;

    #[test]
    fn a_profile_that_was_copied_from_a_web_page_is_read_or_diagnosed() {
        let (project, profile) = (Project::default(), "thresholds:\n  no-backoff:\n    gap: 7s\n");
        project.write("grabli.yaml", profile.replace(' ', "\u{a0}"));
        ends(project.run(&["explain", "no-backoff"]), 0, "gap: 7s");
        project.write("grabli.yaml", format!("```yaml\n{profile}```\n"));
        ends(project.run(&["explain", "no-backoff"]), 2, "Markdown");
    }

    #[test]
    fn nothing_of_an_earlier_run_passes_for_this_one() {
        let (project, device) = (Project::default(), device());
        ends(
            project.check(&["--only", "duplicates", "--junit", "junit.xml", "--", &device]),
            0,
            "",
        );
        project.write("grabli-out/mine.log", "not grabli's");
        let baseline = project.read("results.json");
        let broken = |more: &[&str]| {
            let arguments = [
                "check",
                "--only",
                "lost-on-429",
                "--json",
                "results.json",
                "--junit",
                "junit.xml",
            ];
            ends(
                without_engine(&project, &[&arguments, more, &["--", &device]].concat()),
                3,
                "Docker",
            );
        };

        assert!(has(&project, "grabli-out/duplicates.pcap"));
        broken(&["--baseline", "./results.json"]);
        assert_eq!(project.read("results.json"), baseline);
        let left = fs::read_dir(project.folder().join("grabli-out"))
            .unwrap()
            .map(|it| it.unwrap().file_name());
        assert_eq!(Vec::from_iter(left.filter(|name| name != ".grabli-runs")), ["mine.log"]);
        assert!(!has(&project, "junit.xml"));
        broken(&[]);
        assert!(!has(&project, "results.json"));
    }

    #[test]
    fn a_shard_with_nothing_to_judge_is_no_pass() {
        let (project, device) = (Project::default(), device());
        let shard =
            |part| project.check(&["--only", "mqtt-keepalive", "--shard", part, "--", &device]);
        ends(shard("2/2"), 2, "is empty");
        assert_eq!(ends(shard("1/2"), 3, "").verdict("mqtt-keepalive"), Verdict::Skipped);
    }
}

mod explore {
    use super::*;

    #[test]
    fn it_finds_a_defect_that_takes_two_faults_and_shrinks_it_to_them() {
        let (project, device) = (Project::default(), device());
        let faulty = ["--", &device, "defect=two-faults"];
        let said =
            ends(project.run(&[&["explore"][..], &faulty].concat()), 1, "shrinks to 2 faults");
        let file =
            said.stdout.split_whitespace().skip_while(|it| *it != "--scenario").nth(1).unwrap();
        let scenario = project.read(file);
        for step in ["- reply: { status: 429, attempts: 1 }", "- cut: { at: request, attempts: 1 }"]
        {
            assert!(scenario.contains(step), "{scenario}");
        }
        ends(
            project.check(&[&["--scenario", file][..], &faulty].concat()),
            1,
            "never reached the store",
        );
        ends(project.check(&["--scenario", file, "--", &device]), 0, "");
    }

    #[test]
    fn it_finds_a_storm() {
        ends(
            Project::default().run(&["explore", "--", &device(), "defect=no-backoff"]),
            1,
            "shrinks to 1 fault,",
        );
    }

    #[test]
    fn it_finds_nothing_in_a_correct_device() {
        for (seeds, options) in [("200", "transport=http"), ("20", "transport=mqtt")] {
            let said =
                Project::default().run(&["explore", "--seeds", seeds, "--", &device(), options]);
            ends(said, 0, &format!("No rake in {seeds} seeds"));
        }
    }

    #[test]
    fn a_device_that_never_connects_gets_no_verdict() {
        ends(Project::default().run(&["explore", "--", "sleep", "infinity"]), 3, "never connected");
    }
}
