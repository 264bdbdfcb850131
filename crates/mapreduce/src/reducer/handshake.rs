//! Learns how each side was mapped, and refuses sides that do not fit each other.
//!
//! Notices sort before rows, so a [`Handshake`] reads the start of the input until it knows both
//! layouts. It ends in an [`Agreement`], against which every line is then checked, from the first.

use bstr::ByteSlice;
use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_formats::text::layout::Layout;
use mrjoin_plan::job::Job;
use mrjoin_rows::escape::unescape;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result, bail, ensure, error};

use super::line::{Kind, Lines};
use super::roll_call::{RollCall, mapper_failed};
use crate::wire::{self, Declaration, Notice, Packed};

/// Collects what the first lines of the input show about the two mappers.
pub struct Handshake<'a> {
    job: Option<&'a Job>,
    output_options: &'a OutputOptions,
    declared: Sides<Option<Declaration>>,
    has_rows: Sides<bool>,
    /// The widths that the rows of undeclared sides showed.
    widths: Sides<Option<usize>>,
    /// The bucket count of each side's first line.
    packing: Sides<Option<usize>>,
}

impl<'a> Handshake<'a> {
    pub fn new(job: Option<&'a Job>, output_options: &'a OutputOptions) -> Self {
        Self {
            job,
            output_options,
            declared: Sides::default(),
            has_rows: Sides::default(),
            widths: Sides::default(),
            packing: Sides::default(),
        }
    }

    /// Whether the output is a table whose columns depend on a width that is not yet known. With
    /// neither a job nor a notice, only a row of the side can show it.
    fn needs_width(&self, side: Side) -> bool {
        self.job.is_none()
            && self.output_options.format.is_table()
            && self.output_options.how.shows(side)
            && self.declared[side].is_none()
            && self.widths[side].is_none()
    }

    /// Whether enough has been read. Once a row has come, the notices are over.
    pub fn is_complete(&self) -> bool {
        (self.has_rows.left || self.has_rows.right)
            && !Side::BOTH.iter().any(|&side| self.needs_width(side))
    }

    /// Learns what it can from one line.
    pub fn read_line(&mut self, kind: Kind, value: &[u8]) -> Result<()> {
        match kind {
            Kind::Notice => match Notice::parse(value)? {
                Notice::Start { side, declaration, .. } => match &mut self.declared[side] {
                    // Only the split at the start of a file has seen its header.
                    Some(known) if known.layout.header.is_some() => {}
                    other => *other = Some(*declaration),
                },
                Notice::Failed { side, error } => bail!(mapper_failed(side, &error)),
                Notice::Done { .. } | Notice::Rejected { .. } => {}
            },
            Kind::Rows(side) if !self.has_rows[side] || self.needs_width(side) => {
                self.has_rows[side] = true;
                let mut rows = Default::default();
                // An order may stand before the label.
                let labelled = value.find(wire::LABEL_MARK).map_or(value, |at| &value[at..]);
                let (_, row) = wire::split_label(labelled);
                if let Some(packed) = Packed::parse(value)? {
                    self.packing[side] = Some(packed.buckets);
                    packed.unpack(&mut rows)?;
                } else if !row.is_empty() {
                    // An empty value may be no column or one empty column; a later row will tell.
                    rows.extend(if side == Side::Left { b"key," } else { b"" });
                    unescape(row, &mut rows)?;
                    rows.push_byte(b'\n');
                }
                let first = Layout::default().splitter()?.rows(rows.bytes(), 1);
                self.widths[side] = first.first().map(|(_, cells)| cells.len());
            }
            Kind::Rows(_) => {}
        }
        Ok(())
    }

    /// How `side` was mapped: as it declared, or else as a mapper that sends no notice does.
    fn declaration(&self, side: Side) -> Result<Declaration> {
        if let Some(declared) = &self.declared[side] {
            return Ok(declared.clone());
        }
        let width = self.widths[side].or(self.has_rows[side].then_some(1));
        let buckets = self.packing[side];
        let implied = Declaration {
            layout: Layout { width, ..Layout::default() },
            key_options: KeyOptions::default(),
            buckets,
            sorted: false,
        };
        let Some(job) = self.job else { return Ok(implied) };
        // A program of the user's may have written lines in the job's layout, with no notice. That
        // is believable only if their keys are single cells that need no folding or parsing.
        let layout = job.layouts[side].clone();
        let may_be_job_layout = !job.key_options.folds()
            && !layout.has_key_by_value()
            && layout.key_columns()?.len() == 1;
        Ok(if may_be_job_layout { Declaration { layout, ..implied } } else { implied })
    }

    /// Ends the handshake. If `is_task`, other reducers write other parts of the same table.
    pub fn conclude(self, is_task: bool) -> Result<Agreement> {
        ensure!(
            !(is_task && self.has_rows.left && self.needs_width(Side::Left)),
            "this reducer saw only stations with empty values, so it cannot know if they have a \
             column beside the key; write the job file with `mrjoin job` and pass --job"
        );
        let declarations = Sides::try_new(|side| self.declaration(side))?;
        let is_present = Sides::new(|side| self.has_rows[side] || self.declared[side].is_some());
        let leading = &declarations[if is_present.right { Side::Right } else { Side::Left }];
        let job = match self.job {
            Some(job) => job.clone(),
            None => self.job_from_declarations(&declarations, leading, is_present)?,
        };
        let mut agreement = Agreement {
            buckets: leading.buckets,
            job,
            declarations,
            is_checked: Sides::default(),
            roll_call: RollCall::default(),
        };
        for side in Side::BOTH.into_iter().filter(|&side| is_present[side]) {
            agreement.admit(side)?;
        }
        Ok(agreement)
    }

    /// The job of a reducer that has no job file. The options that both sides share are taken from
    /// `leading`, a side that is present; the other is checked against them later.
    fn job_from_declarations(
        &self,
        declarations: &Sides<Declaration>,
        leading: &Declaration,
        is_present: Sides<bool>,
    ) -> Result<Job> {
        for side in Side::BOTH {
            let pads_side = self.output_options.how.gives_pairs()
                && self.output_options.how.keeps_alone(side.other(), false);
            ensure!(
                is_present[side]
                    || !(self.needs_width(side) && pads_side && self.has_rows[side.other()]),
                "this reducer saw no {side}, so it cannot know how many columns to leave for them; \
                 write the job file with `mrjoin job` and pass --job"
            );
        }
        let key_options = KeyOptions {
            order_by: declarations.right.key_options.order_by.clone(),
            ..leading.key_options.clone()
        };
        let layouts = Sides::new(|side| declarations[side].layout.clone());
        let mut job = Job::new(layouts, key_options, self.output_options.clone())?;
        job.sorted = declarations.left.sorted || declarations.right.sorted;
        Ok(job)
    }
}

/// The job and the kind of line that the handshake found, and that every line must fit.
pub struct Agreement {
    pub job: Job,
    pub buckets: Option<usize>,
    pub declarations: Sides<Declaration>,
    /// Whether each side's declaration has been checked against the job.
    is_checked: Sides<bool>,
    pub roll_call: RollCall,
}

impl Agreement {
    /// Acts on the notices among `lines`, and checks that the others are of the agreed kind.
    pub fn check(&mut self, lines: &Lines) -> Result<()> {
        let may_be_packed = lines.has_escapes || self.buckets.is_some();
        for (kind, rows) in lines.runs() {
            for value in rows.iter().map(|row| row.value) {
                let Kind::Rows(side) = kind else {
                    self.take_notice(value.of(lines.base()))?;
                    continue;
                };
                self.admit(side)?;
                if !may_be_packed {
                    break;
                }
                let packed = Packed::parse(value.of(lines.base()))
                    .with_context(|| lines.block.position(value.start()))?;
                self.check_packing(packed.map(|rows| rows.buckets))?;
            }
        }
        Ok(())
    }

    /// Checks a side's declaration when its first line comes. A side without lines cannot disagree.
    #[inline(always)]
    fn admit(&mut self, side: Side) -> Result<()> {
        if self.is_checked[side] {
            return Ok(());
        }
        // A notice that has been sorted too far down looks just like one that was never sent.
        self.check_side(side)
            .map_err(|error| error!("{error}. If the flags do agree, sort with `LC_ALL=C sort`"))
    }

    #[cold]
    fn check_side(&mut self, side: Side) -> Result<()> {
        let (own, job) = (&self.declarations[side], &self.job);
        let mapper = side.singular();
        let (theirs, wanted) = (&own.key_options, &job.key_options);
        for (flag, agrees) in [
            ("--ignore-case", theirs.ignore_case == wanted.ignore_case),
            ("--ignore-leading-zeros", theirs.ignore_leading_zeros == wanted.ignore_leading_zeros),
            ("--nulls-equal", theirs.nulls_equal == wanted.nulls_equal),
        ] {
            ensure!(
                agrees,
                "the sides disagree about {flag}: give it to both mappers or to neither, or give every command the same --job"
            );
        }
        let other = &job.layouts[side.other()];
        let parts = (own.layout.key_columns()?.len(), other.key_columns()?.len());
        ensure!(
            parts.0 == parts.1 || (other.width.is_none() && !self.is_checked[side.other()]),
            "the sides disagree about --key: {mapper}-mapper's has {} columns, not {}",
            parts.0,
            parts.1
        );
        ensure!(
            !self.is_checked[side.other()] || key_types_meet(&own.layout, other),
            "the sides disagree about --key-type: give it to both mappers, or give every command the same --job"
        );
        ensure!(
            reads_alike(&own.layout, &job.layouts[side])?
                && (side == Side::Left || theirs == wanted),
            "{mapper}-mapper's flags differ from the job file's; give every command the same --job"
        );
        self.is_checked[side] = true;
        Ok(())
    }

    fn check_packing(&self, buckets: Option<usize>) -> Result<()> {
        match (buckets, self.buckets) {
            (Some(one), Some(other)) if one != other => {
                bail!(
                    "the input is packed into both {one} and {other} buckets; give both mappers the same --pack"
                )
            }
            (Some(_), None) | (None, Some(_)) => {
                bail!("only part of the input is packed; give --pack to both mappers or to neither")
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn take_notice(&mut self, json: &[u8]) -> Result<()> {
        let notice = Notice::parse(json)?;
        self.roll_call.take(&notice)?;
        if let Notice::Start { side, declaration, .. } = notice {
            self.check_packing(declaration.buckets)?;
            let (known, layout) = (&self.declarations[side], &declaration.layout);
            let headers_agree = layout.header.is_none() || layout.header == known.layout.header;
            let widths_agree =
                layout.width == known.layout.width || !self.job.output_options.format.is_table();
            ensure!(
                reads_alike(layout, &known.layout)?
                    && declaration.key_options == known.key_options
                    && headers_agree
                    && widths_agree,
                "the {side} were mapped with different flags or have different columns, or the input is not sorted \
                     (use `LC_ALL=C sort`); the same --job for every command settles flags and columns"
            );
        }
        Ok(())
    }
}

/// As [`Job::check_key_types`], but only for the parts that match by value. Each mapper infers the
/// other types from its own first rows, so those may differ with no flag to blame.
fn key_types_meet(one: &Layout, other: &Layout) -> bool {
    (0..one.key_types.len().max(other.key_types.len())).all(|part| {
        let (one, other) = (one.key_type(part), other.key_type(part));
        one.meets(other) || !(one.is_by_value() || other.is_by_value())
    })
}

/// Whether two layouts make the same key and value from a row that has been through a mapper.
fn reads_alike(one: &Layout, other: &Layout) -> Result<bool> {
    let (own, others) = (one.schema()?, other.schema()?);
    Ok(one.dialect.of_cut_rows() == other.dialect.of_cut_rows()
        && key_types_meet(one, other)
        && own.key == others.key
        && own.selected == others.selected)
}
