//! `clerkd submit --jsonl`: many workloads at once.
//!
//! Every line is checked before any is queued, so that a file with a mistake can be mended and submitted again.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clerkd_agents::{Engine, MOST_BYTES, Submission};
use clerkd_books::Error;
use futures_util::{StreamExt, stream};
use serde::Serialize;

use crate::exit::{Exit, Misuse};
use crate::show::{Output, remark};

const AT_ONCE: usize = 512;
const MISTAKES_LISTED: usize = 20;

#[derive(Default, Serialize)]
struct Submitted {
    queued: usize,
    repeats: usize,
    refused: usize,
}

pub(super) async fn run(engine: &Engine, path: &Path, out: Output) -> Result<Exit> {
    let mut file = open(path).map_err(|error| Misuse(format!("cannot read {}: {error}", path.display())))?;
    let mistakes = submissions(&file).filter_map(|(line, submission)| {
        let mistake = submission.and_then(|submission| engine.check_new(submission)).err()?;
        Some(format!("line {line}: {mistake}"))
    });
    let mistakes: Vec<_> = mistakes.take(MISTAKES_LISTED).collect();
    if !mistakes.is_empty() {
        bail!(Misuse(format!("nothing was queued from {}:\n  {}", path.display(), mistakes.join("\n  "))));
    }

    file.rewind()?;
    let admit = async |(line, submission): (usize, Result<Submission, Error>)| {
        (line, async { engine.admit(submission?, None).await }.await)
    };
    let mut outcomes = stream::iter(submissions(&file)).map(admit).buffered(AT_ONCE);
    let mut counts = Submitted::default();
    while let Some((line, outcome)) = outcomes.next().await {
        match outcome {
            Ok(admitted) if admitted.is_repeat => counts.repeats += 1,
            Ok(_) => counts.queued += 1,
            Err(Error::Refused(why)) => {
                counts.refused += 1;
                remark(format_args!("line {line}: {why}"));
            }
            Err(fault) => {
                return Err(fault).context(format!("the lines before line {line} are queued, and later ones may be"));
            }
        }
    }
    out.print(&counts, |it| {
        format!("Queued {}; {} were submitted before, and {} refused.", it.queued, it.repeats, it.refused)
    })?;
    Ok(if counts.refused > 0 { Exit::Failed } else { Exit::Done })
}

/// The input is read twice, so what is not a file is copied to one.
fn open(path: &Path) -> std::io::Result<File> {
    if path.is_file() {
        return File::open(path);
    }
    let mut copy = tempfile::tempfile()?;
    let mut input: Box<dyn Read> =
        if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    std::io::copy(&mut input, &mut copy)?;
    copy.rewind().map(|()| copy)
}

/// Each with its line number. Blank lines are passed over.
fn submissions(file: &File) -> impl Iterator<Item = (usize, Result<Submission, Error>)> {
    let mut reader = BufReader::new(file);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.by_ref().take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line);
        (!matches!(read, Ok(0))).then(|| read.map(|_| line))
    });
    (1..).zip(lines).filter_map(|(number, line)| match line {
        Ok(line) if line.trim_ascii().is_empty() => None,
        Ok(line) => Some((number, Submission::parse(&line))),
        Err(error) => Some((number, Err(Error::Refused(error.to_string())))),
    })
}
