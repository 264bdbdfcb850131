//! Joins two files from Rust, with progress and a deadline.
//!
//! ```sh
//! cargo run --example join -- examples/cities.csv examples/weather.csv joined.csv
//! ```

use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use mrjoin::{ErrorKind, Input, JoinKind, JoinOptions, Options, Output, Progress, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<_> = env::args_os().skip(1).collect();
    let [left, right, output] = &paths[..] else {
        return Err("usage: join LEFT RIGHT OUTPUT".into());
    };

    // The delimiters, the headers and the key are inferred, and the output's name gives its format.
    let keep_all_left = JoinOptions { kind: JoinKind::Left, ..JoinOptions::default() };
    let query = Query::join(Input::new(left), Input::new(right), keep_all_left);

    let show = |progress: Progress| {
        if let Progress::Read { bytes, total: Some(total) } = progress {
            eprintln!("{bytes} of {total} bytes read");
        }
    };
    let options = Options { on_progress: Some(Arc::new(show)), ..Options::default() };

    let cancel = options.cancel.clone();
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(60));
        cancel.cancel();
    });

    match mrjoin::run(&query, Output::path(output), &options) {
        Ok(report) => {
            println!("{} rows written", report.rows_written);
            for input in &report.inputs {
                println!("{}: {} unmatched", input.name, input.counts.unmatched);
            }
            Ok(())
        }
        Err(error) if error.kind() == ErrorKind::Cancelled => Err("a minute was not enough".into()),
        Err(error) => Err(error.to_string().into()),
    }
}
