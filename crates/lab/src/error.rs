use crate::Service;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot reach a Docker engine: {0}\n\
         Start Docker, and check that `docker info` works for this user. DOCKER_HOST names another socket."
    )]
    NoEngine(String),
    #[error("the Docker engine failed: {0}")]
    Engine(#[from] bollard::errors::Error),
    #[error("the container of `{service}` did not start: {source}")]
    Container { service: Service, source: testcontainers::TestcontainersError },
    #[error("cannot build the image `{name}`: {cause}\n{log}")]
    Build { name: String, cause: String, log: String },
    #[error("`{service}` {what}. The last lines of its log:\n{log}")]
    Server { service: Service, what: &'static str, log: String },
    #[error("cannot start `{0}` in its container: {1}")]
    Launch(Service, Box<Self>),
    #[error("the Compose files are wrong: {0}")]
    Compose(String),
    #[error("the run was interrupted")]
    Closed,
    #[error("cannot use the run's temporary folder: {0}")]
    Io(#[from] std::io::Error),
}
