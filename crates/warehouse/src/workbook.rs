//! A sheet of an xlsx workbook as CSV. Its titles and header are then inferred as those of any text.

use std::io::{BufReader, Write};

use calamine::{DataRef, Reader, SheetType, Xlsx};
use mrjoin_formats::options::OutputFormat;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::strings::{excerpt, printable};
use mrjoin_rows::{Result, error};
use mrjoin_store::{Codec, InputFile, Packing, SeekableFile};

use crate::contain::{Decoded, decoding};

type Workbook = Xlsx<BufReader<SeekableFile>>;

/// A sheet has no more, and a cell beyond them would take gigabytes of commas to reach.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

fn stored(file: &InputFile) -> BufReader<SeekableFile> {
    BufReader::new(SeekableFile::new(&file.location, file.size.unwrap_or(0)))
}

pub fn is_workbook(file: &InputFile) -> bool {
    let has_name = file
        .location
        .path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("xlsx") || it.eq_ignore_ascii_case("xlsm"));
    let has_workbook = || {
        zip::ZipArchive::new(stored(file))
            .is_ok_and(|it| it.index_for_name("xl/workbook.xml").is_some())
    };
    file.size.is_some()
        && (file.codec == Codec::ReadOnly(Packing::Zip))
        && (has_name || has_workbook())
}

/// Writes the `sheet` of `file`, or else the only one that has data. A row's line is its number.
pub fn write_sheet(file: &InputFile, sheet: Option<&str>, out: &mut dyn Write) -> Result<()> {
    decoding(&file.location.to_string(), || {
        let mut workbook = Workbook::new(stored(file))?;
        let sheet = choose_sheet(&mut workbook, sheet)?;
        // The size that a sheet declares is often wrong, so a first pass finds its width.
        let (mut cells, mut width) = (workbook.worksheet_cells_reader(&sheet)?, 0);
        while let Some(cell) = cells.next_cell()? {
            let (row, column) = cell.get_position();
            if row >= MOST_ROWS || column >= MOST_COLUMNS {
                return Err("a cell is outside the sheet".into());
            }
            width = width.max(if *cell.get_value() == DataRef::Empty { 0 } else { column + 1 });
        }
        drop(cells);
        let (mut cells, mut line, mut at) =
            (workbook.worksheet_cells_reader(&sheet)?, Buffer::default(), (0, 0));
        loop {
            let cell = cells.next_cell()?;
            if cell.as_ref().is_some_and(|cell| *cell.get_value() == DataRef::Empty) {
                continue;
            }
            let next = cell.as_ref().map_or((at.0 + 1, 0), |cell| cell.get_position());
            if next < at {
                return Err("its cells are out of order".into());
            } else if next.0 > at.0 {
                line.extend(&vec![
                    b',';
                    if line.is_empty() { 0 } else { (width - 1 - at.1) as usize }
                ]);
                line.extend(&vec![b'\n'; (next.0 - at.0) as usize]);
                out.write_all(line.bytes())?;
                line.clear();
                at = (next.0, 0);
            }
            let Some(cell) = cell else { return Ok(()) };
            line.extend(&vec![b','; (next.1 - at.1) as usize]);
            OutputFormat::Csv
                .push_cell(Piece::new(text_of(cell.get_value()).as_bytes()), &mut line)?;
            at = next;
        }
    })
}

fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Decoded<String> {
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    if let Some(wanted) = wanted {
        let found = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase()).cloned();
        return Ok(found.ok_or_else(|| {
            error!("no sheet {}; the sheets are {}", excerpt(wanted), printable(names.join(", ")))
        })?);
    }
    let mut with_data = Vec::new();
    for name in &names {
        let mut cells = workbook.worksheet_cells_reader(name)?;
        while let Some(cell) = cells.next_cell()? {
            if *cell.get_value() != DataRef::Empty {
                with_data.push(name.clone());
                break;
            }
        }
    }
    match &with_data[..] {
        [] => Err(error!("no sheet has data").into()),
        [only] => Ok(only.clone()),
        _ => Err(error!(
            "several sheets have data ({}); choose one with --sheet",
            printable(with_data.join(", "))
        )
        .into()),
    }
}

fn text_of(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(moment) => {
            let days = moment.as_f64();
            let has_date = moment.is_datetime() && days >= 1.0;
            let milliseconds =
                (if has_date { days.fract() } else { days.abs() } * 86_400_000.0).round() as u64;
            let (year, month, day, ..) = moment.to_ymd_hms_milli();
            let (seconds, sign) = (
                if has_date { milliseconds / 1000 % 86_400 } else { milliseconds / 1000 },
                if days < 0.0 { "-" } else { "" },
            );
            let mut time =
                format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            if !milliseconds.is_multiple_of(1000) {
                time += &format!(".{:03}", milliseconds % 1000);
            }
            match (has_date, &*time) {
                (false, _) => time,
                (true, "00:00:00") => format!("{year:04}-{month:02}-{day:02}"),
                (true, _) => format!("{year:04}-{month:02}-{day:02} {time}"),
            }
        }
    }
}
