use std::io;
use std::path::{Path, PathBuf};

/// A place that can run programs which the host lacks: the emulator's container.
pub trait Sandbox {
    /// A folder on the host that programs in the sandbox can read and write, whatever their user.
    fn shared_dir(&self) -> &Path;

    /// The name that programs in the sandbox have for a path under [`Sandbox::shared_dir`].
    fn path_inside(&self, path: &Path) -> PathBuf;

    fn spawn(&self, argv: &[String]) -> io::Result<Box<dyn Process>>;
}

/// A program in a [`Sandbox`]. Dropping it kills it.
pub trait Process: Send {
    /// Its exit status, once it has ended and all of its output has arrived.
    fn exit_status(&self) -> Option<i32>;

    /// The last lines of its standard output and standard error.
    fn log_tail(&self) -> String;
}
