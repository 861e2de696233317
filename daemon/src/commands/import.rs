//! `clerkd import`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clerkd_sheets::{DateOrder, DecimalMark, Error, ImportOptions, Progress, ReadOptions};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::exit::{Exit, misuse};
use crate::project::Project;
use crate::show::Output;

const BAR_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A table of the books, such as Customer
    table: String,
    /// A CSV or .xlsx file whose headers are field names
    file: PathBuf,
    /// Pass over this column; may be repeated
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Where the file leaves it open")]
pub(super) struct ReadArgs {
    /// The sheet to read
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The row that holds the headers, from 1
    #[arg(long, value_name = "N")]
    header_row: Option<u64>,
    /// The decimal mark, which settles 1,234
    #[arg(long, value_name = "MARK", value_parser = either(("point", DecimalMark::Point), ("comma", DecimalMark::Comma)))]
    decimal: Option<DecimalMark>,
    /// The order of day and month, which settles 03/04/2027
    #[arg(long, value_name = "ORDER")]
    #[arg(value_parser = either(("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)))]
    dates: Option<DateOrder>,
    /// The encoding of a CSV file, such as windows-1250
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl From<ReadArgs> for ReadOptions {
    fn from(ReadArgs { sheet, header_row, decimal, dates, encoding }: ReadArgs) -> Self {
        Self { sheet, header_row, decimal, dates, encoding, verbatim: false }
    }
}

fn either<T: Copy + Send + Sync + 'static>(
    one: (&'static str, T),
    other: (&'static str, T),
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new([one.0, other.0]).map(move |name| if name == one.0 { one.1 } else { other.1 })
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let table = project.books().catalog.resolve(&args.table).map_err(misuse)?;
    let options = ImportOptions { read: args.read.into(), ignore: args.ignore };

    let style = ProgressStyle::with_template("{spinner} {bar:30} {percent:>3}% {elapsed:>3}  {msg}")?;
    let bar = ProgressBar::new(BAR_STEPS).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    let outcome = clerkd_sheets::import(project.books(), table, &args.file, &options, |progress| match progress {
        Progress::Reading { rows, share } => {
            bar.set_position((share * BAR_STEPS as f64) as u64);
            bar.set_message(format!("{} rows checked", HumanCount(rows)));
        }
        Progress::Saving { rows } => bar.set_message(format!("saving {} rows", HumanCount(rows))),
    })
    .await;
    bar.finish_and_clear();

    let imported = outcome.map_err(|error| match error {
        Error::Refused(why) => {
            anyhow!("nothing was imported from {}:\n  {}", args.file.display(), why.replace('\n', "\n  "))
        }
        other => other.into(),
    })?;
    out.print(&imported, |imported| {
        format!("Imported {} into {}.\n{}", rows(imported.rows), imported.table, imported.notes.join("\n"))
    })?;
    Ok(Exit::Done)
}

pub(crate) fn rows(count: u64) -> String {
    format!("{} row{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
