//! `mrjoin enrich`: random cases against a nested loop, and then its flags and messages.

mod cases;
mod flags;
pub mod oracle;
mod pipe;
mod ranges;

use bstr::ByteSlice;

use crate::support::Sandbox;

/// Every way to enrich on this machine that writes the rows in their order to stdout.
const ROUTES: [&str; 5] = [
    "",
    "--strategy=reduce --memory=1K",
    "--runner=sort",
    "--runner=sort --strategy=reduce",
    "--runner=sort --strategy=reduce --io=direct",
];

/// A folder with these files. ` / ` stands between their rows.
fn files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, rows) in files {
        sandbox.write(name, lines(rows));
    }
    sandbox
}

fn lines(rows: &str) -> Vec<u8> {
    [&rows.as_bytes().replace(" / ", "\n")[..], b"\n"].concat()
}

impl Sandbox {
    #[track_caller]
    fn enriches(&self, words: &str, rows: &str) -> &Self {
        for route in ROUTES {
            self.run(&format!("mrjoin enrich {words} {route}")).prints(lines(rows));
        }
        self
    }

    /// Asserts that every route fails with these phrases, and leaves no output.
    #[track_caller]
    fn refuses(&self, words: &str, phrases: &[&str]) -> &Self {
        for route in ROUTES {
            self.run(&format!("mrjoin enrich {words} {route} -o out"))
                .fails_naming(phrases)
                .exits_with(1);
            assert!(!self.path("out").exists(), "{route}");
        }
        self
    }
}
