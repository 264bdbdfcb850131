//! Which columns and rows a look-up gives, and how its mistakes are reported.

use super::files;
use crate::support::Sandbox;
use crate::support::routes::lines;

fn flights() -> Sandbox {
    files(&[
        ("flights.csv", "flight,carrier,dest,name / 1,UA,IAH,a / 2,ZZ,MIA,b / 3,AA,,c"),
        ("airlines.csv", "carrier,name,country / UA,United,US / AA,American,NA"),
        (
            "airports.csv",
            "Airports of the world / faa;name;alt / MIA;Miami;8 / IAH;Bush, George;97",
        ),
        ("countries.csv", "code,label / US,States / NA,Namibia"),
    ])
}

#[test]
fn new_columns_follow_under_distinct_names() {
    flights()
        .enriches("flights.csv --with airlines.csv --drop dest", "flight,carrier,name,airlines_name,country / 1,UA,a,United,US / 2,ZZ,b,, / 3,AA,c,American,NA")
        .enriches("flights.csv --with airports.csv --on dest=faa --as to --required --with airlines.csv --take 'name as airline' --select 'airline,to_*,1'", "airline,to_name,to_alt,flight / United,\"Bush, George\",97,1 / ,Miami,8,2")
        .enriches("flights.csv --with airlines.csv --take name --with airlines.csv --take name --select '*_name*' --fill=- --format tsv", "airlines_name\tairlines_name_2 / United\tUnited / -\t- / American\tAmerican")
        .enriches("flights.csv --with airlines.csv --select country", "country / US / \"\" / NA")
        .enriches("flights.csv --where flight=1 --with airlines.csv --select country,flight,airlines_name --format jsonl", r#"{"country":"US","flight":"1","airlines_name":"United"}"#);
}

#[test]
fn a_key_may_be_an_added_column_and_a_fill_is_no_key() {
    flights().enriches(
        "flights.csv --with airlines.csv --with countries.csv --on country=code --select flight,country,label --fill NA",
        "flight,country,label / 1,US,States / 2,NA,NA / 3,NA,Namibia",
    );
}

#[test]
fn a_condition_is_for_its_table_or_else_the_main_one() {
    flights().enriches(
        "flights.csv --with airlines.csv --where name=American --where 'flight>1' --select flight,country",
        "flight,country / 2, / 3,NA",
    );
}

#[test]
fn keys_match_as_in_a_join() {
    let sandbox = files(&[
        ("m", "id,day,tag / 7.0,22/03/2020,ab / 8.0,23/03/2020,CD / NA,24/03/2020,ef"),
        ("ids", "id,a / 7,x / NA,y"),
        ("days", "day,b / 2020-03-23,z / 2020-03-25,w"),
        ("tags", "tag,c / AB,1 / cd,2"),
    ]);
    sandbox
        .enriches(
            "m --with ids --with days --with tags --ignore-case --select a,b,c",
            "a,b,c / x,,1 / ,z,2 / ,,",
        )
        .refuses("m --with ids --with tags", &["--with tags", "--ignore-case"]);
}

#[test]
fn files_without_names_or_rows_are_enriched() {
    let sandbox =
        files(&[("m", "1,10 / 2,20"), ("l", "20,5 / 30,6"), ("h", "id,name"), ("n", "id / 1")]);
    sandbox.write("none/part-00000", "");
    sandbox
        .enriches("m --with l --on 2=1", "1,10, / 2,20,5")
        .enriches("n --with h", "id,name / 1,")
        .enriches("h --with n --on id", "id,name")
        .enriches("n --with none --on id --take name", "id,name / 1,");
    sandbox.run("cat m | mrjoin enrich - --with <(cat l) --on 2=1").prints("1,10,\n2,20,5\n");
    sandbox
        .run("mrjoin prepare l -o p && mrjoin enrich --with=p --on 2=1 m")
        .prints("1,10,\n2,20,5\n");
}

#[test]
fn a_second_match_fails_before_any_row_and_only_if_a_row_has_it() {
    let sandbox = files(&[("l", "id,name / 1,a / 2,b / 2,c"), ("one", "id / 1")]);
    sandbox.write("m", format!("id\n{}2\n", lines(300_000, |_| "1".into())));
    sandbox.enriches("one --with l", "id,name / 1,a");
    let outcome = sandbox
        .run("mrjoin enrich m --with l")
        .fails_naming(&["l: more than one row matches the key `2`", "--many"]);
    assert_eq!(outcome.stdout, "");
}

#[test]
fn too_many_unmatched_rows_fail_with_their_keys() {
    let sandbox = flights();
    sandbox
        .refuses("flights.csv --with airlines.csv --max-unmatched 30%", &["1 of 3 rows", "`ZZ`"]);
    assert_eq!(
        sandbox
            .run("mrjoin enrich flights.csv --with airlines.csv --max-unmatched 0")
            .exits_with(1)
            .stdout,
        ""
    );
    sandbox.run("mrjoin enrich flights.csv --with airlines.csv --max-unmatched 1").succeeds();
}

#[test]
fn mistakes_name_their_flag_and_list_the_columns() {
    let sandbox = flights();
    for (words, code, phrases) in [
        ("--with airlines.csv --take nme", 1, &["--take", "carrier, name, country"][..]),
        ("--with airlines.csv --take 'country as dest'", 1, &["--take", "`dest`"]),
        (
            "--with airlines.csv --with countries.csv --on land=code",
            1,
            &["--with countries.csv: --on", "airlines_name, country"],
        ),
        ("--with countries.csv", 1, &["pass --on"]),
        ("--with airlines.csv --select nope", 1, &["--select", "flight, carrier"]),
        ("--with airlines.csv --where nope=1", 1, &["--where", "carrier, name"]),
        ("--take name --with airlines.csv", 2, &["--with"]),
        ("--with airlines.csv --tolerance 1", 2, &["--asof"]),
        ("--with airlines.csv --between a=b", 2, &["COL=FROM..TO"]),
        ("--with airlines.csv --strategy merge", 2, &["cannot merge"]),
        ("-o a --with airlines.csv -o b", 2, &["--output"]),
        ("--with airlines.csv countries.csv", 2, &["countries.csv"]),
        ("", 2, &["--with"]),
    ] {
        sandbox
            .run(&format!("mrjoin enrich flights.csv {words}"))
            .fails_naming(phrases)
            .exits_with(code);
    }
}

#[test]
fn the_summary_and_the_stats_account_for_each_table() {
    let sandbox = flights();
    for (route, strategy) in [("", "broadcast"), ("--runner sort --reducers 2 -o out", "reduce")] {
        sandbox
            .run(&format!(
                "mrjoin enrich flights.csv --with airlines.csv --required --stats stats {route}"
            ))
            .notes(&[
                &format!("2 matched, 1 unmatched by `carrier` ({strategy})"),
                "output: 2 rows as csv",
                "include `ZZ`",
            ]);
        let stats: serde_json::Value = serde_json::from_slice(&sandbox.read("stats")).unwrap();
        let lookup = &stats["lookups"][0];
        assert_eq!(
            [
                &stats["read"],
                &stats["rows_written"],
                &lookup["unmatched"],
                &lookup["table"]["read"]
            ],
            [4, 2, 1, 3]
        );
    }
}

#[test]
fn explain_shows_match_rates_rows_and_only_the_shuffles_that_are_needed() {
    let sandbox = flights();
    sandbox.write("big", format!("dest,x\n{}", lines(20_000, |row| format!("K{row},{row}"))));
    let explain = |flags: &str| {
        let script = format!(
            "mrjoin explain flights.csv --with airlines.csv --with big --runner sort {flags}"
        );
        sandbox.run(&script).succeeds().stdout.to_string()
    };
    let text = explain("");
    for phrase in [
        "matches: 66.7% of 3 rows",
        "matches: 0.0% of 3 rows",
        "  1,UA,IAH,a,United,US,\n",
        "-numReduceTasks 0",
    ] {
        assert!(text.contains(phrase), "{text}");
    }
    assert_eq!(text.matches("mrjoin streaming").count(), 1);
    let text = explain("--memory 100K");
    assert!(
        text.contains("Stage: enrich, shuffling big\n")
            && text.matches("mrjoin streaming").count() == 1,
        "{text}"
    );
}

#[test]
fn rows_keep_their_order_across_splits_and_past_a_table_that_outgrows_its_guess() {
    let sandbox = Sandbox::new();
    let main = |row: usize| format!("{row},{}", row * 7919 % 30_000);
    sandbox.write("m", format!("row,id\n{}", lines(60_000, main)));
    sandbox.write("l", format!("id,twice\n{}", lines(30_000, |id| format!("{id},{}", id * 2))));
    let expected = format!(
        "row,id,twice\n{}",
        lines(60_000, |row| format!("{},{}", main(row), row * 7919 % 30_000 * 2))
    );
    for flags in [
        "--runner sort -D mapreduce.job.maps=5",
        "--runner sort -D mapreduce.job.maps=5 --io direct",
    ] {
        sandbox.run(&format!("mrjoin enrich m --with l {flags} --memory 300K")).prints(&expected);
    }
    // A pipe this long has no estimate.
    sandbox
        .run("mrjoin enrich m --with <(cat l; seq -f %.0f,0 100000 300000) --memory 2M")
        .prints(&expected)
        .notes(&["(reduce)"]);
}
