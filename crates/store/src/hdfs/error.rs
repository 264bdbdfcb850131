//! The native client's errors, as a [`Store`](crate::Store) reports them.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;
use mrjoin_rows::strings::printable;

/// A failure that Hadoop's own client might not have, so that `hadoop fs` is worth a try.
pub(super) fn client_failure(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, message.into())
}

pub(super) fn io_error(error: HdfsError) -> io::Error {
    // A NameNode's refusal comes with a Java stack trace, so only the first line is kept.
    let message = printable(error.to_string().lines().next().unwrap_or_default());
    match error {
        HdfsError::FileNotFound(_) => io::Error::new(ErrorKind::NotFound, message),
        HdfsError::PermissionDenied(_) => io::Error::new(ErrorKind::PermissionDenied, message),
        HdfsError::AlreadyExists(_) => io::Error::new(ErrorKind::AlreadyExists, message),
        // The client has no variant for this, and its message is a dump of every DataNode's state.
        // Only the wording depends on the match.
        HdfsError::DataTransferError(detail) if detail.starts_with("All DataNodes failed") => {
            client_failure("no DataNode that holds the block answers")
        }
        _ => client_failure(message),
    }
}
