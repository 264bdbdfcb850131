//! Random tables, as other programs write them, must read back with no flag or stop.

use std::collections::BTreeMap;

use crate::support::Sandbox;

type Table = Vec<Vec<String>>;

const TABLES: u64 = 60;
const PLAIN: &[&str] = &["Oslo", "New York", "7", "-1.5", "2020-03-22", "x", "", "北京", "NA"];
const AWKWARD: &[&str] = &[
    "a,b",
    "Rome, Italy",
    "a;b",
    "a|b",
    "a\tb",
    "one\ntwo",
    "one\r\ntwo",
    "say \"hi\"",
    "5\" gauge",
    "\"Low\" by Bowie",
    "it's",
    r"C:\dir",
    r"C:\temp\",
    r"\\server\share",
    r#"{"a":1,"b":"c"}"#,
    "#1",
    " lead",
    "trail ",
    "1,5",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Writer {
    /// Python's `csv`, with this delimiter. It ends rows with CRLF.
    Python(char),
    PythonQuotingAll(char),
    /// `QUOTE_NONE` with an `escapechar`.
    PythonEscaping,
    Spark,
    /// `LazySimpleSerDe`, plain and `ESCAPED BY '\\'`.
    Hive,
    HiveEscaping,
    RWriteCsv,
    /// With spaces, and `qmethod = "escape"`.
    RWriteTable,
    Own(&'static str),
}

const WRITERS: &[Writer] = &[
    Writer::Python(','),
    Writer::Python(';'),
    Writer::Python('\t'),
    Writer::Python('|'),
    Writer::PythonQuotingAll(','),
    Writer::PythonQuotingAll('\t'),
    Writer::PythonEscaping,
    Writer::Spark,
    Writer::Hive,
    Writer::HiveEscaping,
    Writer::RWriteCsv,
    Writer::RWriteTable,
    Writer::Own("csv"),
    Writer::Own("tsv"),
    Writer::Own("jsonl"),
];

fn escaped(cell: &str, special: &str) -> String {
    cell.chars()
        .flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}

impl Writer {
    fn cell(self, cell: &str) -> String {
        let doubled = format!("\"{}\"", cell.replace('"', "\"\""));
        match self {
            Self::Python(delimiter) if cell.contains([delimiter, '"', '\r', '\n']) => doubled,
            Self::PythonQuotingAll(_) => doubled,
            Self::PythonEscaping => escaped(cell, ",\"\\\r\n"),
            Self::Spark if cell.is_empty() || cell.contains([',', '"', '\r', '\n']) => {
                format!("\"{}\"", escaped(cell, "\"\\"))
            }
            Self::HiveEscaping => escaped(cell, "\\\x01").replace('\n', r"\n").replace('\r', r"\r"),
            Self::RWriteCsv | Self::RWriteTable if cell.parse::<f64>().is_ok() => cell.to_owned(),
            Self::RWriteCsv => doubled,
            Self::RWriteTable => format!("\"{}\"", escaped(cell, "\"")),
            _ => cell.to_owned(),
        }
    }

    /// Whether the program itself could read `cell` back.
    fn can_hold(self, cell: &str) -> bool {
        match self {
            Self::Hive => !cell.contains('\n'),
            Self::RWriteTable => !cell.ends_with('\\'),
            _ => true,
        }
    }

    fn file(self, table: &Table) -> String {
        let (delimiter, end) = match self {
            Self::Python(delimiter) | Self::PythonQuotingAll(delimiter) => (delimiter, "\r\n"),
            Self::PythonEscaping => (',', "\r\n"),
            Self::Hive | Self::HiveEscaping => ('\x01', "\n"),
            Self::RWriteTable => (' ', "\n"),
            _ => (',', "\n"),
        };
        let line = |row: &Vec<String>| {
            row.iter().map(|cell| self.cell(cell)).collect::<Vec<_>>().join(&delimiter.to_string())
                + end
        };
        table.iter().map(line).collect()
    }
}

fn random_table(writer: Writer, seed: u64) -> Table {
    let mut random = fastrand::Rng::with_seed(seed);
    let (width, height) = (random.usize(2..6), [1, 2, 3, 8, 40][random.usize(..5)]);
    // Few kinds of awkward cell make for little evidence, which is the hard case.
    let usable: Vec<_> = AWKWARD.iter().filter(|cell| writer.can_hold(cell)).collect();
    let kinds = random.usize(1..5);
    let awkward = random.choose_multiple(usable, kinds);
    let has_header = random.bool() && !matches!(writer, Writer::Hive | Writer::HiveEscaping);
    let header =
        ["id", "name", "size", "note", "rest"][..width].iter().map(|&it| it.into()).collect();
    let mut cell = || {
        if random.bool() {
            PLAIN[random.usize(..PLAIN.len())]
        } else {
            awkward[random.usize(..kinds)]
        }
    };
    let rows = (1..=height).map(|id: usize| {
        [id.to_string()].into_iter().chain((1..width).map(|_| cell().to_owned())).collect()
    });
    has_header.then_some(header).into_iter().chain(rows).collect()
}

#[test]
fn a_table_reads_back_as_itself_or_stops() {
    let sandbox = Sandbox::with_sides("", "");
    let mut misread = Vec::new();
    let mut stops = BTreeMap::<_, u64>::new();
    for (&writer, seed) in
        WRITERS.iter().flat_map(|writer| (0..TABLES).map(move |seed| (writer, seed)))
    {
        let table = random_table(writer, seed);
        if let Writer::Own(format) = writer {
            let header = if table[0][0] == "id" { "--header" } else { "--no-header" };
            let flags = format!("{header} --delimiter , --escape none --skip 0 --format {format}");
            sandbox.write("source", Writer::PythonQuotingAll(',').file(&table));
            sandbox.run(&format!("mrjoin join source R --how left-anti {flags} > S")).succeeds();
        } else {
            sandbox.write("S", writer.file(&table));
        }
        let outcome = sandbox.run("mrjoin join S R --how left-anti --format csv");
        if outcome.code != Some(0) {
            outcome.exits_with(1).fails_naming(&["pass --"]);
            *stops.entry(writer).or_default() += 1;
            continue;
        }
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).from_reader(&outcome.stdout[..]);
        let mut read: Table = reader.deserialize().map(Result::unwrap).collect();
        // JSON has names even where the table had none.
        if writer == Writer::Own("jsonl") && table[0][0] != "id" {
            read.remove(0);
        }
        if read != table {
            misread.push(format!("{writer:?}, seed {seed}: {:?} as {read:?}", sandbox.read("S")));
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
    // Stopping always would pass too.
    assert_eq!(stops.remove(&Writer::Own("jsonl")), None);
    println!("{stops:?}");
    assert!(stops.values().all(|&count| count * 5 <= TABLES), "{stops:?}");
}
