//! A prepared dataset's manifest, a join's flags, and the lines of a part, which is then joined
//! with itself.

use std::io::Cursor;

use mrjoin_engine::memory::table_size;
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::prepared::{Manifest, all_rows};
use mrjoin_formats::text::blocks::{Block, Origin};
use mrjoin_formats::text::input::TextInput;
use mrjoin_plan::job::Job;
use mrjoin_rows::side::Sides;
use mrjoin_rows::{Context, Result};

use crate::flags::{Flags, cramped};
use crate::routes::Join;
use crate::{DIVIDER, layouts, sections};

pub fn check(input: &[u8]) -> Result<()> {
    let [json, flags, lines] = sections(input);
    let manifest = Manifest::parse(json)?.context("another program's manifest")?;
    let read_back = Manifest::parse(&serde_json::to_vec(&manifest)?);
    assert_eq!(read_back.expect("a manifest must be read back").as_ref(), Some(&manifest));
    assert!(table_size(manifest.bytes, manifest.rows) >= manifest.bytes);

    let flags = Flags::parse(flags)?;
    let layouts = Sides::try_new(|side| manifest.layout_for(&flags.layouts[side]))?;
    let Manifest { ignore_case, ignore_leading_zeros, .. } = manifest;
    let key_options = KeyOptions { ignore_case, ignore_leading_zeros, ..flags.key_options.clone() };
    let job = Job::new(layouts, key_options, flags.output_options.clone())?;

    let part = all_rows(Box::new(Cursor::new(lines.to_vec())), Origin::file("part"))?;
    let mut feed = TextInput::of_one(&manifest.layout, part);
    let (mut block, mut rows) = (Block::default(), Vec::new());
    while feed.read(&mut block, cramped(input).block_size)? {
        rows.extend(block.rows.bytes());
    }
    let flags = Flags { job: Some(job), ..flags };
    let join = Join::settle(&flags, Sides::new(|_| &rows[..]))?;
    layouts::check_routes(input, &flags, &join)
}

/// The layout of a manifest, flags and a part.
const DATASETS: &[(&str, &str, &str)] = &[
    (
        r#"{"dialect":{"shape":{"delimiter":","},"quotes":true},"key":"1","skip":0,"width":2}"#,
        "how=full\nformat=csv",
        "\t,x\n01\t01,\"a\x1fJb\"\n02\t02,c\n",
    ),
    (
        r#"{"dialect":{"shape":{"fixed":[{"name":"id","first":1,"last":2},{"name":"n","first":3,
        "last":5}]},"quotes":false},"key":"id","columns":"2-","encoding":null,"skip":0,"width":2}"#,
        "key=n\npack=1\nformat=jsonl",
        "1\t1 abc\n2\t2 abc\n",
    ),
    (
        r#"{"dialect":{"shape":"whitespace","quotes":false},"key":"1-2","skip":0,
        "header":["a","b",[99]],"width":3}"#,
        "record-columns=c\norder-by=c:n\nformat=tsv",
        "a,b\ta b c\n1,2\t1 2\t3\n",
    ),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = DATASETS.iter().map(|(layout, flags, lines)| {
        let manifest = format!(
            r#"{{"format":"mrjoin-prepared","version":1,"partitions":4,"rows":3,"bytes":20,
            "ignore_case":false,"ignore_leading_zeros":true,"layout":{layout}}}"#
        );
        [&manifest, *flags, lines].map(str::as_bytes).join(DIVIDER)
    });
    seeds.collect()
}
