//! A layout in a few words, for the summary and for `explain`.

use mrjoin_formats::filter::Filter;
use mrjoin_formats::text::dialect::{Dialect, Escape, Shape};
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::layout::Layout;
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::units::counted;

/// How a side was read, in a few words.
pub fn describe(layout: &Layout) -> String {
    let key = layout.width.map_or(String::new(), |_| format!("; key {}", describe_key(layout)));
    describe_reading(layout) + &key
}

/// The same without its key.
pub(crate) fn describe_reading(layout: &Layout) -> String {
    if layout.width.is_none() {
        return "empty".to_owned();
    }
    if let Some(types) = &layout.types {
        return counted(types.len() as u64, "typed column");
    }
    let dialect = &layout.dialect;
    let mut parts = vec![match &dialect.shape {
        fixed @ Shape::Fixed(_) => fixed.to_string(),
        shape => format!("delimiter {shape}"),
    }];
    let has_unusual_quotes = dialect.quotes != Dialect::new(dialect.shape.clone(), None).quotes;
    let features = [
        (dialect.skips_spaces, "spaces after it dropped"),
        (has_unusual_quotes, if dialect.quotes { "quotes" } else { "no quotes" }),
        (dialect.escape != Escape::None, "backslash escapes"),
        (!dialect.keeps_returns, "CR ends a line"),
    ];
    parts.extend(features.into_iter().filter(|(has, _)| *has).map(|(_, words)| words.to_owned()));
    parts.extend(
        dialect.comment.iter().map(|mark| format!("comments start with {}", excerpt(&**mark))),
    );
    parts.extend(layout.encoding.clone());
    parts.extend((layout.skip > 0).then(|| counted(layout.skip as u64, "title line")));
    parts.push(
        if layout.header.is_some() { "first row is a header" } else { "first row is data" }
            .to_owned(),
    );
    parts.extend(layout.pads_from.map(|_| "short rows padded".to_owned()));
    parts.join(", ")
}

/// Each part's column, and how it is read unless as text.
fn describe_key(layout: &Layout) -> String {
    let names = layout.names().unwrap_or_default();
    let part = |(part, column): (usize, usize)| {
        let name = describe_column(&names, column);
        match layout.key_type(part) {
            key_type
                if let Some(cell_type) =
                    layout.cell_type(column).filter(|it| it.key_type() == *key_type) =>
            {
                format!("{name} as {cell_type}")
            }
            KeyType::Words => name,
            key_type => format!("{name} as {key_type}"),
        }
    };
    let columns = layout.key_columns().unwrap_or_default().into_iter().enumerate();
    columns.map(part).collect::<Vec<_>>().join(" and ")
}

/// Each of `filters`, with how its column is read.
pub fn describe_filters(filters: &[Filter], layout: &Layout) -> Vec<String> {
    let names = layout.names().unwrap_or_default();
    let describe = |Filter { column, comparison, value, cell_type }: &Filter| {
        format!(
            "{} {comparison} {} as {cell_type}",
            describe_column(&names, *column),
            excerpt(&**value)
        )
    };
    filters.iter().map(describe).collect()
}

pub(crate) fn describe_column(names: &[Text], column: usize) -> String {
    let name = names.get(column).filter(|name| !name.is_empty());
    name.map_or(format!("column {}", column + 1), |name| excerpt(&**name))
}
