//! `--select`, `--drop` and `--indicator`.

use crate::support::cases::{Case, STATIONS, case};
use crate::support::{Sandbox, routes};

fn flights() -> Case {
    case(
        "flight,dest,dep_time,name,dep_delay / 7,BOS,517,\"a,b\",2 / 8,XXX,533,c,4",
        "faa,name,alt / BOS,Logan,19 / LAX,LA,126",
    )
    .with("--on dest=faa")
}

#[test]
fn columns_come_in_any_order_under_any_name() {
    flights()
        .with("--select 'flight,right.name as dest_name,dep_*'")
        .gives("flight,dest_name,dep_time,dep_delay / 7,Logan,517,2");
    flights().with("--select 'alt,*'").gives("alt,dest,flight,dep_time,station_name,dep_delay,record_name / 19,BOS,7,517,\"a,b\",2,Logan");
    flights().with("--select 'right.*,faa,2'").gives("name,alt,dest,flight / Logan,19,BOS,7");
    flights()
        .with("--select 'dest as to,left.name,record_name'")
        .gives("to,name,record_name / BOS,\"a,b\",Logan");
}

#[test]
fn dropping_keeps_the_order_and_frees_a_name() {
    flights().with("--drop 'dep_*,left.name'").gives("dest,flight,name,alt / BOS,7,Logan,19");
    flights().with("--drop 'dest,left.*'").gives("name,alt / Logan,19");
    flights().with("--select 'left.*' --drop left.name,dep_time").gives("flight,dep_delay / 7,2");
}

#[test]
fn the_key_comes_from_either_side_unless_one_is_named() {
    flights().with("--how=full --fill=- --select 'alt,dest,right.faa,flight' --indicator").gives(
        "alt,dest,faa,flight,matched / 19,BOS,BOS,7,both / -,XXX,-,8,left / 126,LAX,LAX,-,right",
    );
}

#[test]
fn the_indicator_tells_of_a_match_whose_columns_are_not_shown() {
    let sides = || case(STATIONS, "id,matched / 1,x / 3,y").with("--indicator");
    sides().with("--how=left-semi").gives("id,name,matched / 1,Oslo,both");
    sides().with("--how=right-anti").gives("id,record_matched,matched / 3,y,right");
}

#[test]
fn a_row_of_one_empty_cell_is_not_a_blank_line() {
    case(STATIONS, "id,temp / 1,4").with("--how=left --select temp").gives("temp / 4 / \"\"");
}

#[test]
fn nameless_inputs_give_a_header_only_with_a_new_name() {
    let sides = || case("1,Oslo", "1,4,x");
    sides().with("--select right.3,key").gives("x,1");
    sides().with("--select 'right.2 as temp,left.2'").gives("temp,station_2 / 4,Oslo");
}

#[test]
fn a_list_that_names_no_one_column_stops_the_join() {
    flights().with("--select town").stops(&[
        "--select",
        "no column `town`",
        "dest, flight, dep_time",
    ]);
    flights().with("--drop name").stops(&["--drop", "several columns are called `name`"]);
    flights().with("--select 'dep_* as x'").stops(&["more than one column"]);
    flights()
        .with("--select 'alt as x,flight as x'")
        .stops(&["two columns would have the name `x`"]);
    flights().with("--drop '*'").stops(&["leaves no column"]);
    flights().with("--how=left-anti --select right.alt").stops(&["no columns of the records"]);
    flights()
        .sandbox
        .run("mrjoin join S R --indicator --format text")
        .fails_naming(&["need a table"])
        .exits_with(2);
}

/// The usual output, which the oracle checks, must hold the same cells as any selection of it.
#[test]
fn random_selections_are_columns_of_the_usual_output() {
    const NAMES: [&str; 8] = ["k", "j", "a", "b", "c", "x", "y", "z"];
    const CELLS: [&str; 7] = ["", "7", "a b", "é", "x,y", "say \"hi\"", "two\nlines"];
    let mut random = fastrand::Rng::with_seed(15);
    for round in 0..12 {
        let mut table = |names: [&str; 5], keys: [usize; 2], rows| {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(names).unwrap();
            for _ in 0..rows {
                // Some rounds have no quotes, so that cells are used where they stand.
                let mut row = [(); 5].map(|()| CELLS[random.usize(..4 + round % 2 * 3)].to_owned());
                (row[keys[0]], row[keys[1]]) =
                    (format!("k{}", random.u8(..9)), format!("j{}", random.u8(..2)));
                writer.write_record(row).unwrap();
            }
            writer.into_inner().unwrap()
        };
        let sandbox = Sandbox::with_sides(
            table(["k", "j", "a", "b", "c"], [0, 1], 8),
            table(["x", "j", "y", "k", "z"], [3, 1], 30),
        );
        let (key, how) = (["k,j", "k"][round / 2 % 2], ["inner", "left", "full"][round % 3]);
        let names: Vec<_> = NAMES.into_iter().filter(|&name| name != "j" || key != "k").collect();
        let mut chosen = random.choose_multiple(names, 2 + round % 6);
        random.shuffle(&mut chosen);

        let flags = format!("--header --on={key} --how={how}");
        let usual = sandbox.run(&format!("mrjoin join S R {flags} --format=jsonl")).rows();
        let rows =
            usual.iter().map(|row| serde_json::from_slice::<serde_json::Value>(row).unwrap());
        let (mut csv, mut jsonl) = (csv::Writer::from_writer(Vec::new()), String::new());
        csv.write_record(&chosen).unwrap();
        for row in rows {
            csv.write_record(chosen.iter().map(|&name| row[name].as_str().unwrap())).unwrap();
            let members: Vec<_> =
                chosen.iter().map(|&name| format!("\"{name}\":{}", row[name])).collect();
            jsonl += &format!("{{{}}}\n", members.join(","));
        }
        let flags = format!("{flags} --select={}", chosen.join(","));
        sandbox.each_gives(
            &routes::settled(&format!("{flags} --format=csv")),
            csv.into_inner().unwrap(),
        );
        sandbox.each_gives(
            &routes::settled(&format!("{flags} --format=jsonl --sorted --order-by=y")),
            jsonl,
        );
    }
}
