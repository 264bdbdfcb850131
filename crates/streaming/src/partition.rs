//! Hadoop's partitioners, which decide the reducer that gets a key.

use mrjoin_rows::partition::{as_java_text, extend, step, text_hash};

use crate::key_fields::KeySpec;

#[derive(Clone, Debug, PartialEq)]
pub enum Partitioner {
    /// HashPartitioner, the default.
    WholeKey,
    /// KeyFieldBasedPartitioner.
    KeyFields { specs: Vec<KeySpec>, separator: u8 },
}

impl Partitioner {
    #[inline]
    pub fn hash(&self, key: &[u8]) -> i32 {
        let Self::KeyFields { specs, separator } = self else { return text_hash(key) };
        let of_fields = |key: &[u8]| {
            specs.iter().filter_map(|spec| spec.select(key, *separator)).fold(0, extend)
        };
        if specs.is_empty() {
            as_java_text(key).encode_utf16().fold(0, |hash, unit| step(hash, unit.into()))
        } else if key.is_ascii() {
            of_fields(key)
        } else {
            of_fields(as_java_text(key).as_bytes())
        }
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_rows::partition::{key_field_hash, of_hash};

    use super::*;

    #[test]
    fn agrees_with_values_from_hadoop() {
        let vectors: [(&[u8], i32, usize, i32); 6] = [
            (b"011990-99999", 313968300, 2, 20565293),
            (b"012650-99999", -1431423156, 0, -1724826163),
            ("Zürich".as_bytes(), 760242575, 1, -1791914386),
            (b"\xFF", -18419, 0, 30),
            (b"\xED\xA0\x80", -18419, 0, 8428),
            (b"\xC0\x80", -548738848, 2, -1151),
        ];
        let specs = vec![KeySpec::fields(1, 1)];
        let first_field = Partitioner::KeyFields { specs, separator: b'\t' };
        for (id, field_hash, of_seven, whole_hash) in vectors {
            assert_eq!(key_field_hash(id), field_hash);
            assert_eq!(first_field.hash(&[id, b"\t0"].concat()), field_hash);
            assert_eq!(of_hash(field_hash, 7), of_seven);
            assert_eq!(text_hash(id), whole_hash);
        }
    }

    #[test]
    fn without_options_the_key_is_hashed_as_a_java_string() {
        let bare = Partitioner::KeyFields { specs: vec![], separator: b'\t' };
        assert_eq!(bare.hash("😀".as_bytes()), 0xD83D * 31 + 0xDE00);
    }
}
