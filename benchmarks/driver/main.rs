//! The benchmark's driver. `benchmarks/run.sh` puts the binaries and the peers on its PATH.
//! It uses none of mrjoin's code, so that its check of the rows is independent.

mod case;
mod chart;
mod data;
mod digest;
mod measure;
mod report;
mod results;
mod rows;
mod shell;
mod suites;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use case::Case;
use measure::{Bench, Memory};
use results::Results;
use shell::Shell;

/// Times mrjoin and its peers, checks that their rows are equal, and prints Markdown tables.
#[derive(Parser)]
#[command(name = "benchmarks/run.sh", bin_name = "benchmarks/run.sh")]
struct Options {
    /// SUITE or SUITE/CASE; one * matches any text [default: everything]
    cases: Vec<String>,
    /// Multiply the rows of each side that has more than 30,000
    #[arg(long, value_name = "F", default_value_t = 1.0)]
    scale: f64,
    /// Keep the best of N runs; a command is not repeated once it has taken 15 s in all
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Use the binaries in DIR, instead of building them
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,
    /// Time only mrjoin, print its commands, and leave the results file alone
    #[arg(long)]
    no_peers: bool,
    /// Where the results are kept [default: results.json in the cache]
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Generate the data and upload it to the cluster; time nothing
    #[arg(long)]
    prepare: bool,
    /// Print the cases' names; run nothing
    #[arg(long, group = "instead")]
    list: bool,
    /// Print the tables from the results file; run nothing
    #[arg(long, group = "instead")]
    report: bool,
    /// Draw the README's chart from the results file; run nothing
    #[arg(long, value_name = "SVG", group = "instead")]
    chart: Option<PathBuf>,
    #[arg(long, hide = true)]
    cache: PathBuf,
    #[arg(long, hide = true)]
    scratch: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cases = select(&options.cases)?;
    let results_path =
        options.results.clone().unwrap_or_else(|| options.cache.join("results.json"));
    let mut results = Results::load(&results_path)?;
    if options.list {
        cases.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(());
    }
    if let Some(path) = &options.chart {
        return fs::write(path, chart::draw(&results)?)
            .with_context(|| format!("writing {}", path.display()));
    }

    let mut failures = Vec::new();
    if !options.report {
        let mut bench = Bench {
            shell: Shell {
                data_cache: options.cache.join("data"),
                scratch: options.scratch.context("use run.sh")?,
            },
            scale: options.scale,
            runs: options.runs,
            ours_only: options.no_peers,
            memory: Memory::default(),
        };
        if options.prepare {
            return cases.iter().try_for_each(|(_, case)| bench.prepare(case));
        }
        results.setting = report::setting()?;
        for (name, case) in &cases {
            eprintln!("{name}");
            results.forget(name);
            match bench.run(name, case) {
                Ok(outcome) => results.outcomes.push(outcome),
                Err(error) => {
                    eprintln!("  FAILED: {error:#}");
                    failures.push(name.as_str());
                }
            }
            if !options.no_peers {
                results.save(&results_path)?;
            }
        }
    }
    let outcomes: Vec<_> = cases.iter().filter_map(|(name, _)| results.find(name)).collect();
    report::print(&outcomes, &results.setting);
    ensure!(failures.is_empty(), "failed: {}", failures.join(" "));
    Ok(())
}

/// The chosen cases under their full names, in the suites' order.
fn select(patterns: &[String]) -> Result<Vec<(String, Case)>> {
    let matches = |pattern: &str, name: &str| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => {
            name.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        }
    };
    let mut cases = suites::all();
    for pattern in patterns {
        let known = cases.iter().any(|(name, _)| matches(pattern, name));
        ensure!(known, "no suite or case is called {pattern:?}: see --list");
    }
    cases.retain(|(name, _)| patterns.is_empty() || patterns.iter().any(|it| matches(it, name)));
    Ok(cases)
}
