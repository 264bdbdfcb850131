//! Flags or a job file, then the reducer's input. Whatever the lines are, the reducer must end
//! soon, in little memory, and with rows that do not depend on where its blocks end.

use bstr::ByteSlice;
use mrjoin_mapreduce::reducer::Reducer;
use mrjoin_rows::Result;
use mrjoin_rows::resources::Resources;

use crate::flags::{Flags, cramped, roomy};
use crate::routes::Output;
use crate::{DIVIDER, layouts, sections};

pub fn check(input: &[u8]) -> Result<()> {
    let [flags, lines] = sections(input);
    let flags = Flags::parse(flags)?;
    // No mutation would keep a packed line's length right, so half of the inputs are helped.
    let lines = if input.len().is_multiple_of(2) { with_true_lengths(lines) } else { lines.into() };
    let reduce = |is_task, resources: Resources| {
        let reducer = Reducer {
            job: flags.job.as_ref(),
            output_options: flags
                .job
                .as_ref()
                .map_or(&flags.output_options, |job| &job.output_options)
                .clone(),
            is_task,
        };
        let mut output = Output::default();
        reducer.run(&lines[..], &mut output, &resources).map(|_| output.sorted_lines())
    };
    // A task trusts the order, and little memory makes it spill.
    let _ = reduce(true, Resources { memory: 4 << 10, ..cramped(input) });
    let (whole, in_pieces) = (reduce(false, roomy()), reduce(false, cramped(input)));
    assert_eq!(whole?, in_pieces?);
    Ok(())
}

fn with_true_lengths(lines: &[u8]) -> Vec<u8> {
    let mend = |line: &[u8]| {
        let (start, packed) = line.split_once_str("\t\x1fp")?;
        let (sizes, rows) = packed.split_once_str(":")?;
        let mut sizes: Vec<_> = sizes.splitn_str(3, "/").collect();
        let len = rows.len().to_string();
        *sizes.get_mut(1)? = len.as_bytes();
        Some([start, b"\t\x1fp", &bstr::join("/", sizes), b":", rows].concat())
    };
    bstr::join("\n", lines.split_str("\n").map(|line| mend(line).unwrap_or_else(|| line.into())))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = layouts::seeds().into_iter().map(|seed| {
        let (flags, join) = layouts::settle(&seed).expect("a seed is valid");
        let (lines, _) = join.map(flags.buckets, &roomy()).expect("a seed is valid");
        [sections::<2>(&seed)[0], &lines].join(DIVIDER)
    });
    seeds.collect()
}
