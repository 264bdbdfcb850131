//! How a task that fails tells the driver why.
//!
//! Many clusters keep no logs that a client can fetch, so the task writes its error to a file as
//! JSON. Where that would take a JVM, the same JSON goes into its log.

use mrjoin_rows::Error;
use mrjoin_rows::strings::printable;
use mrjoin_store::Location;

const LOG_MARK: &str = "mrjoin failure: ";

/// The first task's file stays. A task that cannot write one still has its message in its log.
pub(crate) fn leave(error: &Error, file: Option<Location>) {
    let json = serde_json::to_string(error).expect("an error has only string keys");
    match file {
        Some(file) => drop(file.write(json.as_bytes())),
        None => log::error!("{LOG_MARK}{json}"),
    }
}

pub(crate) fn in_file(file: &Location) -> Option<Error> {
    parse(&file.read().ok()?)
}

pub(crate) fn in_log(log: &str) -> Option<Error> {
    log.lines().find_map(|line| parse(line.strip_prefix(LOG_MARK)?.as_bytes()))
}

fn parse(json: &[u8]) -> Option<Error> {
    let error: Error = serde_json::from_slice(json).ok()?;
    Some(Error::new(error.kind(), printable(error.to_string())))
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::{ErrorKind, error};

    use super::*;

    #[test]
    fn an_error_is_found_in_a_log_with_its_kind_and_without_control_bytes() {
        let json = serde_json::to_string(&error!(CarriageReturn: "a\x1b[2J")).unwrap();
        let found = in_log(&format!("log4j:WARN noise\n{LOG_MARK}{json}\nmrjoin: a\n")).unwrap();
        assert_eq!((found.kind(), &*found.to_string()), (ErrorKind::CarriageReturn, r"a\u{1b}[2J"));
    }
}
