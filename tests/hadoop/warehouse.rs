//! Typed tables on HDFS, against a nested loop.

use crate::support::Sandbox;
use crate::support::cluster::HdfsFolder;
use crate::warehouse::TOOLS;

#[test]
#[ignore = "needs the development cluster and tests/warehouse/tools/requirements.txt"]
fn typed_tables_become_parquet_with_and_without_a_shuffle() {
    let (sandbox, folder) = (Sandbox::new(), HdfsFolder::new());
    sandbox.run(&format!("{TOOLS} tables 0")).succeeds();
    folder.put(sandbox.path(""), "in");
    let hdfs = folder.uri("in");
    for (words, how) in [
        (format!("enrich {hdfs}/main.parquet --with {hdfs}/look.orc --on id"), "right"),
        (format!("join look.avro {hdfs}/main.orc --how full --reducers 2"), "full"),
    ] {
        let run = format!("mrjoin {words} --runner hadoop -o out.parquet --overwrite");
        sandbox.run(&format!("{run} && {TOOLS} joined out.parquet {how}")).succeeds();
    }
}
