//! Lets one thread stop the work of others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ensure;
use crate::error::Result;

/// A request to stop a run. Its clones are the same request.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Makes the run fail soon with [`ErrorKind::Cancelled`](crate::ErrorKind), leaving no output.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Fails once the run has been cancelled.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.0.load(Ordering::Relaxed), Cancelled: "the run was cancelled");
        Ok(())
    }
}
