//! How the columns of `--asof` and `--between` are read.

use super::files;

#[test]
fn dates_times_and_numbers_compare_by_value_in_any_spelling() {
    for (value, readings, flags) in [
        ("2020-03-22 10:00:00", "2020-03-22T10:30:00+01:00,yes / 2020-03-22T10:00:01Z,no", ""),
        ("22/03/2020 10:00", "\"Mar 22, 2020\",yes / 21 Mar 2020,no", ""),
        ("3/22/20 1:05 PM", "2020-03-22 13:05:00,yes / 2020-03-22 01:05:00,no", "--tolerance 0"),
        ("20200301", "20200229,yes / 20200303,no", "--direction nearest"),
        ("20200301", "2020-02-29,yes / 2020-03-02,no", "--tolerance 1d"),
        ("2020-03-22", "1584835200,yes / 1584835201,no", "--date-format %s"),
        ("09:30:00.023", "9:30,no / 09:30:00.022,yes", "--tolerance 2ms"),
        ("10", "9,no / 1e1,yes / 100,no", ""),
        (
            "9007199254740993",
            "9007199254740992,no / 9007199254740994,yes",
            "--direction forward --tolerance 1",
        ),
        ("0.3", "0.1,no / 0.2,yes / NA,no", "--tolerance 0.1"),
        ("-5", "-999,no / 7,yes", "--direction nearest --null -999"),
    ] {
        files(&[("m", &format!("id,t / 1,{value}")), ("l", &format!("t,found / {readings}"))])
            .enriches(&format!("m --with l --asof t {flags} --select found"), "found / yes");
    }
    files(&[("m", "id,t / 1,2"), ("l", "t;found / 1,250;yes / 2,500;no")])
        .enriches("m --with l --asof t --select found", "found / yes");
}

#[test]
fn a_date_format_for_the_range_leaves_the_key_alone() {
    files(&[
        ("m", "id,t / 43900,43912.5"),
        ("l", "id,t,v / 43900,01/02/2020,a / 43900,01/04/2020,b"),
    ])
    .enriches(
        "m --date-format serial --with l --on id --asof t --date-format %d/%m/%Y",
        "id,t,v / 43900,43912.5,a",
    );
}

#[test]
fn a_period_that_ends_on_a_date_includes_that_day() {
    let main =
        ("m", "id,t / 1,2020-06-30 23:59:59 / 1,2020-07-01 00:00:00 / 1,1900-01-01 00:00:00 / 1,");
    let words = "m --with l --on id --between t=from..to --select id,v";
    for (first, last) in [("", ""), ("NULL", "9999-12-31"), ("0001-01-01", "infinity")] {
        let periods = format!("id,from,to,v / 1,{first},2020-06-30,old / 1,2020-07-01,{last},new");
        files(&[main, ("l", &periods)]).enriches(words, "id,v / 1,old / 1,new / 1,old / 1,");
    }
    files(&[main, ("l", "id,from,to,v / 1,,2020-06-30 00:00:00,old")])
        .enriches(words, "id,v / 1, / 1, / 1,old / 1,");
}

#[test]
fn ties_and_overlaps_show_the_key_and_the_value() {
    files(&[
        ("m", "id,t / 1,2020-07-01"),
        ("l", "id,t,to / 1,2020-01-01,2020-07-01 / 1,2020-01-01,"),
    ])
    .refuses("m --with l --on id --asof t", &["the key `1` at 2020-07-01"])
    .refuses("m --with l --between t=t..to", &["more than one row matches 2020-07-01"]);
}

#[test]
fn a_value_of_another_type_is_a_malformed_row_in_its_own_file() {
    let sandbox = files(&[
        ("m", "id,t / 1,5 / 1,soon / 1,6"),
        ("good", "id,t / 1,5"),
        ("l", "id,at,v / 1,1,a / 1,2,b / 1,late,c"),
    ]);
    sandbox
        .refuses(
            "m --with good --with good --asof t",
            &["m, line 3: column 2 is not a number", "`1,soon`"],
        )
        .refuses(
            "good --with l --many --with good --asof at=t",
            &["l, line 4: column 2 is not a number"],
        )
        .enriches(
            "m --with l --on id --asof t=at --max-bad-rows 2 --rejects bad --overwrite",
            "id,t,v / 1,5,b / 1,6,b",
        )
        .refuses("m --with l --on id --asof t=at --max-bad-rows 1", &["--max-bad-rows 1"]);
    assert_eq!(sandbox.run("cat bad").rows(), ["1,late,c", "1,soon"]);
}

#[test]
fn columns_that_cannot_be_compared_stop_the_run() {
    let refuses = |value: &str, reading: &str, flags: &str, phrases: &[&str]| {
        files(&[("m", &format!("id,t / 1,{value}")), ("l", &format!("t,v / {reading},x"))])
            .refuses(&format!("m --with l --asof t {flags}"), phrases);
    };
    refuses(
        "2020-01-01",
        "43912",
        "",
        &["cannot compare `2020-01-01` in m with `43912` in l", "--date-format"],
    );
    refuses("2020-01-01", "03/04/2020", "", &["l: cannot tell the day from the month"]);
    refuses("high", "1", "", &["`high` in m is no number, date or time"]);
    refuses("1", "1", "--tolerance 3h", &["the values are numbers"]);
    refuses("2020-01-01", "2020-01-01", "--tolerance 3", &["such as 90s"]);
}
