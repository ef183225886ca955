//! The images that grabli has built, of this release and of earlier ones.

use bollard::Docker;
use bollard::errors::Error::DockerResponseServerError;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};
use tokio::runtime::Runtime;

use crate::Error;

/// Each is tagged `grabli-NAME`. The base is last, since the others are built on it.
const NAMES: [&str; 5] = ["nginx", "mosquitto", "qemu", "arm-gcc", "base"];
const CONFLICT: u16 = 409;

pub(crate) struct Images {
    docker: Docker,
    runtime: Runtime,
}

impl Images {
    pub(crate) fn connect() -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let docker = runtime.block_on(testcontainers::core::client::docker_client_instance());
        Ok(Self { docker: docker.map_err(failed)?, runtime })
    }

    pub(crate) fn tags(&self) -> Result<Vec<String>, Error> {
        let images = self.runtime.block_on(self.docker.list_images(None::<ListImagesOptions>));
        let all: Vec<_> = images.map_err(failed)?.into_iter().flat_map(|it| it.repo_tags).collect();
        let named =
            |name| all.iter().filter(move |tag| tag.starts_with(&format!("grabli-{name}:")));
        Ok(NAMES.into_iter().flat_map(named).cloned().collect())
    }

    /// False if a container or another image still needs it.
    pub(crate) fn remove(&self, tag: &str) -> Result<bool, Error> {
        match self.runtime.block_on(self.docker.remove_image(tag, None::<RemoveImageOptions>, None))
        {
            Ok(_) => Ok(true),
            Err(DockerResponseServerError { status_code: CONFLICT, .. }) => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Testbed(format!("the Docker engine failed: {error}"))
}
