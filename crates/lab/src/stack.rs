use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use bollard::models::NetworkCreateRequest;
use futures_util::future::join_all;
use grabli_link::{Process, Sandbox};
use testcontainers::runners::AsyncRunner;
use testcontainers::{GenericImage, ImageExt};

use crate::compose::{ServiceSpec, interpolate};
use crate::process::Tethered;
use crate::sweep::LABEL;
use crate::{Error, Lab, Relay, Service};

/// Where containers see [`Stack::dir`].
const DIR_INSIDE: &str = "/run/grabli";
/// A container's first process. It ends when the lab's lock goes, and reaps orphans until then.
const AWAIT_LAB: &str = "flock --shared /run/alive true & wait";
const START_GUARD: Duration = Duration::from_secs(60);
const ENGINE_LAG: Duration = Duration::from_secs(5);

/// One copy of the topology, used by one run at a time. Containers start when first needed.
pub struct Stack {
    servers: BTreeMap<Service, Tethered>,
    containers: BTreeMap<Service, String>,
    networks: BTreeSet<String>,
    dir: PathBuf,
    name: String,
    lab: Lab,
}

impl Stack {
    pub(crate) fn new(lab: Lab, number: u32) -> Result<Self, Error> {
        let dir = lab.folder().join(number.to_string());
        fs::create_dir(&dir)?;
        // Mosquitto opens its socket to its group alone. The setgid bit makes that group the user's.
        fs::set_permissions(&dir, Permissions::from_mode(0o2777))?;
        let name = format!("{}-{number}", lab.folder().file_name().unwrap_or_default().display());
        let (servers, containers, networks) = Default::default();
        Ok(Self { servers, containers, networks, dir, name, lab })
    }

    /// The folder that the host shares with the containers.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The unix socket that a server listens on.
    pub fn socket(&self, service: Service) -> Result<PathBuf, Error> {
        let name = self.spec(service)?.hints.socket.as_ref();
        let name = name.ok_or_else(|| Error::Compose(format!("`{service}` has no socket")))?;
        Ok(self.dir.join(name))
    }

    /// A loopback port that leads to a server's socket, whether or not the server runs yet.
    pub fn relay(&self, service: Service) -> Result<Relay, Error> {
        Ok(self.lab.0.runtime.block_on(Relay::open(self.socket(service)?))?)
    }

    /// Runs a shell script beside a server that was started, and gives the end of what it prints.
    pub fn shell(&self, service: Service, script: &str) -> Result<String, Error> {
        let argv = ["sh", "-ec", script].map(String::from);
        self.lab.0.runtime.block_on(async {
            let shell = Tethered::spawn(&self.lab.0.docker, &self.containers[&service], &argv);
            Ok(shell.await?.output().await)
        })
    }

    pub fn is_running(&self, service: Service) -> bool {
        self.servers.contains_key(&service)
    }

    /// Starts those of `services` that do not run, side by side, and returns once they listen.
    /// `variables` fill the `${...}` of their commands.
    pub fn start(&mut self, services: &[Service], variables: &[(&str, &str)]) -> Result<(), Error> {
        let wanted: Vec<_> = services.iter().copied().filter(|s| !self.is_running(*s)).collect();
        self.create_containers(&wanted)?;
        let launches = join_all(wanted.iter().map(|service| self.launch(*service, variables)));
        let launched = self.lab.0.runtime.block_on(launches);
        for (service, server) in wanted.into_iter().zip(launched) {
            self.servers.extend(server?.map(|server| (service, server)));
        }
        Ok(())
    }

    /// Returns once all the workers of a running server are idle. Until then, which of them takes
    /// a connection is a race.
    pub fn settle(&self, service: Service) -> Result<(), Error> {
        let Some(argv) = &self.spec(service)?.hints.settle else { return Ok(()) };
        self.lab.0.runtime.block_on(async {
            let wait =
                Tethered::spawn(&self.lab.0.docker, &self.containers[&service], argv).await?;
            let log = || self.servers.get(&service).map(Process::log_tail).unwrap_or_default();
            let late =
                |_| Error::Server { service, what: "did not start all its workers", log: log() };
            tokio::time::timeout(START_GUARD, wait.output()).await.map(drop).map_err(late)
        })
    }

    /// SIGKILL. Returns once the server is gone.
    pub fn kill(&mut self, service: Service) {
        if let Some(server) = self.servers.remove(&service) {
            self.lab.0.runtime.block_on(server.kill());
        }
    }

    /// Fails if a server has ended without being killed, as far as the engine knows.
    pub fn check_health(&self) -> Result<(), Error> {
        for (&service, server) in &self.servers {
            if !self.lab.0.runtime.block_on(server.is_alive(&self.lab.0.docker))? {
                return Err(Error::Server { service, what: "died", log: server.log_tail() });
            }
        }
        Ok(())
    }

    /// The same, after a failure that a death would explain. A server's sockets close before the
    /// engine learns of its end, so this gives the engine time.
    pub fn check_health_after_failure(&self) -> Result<(), Error> {
        let started = Instant::now();
        while !self.servers.is_empty() && started.elapsed() < ENGINE_LAG {
            self.check_health()?;
            thread::sleep(Duration::from_millis(50));
        }
        self.check_health()
    }

    pub fn emulators(&mut self) -> Result<Emulators, Error> {
        self.create_containers(&[Service::Qemu])?;
        let container = self.containers[&Service::Qemu].clone();
        Ok(Emulators { lab: self.lab.clone(), container, dir: self.dir.clone() })
    }

    /// What each program whose container is up says of its version.
    pub fn versions(&self) -> Result<Vec<String>, Error> {
        let queries = self.containers.iter().filter_map(|(service, container)| {
            let argv = self.spec(*service).ok()?.hints.version.as_ref()?;
            Some(async move {
                let query = Tethered::spawn(&self.lab.0.docker, container, argv).await?;
                Ok(query.output().await.lines().next().unwrap_or_default().to_owned())
            })
        });
        self.lab.0.runtime.block_on(join_all(queries)).into_iter().collect()
    }

    fn spec(&self, service: Service) -> Result<&ServiceSpec, Error> {
        self.lab.0.topology.service(service)
    }

    fn create_containers(&mut self, services: &[Service]) -> Result<(), Error> {
        let lab = self.lab.clone();
        let mut missing = BTreeSet::from_iter(services.iter().copied());
        for service in services {
            missing.extend(&self.spec(*service)?.depends_on);
        }
        missing.retain(|service| !self.containers.contains_key(service));
        lab.0.runtime.block_on(async {
            for service in &missing {
                for network in &lab.0.topology.service(*service)?.networks {
                    if !self.networks.contains(network) {
                        self.create_network(network).await?;
                        self.networks.insert(network.clone());
                    }
                }
            }
            let created = join_all(missing.iter().map(|s| self.create_container(*s))).await;
            for (service, id) in missing.into_iter().zip(created) {
                self.containers.insert(service, id?);
            }
            Ok(())
        })
    }

    async fn create_network(&self, network: &str) -> Result<(), Error> {
        let lab = &self.lab.0;
        let _open = lab.stay_open().await?;
        let request = NetworkCreateRequest {
            name: format!("{}-{network}", self.name),
            internal: lab.topology.networks.get(network).map(|spec| spec.internal),
            labels: Some(HashMap::from([(LABEL.into(), self.lab.folder().display().to_string())])),
            ..Default::default()
        };
        lab.docker.create_network(request).await?;
        Ok(())
    }

    async fn create_container(&self, service: Service) -> Result<String, Error> {
        let (lab, spec) = (&self.lab.0, self.spec(service)?);
        let image =
            lab.image(&spec.build.file_name().unwrap_or_default().to_string_lossy()).await?;

        let compose_dir = self.lab.folder().join("compose");
        let dir = self.dir.to_string_lossy();
        let volumes =
            spec.volumes.iter().map(|volume| interpolate(volume, &[("GRABLI_DIR", &dir)]));
        let mut binds: Vec<_> =
            volumes.map(|v| compose_dir.join(v).display().to_string()).collect();
        binds.push(format!("{}:/run/alive:ro,z", lab.life_sign().display()));
        let tmpfs: HashMap<_, _> =
            spec.tmpfs.iter().map(|at| (at.clone(), String::new())).collect();
        let cap_drop = spec.cap_drop.clone();

        let mut request = GenericImage::new(image.repository, image.tag)
            .with_cmd(["sh", "-c", AWAIT_LAB])
            .with_container_name(format!("{}-{service}", self.name))
            .with_label(LABEL, self.lab.folder().display().to_string())
            .with_user(&spec.user)
            .with_readonly_rootfs(spec.read_only)
            .with_host_config_modifier(move |host| {
                host.binds = Some(binds.clone());
                host.tmpfs = Some(tmpfs.clone());
                host.cap_drop = Some(cap_drop.clone());
                host.auto_remove = Some(true);
                host.publish_all_ports = Some(false);
            });
        for network in &spec.networks {
            request =
                request.add_network((format!("{}-{network}", self.name), [service.to_string()]));
        }
        if let Some(mode) = &spec.network_mode {
            request = request.with_network(mode);
        }

        let _open = lab.stay_open().await?;
        let container =
            request.start().await.map_err(|source| Error::Container { service, source })?;
        let id = container.id().to_owned();
        // The lab removes its containers by label, all at once, and also on Ctrl-C.
        std::mem::forget(container);
        Ok(id)
    }

    /// None for a container that has no server of its own.
    async fn launch(
        &self,
        service: Service,
        variables: &[(&str, &str)],
    ) -> Result<Option<Tethered>, Error> {
        let spec = self.spec(service)?;
        let Some(ready) = &spec.hints.ready else { return Ok(None) };
        let socket = self.socket(service).ok();
        if let Some(stale) = &socket {
            let _ = fs::remove_file(stale);
        }
        let argv: Vec<_> = spec.command.iter().map(|word| interpolate(word, variables)).collect();
        let spawned = Tethered::spawn(&self.lab.0.docker, &self.containers[&service], &argv).await;
        let mut server = spawned.map_err(|error| Error::Launch(service, Box::new(error)))?;
        let what = match tokio::time::timeout(START_GUARD, server.prints(ready)).await {
            Ok(true) if socket.is_none_or(|socket| socket.exists()) => return Ok(Some(server)),
            Ok(true) => {
                "runs, but its socket is not on this host. The engine must be local, \
                 or share TMPDIR with grabli under the same path"
            }
            Ok(false) => "did not start",
            Err(_elapsed) => "did not start within a minute",
        };
        Err(Error::Server { service, what, log: server.log_tail() })
    }
}

/// The container in which emulated boards run.
#[derive(Clone)]
pub struct Emulators {
    lab: Lab,
    container: String,
    dir: PathBuf,
}

impl Sandbox for Emulators {
    fn shared_dir(&self) -> &Path {
        &self.dir
    }

    fn path_inside(&self, path: &Path) -> PathBuf {
        Path::new(DIR_INSIDE).join(path.strip_prefix(&self.dir).unwrap_or(path))
    }

    fn spawn(&self, argv: &[String]) -> io::Result<Box<dyn Process>> {
        let lab = &self.lab.0;
        let process = lab.runtime.block_on(Tethered::spawn(&lab.docker, &self.container, argv));
        let failed = |error| io::Error::other(Error::Launch(Service::Qemu, Box::new(error)));
        Ok(Box::new(process.map_err(failed)?))
    }
}
