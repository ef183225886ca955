use std::error::Error as _;

use bollard::Docker;
use bollard::query_parameters::InspectImageOptions;

use crate::Error;

/// Connects to the engine that testcontainers will use.
pub(crate) async fn connect() -> Result<Docker, Error> {
    testcontainers::core::client::docker_client_instance().await.map_err(|error| {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Error::NoEngine(causes.last().map_or(error.to_string(), ToString::to_string))
    })
}

pub(crate) fn is_not_found(error: &bollard::errors::Error) -> bool {
    matches!(error, bollard::errors::Error::DockerResponseServerError { status_code: 404, .. })
}

pub(crate) async fn has_image(docker: &Docker, tag: &str) -> Result<bool, Error> {
    match docker.inspect_image(tag, None::<InspectImageOptions>).await {
        Ok(_) => Ok(true),
        Err(error) if is_not_found(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
