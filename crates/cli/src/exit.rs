//! From a command's outcome to its last words and exit code.

use crate::cli::signals;
use crate::filter::close_stdout;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};

use super::stdio::{self, note};
use crate::{ErrorKind, Result, printable};

pub const CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage, 128+N stopped by signal N.";

/// Runs a command, and prints the notes or the error that it returns. The code is 0 when done or
/// when stdout's reader has gone, 1 on failure, and 2 on bad usage.
pub fn code(program: &str, command: fn() -> Result<Vec<String>>) -> ExitCode {
    stdio::print_warnings();
    let outcome = command();
    signals::wait_if_interrupted();
    for line in outcome.iter().flatten() {
        note(format!("{program}: {line}"));
    }
    match outcome.and_then(|_| close_stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.kind() == ErrorKind::ClosedPipe => ExitCode::SUCCESS,
        Err(error) if error.kind() == ErrorKind::Usage => {
            note(format!("error: {error}"));
            ExitCode::from(2)
        }
        Err(error) => {
            note(format!("{program}: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Prints the help, the version or a mistake in the flags, and exits.
pub fn with_usage(mut usage: clap::Error) -> ! {
    escape_arguments(&mut usage);
    usage.exit()
}

/// Clap repeats a bad argument as it is, which would let a file's name start a `reporter:` line.
fn escape_arguments(usage: &mut clap::Error) {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(text)) = usage.get(kind)
            && text.contains(char::is_control)
        {
            usage.insert(kind, ContextValue::String(printable(text)));
            usage.remove(ContextKind::Suggested);
        }
    }
}
