//! The error that every crate returns: a message for the user, and a kind for the program.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};

/// A value, or the [`Error`] that kept it from being made.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data is malformed or ambiguous, or the work cannot be done with it as asked.
    Invalid,
    /// The options contradict each other, whatever the data.
    Usage,
    /// A file, a pipe or the network failed.
    Io,
    /// The reader of stdout has gone, as `head` does.
    ClosedPipe,
    /// The caller cancelled the run.
    Cancelled,
    /// A file was cut into splits in the middle of a row.
    CutInsideRow,
    /// A split that starts after a cut looks malformed. The cut may have been inside quotes.
    MalformedAfterCut,
    /// A split shows that its file has the columns in another order than the other files.
    ReorderedColumns,
    /// An output row has a carriage return, which Hadoop would turn into a line end.
    CarriageReturn,
    /// A task died without a message inside its job's master, where Hadoop makes no second attempt.
    TaskDied,
}

/// A failure. It prints as one message that names the cause and, where there is one, the remedy.
// It is boxed so that the `Result`s in the inner loops stay one word long.
#[derive(Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Debug, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    io_kind: Option<io::ErrorKind>,
}

impl Error {
    /// An error of this kind that prints as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), io_kind: None }))
    }

    /// Takes over any error. One from another library is [`ErrorKind::Invalid`].
    #[cold]
    fn wrap(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        match error.downcast::<io::Error>() {
            Ok(error) => Self::from(*error),
            Err(error) => {
                error.downcast().map_or_else(|it| Self::new(ErrorKind::Invalid, it), |it| *it)
            }
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The system's own kind, for an error that began as an [`io::Error`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind
    }

    /// The same message under another kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Puts what was being done in front of the message.
    #[cold]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {self}");
        self
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// An error that has passed through a `Read` or a `Write` comes out with the kind it went in with.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let mut converted = Self::new(ErrorKind::Io, &error);
            converted.0.io_kind = Some(error.kind());
            converted
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.io_kind().unwrap_or(io::ErrorKind::Other), error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(ErrorKind::Invalid, error)
    }
}

/// Adds what was being done to a failure, or gives a missing value a message.
pub trait Context<T>: Sized {
    /// Makes the message only on failure.
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    fn context(self, context: impl Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| Error::wrap(Box::new(error)).context(context()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::new(ErrorKind::Invalid, context()))
    }
}

/// `Ok`, for a closure whose error type nothing else names.
pub fn ok<T>(value: T) -> Result<T> {
    Ok(value)
}

/// An [`Error`] from a format string or a message. It is [`ErrorKind::Invalid`] unless a kind
/// comes first, as in `error!(Usage: "...")`.
#[macro_export]
macro_rules! error {
    ($kind:ident: $($format:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($format)+))
    };
    ($format:literal $($arguments:tt)*) => { $crate::error!(Invalid: $format $($arguments)*) };
    ($message:expr) => { $crate::Error::new($crate::ErrorKind::Invalid, $message) };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_survives_a_reader_some_context_and_json() {
        let through_io = io::Error::from(error!(CutInsideRow: "line {}", 7));
        let error = Err::<(), _>(through_io).context("a.csv").unwrap_err();
        let error: Error = serde_json::from_str(&serde_json::to_string(&error).unwrap()).unwrap();
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::CutInsideRow, "a.csv: line 7"));
    }
}
