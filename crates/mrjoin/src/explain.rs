//! What a query would do, without doing it.

use std::ffi::OsStr;
use std::fmt;

use mrjoin_formats::options::OutputFormat;
use mrjoin_formats::text::select::list;
use mrjoin_mapreduce::jobs::script;
use mrjoin_mapreduce::wire::packed_partition_of;
use mrjoin_plan::describe::{describe, describe_filters};
use mrjoin_plan::enrich::describe::{describe_lookup, describe_table};
use mrjoin_plan::enrich::job::TableJob;
use mrjoin_plan::enrich::preview::EnrichPreview;
use mrjoin_plan::open::Table;
use mrjoin_plan::plan::{Enrich, Join, Method, Plan, Strategy};
use mrjoin_plan::preview::Preview;
use mrjoin_plan::query::{Query, Runner};
use mrjoin_plan::skew::Skew;
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::printable;
use mrjoin_rows::units::{counted, size};
use mrjoin_rows::{ErrorKind, Result};
use mrjoin_store::Access;

use crate::options::Options;
use crate::planned::Planned;

/// A plan with the evidence for it. It prints as `mrjoin explain` does.
pub struct Explanation {
    plan: Plan,
    /// Each is some lines of text.
    sections: Vec<Vec<String>>,
}

impl Explanation {
    /// How a join would be done, or `None` if the query is no join.
    pub fn strategy(&self) -> Option<Strategy> {
        self.plan.last().method().map(Method::strategy)
    }

    /// The plan as tasks are given it. Its form may change with any release.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.plan).expect("a plan has only string keys")
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sections: Vec<_> = self.sections.iter().map(|lines| lines.join("\n") + "\n").collect();
        f.write_str(&sections.join("\n"))
    }
}

/// Plans `query` as [`run`](crate::run) would for an `output` at this path, or for a stream. It reads
/// samples of the inputs, and writes no output.
pub fn explain(query: &Query, output: Option<&OsStr>, options: &Options) -> Result<Explanation> {
    let Planned { query, plan, resources, submission, .. } =
        Planned::new(query, output, Access::Look, options)?;
    let mut sections = Vec::new();
    if let Some(enrich) = plan.last().enrich() {
        sections = explain_enrichment(&plan, enrich, &query.tables, &resources)?;
    } else {
        for (side, input) in plan.last().inputs() {
            let table = &query.tables[plan.origin_of(input)];
            sections.push(explain_input(
                &side.to_string(),
                table,
                &describe(&table.source.layout),
                true,
            )?);
        }
    }

    if let Some(Join { job, inputs, .. }) = plan.last().join() {
        let preview = Preview::new(
            job,
            Sides::new(|side| &query.tables[plan.origin_of(inputs[side])]),
            &resources,
        );
        // A row that stops the join is a reason to want the rest of the explanation.
        let rates = preview.match_rates();
        for (section, side) in sections.iter_mut().zip(Side::BOTH) {
            let filters = describe_filters(&job.filters[side], &job.layouts[side]);
            section.extend(filters.iter().map(|filter| format!("  where:   {filter}")));
            section.extend(rates.iter().map(|rates| format!("  matches: {}", rates[side])));
        }
        sections.push(explain_output(
            job.output_options.format,
            rates.and_then(|_| preview.first_lines()),
        )?);
    }

    let mut lines = explain_stages(&plan, options.runner);
    let script = submission.map(|submission| script(&submission, &plan)).transpose()?;
    match &script {
        Some(script) => {
            lines.extend([format!("I/O: {}", script.io), format!("  because {}", script.io_reason)])
        }
        None => lines.push(format!(
            "  within {} of memory, on {}",
            size(resources.memory as u64),
            counted(resources.threads as u64, "thread")
        )),
    }
    sections.push(lines);

    if let Some(join) = plan.last().join() {
        let skew =
            Skew::sample(&join.job, Side::Right, &query.tables[plan.origin_of(join.inputs.right)])?;
        sections.push(skew.heaviest_keys());
        if let Method::Shuffle { reducers, buckets } = join.method {
            sections
                .push(skew.load_chart(reducers, |key| packed_partition_of(key, buckets, reducers)));
        } else if let (None, Some(reducers)) = (&script, options.reducers.map(usize::from)) {
            sections.push(skew.load_chart(reducers, |key| partition_of(key, reducers)));
        }
    }
    if let Some(script) = script {
        sections.push([vec!["Commands, for bash:".to_owned()], script.commands].concat());
    }
    Ok(Explanation { plan, sections })
}

/// A section for each table, and one for the output.
fn explain_enrichment(
    plan: &Plan,
    enrich: &Enrich,
    tables: &[Table],
    resources: &Resources,
) -> Result<Vec<Vec<String>>> {
    let (job, preview) = (&enrich.job, EnrichPreview::new(plan, enrich, tables, resources));
    let mut sections = Vec::new();
    for (number, (table, TableJob { layout, filters, .. })) in
        tables.iter().zip(&job.tables).enumerate()
    {
        let title = if number == 0 { "input" } else { "look-up table" };
        let mut lines = explain_input(title, table, &describe_table(job, number), false)?;
        lines.extend(
            describe_filters(filters, layout).iter().map(|filter| format!("  where:   {filter}")),
        );
        if let Some(lookup) = number.checked_sub(1) {
            lines.push(format!("  by:      {}", describe_lookup(job, lookup)));
            lines.extend(preview.iter().map(|it| format!("  matches: {}", it.match_rates[lookup])));
        }
        sections.push(lines);
    }
    let partial = preview.iter().flat_map(|it| &it.partial_tables);
    let caveats: Vec<_> =
        partial.map(|name| format!("These lines know only the first rows of {name}.")).collect();
    sections
        .push([explain_output(job.format, preview.map(|it| it.first_lines))?, caveats].concat());
    Ok(sections)
}

fn explain_output(format: OutputFormat, lines: Result<Vec<String>>) -> Result<Vec<String>> {
    match lines {
        Ok(lines) => {
            let title = format!("The output, as {format}, has lines such as:");
            Ok([title].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect())
        }
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
        Err(error) => Ok(vec![format!("The join would stop: {error}")]),
    }
}

fn explain_stages(plan: &Plan, runner: Runner) -> Vec<String> {
    let mut lines = Vec::new();
    for stage in &plan.stages {
        lines.push(match stage.join().filter(|_| !stage.is_check()) {
            Some(Join { job, method, .. }) => format!(
                "Strategy: {}, with the {runner} runner ({} join)",
                method.strategy(),
                job.output_options.how
            ),
            None => format!("Stage: {}", plan.title(stage)),
        });
        lines.push(format!("  because {}", stage.reason));
    }
    lines
}

fn explain_input(
    title: &str,
    Table { input, source }: &Table,
    reading: &str,
    shows_key: bool,
) -> Result<Vec<String>> {
    let layout = &source.layout;
    let files = match &source.files[..] {
        [only] => only.location.to_string(),
        inputs => counted(inputs.len() as u64, "file"),
    };
    let amount = input.estimate.map_or("size unknown".to_owned(), |it| {
        format!(
            "{}{} in {}",
            if source.is_all_in_head() { "" } else { "about " },
            counted(it.rows, "row"),
            size(it.bytes)
        )
    });
    let names = layout.names();
    let column = |&column: &usize| match &names {
        Some(names) => format!("{} ({})", column + 1, printable(&*names[column])),
        None => (column + 1).to_string(),
    };
    let key: Vec<_> = layout.key_columns()?.iter().map(column).collect();
    let mut lines = vec![
        format!("The {title}: {files}, {amount}"),
        format!("  layout:  {reading}"),
        format!(
            "  columns: {}",
            names.as_deref().map_or(layout.width.unwrap_or(0).to_string(), list)
        ),
    ];
    lines.extend(shows_key.then(|| format!("  key:     {}", key.join(", "))));
    lines.extend(
        layout.columns.iter().map(|columns| format!("  carried: {}", printable(&*columns.0))),
    );
    lines.extend(
        input
            .format
            .manifest()
            .iter()
            .map(|it| format!("  prepared in {}", counted(it.partitions as u64, "partition"))),
    );
    Ok(lines)
}
