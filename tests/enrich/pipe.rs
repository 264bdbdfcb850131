//! What can go wrong between the three binaries under an enrichment's job file.

use super::files;

#[test]
fn the_reducer_fails_unless_both_mappers_have_finished_the_same_job() {
    let sandbox =
        files(&[("m", "id,t / 1,5 / 2,6"), ("l", "id,t,v / 1,4,a"), ("bad", "id,t / 1,x")]);
    let job = "mrjoin job m --with l --on id --asof t";
    sandbox
        .run(&format!("{job} --where t=4 --required --select v,t > job && {job} > other"))
        .succeeds();
    let (stations, records) = ("station-mapper --job job < l", "record-mapper --job job < m");
    let pipe =
        |mappers: &str| sandbox.run(&format!("{{ {mappers}; }} | sort | join-reducer --job job"));
    pipe(&format!("{stations}; {records}")).prints("v,t\na,5\n");
    for (mappers, phrase) in [
        (records.to_owned(), "no lines from station-mapper"),
        (format!("{stations}; {records} | sed '$d'"), "record-mapper was stopped"),
        (
            format!("{stations}; record-mapper --job job < bad"),
            "record-mapper failed: stdin, line 2",
        ),
        (format!("{stations}; record-mapper --job other < m"), "the same --job"),
        (format!("{stations}; {records} | tr 5 7"), "damaged"),
        (format!("station-mapper < l; {records}"), "the same --job"),
    ] {
        assert_eq!(pipe(&mappers).fails_naming(&[phrase]).stdout, "");
    }
    sandbox
        .run(&format!("{{ {stations}; {records}; }} | sort | join-reducer"))
        .fails_naming(&["the same --job"]);
    sandbox.run(&format!("{job} --with l")).fails_naming(&["one look-up"]).exits_with(2);
    sandbox
        .run("sed -i 's/\"column\": 2/\"column\": 9/' job; record-mapper --job job < m")
        .fails_naming(&["do not fit"]);
}
