//! The lists of `--select`, `--drop` and `--take`, such as `id,name as airline,dep_*`.

use bstr::ByteSlice;
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};

/// A column, and the name that a list gives it.
pub type Chosen<C> = (C, Option<Text>);

/// The columns of `list`, in its order. `find` gives those of one item, without its new name.
pub fn choose<C: Copy + PartialEq>(
    list: &[u8],
    find: impl Fn(&[u8]) -> Result<Vec<C>>,
) -> Result<Vec<Chosen<C>>> {
    let mut chosen: Vec<Chosen<C>> = Vec::new();
    for item in items(list) {
        // A column's own name may hold the word `as`.
        let whole = find(item);
        let Some((old, new)) = split_renaming(item).filter(|_| whole.is_err()) else {
            // `'id,*'` moves a column to the front, and does not repeat it.
            let mut found = whole?;
            found.retain(|new| !is_pattern(item) || chosen.iter().all(|(old, _)| old != new));
            chosen.extend(found.into_iter().map(|column| (column, None)));
            continue;
        };
        let [column] = find(old)?[..] else { bail!("{} is more than one column", excerpt(old)) };
        chosen.push((column, Some(new.into())));
    }
    Ok(chosen)
}

/// The columns that `--select` lists, or else all, without those that `--drop` lists.
pub fn select_and_drop<C: Copy + PartialEq>(
    select: Option<&[u8]>,
    drop: Option<&[u8]>,
    find: impl Fn(&[u8]) -> Result<Vec<C>>,
) -> Result<Vec<Chosen<C>>> {
    let mut chosen = choose(select.unwrap_or(b"*"), &find).context("--select")?;
    if let Some(drop) = drop {
        let dropped = choose(drop, &find).context("--drop")?;
        ensure!(dropped.iter().all(|(_, name)| name.is_none()), "--drop cannot rename a column");
        chosen.retain(|(column, _)| dropped.iter().all(|(other, _)| other != column));
    }
    Ok(chosen)
}

/// The items of `list` that are no patterns, without their new names.
pub fn plain_items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let plain = items(list).filter(|item| !is_pattern(item));
    plain.map(|item| split_renaming(item).map_or(item, |(old, _)| old))
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split_str(",").map(<[u8]>::trim_ascii)
}

fn split_renaming(item: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = item.to_ascii_lowercase().rfind(" as ")?;
    Some((item[..at].trim_ascii(), item[at + 4..].trim_ascii()))
}

pub fn is_pattern(item: &[u8]) -> bool {
    item.contains(&b'*')
}

/// Whether `name` is `pattern` with any text in place of each `*`. A glob would also give a meaning
/// to brackets and question marks, which are common in names.
pub fn fits(pattern: &[u8], name: &[u8]) -> bool {
    let mut pieces = pattern.split_str("*");
    let (first, last) =
        (pieces.next().unwrap_or_default(), pattern.rsplit_str("*").next().unwrap_or_default());
    let Some(mut rest) = name.strip_prefix(first) else { return false };
    if !rest.ends_with(last) {
        return false;
    }
    for piece in pieces {
        let Some(at) = rest.find(piece) else { return false };
        rest = &rest[at + piece.len()..];
    }
    true
}
