//! Random cases on Hadoop, against the nested-loop join.

use crate::oracle::commands::Site;
use crate::oracle::runners::check_a_handful;
use crate::support::cluster::HdfsFolder;

#[test]
#[ignore = "needs the development cluster"]
fn every_strategy_and_io_mode_agrees_with_a_nested_loop() {
    let folder = HdfsFolder::new();
    check_a_handful(|number| Site {
        runner: "hadoop",
        folder: folder.uri(&number.to_string()),
        put: "hadoop fs -put",
        get: "hadoop fs -get",
    });
}
