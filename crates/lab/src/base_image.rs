//! The Debian image that all others start from: pulled, or else made from Debian's packages.

use std::path::Path;

use bollard::Docker;
use bollard::query_parameters::CreateImageOptionsBuilder;
use futures_util::TryStreamExt;
use tokio::process::Command;

use crate::Error;
use crate::engine::has_image;
use crate::process::LogTail;

const PULLED: &str = "debian:trixie-slim";
const BOOTSTRAPPED: &str = "grabli-base:trixie";

/// Installs nothing: mmdebstrap and the archive's keys are unpacked into the working folder, and
/// apt keeps its lists there too.
const BOOTSTRAP: &str = r#"
mkdir -p lists/partial
set -- -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1
apt-get "$@" update
apt-get "$@" download mmdebstrap debian-archive-keyring
for package in *.deb; do dpkg -x "$package" tools; done
tools/usr/bin/mmdebstrap --variant=apt \
    --keyring="$PWD/tools/usr/share/keyrings/debian-archive-keyring.gpg" \
    --dpkgopt=force-unsafe-io trixie > base.tar
"#;

pub(crate) async fn ensure(docker: &Docker, say: &impl Fn(&str)) -> Result<&'static str, Error> {
    for tag in [PULLED, BOOTSTRAPPED] {
        if has_image(docker, tag).await? {
            return Ok(tag);
        }
    }
    say(&format!("pulling {PULLED}"));
    let pull = CreateImageOptionsBuilder::new().from_image(PULLED).build();
    let Err(refusal) = docker.create_image(Some(pull), None, None).try_collect::<Vec<_>>().await
    else {
        return Ok(PULLED);
    };

    say(&format!("{PULLED} cannot be pulled; making it from Debian's packages"));
    let folder = tempfile::tempdir()?;
    let archive = bootstrap(folder.path()).await.map_err(|log| Error::Build {
        name: PULLED.into(),
        cause: format!("it cannot be pulled ({refusal}), nor made from Debian's packages:"),
        log,
    })?;
    let import = CreateImageOptionsBuilder::new().from_src("-").repo(BOOTSTRAPPED).build();
    let body = bollard::body_full(archive.into());
    docker.create_image(Some(import), Some(body), None).try_collect::<Vec<_>>().await?;
    Ok(BOOTSTRAPPED)
}

async fn bootstrap(folder: &Path) -> Result<Vec<u8>, String> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", BOOTSTRAP]).current_dir(folder).kill_on_drop(true);
    let output = shell.output().await.map_err(|error| error.to_string())?;
    if !output.status.success() {
        let mut log = LogTail::default();
        log.push(&output.stderr);
        return Err(log.last_lines());
    }
    std::fs::read(folder.join("base.tar")).map_err(|error| error.to_string())
}
