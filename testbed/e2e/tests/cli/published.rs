//! What the docs hold of the program's own output.

use std::fs;
use std::path::Path;
use std::process::Command;

use grabli_e2e::{Project, Said};

use crate::ends;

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
