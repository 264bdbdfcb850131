//! Flags or a job file, then the stations, then the records. Every route must give the same rows
//! and counts, or every route must refuse.

use mrjoin_plan::job_file::JobFile;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Result, error};

use crate::flags::{Flags, cramped, roomy};
use crate::routes::{Join, Joined};
use crate::{DIVIDER, sections};

pub fn settle(input: &[u8]) -> Result<(Flags, Join<'_>)> {
    let [flags, left, right] = sections(input);
    let flags = Flags::parse(flags)?;
    let join = Join::settle(&flags, Sides { left, right })?;
    Ok((flags, join))
}

pub fn check(input: &[u8]) -> Result<()> {
    let (flags, join) = settle(input)?;
    check_routes(input, &flags, &join)
}

/// `input` only picks the block size and the strategy.
pub fn check_routes(input: &[u8], flags: &Flags, join: &Join) -> Result<()> {
    let read_back =
        JobFile::from_json(JobFile::Join(Box::new(join.job.clone())).to_json().as_bytes())
            .and_then(JobFile::into_join);
    assert_eq!(read_back.expect("a job file must be read back"), join.job);

    let buckets = flags.buckets;
    let (resources, is_partitioned) = (cramped(input), input.len().is_multiple_of(4));
    let expected = join.in_process(Side::Left, false, &roomy());
    let holding_records = join.in_process(Side::Right, is_partitioned, &resources);
    compare("holding the records", &expected, &holding_records);
    compare("through the shuffle", &expected, &join.through_lines(buckets, true, &resources));

    let (_, counters) = expected.as_ref().map_err(|error| error!("{error}"))?;
    let sides = Side::BOTH.map(|side| counters.sides[side]);
    for counts in sides {
        let fates = counts.matched + counts.unmatched + counts.rejected + counts.skipped;
        assert_eq!(counts.read, fates, "a row vanished");
    }
    // A reducer without the job learns a table's width from its rows, and may ask for the job.
    // The stations `1` and `1,` make the same line.
    let shows_widths = flags.job.is_none()
        && sides.iter().all(|it| it.matched + it.unmatched > 0)
        && (buckets.is_some() || join.has_values() == (join.job.layouts.left.width != Some(1)));
    if (shows_widths || !join.job.output_options.format.is_table())
        && let piped @ Ok(_) = join.through_lines(buckets, false, &resources)
    {
        compare("in a pipe", &expected, &piped);
    }
    Ok(())
}

fn compare(route: &str, expected: &Joined, actual: &Joined) {
    match (expected, actual) {
        (Ok((rows, counters)), Ok((other_rows, other_counters))) => {
            assert_eq!(rows.sorted_lines(), other_rows.sorted_lines(), "{route}");
            assert_eq!(counters.sides, other_counters.sides, "{route}");
            assert_eq!(counters.rows_written, other_counters.rows_written, "{route}");
        }
        (Err(_), Err(_)) => {}
        (Ok(_), Err(error)) => panic!("refused only {route}: {error}"),
        (Err(error), Ok(_)) => panic!("accepted only {route}: {error}"),
    }
}

/// Flags, with spaces for line ends, and the two files.
const JOINS: &[(&str, &[u8], &[u8])] = &[
    ("", b"01,a\n02,b\n03,c\n", b"01,x,15\n01,y,16\n04,z,7\n"),
    (
        "pack=3 record-key=3 record-columns=4,2 order-by=5:n how=right ignore-case",
        b"a,1\nB,2\n",
        b"x,\"p,q\",A,r,10,-\ny,s,a,t,9,-\n,,c,,,\n",
    ),
    (
        "how=full format=csv fill=- pack=2",
        b"1,\"a,\"\"b\"\n,c\n2,d\n",
        b"\"1\",\"x\r\ny\"\r\n3,z\r\n",
    ),
    ("detect how=left format=jsonl", b"Title\n\nid;name\n1;a\n2;b\n", b"id\tn\n1\t5\n3\t6\n"),
    ("detect how=right format=tsv", b"sep=|\nid|name\n1|a\\\n", b"\xff\xfe1\0,\0x\0\n\0"),
    (
        "key=id,day columns=3- how=right",
        b"\xef\xbb\xbfid,day,a\n7,12,x\n",
        b"day,id,b\n12,7,y\n2,71,z",
    ),
    ("ignore-case ignore-leading-zeros how=full", b"007,a\n\xc3\x9f,b\n", b"7,x\nSS,y\n \x1f ,z\n"),
    ("order-by=2:n:r value-separator=| record-columns=2-", b"1,a\n", b"1,-1.5e3\n1,20\n1,\n"),
    ("station-fixed=id=1-3,name=4-8 record-delimiter=:: format=csv", b"1  Paris\n", b"1::x::y\n"),
    ("delimiter=whitespace quotes how=left-semi skip=1", b"t\n 1  \"a b\"\n", b"t\n1\tx\r2 y\r"),
    (
        "encoding=gbk station-key=2 how=right-anti header",
        b"n,k\n\xb1\xb1,1\n",
        b"k,v\n2,\xbe\xa9\n",
    ),
    ("max-bad-rows=9 key=2 no-quotes how=left-anti pack=0", b"a,1\nb\n\"c,2\n", b"x,1\ny\n"),
    ("format=tsv how=right-semi no-header max-bad-rows=1", b"1\n1\n", b"1,x\n1,y,z\n"),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = JOINS.iter().flat_map(|(flags, left, right)| {
        let with = |flags: String| [flags.as_bytes(), left, right].join(DIVIDER);
        let with_flags = with(flags.replace(' ', "\n"));
        let job = settle(&with_flags).expect("a seed is valid").1.job;
        [
            with_flags,
            with(JobFile::Join(Box::new(job.clone())).to_json().lines().map(str::trim).collect()),
        ]
    });
    seeds.collect()
}
