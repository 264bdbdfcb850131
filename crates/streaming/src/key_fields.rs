//! The `-k` options that KeyFieldBasedPartitioner and KeyFieldBasedComparator share.

use mrjoin_rows::{Context, Result};

/// One `-kFIELD[.BYTE][nr][,FIELD[.BYTE][nr]]`. Positions count from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeySpec {
    pub first_field: usize,
    pub first_byte: usize,
    /// 0 stands for the end of the key.
    pub last_field: usize,
    /// 0 stands for the end of the field.
    pub last_byte: usize,
    pub numeric: bool,
    pub reverse: bool,
}

impl KeySpec {
    const WHOLE_KEY: Self = Self::fields(1, 0);

    pub const fn fields(first_field: usize, last_field: usize) -> Self {
        Self {
            first_field,
            first_byte: 1,
            last_field,
            last_byte: 0,
            numeric: false,
            reverse: false,
        }
    }

    /// Parses an options setting. Like Hadoop, it passes over words that it does not know.
    pub fn parse_all(options: &str) -> Result<Vec<Self>> {
        let mut specs = Vec::new();
        let mut global = Self::WHOLE_KEY;
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            global.numeric |= matches!(word, "-n" | "-nr");
            global.reverse |= matches!(word, "-r" | "-nr");
            let text = if word == "-k" { words.next() } else { word.strip_prefix("-k") };
            if let Some(text) = text {
                specs.push(Self::parse(text).with_context(|| {
                    format!("{text:?} is not a key: write -kFIELD[.BYTE][nr][,FIELD[.BYTE][nr]]")
                })?);
            }
        }
        for spec in specs.iter_mut().filter(|spec| !spec.numeric && !spec.reverse) {
            (spec.numeric, spec.reverse) = (global.numeric, global.reverse);
        }
        if specs.is_empty() && !options.is_empty() {
            specs.push(global);
        }
        Ok(specs)
    }

    fn parse(text: &str) -> Option<Self> {
        let position = |text: &str, default_byte: usize| {
            let text = text.trim_end_matches(['n', 'r']);
            let number = |digits: &str| digits.parse::<u32>().ok().map(|n| n as usize);
            match text.split_once('.') {
                Some((field, byte)) => Some((number(field)?, number(byte)?)),
                None => Some((number(text)?, default_byte)),
            }
        };
        let (first, last) = text.split_once(',').unwrap_or((text, "0"));
        let (first_field, first_byte) = position(first, 1)?;
        let (last_field, last_byte) = position(last, 0)?;
        let (numeric, reverse) = (text.contains('n'), text.contains('r'));
        let spec = Self { first_field, first_byte, last_field, last_byte, numeric, reverse };
        (first_field > 0 && first_byte > 0).then_some(spec)
    }

    /// The bytes that this picks from `key`, or `None` if they would start past its end.
    /// A byte position may run on into later fields, as it does in Hadoop.
    #[inline]
    pub fn select<'a>(&self, key: &'a [u8], separator: u8) -> Option<&'a [u8]> {
        let field_end = |start: usize| {
            key[start..].iter().position(|&byte| byte == separator).map(|length| start + length)
        };
        let field_start = |field: usize| (1..field).try_fold(0, |at, _| Some(field_end(at)? + 1));
        let start = field_start(self.first_field)? + self.first_byte - 1;
        if start >= key.len() {
            return None;
        }
        let end = match (self.last_field, self.last_byte) {
            (0, _) => None,
            (field, 0) => field_start(field).and_then(field_end),
            (field, byte) => field_start(field).map(|at| at + byte),
        };
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(options: &str, key: &'static str) -> Option<&'static str> {
        let picked = KeySpec::parse_all(options).unwrap()[0].select(key.as_bytes(), b'.');
        picked.map(|bytes| str::from_utf8(bytes).unwrap())
    }

    #[test]
    fn picks_fields_and_bytes() {
        assert_eq!(select("-k1,1", "ab.cd.ef"), Some("ab"));
        assert_eq!(select("-k 2", "ab.cd.ef"), Some("cd.ef"));
        assert_eq!(select("-k2,9", "ab.cd.ef"), Some("cd.ef"));
        assert_eq!(select("-k1.2,2.1", "ab.cd.ef"), Some("b.c"));
        assert_eq!(select("-k1.1,1.4", "ab.cd.ef"), Some("ab.c"));
        assert_eq!(select("-k2,2", "ab..ef"), Some(""));
        assert_eq!(select("-k2,2", "ab."), None);
        assert_eq!(select("-k3,3", "ab.cd"), None);
        assert_eq!(select("-n", "ab.cd"), Some("ab.cd"));
    }

    #[test]
    fn global_flags_reach_only_keys_without_their_own() {
        let specs = KeySpec::parse_all("-k1,1r -k2,2 -n").unwrap();
        let flags: Vec<_> = specs.iter().map(|spec| (spec.numeric, spec.reverse)).collect();
        assert_eq!(flags, [(false, true), (true, false)]);
    }

    #[test]
    fn refuses_what_is_not_a_key() {
        for options in ["-kx", "-k0,1", "-k1,", "-k1.0", "-k1,1g", "-k99999999999"] {
            assert!(KeySpec::parse_all(options).is_err(), "{options}");
        }
    }
}
