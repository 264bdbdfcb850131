//! Turns the failures of other crates' decoders into errors that name the file.

use std::cell::Cell;
use std::error::Error as StdError;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, error};

pub type Decoded<T> = std::result::Result<T, Box<dyn StdError + Send + Sync>>;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a decoder on the file called `name`. Some of them panic on corrupt bytes.
pub fn decoding<T>(name: &str, decode: impl FnOnce() -> Decoded<T>) -> Result<T> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                report(panic)
            }
        }));
    });
    let outer = IS_DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(outer);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(match error.downcast::<mrjoin_rows::Error>() {
            Ok(own) => own.context(name),
            Err(other) => error!(
                "cannot read {name}: {} (is it truncated or corrupt?)",
                printable(other.to_string())
            ),
        }),
        Err(_) => Err(error!("cannot read {name}: it is corrupt")),
    }
}
