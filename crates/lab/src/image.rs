//! Images, built on first use and tagged by the hash of their Dockerfile.

use std::collections::HashMap;
use std::fs::File;

use bollard::Docker;
use bollard::query_parameters::BuildImageOptionsBuilder;
use futures_util::StreamExt;
use sha2::{Digest, Sha256};

use crate::compose::ASSETS;
use crate::engine::has_image;
use crate::process::LogTail;
use crate::{Error, Progress, base_image};

#[derive(Clone, Debug)]
pub(crate) struct ImageName {
    pub repository: String,
    pub tag: String,
}

impl std::fmt::Display for ImageName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}

/// The image of `testbed/images/<name>`.
pub(crate) async fn ensure(
    docker: &Docker,
    name: &str,
    progress: &(dyn Fn(Progress<'_>) + Send + Sync),
) -> Result<ImageName, Error> {
    let dockerfile = ASSETS
        .get_file(format!("testbed/images/{name}/Dockerfile"))
        .ok_or_else(|| Error::Compose(format!("no Dockerfile for `{name}`")))?
        .contents();
    let image = ImageName {
        repository: format!("grabli-{name}"),
        tag: hex::encode(&Sha256::digest(dockerfile)[..6]),
    };
    if has_image(docker, &image.to_string()).await? {
        return Ok(image);
    }

    let _one_builder = lock_build(name).await;
    if !has_image(docker, &image.to_string()).await? {
        let say = |line: &str| progress(Progress::Building { image: name, line });
        let base = {
            let _one_builder = lock_build("base").await;
            base_image::ensure(docker, &say).await?
        };
        build(docker, &image, dockerfile, base, &say).await?;
        progress(Progress::Built { image: name });
    }
    Ok(image)
}

/// Spares processes that start together from building the same image. Building twice is harmless,
/// so a lock that cannot be had is no error.
async fn lock_build(name: &str) -> Option<File> {
    let path = std::env::temp_dir().join(format!("grabli-image-{name}.lock"));
    let file = File::create_new(&path).or_else(|_| File::open(&path)).ok()?;
    tokio::task::spawn_blocking(move || file.lock().ok().map(|()| file)).await.ok()?
}

/// A build that downloads over HTTPS must trust the proxy that the host does, if there is one.
fn host_authorities() -> Vec<u8> {
    let usual = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
    let mut bundles = std::env::var_os("SSL_CERT_FILE").into_iter().chain(usual.map(Into::into));
    bundles.find_map(|path| std::fs::read(path).ok()).unwrap_or_default()
}

async fn build(
    docker: &Docker,
    image: &ImageName,
    dockerfile: &[u8],
    base: &str,
    say: &impl Fn(&str),
) -> Result<(), Error> {
    let mut context = tar::Builder::new(Vec::new());
    for (name, contents) in [("Dockerfile", dockerfile), ("host-ca.pem", &host_authorities())] {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        context.append_data(&mut header, name, contents)?;
    }

    // On the host's network, the build reaches whichever package mirror the host does.
    let options = BuildImageOptionsBuilder::new()
        .t(&image.to_string())
        .buildargs(&HashMap::from([("BASE", base)]))
        .networkmode("host")
        .forcerm(true)
        .build();
    let body = bollard::body_full(context.into_inner()?.into());
    let mut messages = docker.build_image(options, None, Some(body));
    let mut log = LogTail::default();
    while let Some(message) = messages.next().await {
        let text = message
            .map_err(|error| Error::Build {
                name: image.to_string(),
                cause: error.to_string(),
                log: log.last_lines(),
            })?
            .stream
            .unwrap_or_default();
        log.push(text.as_bytes());
        text.lines().map(str::trim).filter(|line| !line.is_empty()).for_each(say);
    }
    Ok(())
}
