//! `grabli doctor` and `grabli clean`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::mpsc;

use grabli_e2e::{Project, Said};

use crate::ends;

#[test]
fn doctor_tries_each_part_and_its_code_says_whose_fault_it_is() {
    let project = Project::default();
    let said = ends(project.run(&["doctor"]), 0, "This host can run grabli");
    assert!(
        ["ok    warp", "nginx/", "mosquitto version"].iter().all(|it| said.stdout.contains(it)),
        "{}",
        said.stdout
    );
    ends(project.run_without_engine(&["doctor"]), 3, "FAIL  engine");
    project.write("grabli.yaml", "devise: {}");
    ends(project.run_without_engine(&["doctor"]), 2, "did you mean `device`?");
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
        let (status, body) = match (request.starts_with("DELETE"), path.rsplit('/').next().unwrap())
        {
            (true, name) if name.contains("qemu") => (409, r#"{"message":"in use"}"#),
            (true, name) => removed.send(name.replace("%3A", ":")).map(|()| (200, "[]")).unwrap(),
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
fn clean_says_what_it_removes_and_takes_only_its_own() {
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
            .env("TMPDIR", folder.path());
        Said::from(command.output().unwrap())
    };
    // One of a run that was killed before it made a container, and one of the user's.
    let files =
        ["grabli-early/grabli-lab.lock", "grabli-notes/todo"].map(|it| folder.path().join(it));
    for file in &files {
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        std::fs::write(file, "").unwrap();
    }
    ends(clean(&["clean"]), 0, "0 containers, 1 network, 1 folder");
    assert_eq!(files.map(|it| it.parent().unwrap().exists()), [false, true]);
    assert_eq!(Vec::from_iter(removed.try_iter()), ["dead"]);
    ends(clean(&["clean", "--images"]), 0, "Kept the image grabli-qemu:1");
    assert_eq!(Vec::from_iter(removed.try_iter()), ["dead", "grabli-nginx:1"]);
}
