//! The made-up rows. Each is a function of its index alone, so any row can be made at any time,
//! and the right result of a join is known without doing one.

/// How the key of station number N is spelt. Keys never ascend with N, so no input is presorted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Digits(u32),
    /// Two columns, neither of them unique.
    Composite,
    LongPrefix,
    Uuid,
    /// Upper case in the stations, and lower case in half of the records.
    MixedCase,
}

/// Which stations the records name.
#[derive(Clone, Copy, Debug)]
pub enum Draw {
    Uniform,
    HalfOnOneKey,
    /// A tenth of each side has no partner.
    Overlapping,
    /// Nine records in ten have no station.
    MostlyUnmatched,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Key, date, value.
    Plain,
    /// A fourth column brings the row to 200 bytes.
    Long,
    /// A last column on each side that often needs quotes.
    Quoted,
    FixedWidth,
    FortyColumns,
    Crlf,
    /// The records are events, each with a time. A key's stations are its readings, or its periods.
    Readings,
    Periods,
}

#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub stations: u64,
    pub records: u64,
    pub stations_per_key: u64,
    pub name_bytes: usize,
    pub key: Key,
    pub draw: Draw,
    pub shape: Shape,
}

/// The first 28 days of each month.
const YEAR_SECONDS: u64 = 12 * 28 * 86_400;
const SEED: u64 = 0x6d72_6a6f_696e;

/// SplitMix64's output function: one-to-one, so distinct inputs give distinct keys.
fn mix(index: u64) -> u64 {
    let mut bits = (index ^ SEED).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A permutation of the numbers with that many digits: the factor is coprime to ten.
fn scatter(number: u64, digits: u32) -> u64 {
    (u128::from(number) * 6_180_339_887_497 % 10u128.pow(digits)) as u64
}

fn push_digits(out: &mut Vec<u8>, mut number: u64, digits: u32) {
    let start = out.len();
    out.resize(start + digits as usize, 0);
    for place in out[start..].iter_mut().rev() {
        *place = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

/// A temperature from -20 to 44.
fn push_value(out: &mut Vec<u8>, random: u64) {
    let value = (random % 65) as i64 - 20;
    if value < 0 {
        out.push(b'-');
    }
    push_digits(out, value.unsigned_abs(), if value.abs() < 10 { 1 } else { 2 });
}

/// A time within [`YEAR_SECONDS`], and a comma.
fn push_time(out: &mut Vec<u8>, seconds: u64) {
    let (day, hour, minute) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    out.extend_from_slice(b"2024-");
    for (number, after) in
        [1 + day / 28, 1 + day % 28, hour, minute, seconds % 60].into_iter().zip(*b"- ::,")
    {
        push_digits(out, number, 2);
        out.push(after);
    }
}

/// Letters from `a` to `p`.
fn push_letters(out: &mut Vec<u8>, mut random: u64, count: usize) {
    for start in (0..count).step_by(16) {
        random = mix(random);
        out.extend((0..16.min(count - start)).map(|i| b'a' + (random >> (4 * i) & 15) as u8));
    }
}

impl Rows {
    /// Columns in a station and in a record.
    pub fn widths(&self) -> (usize, usize) {
        let key = if self.key == Key::Composite { 2 } else { 1 };
        let values = match self.shape {
            Shape::Long | Shape::Quoted => 3,
            Shape::FortyColumns => 39,
            Shape::Plain | Shape::FixedWidth | Shape::Crlf | Shape::Readings | Shape::Periods => 2,
        };
        (key + 1, key + values)
    }

    pub fn station(&self, index: u64, out: &mut Vec<u8>) {
        self.push_key(index % self.keys(), out);
        out.push(b',');
        if self.is_timed() {
            // Each of a key's stations has a slot of the year to itself, and they come in no order.
            let length = YEAR_SECONDS / self.stations_per_key;
            let slot = (index / self.keys() * 7919 + mix(index % self.keys()) % 7919)
                % self.stations_per_key;
            let start = slot * length + mix(index) % (length / 4);
            push_time(out, start);
            if self.shape == Shape::Periods {
                push_time(out, start + length * 3 / 4 - 1);
            }
        }
        self.push_name(index, out);
        self.end_line(out);
    }

    pub fn record(&self, index: u64, out: &mut Vec<u8>) {
        self.push_record(index, out);
        self.end_line(out);
    }

    /// The rows that record `index` gives in an inner join, in the `text` format.
    pub fn joined(&self, index: u64, out: &mut Vec<u8>) {
        let key = self.key_of_record(index);
        if key >= self.keys() {
            return;
        }
        for copy in 0..self.stations_per_key {
            self.push_key(key, out);
            out.push(b'\t');
            self.push_name(key + copy * self.keys(), out);
            out.push(b'\t');
            self.push_record(index, out);
            out.push(b'\n');
        }
    }

    fn is_timed(&self) -> bool {
        matches!(self.shape, Shape::Readings | Shape::Periods)
    }

    fn keys(&self) -> u64 {
        self.stations / self.stations_per_key
    }

    fn key_of_record(&self, index: u64) -> u64 {
        let (random, keys) = (mix(index), self.keys());
        match self.draw {
            Draw::HalfOnOneKey if random >> 63 == 0 => keys / 2,
            Draw::Uniform | Draw::HalfOnOneKey => random % keys,
            Draw::Overlapping => random % keys + keys / 10,
            Draw::MostlyUnmatched => random % (keys * 10),
        }
    }

    fn push_key(&self, key: u64, out: &mut Vec<u8>) {
        match self.key {
            Key::Digits(digits) => push_digits(out, scatter(key, digits), digits),
            Key::Composite => {
                push_digits(out, scatter(key / 10, 6), 6);
                out.push(b',');
                push_digits(out, scatter(key % 10, 5), 5);
            }
            Key::LongPrefix => {
                out.extend_from_slice(b"urn:weather:surface:observations:station:");
                push_digits(out, scatter(key, 7), 7);
            }
            Key::Uuid => {
                let bits = u128::from(mix(key)) << 64 | u128::from(mix(!key));
                for place in 0..32 {
                    if matches!(place, 8 | 12 | 16 | 20) {
                        out.push(b'-');
                    }
                    out.push(b"0123456789abcdef"[(bits >> (4 * place) & 15) as usize]);
                }
            }
            Key::MixedCase => {
                out.extend_from_slice(b"WMO");
                push_digits(out, scatter(key, 5), 5);
            }
        }
    }

    fn push_name(&self, index: u64, out: &mut Vec<u8>) {
        let quoted = self.shape == Shape::Quoted && index.is_multiple_of(2);
        if quoted {
            out.push(b'"');
        }
        push_letters(out, index, self.name_bytes);
        if quoted {
            out.extend_from_slice(b", north\"");
        }
    }

    fn push_record(&self, index: u64, out: &mut Vec<u8>) {
        let start = out.len();
        let random = mix(!index);
        self.push_key(self.key_of_record(index), out);
        if self.key == Key::MixedCase && random >> 63 == 0 {
            out[start..].make_ascii_lowercase();
        }
        let (year, month, day) =
            (2000 + random % 25, 1 + (random >> 8) % 12, 1 + (random >> 16) % 28);
        let date = year * 10_000 + month * 100 + day;
        if self.shape == Shape::FixedWidth {
            push_digits(out, date, 8);
            push_digits(out, random >> 24, 4);
            return;
        }
        out.push(b',');
        if self.is_timed() {
            push_time(out, mix(random) % YEAR_SECONDS);
        } else {
            push_digits(out, date, 8);
            out.push(b',');
        }
        push_value(out, random >> 24);
        match self.shape {
            Shape::Long => {
                out.push(b',');
                let room = 199 - (out.len() - start);
                push_letters(out, random, room);
            }
            Shape::Quoted => {
                let remarks = [",clear", ",\"rain, light\"", ",\"wind \"\"gusty\"\"\""];
                out.extend_from_slice(remarks[(random >> 40) as usize % remarks.len()].as_bytes());
            }
            Shape::FortyColumns => {
                for column in 4..=40 {
                    out.push(b',');
                    push_value(out, mix(random ^ column));
                }
            }
            Shape::Plain | Shape::FixedWidth | Shape::Crlf | Shape::Readings | Shape::Periods => {}
        }
    }

    fn end_line(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.shape == Shape::Crlf { b"\r\n" } else { b"\n" });
    }
}
