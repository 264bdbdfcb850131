//! What must hold for any input to mrjoin's parsers.

mod arguments;
#[cfg(test)]
mod finds;
mod flags;
mod layouts;
mod manifest;
mod routes;
mod shuffle;

pub struct Target {
    pub name: &'static str,
    /// Panics at a fault. An error is a proper refusal of the input.
    pub check: fn(&[u8]) -> mrjoin_rows::Result<()>,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "layouts", check: layouts::check, seeds: layouts::seeds },
    Target { name: "shuffle", check: shuffle::check, seeds: shuffle::seeds },
    Target { name: "arguments", check: arguments::check, seeds: arguments::seeds },
    Target { name: "manifest", check: manifest::check, seeds: manifest::seeds },
];

/// Divides an input that stands for several files.
const DIVIDER: &[u8] = b"\n%%\n";

/// The first `N - 1` sections of `input` and the rest of it. Missing ones are empty.
fn sections<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut sections = bstr::ByteSlice::splitn_str(input, N, DIVIDER);
    std::array::from_fn(|_| sections.next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    /// A seed that is refused would keep the fuzzer away from the code behind the parser.
    #[test]
    fn every_seed_is_accepted() {
        for target in super::TARGETS {
            for seed in (target.seeds)() {
                let outcome = (target.check)(&seed);
                assert!(outcome.is_ok(), "{}: {:?}: {outcome:?}", target.name, seed.as_bstr());
            }
        }
    }
}
