//! Removing what a lab made: its own at the end, and that of dead labs at the start.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bollard::Docker;
use bollard::query_parameters::{
    ListContainersOptionsBuilder, ListNetworksOptionsBuilder, RemoveContainerOptionsBuilder,
    WaitContainerOptionsBuilder,
};
use futures_util::StreamExt;
use futures_util::future::join_all;

use crate::Error;

/// On every container and network. Its value is the folder of the lab that made it.
pub(crate) const LABEL: &str = "grabli.lab";
/// In that folder. The lab holds a lock on it, which the kernel drops however the lab ends.
pub(crate) const LIFE_SIGN: &str = "grabli-lab.lock";
pub(crate) const FOLDER_PREFIX: &str = "grabli-";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Swept {
    pub containers: usize,
    pub networks: usize,
    pub folders: usize,
}

pub(crate) async fn dead_labs(docker: &Docker) -> Result<Swept, Error> {
    let (containers, networks) = list(docker, LABEL.to_owned()).await?;
    let owners = containers.iter().chain(&networks).map(|item| item.lab.clone());
    // A lab that was killed early has made nothing but its folder.
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    let folders = entries.map(|entry| entry.path()).filter(|path| is_lab(path));
    let mut swept = Swept::default();
    for folder in &BTreeSet::from_iter(owners.chain(folders)) {
        let dead = match File::open(folder.join(LIFE_SIGN)) {
            Ok(life_sign) => life_sign.try_lock_shared().is_ok(),
            // A container ends when its lab does. One that runs belongs to a lab whose folder this
            // process cannot see.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                !containers.iter().any(|item| item.lab == *folder && item.running)
            }
            Err(_someone_elses) => false,
        };
        if dead {
            let removed = one_lab(docker, folder).await?;
            swept.containers += removed.containers;
            swept.networks += removed.networks;
            swept.folders += removed.folders;
        }
    }
    Ok(swept)
}

pub(crate) async fn one_lab(docker: &Docker, folder: &Path) -> Result<Swept, Error> {
    let (containers, networks) = list(docker, format!("{LABEL}={}", folder.display())).await?;
    join_all(containers.iter().map(|container| remove_container(docker, &container.id))).await;
    for outcome in join_all(networks.iter().map(|network| docker.remove_network(&network.id))).await
    {
        // Another grabli may be sweeping too.
        outcome.unwrap_or_else(|error| tracing::debug!(%error, "a network was not removed"));
    }
    let folders = usize::from(is_lab(folder) && fs::remove_dir_all(folder).is_ok());
    Ok(Swept { containers: containers.len(), networks: networks.len(), folders })
}

fn is_lab(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
        && folder.join(LIFE_SIGN).exists()
}

async fn remove_container(docker: &Docker, id: &str) {
    let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
    let removal = docker.remove_container(id, Some(options)).await;
    if let Err(bollard::errors::Error::DockerResponseServerError { status_code: 409, .. }) = removal
    {
        // The engine is already removing it.
        let removed = WaitContainerOptionsBuilder::new().condition("removed").build();
        docker.wait_container(id, Some(removed)).next().await;
    }
}

struct Labelled {
    id: String,
    lab: PathBuf,
    running: bool,
}

async fn list(docker: &Docker, label: String) -> Result<(Vec<Labelled>, Vec<Labelled>), Error> {
    let filter = HashMap::from([("label", vec![label])]);
    let labelled = |id: Option<String>, labels: Option<HashMap<String, String>>, running| {
        Some(Labelled { id: id?, lab: labels?.remove(LABEL)?.into(), running })
    };
    let options = ListContainersOptionsBuilder::new().all(true).filters(&filter).build();
    let containers = docker.list_containers(Some(options)).await?.into_iter().filter_map(|c| {
        let running = c.state == Some(bollard::models::ContainerSummaryStateEnum::RUNNING);
        labelled(c.id, c.labels, running)
    });
    let options = ListNetworksOptionsBuilder::new().filters(&filter).build();
    let networks = docker.list_networks(Some(options)).await?.into_iter();
    Ok((containers.collect(), networks.filter_map(|n| labelled(n.id, n.labels, false)).collect()))
}
