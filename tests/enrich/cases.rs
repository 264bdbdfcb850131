//! Random enrichments, and their results by nested loops.
//!
//! Keys and positions come from so few values that ties, overlaps and misses are all common.

use fastrand::Rng;
use mrjoin::{Direction, EnrichOptions, Input, Lookup, Query, RangeMatch, Text};

use crate::support::Sandbox;

const KEYS: [&str; 5] = ["a", "b", "c,d", "e\"", ""];
const NOTES: [&str; 5] =
    ["x", "", "two\nlines", "a \"long\" note, longer than any short copy would take", "\x1f\t"];
const HEADER: [&str; 5] = ["k1", "k2", "from", "to", "note"];

/// All tables have the same columns, so a later look-up can ask by any earlier table's.
#[derive(Clone, Debug)]
struct Row {
    keys: [&'static str; 2],
    positions: [Option<i32>; 2],
    note: String,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    Exact,
    AsOf(Direction, Option<i32>),
    Between,
}

#[derive(Debug)]
struct Step {
    rows: Vec<Row>,
    /// The table that each part of the key is from.
    key: Vec<usize>,
    /// The table whose `from` is looked up.
    position: usize,
    rule: Rule,
    required: bool,
    many: bool,
    nulls_equal: bool,
}

#[derive(Debug)]
pub struct Case {
    main: Vec<Row>,
    steps: Vec<Step>,
    /// Whether positions are hours around a midnight, or else quarters around zero.
    has_times: bool,
}

impl Case {
    pub fn new(seed: u64, most_lookups: usize) -> Self {
        let random = &mut Rng::with_seed(seed);
        let spread = [3, 12, 23][random.usize(..3)];
        let table = |random: &mut Rng, most: usize| -> Vec<_> {
            let row = |number| {
                let from = random.i32(-spread..=spread);
                let to = (from + random.i32(-1..spread)).min(23);
                Row {
                    keys: [KEYS[random.usize(..5)], KEYS[random.usize(3..8) % 5 / 2 * 2]],
                    positions: [from, to].map(|it| (random.usize(..7) > 0).then_some(it)),
                    note: format!("{}{number}", NOTES[random.usize(..5)]),
                }
            };
            (0..(seed as usize * 7 + most) % most).map(row).collect()
        };
        let main = table(random, 41);
        let step = |table_number: usize| {
            let direction =
                [Direction::Backward, Direction::Forward, Direction::Nearest][random.usize(..3)];
            let as_of = Rule::AsOf(direction, random.bool().then(|| random.i32(0..4)));
            let rule = [Rule::Exact, as_of, as_of, Rule::Between][random.usize(..4)];
            let parts = random.usize(usize::from(matches!(rule, Rule::Exact))..=2);
            let (most_rows, many) = ([4, 9, 23][random.usize(..3)], random.usize(..4) > 0);
            Step {
                rows: table(random, most_rows),
                key: (0..parts).map(|_| random.usize(..table_number)).collect(),
                position: random.usize(..table_number),
                rule,
                required: random.usize(..5) == 0,
                many,
                nulls_equal: random.usize(..5) == 0,
            }
        };
        let steps = (1..=1 + seed as usize % most_lookups).map(step).collect();
        Self { main, steps, has_times: seed % 5 < 2 }
    }

    fn cells(&self, row: Option<&Row>) -> Vec<String> {
        let Some(Row { keys, positions, note }) = row else {
            return vec![String::new(); HEADER.len()];
        };
        let spell = |position: Option<i32>| match position {
            None => String::new(),
            Some(hour) if self.has_times => {
                format!("2020-01-0{} {:02}:00:00", 2 + hour.div_euclid(24), hour.rem_euclid(24))
            }
            Some(quarters) => (f64::from(quarters) / 4.0).to_string(),
        };
        [keys.map(String::from), positions.map(spell)]
            .concat()
            .into_iter()
            .chain([note.clone()])
            .collect()
    }

    fn tolerance(&self, units: i32) -> String {
        if self.has_times { format!("{units}h") } else { (f64::from(units) / 4.0).to_string() }
    }

    /// Writes the tables as `t0`, `t1` and so on.
    pub fn write(&self, sandbox: &Sandbox) {
        let tables = [&self.main].into_iter().chain(self.steps.iter().map(|step| &step.rows));
        for (number, rows) in tables.enumerate() {
            let header = HEADER.map(|name| name_in(number, name)).to_vec();
            sandbox.write(
                format!("t{number}"),
                csv([header].into_iter().chain(rows.iter().map(|row| self.cells(Some(row))))),
            );
        }
    }

    /// The words of the command. Each table's path is `folder` and its name.
    pub fn words(&self, folder: &str) -> String {
        let mut words = format!("{folder}t0");
        for (step, number) in self.steps.iter().zip(1..) {
            words += &format!(" --with {folder}t{number} --take '*'");
            let (value, from, to) = step.range_columns(number);
            words += &match step.rule {
                Rule::Exact => String::new(),
                Rule::Between => format!(" --between {value}={from}..{to}"),
                Rule::AsOf(direction, tolerance) => {
                    let within = tolerance
                        .map_or(String::new(), |it| format!(" --tolerance {}", self.tolerance(it)));
                    format!(" --asof {value}={from} --direction {direction}{within}")
                }
            };
            let on = format!(" --on {}", step.on(number));
            for (flag, is_given) in [
                (&*on, !step.key.is_empty()),
                (" --required", step.required),
                (" --many", step.many),
                (" --nulls-equal", step.nulls_equal),
            ] {
                words += if is_given { flag } else { "" };
            }
        }
        words
    }

    pub fn query(&self, sandbox: &Sandbox) -> Query {
        let input = |number: usize| Input::new(sandbox.path(format!("t{number}")));
        let lookup = |(step, number): (&Step, usize)| {
            let (value, from, to) = step.range_columns(number);
            let [column, from, to] = [value, from, to].map(|name| Text::from(&name));
            let range = match step.rule {
                Rule::Exact => None,
                Rule::Between => Some(RangeMatch::Between { column, from, to }),
                Rule::AsOf(direction, tolerance) => {
                    let tolerance = tolerance.map(|it| Text::from(&self.tolerance(it)));
                    Some(RangeMatch::AsOf { column, own_column: from, direction, tolerance })
                }
            };
            let mut lookup = Lookup {
                range,
                take: Some("*".into()),
                required: step.required,
                many: step.many,
                ..Lookup::new(input(number))
            };
            lookup.key_options.nulls_equal = step.nulls_equal;
            if step.key.is_empty() { lookup } else { lookup.on(step.on(number)) }
        };
        let lookups = self.steps.iter().zip(1..).map(lookup).collect();
        Query::enrich(input(0), EnrichOptions { lookups, ..EnrichOptions::default() })
    }

    /// The output's header and then its rows, or None if a second match must fail the run.
    pub fn expected(&self) -> Option<Vec<Vec<String>>> {
        let mut tuples: Vec<Vec<Option<&Row>>> =
            self.main.iter().map(|row| vec![Some(row)]).collect();
        for step in &self.steps {
            for tuple in std::mem::take(&mut tuples) {
                let mut matches: Vec<_> = step.matches(&tuple).into_iter().map(Some).collect();
                if matches.len() > 1 && !step.many {
                    return None;
                }
                if matches.is_empty() && !step.required {
                    matches.push(None);
                }
                tuples.extend(matches.into_iter().map(|row| [&tuple[..], &[row]].concat()));
            }
        }
        let header =
            (0..=self.steps.len()).flat_map(|number| HEADER.map(|name| name_in(number, name)));
        let rows =
            tuples.iter().map(|tuple| tuple.iter().flat_map(|&row| self.cells(row)).collect());
        Some([header.collect()].into_iter().chain(rows).collect())
    }
}

impl Step {
    fn on(&self, number: usize) -> String {
        let part = |(&table, name)| format!("{}={}", name_in(table, name), name_in(number, name));
        self.key.iter().zip(HEADER).map(part).collect::<Vec<_>>().join(",")
    }

    fn range_columns(&self, number: usize) -> (String, String, String) {
        (name_in(self.position, "from"), name_in(number, "from"), name_in(number, "to"))
    }

    fn matches(&self, tuple: &[Option<&Row>]) -> Vec<&Row> {
        let has_key = |row: &&Row| {
            self.key.iter().enumerate().all(|(part, &table)| {
                let wanted = tuple[table].map_or("", |row| row.keys[part]);
                wanted == row.keys[part] && (self.nulls_equal || !wanted.is_empty())
            })
        };
        let mut rows: Vec<_> = self.rows.iter().filter(has_key).collect();
        match (self.rule, tuple[self.position].and_then(|row| row.positions[0])) {
            (Rule::Exact, _) => {}
            (_, None) => rows.clear(),
            (Rule::Between, Some(at)) => {
                rows.retain(|Row { positions: [from, to], .. }| {
                    from.is_none_or(|it| it <= at) && to.is_none_or(|it| at <= it)
                });
                rows.sort_by_key(|row| row.positions[0]);
            }
            (Rule::AsOf(direction, tolerance), Some(at)) => {
                let is_allowed = |&other: &i32| {
                    tolerance.is_none_or(|most| (other - at).abs() <= most)
                        && (direction != Direction::Backward || other <= at)
                        && (direction != Direction::Forward || other >= at)
                };
                let allowed = rows.iter().filter_map(|row| row.positions[0]).filter(is_allowed);
                let best = allowed.min_by_key(|&other| ((other - at).abs(), other));
                rows.retain(|row| best.is_some() && row.positions[0] == best);
            }
        }
        rows
    }
}

fn name_in(table: usize, column: &str) -> String {
    format!("t{table}_{column}")
}

pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}
