//! The images that grabli has built, of this release and of earlier ones.

use bollard::errors::Error::DockerResponseServerError;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};

use crate::compose::ASSETS;
use crate::{Error, Lab};

const CONFLICT: u16 = 409;

impl Lab {
    /// Their tags. The base is last, since the others are built on it.
    pub fn built_images(&self) -> Result<Vec<String>, Error> {
        let images =
            self.0.runtime.block_on(self.0.docker.list_images(None::<ListImagesOptions>))?;
        let all: Vec<_> = images.into_iter().flat_map(|it| it.repo_tags).collect();
        let folders = ASSETS.get_dir("testbed/images").into_iter().flat_map(|it| it.dirs());
        let names = folders.filter_map(|it| it.path().file_name()?.to_str()).chain(["base"]);
        let named =
            |name| all.iter().filter(move |tag| tag.starts_with(&format!("grabli-{name}:")));
        Ok(names.flat_map(named).cloned().collect())
    }

    /// False if a container or another image still needs it.
    pub fn remove_image(&self, tag: &str) -> Result<bool, Error> {
        let removal = self.0.docker.remove_image(tag, None::<RemoveImageOptions>, None);
        match self.0.runtime.block_on(removal) {
            Ok(_) => Ok(true),
            Err(DockerResponseServerError { status_code: CONFLICT, .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
