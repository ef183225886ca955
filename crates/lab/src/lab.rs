use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bollard::Docker;
use tempfile::{NamedTempFile, TempDir};
use tokio::runtime::Runtime;
use tokio::sync::{Mutex, RwLock, RwLockReadGuard};

use crate::compose::{ASSETS, Topology};
use crate::image::ImageName;
use crate::sweep::{FOLDER_PREFIX, LIFE_SIGN};
use crate::{Error, Stack, Swept, engine, image, sweep};

/// One process's use of the engine. Its clones share it, and the last one cleans up.
#[derive(Clone)]
pub struct Lab(pub(crate) Arc<Shared>);

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    Building { image: &'a str, line: &'a str },
    Built { image: &'a str },
}

pub(crate) struct Shared {
    pub docker: Docker,
    pub topology: Topology,
    pub runtime: Runtime,
    /// Private to the user. Containers are given folders inside it, which are open to all.
    pub folder: TempDir,
    _life_sign: File,
    images: Mutex<BTreeMap<String, ImageName>>,
    progress: Box<dyn Fn(Progress<'_>) + Send + Sync>,
    /// Read-locked while something is being created, so that closing cannot miss it.
    closed: RwLock<bool>,
    stacks: AtomicU32,
    swept: Swept,
}

impl Lab {
    /// Connects to the engine, and sweeps up after labs that were killed.
    pub fn open(progress: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Result<Self, Error> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let docker = runtime.block_on(engine::connect())?;
        let swept = runtime.block_on(sweep::dead_labs(&docker))?;

        let folder = tempfile::Builder::new()
            .prefix(FOLDER_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        // It gets its name once it is locked, or another lab would take this one for dead.
        let life_sign = NamedTempFile::new_in(&folder)?;
        life_sign.as_file().set_permissions(Permissions::from_mode(0o644))?;
        life_sign.as_file().lock()?;
        let life_sign = life_sign.persist(folder.path().join(LIFE_SIGN)).map_err(|it| it.error)?;
        ASSETS.extract(folder.path())?;
        make_readable(&folder.path().join("testbed"))?;

        Ok(Self(Arc::new(Shared {
            docker,
            topology: Topology::built_in()?,
            runtime,
            folder,
            _life_sign: life_sign,
            images: Mutex::default(),
            progress: Box::new(progress),
            closed: RwLock::new(false),
            stacks: AtomicU32::new(0),
            swept,
        })))
    }

    /// A new set of servers, none of them started yet.
    pub fn stack(&self) -> Result<Stack, Error> {
        Stack::new(self.clone(), self.0.stacks.fetch_add(1, Ordering::Relaxed))
    }

    /// A private folder that goes when the lab does.
    pub fn folder(&self) -> &Path {
        self.0.folder.path()
    }

    /// Builds `testbed/images/<name>` unless the engine has it, and returns its tag.
    pub fn image(&self, name: &str) -> Result<String, Error> {
        Ok(self.0.runtime.block_on(self.0.image(name))?.to_string())
    }

    pub fn engine_version(&self) -> Result<String, Error> {
        Ok(self.0.runtime.block_on(self.0.docker.version())?.version.unwrap_or_default())
    }

    /// What [`Lab::open`] found left over.
    pub fn swept(&self) -> Swept {
        self.0.swept
    }

    /// Removes everything now, though other threads still use it. They get errors from then on.
    pub fn close(&self) {
        self.0.close();
    }
}

impl Shared {
    pub(crate) async fn image(&self, name: &str) -> Result<ImageName, Error> {
        let mut images = self.images.lock().await;
        if !images.contains_key(name) {
            let image = image::ensure(&self.docker, name, &self.progress).await?;
            images.insert(name.to_owned(), image);
        }
        Ok(images[name].clone())
    }

    pub(crate) async fn stay_open(&self) -> Result<RwLockReadGuard<'_, bool>, Error> {
        Some(self.closed.read().await).filter(|closed| !**closed).ok_or(Error::Closed)
    }

    pub(crate) fn life_sign(&self) -> PathBuf {
        self.folder.path().join(LIFE_SIGN)
    }

    fn close(&self) {
        self.runtime.block_on(async {
            let mut closed = self.closed.write().await;
            if !std::mem::replace(&mut *closed, true)
                && let Err(error) = sweep::one_lab(&self.docker, self.folder.path()).await
            {
                tracing::warn!(%error, "could not clean up; the next run will");
            }
        });
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}

/// The servers run as another user, and this one's umask may be strict.
fn make_readable(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))?;
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| make_readable(&entry?.path()))?;
    }
    Ok(())
}
