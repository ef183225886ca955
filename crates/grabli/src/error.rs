use grabli_scenario::InputError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Bad usage, or a bad file.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The testbed broke, which says nothing about the device.
    #[error("{0}")]
    Testbed(String),
}

impl Error {
    pub fn input(message: impl Into<String>) -> Self {
        InputError::new(message).into()
    }

    /// Prints it, and gives the exit code.
    pub fn report(self) -> u8 {
        let lines: Vec<_> = self.to_string().lines().map(grabli_report::plain).collect();
        eprintln!("error: {}", lines.join("\n"));
        match self {
            Self::Input(_) => 2,
            Self::Testbed(_) => 3,
        }
    }
}

impl From<grabli_link::Error> for Error {
    fn from(error: grabli_link::Error) -> Self {
        match error {
            grabli_link::Error::BadInput(message) => Self::input(message),
            other => Self::Testbed(other.to_string()),
        }
    }
}

macro_rules! testbed_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Testbed(error.to_string())
            }
        }
    )*};
}

testbed_errors!(grabli_gateway::Error, grabli_lab::Error, grabli_tap::Error, std::io::Error);
