//! Inputs that once broke a check, each with its right result.

use bstr::ByteSlice;
use mrjoin_formats::options::{OutputFormat, OutputOptions};
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_plan::job_file::JobFile;
use mrjoin_rows::side::Side;

use crate::flags::roomy;
use crate::{DIVIDER, layouts, manifest, shuffle};

fn input(flags: &str, left: &[u8], right: &[u8]) -> Vec<u8> {
    [flags.replace(' ', "\n").as_bytes(), left, right].join(DIVIDER)
}

/// Checks that every route gives `rows`, which are in byte order.
#[track_caller]
fn assert_joins(flags: &str, left: &[u8], right: &[u8], rows: &[&str]) {
    let input = input(flags, left, right);
    layouts::check(&input).unwrap();
    let (_, join) = layouts::settle(&input).unwrap();
    let (output, _) = join.in_process(Side::Left, false, &roomy()).unwrap();
    // The first is what follows the last line end.
    assert_eq!(output.sorted_lines()[1..], *rows);
}

#[test]
fn two_byte_order_marks_are_as_one() {
    let right = "\u{feff}\u{feff}\"a,b\",x\n".as_bytes();
    assert_joins("format=csv", b"\"a,b\",s\n", right, &["\"a,b\",s,x"]);
}

#[test]
fn a_task_does_not_guess_the_width_of_empty_stations() {
    let reduce = |lines: &str| {
        let output_options =
            OutputOptions { format: OutputFormat::Csv, ..OutputOptions::default() };
        let (reducer, mut output) =
            (Reducer { job: None, output_options, is_task: true }, Vec::new());
        reducer.run(lines.as_bytes(), &mut output, &roomy()).map(|_| output)
    };
    let lines = "1\t0\t\n1\t1\t1,x\n";
    assert!(reduce(lines).unwrap_err().to_string().contains("pass --job"));
    assert_eq!(reduce(&format!("{lines}2\t0\tb\n")).unwrap(), b"1,,x\n");
}

#[test]
fn a_manifest_with_counts_that_would_overflow_is_damaged() {
    for count in ["rows", "bytes"] {
        let field = format!("\"{count}\":");
        let seed = manifest::seeds()[0].replace(&field, format!("{field}100000000000000000"));
        assert!(manifest::check(&seed).unwrap_err().to_string().contains("damaged"));
    }
}

#[test]
fn a_job_file_written_for_empty_files_reads_rows() {
    for flags in ["ignore-leading-zeros", "key=1,2", "delimiter=;", "order-by=1"] {
        let job = layouts::settle(&input(flags, b"", b"")).unwrap().1.job;
        let rows = b"1,a;b\n";
        let input =
            [JobFile::Join(Box::new(job.clone())).to_json().as_bytes(), rows, rows].join(DIVIDER);
        layouts::check(&input).unwrap();
        let (output, _) =
            layouts::settle(&input).unwrap().1.through_lines(None, true, &roomy()).unwrap();
        assert_eq!(output.sorted_lines().len(), 2, "one row and its line end");
    }
}

/// A reducer without the job cannot tell these from stations of two columns, and writes both.
#[test]
fn blanks_after_a_lone_key_are_no_column_under_a_job() {
    assert_joins("format=csv how=left", b"a\nb,\t\n", b"a,x\n", &["a,x", "b,"]);
}

#[test]
fn keys_of_different_sizes_are_refused_once_an_empty_side_has_rows() {
    let rows = b"1,a\n";
    for right in [&rows[..], b""] {
        let job = layouts::settle(&input("record-key=1,2", b"", right)).unwrap().1.job;
        let input =
            [JobFile::Join(Box::new(job.clone())).to_json().as_bytes(), rows, rows].join(DIVIDER);
        assert!(layouts::check(&input).unwrap_err().to_string().contains("--key"));
    }
}

#[test]
fn a_damaged_line_neither_swallows_rows_nor_adds_any() {
    for value in ["\"a", "a\x1fJ2,b"] {
        let input = format!("format=csv\n%%\n0\t0\tz\n1\t0\t{value}\n1\t1\t1,x\n");
        assert!(shuffle::check(input.as_bytes()).unwrap_err().to_string().contains("damaged"));
    }
}

#[test]
fn a_line_whose_row_has_another_key_is_refused() {
    let input = "format=csv\nhow=right\n%%\n0\t0\tz\n7\t1\t7,x\n7\t1\t8,y\n";
    let error = shuffle::check(input.as_bytes()).unwrap_err().to_string();
    assert!(error.contains("has the key `7`, but its row has `8`"), "{error}");
}
