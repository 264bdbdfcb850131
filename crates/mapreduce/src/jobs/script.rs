//! A plan as shell commands.

use mrjoin_plan::plan::Plan;
use mrjoin_plan::query::Runner;
use mrjoin_rows::{Result, ok};
use mrjoin_store::Location;
use mrjoin_store::hadoop::Installation;
use mrjoin_store::url::{percent_encode, url_of};

use super::compile::{Precautions, compile};
use super::options::Io;
use super::places::{Places, shipping_parent};
use super::submission::Submission;

const WORK_DIRECTORY: &str = "mrjoin-work";

pub struct Script {
    pub io: Io,
    pub io_reason: String,
    /// For bash. They keep their files in `mrjoin-work`, where the runner has private directories.
    pub commands: Vec<String>,
}

pub fn script(submission: &Submission, plan: &Plan) -> Result<Script> {
    let output = submission.output.as_ref();
    let local = shipping_parent(&Location::local(std::env::current_dir()?)).join(WORK_DIRECTORY);
    let shared =
        submission.remote.as_ref().map_or(local.clone(), |parent| parent.join(WORK_DIRECTORY));
    let places = Places::new(local, shared, output);
    let workflow = compile(submission, plan, &places, Precautions::default())?;
    let (hadoop, submit) = match submission.options.runner {
        Runner::Local | Runner::Sort => (String::new(), "mrjoin streaming".to_owned()),
        Runner::Hadoop => {
            // An explanation is also of use on a machine that has no Hadoop.
            let installation = Installation::find().ok();
            let jar = installation.as_ref().and_then(|found| found.streaming_jar().ok());
            let hadoop = installation
                .map_or("hadoop".into(), |found| quote(&found.hadoop.to_string_lossy()));
            let jar =
                jar.map_or("\"$HADOOP_STREAMING_JAR\"".into(), |jar| quote(&jar.to_string_lossy()));
            (format!("{hadoop} fs"), format!("{hadoop} jar {jar}"))
        }
    };
    let word = |location: &Location| match location.is_local() {
        true => ok(quote(&std::path::absolute(&location.path)?.to_string_lossy())),
        false => Ok(quote(&url_of(location)?)),
    };
    let write_to = |file: &Location| {
        if file.is_local() {
            return ok(format!("cat > {}", word(file)?));
        }
        let path = percent_encode(&file.path.to_string_lossy());
        Ok(format!("{hadoop} -put - {}", quote(&format!("{}{path}", file.store.url_prefix()))))
    };
    let mut commands = vec![format!("mkdir -m 700 {}", word(&places.local)?)];
    if !places.shared.is_local() {
        let mut directories: Vec<_> = workflow
            .uploads
            .iter()
            .map(|(_, copy)| copy.parent())
            .filter(|directory| !directory.is_local())
            .chain([places.shared.clone()])
            .collect();
        directories.dedup();
        commands.push(format!(
            "{hadoop} -mkdir -p {}",
            directories.iter().map(word).collect::<Result<Vec<_>>>()?.join(" ")
        ));
    }
    for (original, copy) in &workflow.uploads {
        commands.push(format!("{} < {}", write_to(copy)?, word(original)?));
    }
    for (file, text) in &workflow.texts {
        let lines: Vec<_> = text.lines().map(quote).collect();
        commands.push(format!("printf '%s\\n' {} | {}", lines.join(" \\\n  "), write_to(file)?));
    }
    for step in &workflow.steps {
        let arguments = step.arguments()?;
        let options = arguments
            .chunks(2)
            .map(|pair| pair.iter().map(|it| quote(it)).collect::<Vec<_>>().join(" "));
        commands
            .push([submit.clone()].into_iter().chain(options).collect::<Vec<_>>().join(" \\\n  "));
    }
    match output {
        Some(output) if *output == places.target => {}
        Some(output) => {
            commands.push(format!("{hadoop} -get {} {}", word(&places.target)?, word(output)?))
        }
        None if places.target.is_local() => {
            commands.push(format!("cat {}/part-*", word(&places.target)?))
        }
        None => commands.push(format!("{hadoop} -cat {}", word(&places.target.join("part-*"))?)),
    }
    if !places.shared.is_local() {
        commands.push(format!("{hadoop} -rm -r {}", word(&places.shared)?));
    }
    commands.push(format!("rm -r {}", word(&places.local)?));
    Ok(Script { io: workflow.io, io_reason: workflow.io_reason, commands })
}

/// One word for bash, with no raw control character that could drive a terminal.
fn quote(word: &str) -> String {
    if !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-=:,+".contains(&byte))
    {
        return word.to_owned();
    }
    if !word.contains(char::is_control) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let escaped =
        word.chars().map(|character| match character.is_control() || "'\\".contains(character) {
            true => character.to_string().as_bytes().escape_ascii().to_string(),
            false => character.to_string(),
        });
    format!("$'{}'", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn bash_reads_each_word_back() {
        for word in ["", "plain", "a b'c\"$(x)`y`*", "北京\n\x1b[2J'\\\u{9b}"] {
            assert!(!quote(word).contains(char::is_control));
            let echoed =
                Command::new("bash").args(["-c", &format!("printf %s {}", quote(word))]).output();
            assert_eq!(echoed.unwrap().stdout, word.as_bytes());
        }
    }
}
