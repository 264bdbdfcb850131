//! Tests on real HDFS and YARN. All are ignored by default; `.ci/run` starts a cluster for them.

mod dev_cluster;
mod differential;
mod enrich;
mod erasure_coding;
mod lost_rows;
mod oracle;
mod plain_jar;
mod runner;
mod stage;
mod warehouse;
