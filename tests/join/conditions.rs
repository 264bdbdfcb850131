//! `--where`, `--on LEFT=RIGHT`, `--nulls-equal` and `-q`.

use bstr::ByteSlice;

use crate::support::cases::{STATIONS, case};
use crate::support::routes::{self, lines};
use crate::support::{Sandbox, sorted_lines};

const TEMPS: &str = "id,temp / 1,9 / 1,10.0 / 1,-3 / 2,1e2 / 2,NA / 2, / 2,\"1,000\"";

#[test]
fn numbers_are_compared_by_value_and_a_missing_one_meets_no_condition() {
    for (condition, rows) in [
        ("temp > 9", "1,Oslo,10.0 / 2,Rome,1e2 / 2,Rome,\"1,000\""),
        ("temp>=100", "2,Rome,1e2 / 2,Rome,\"1,000\""),
        ("temp = 10", "1,Oslo,10.0"),
        ("temp < -2.5", "1,Oslo,-3"),
        ("temp <= 9", "1,Oslo,9 / 1,Oslo,-3"),
        ("temp != 1000", "1,Oslo,9 / 1,Oslo,10.0 / 1,Oslo,-3 / 2,Rome,1e2"),
        ("temp =", "2,Rome,NA / 2,Rome,"),
        ("temp = \"10\"", ""),
    ] {
        let rows = if rows.is_empty() { " (no rows)".to_owned() } else { format!(" / {rows}") };
        case(STATIONS, TEMPS)
            .with(&format!("--where '{condition}'"))
            .gives(format!("id,name,temp{rows}"));
    }
}

#[test]
fn rows_are_dropped_before_an_outer_join_and_every_condition_must_hold() {
    case(STATIONS, TEMPS)
        .with("--how=full --where 'name != Rome' --where 'temp > 0' --where 'temp < 500' --order-by=temp:n --max-bad-rows=1")
        .gives("id,name,temp / 1,Oslo,9 / 1,Oslo,10.0 / 2,,1e2")
        .notes(&[
            "3 read, 1 matched, 0 unmatched, 1 filtered, 0 rejected",
            "8 read, 2 matched, 1 unmatched, 4 filtered, 0 rejected",
            "; where `name` != `Rome` as text)",
        ]);
}

#[test]
fn a_column_that_the_output_leaves_out_can_be_tested() {
    case(STATIONS, "id,a,b,c / 1,x,5,p / 2,y,6,q")
        .with("--record-columns=a --where b=6")
        .gives("id,name,a / 2,Rome,y");
    case("1,Oslo / 2,Rome", "1,x / 2,y")
        .with("--where right.2=y --format=text")
        .gives("2\tRome\t2,y");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_rows() {
    case(STATIONS, "id;temp / 1;9,5 / 2;10,25")
        .with("--where 'temp > 9.75'")
        .gives("id,name,temp / 2,Rome,\"10,25\"");
    case(STATIONS, "id,Town Name / 1, Cafe\u{301}  / 2,x")
        .with("--where 'town name = Caf\u{e9}'")
        .gives("id,name,Town Name / 1,Oslo, Cafe\u{301} ");
    for (early, late) in [
        ("2024-01-31", "2024-02-01 08:00:00"),
        ("31.01.2024", "01.02.2024"),
        ("1/31/2024", "2/1/2024"),
    ] {
        case(STATIONS, format!("id,day / 1,{early} / 2,{late}"))
            .with("--where 'day >= 2024-02-01'")
            .gives(format!("id,name,day / 2,Rome,{late}"));
    }
}

#[test]
fn a_cell_of_another_type_is_a_malformed_row() {
    case(STATIONS, "id,temp / 1,5 / 1,6 / 2,warm")
        .with("--where 'temp > 5'")
        .stops(&["line 4", "column 2 is not a number"])
        .with("--max-bad-rows=1")
        .gives("id,name,temp / 1,Oslo,6");
    case(STATIONS, "id,day / 1,2024-01-01 / 1,2024-01-02 / 2,soon")
        .with("--where 'day > 2024-01-01'")
        .stops(&["line 4", "column 2 is not a date"]);
}

#[test]
fn a_condition_that_could_mean_two_things_stops_the_join() {
    let with = |condition: &str| {
        case(STATIONS, "id,day / 1,01/02/2024 / 2,03/02/2024")
            .with(&format!("--where '{condition}'"))
    };
    with("id = 1").stops(&["both sides have `id`", "left."]);
    with("left.id = 1").gives("id,name,day / 1,Oslo,01/02/2024");
    with("town = Oslo").stops(&["no column `town`", "id, name", "id, day"]);
    with("day > 2024-02-02").stops(&["cannot tell the day from the month"]);
    with("day = 01/02/2024").stops(&["write a date as 2024-01-31", "quotes"]);
    with("day = \"01/02/2024\"").gives("id,name,day / 1,Oslo,01/02/2024");
    let sandbox = Sandbox::with_sides("", "");
    for (condition, advice) in [
        ("a = 1 and b = 2", "repeat --where"),
        ("a => 1", "one comparison"),
        ("a", "COLUMN OP VALUE"),
    ] {
        sandbox
            .run(&format!("mrjoin join S R --where '{condition}'"))
            .fails_naming(&[advice])
            .exits_with(2);
    }
}

#[test]
fn conditions_agree_with_a_loop_over_many_blocks() {
    let mut random = fastrand::Rng::with_seed(15);
    let values: Vec<_> = (0..60_000).map(|_| random.i32(-5000..5000)).collect();
    let record = |row: usize| format!("{},{}", row % 90, f64::from(values[row]) / 8.0);
    let sandbox = Sandbox::with_sides(
        lines(80, |id| format!("{id},s{}", id % 3)),
        lines(values.len(), record),
    );
    let is_kept =
        |row: &usize| row % 90 < 80 && row % 3 != 1 && (-100..=1001).contains(&values[*row]);
    let expected: String = (0..values.len())
        .filter(is_kept)
        .map(|row| format!("{}\ts{}\t{}\n", row % 90, row % 3, record(row)))
        .collect();
    let flags = "--where 'left.2 != s1' --where 'right.2 >= -12.5' --where 'right.2 <= 125.125'";
    sandbox.each_gives(&routes::settled(flags), &expected);
    sandbox.run("mrjoin prepare S -o s && mrjoin prepare R -o r").succeeds();
    let merges = ["local", "sort"]
        .map(|runner| format!("mrjoin join s r {flags} --runner={runner} --strategy=merge"));
    sandbox.each_gives(&merges, &expected);
}

#[test]
fn a_part_of_the_key_may_have_a_name_on_each_side() {
    let sides =
        || case("name,faa,year / Logan,BOS,2013 / Old,BOS,1999", "year,flight,dest / 2013,7,BOS");
    sides().with("--on faa=dest,year").gives("faa,year,name,flight / BOS,2013,Logan,7");
    let pipe = routes::pipe("--key=faa=dest,year --format=csv", "");
    sides().sandbox.run(&pipe).prints("faa,year,name,flight\nBOS,2013,Logan,7\n");
    case("x,dt=1 / a,k", "y,dt=1 / b,k")
        .with("--left-key dt=1 --right-key dt=1")
        .gives("dt=1,x,y / k,a,b");
}

#[test]
fn missing_keys_match_each_other_only_when_asked() {
    let sides = || case("id,name / 1,Oslo / 2,Rome / ,Nowhere", r"id,temp / 1,4 / NA,5 / \N,6");
    sides().gives("id,name,temp / 1,Oslo,4");
    let case =
        sides().with("--nulls-equal").gives("id,name,temp / 1,Oslo,4 / ,Nowhere,5 / ,Nowhere,6");
    let flags = "--nulls-equal --header --null=NA --how=right-semi --format=csv";
    case.sandbox.each_gives(&routes::unsettled(flags), "id,temp\n1,4\nNA,5\n");
    let one_sided =
        "{ station-mapper --nulls-equal < S; record-mapper < R; } | LC_ALL=C sort | join-reducer";
    case.sandbox.run(one_sided).fails_naming(&["disagree about --nulls-equal"]);
}

#[test]
fn a_missing_part_matches_only_where_the_other_parts_do() {
    let flags = "--on a,b --nulls-equal --how=left";
    let case = case("a,b,s / x,,1 / y,,2 / ,,3 / x,z,4", "a,b,r / y,,5 / ,,6 / ,x,7 / x,z,8")
        .with(flags)
        .gives("a,b,s,r / x,,1, / y,,2,5 / ,,3,6 / x,z,4,8");
    case.sandbox.run("for side in S R; do mrjoin prepare $side -o $side.prepared --key a,b --reducers 1; done").succeeds();
    for runner in ["local", "sort"] {
        let merge = format!(
            "mrjoin join S.prepared R.prepared {flags} --sorted --strategy=merge --runner={runner}"
        );
        case.sandbox.run(&merge).prints("a,b,s,r\n,,3,6\nx,,1,\nx,z,4,8\ny,,2,5\n");
    }
}

#[test]
fn quiet_drops_the_summary_but_not_an_error() {
    let sandbox = Sandbox::with_sides("1,a\n", "1,x\n2,y\n");
    for command in ["join S R", "join S R --runner sort", "prepare S -o s"] {
        let outcome = sandbox.run(&format!("mrjoin {command} -q")).succeeds();
        assert_eq!(outcome.stderr.as_bstr(), "");
    }
    assert_eq!(sandbox.run("mrjoin join S R -q").rows(), sorted_lines("1\ta\t1,x\n"));
    sandbox.run("mrjoin join S none -q").fails_naming(&["none"]);
}
