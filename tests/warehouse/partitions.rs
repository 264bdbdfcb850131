//! `name=value` folders as columns.

use super::RUNS;
use crate::support::{Sandbox, sorted_lines};

const FOLDERS: [&str; 3] = [
    "dt=2024-01-01/city=a%2Cb",
    "dt=2024-01-02/city=__HIVE_DEFAULT_PARTITION__",
    "dt=2024-01-03/city=c",
];

/// The same table in `text` and in `typed`. Its parts differ in the order of their columns.
fn tables() -> Sandbox {
    let sandbox = Sandbox::new();
    let text = ["id,v\n1,x\n\n", "v,id\ny,2\n", "id,v\r\n1,\r\n"];
    let typed = ["{\"id\":1,\"v\":\"x\"}\n", "{\"v\":\"y\",\"id\":2}\n", "{\"id\":1}\n"];
    for (at, folder) in FOLDERS.iter().enumerate() {
        sandbox
            .write(format!("text/{folder}/part-0"), text[at])
            .write(format!("typed/{folder}/part-0"), typed[at]);
    }
    sandbox.write("S", "id,name\n1,Oslo\n2,Bern\n");
    sandbox
}

#[test]
fn folders_are_columns_under_every_runner() {
    let (sandbox, expected) =
        (tables(), "1,Oslo,x,2024-01-01,\"a,b\"\n2,Bern,y,2024-01-02,\n1,Oslo,,2024-01-03,c\n");
    for (table, run) in ["text", "typed"].into_iter().flat_map(|it| RUNS.map(|run| (it, run))) {
        let script = format!(
            "mrjoin join S {table} {run} -o out --overwrite && cat out/part-* | grep -vx id,name,v,dt,city"
        );
        assert_eq!(sandbox.run(&script).rows(), sorted_lines(expected), "{script}");
    }
}

#[test]
fn a_folder_can_be_the_key() {
    let sandbox = tables();
    sandbox.write("days", "dt,holiday\n2024-01-01,yes\n");
    for table in ["text", "typed"] {
        let joined =
            sandbox.run(&format!("mrjoin join days {table} --on dt --select holiday,v")).succeeds();
        assert_eq!(joined.stdout, "holiday,v\nyes,x\n");
    }
}

#[test]
fn a_condition_leaves_other_folders_unread() {
    let sandbox = tables();
    sandbox.write(format!("text/{}/part-1", FOLDERS[2]), "another,header\n1,2\n");
    sandbox.run("mrjoin join S text").fails_naming(&["part-1"]);
    let joined =
        sandbox.run("mrjoin join S text --where dt=2024-01-02 --select name,dt").succeeds();
    assert_eq!(joined.stdout, "name,dt\nBern,2024-01-02\n");
}

#[test]
fn folders_that_the_path_names_or_a_flag_rules_out_are_no_columns() {
    let sandbox = tables();
    for (words, header) in
        [("text/dt=2024-01-01", "id,name,v,city\n"), ("text --no-partitions", "id,name,v\n")]
    {
        assert_eq!(sandbox.run(&format!("mrjoin join S {words} | head -1")).stdout, header);
    }
}
