//! Whether Java or our own tasks read and write the files.

use mrjoin_rows::{Context, Result, bail};
use mrjoin_store::{Codec, Location};

use super::places::Places;
use super::{Caution, Goal, Plan};
use crate::options::{Io, Options, Runner, codec_of};
use crate::strategy::Method;

/// Java starts a mapper for each file.
const MOST_FILES_TO_STREAM: usize = 256;

/// Plans in the mode that was asked for, or else in the best that works.
pub(super) fn choose(
    goal: &Goal,
    options: &Options,
    places: &Places,
    caution: Caution,
    plan: impl Fn(Io, String) -> Result<Plan>,
) -> Result<Plan> {
    const ASKED: &str = "--io asks for it";
    let is_alone = matches!(goal, Goal::Join { method: Method::Alone { .. }, .. });
    match (options.io, obstacle_to_direct(goal, options, [&places.target, &places.shared])) {
        (Some(Io::Direct), Some(obstacle)) => bail!("cannot use --io direct: {obstacle}"),
        (Some(Io::Direct), None) => plan(Io::Direct, ASKED.into()),
        (Some(Io::Streaming), _) => {
            plan(Io::Streaming, ASKED.into()).context("cannot use --io streaming")
        }
        (None, _) if is_alone => plan(Io::Direct, "the one task reads both sides".into()),
        (None, Some(obstacle)) => plan(Io::Streaming, obstacle),
        (None, None) if caution.direct => plan(Io::Direct, "the rows hold carriage returns".into()),
        (None, None) if options.runner == Runner::Hadoop => {
            plan(Io::Direct, "the native client reaches the inputs and the output".into())
        }
        (None, None) if goal.inputs().count() > MOST_FILES_TO_STREAM => {
            plan(Io::Direct, "small files can share a task".into())
        }
        (None, None) => {
            plan(Io::Streaming, "the sort runner feeds the three programs as Hadoop would".into())
                .or_else(|obstacle| plan(Io::Direct, format!("{obstacle}")))
        }
    }
}

/// `written` are the places that tasks would write to.
pub(crate) fn obstacle_to_direct<'a>(
    goal: &Goal<'a>,
    options: &Options,
    written: impl IntoIterator<Item = &'a Location>,
) -> Option<String> {
    for input in goal.inputs() {
        if let Codec::Foreign(codec) = input.codec {
            return Some(format!("only Hadoop has the {codec} codec of {}", input.location));
        }
    }
    let mut locations = goal.inputs().map(|input| &input.location).chain(written);
    if let Some(location) = locations.find(|location| !location.capabilities().native_client) {
        return Some(format!("only Hadoop's own client reaches {}", location.with_path("/")));
    }
    let class = options.codec_class.as_deref().filter(|_| matches!(goal, Goal::Join { .. }));
    codec_of(class)
        .is_none()
        .then(|| format!("only Hadoop has the codec {}", class.unwrap_or_default()))
}
