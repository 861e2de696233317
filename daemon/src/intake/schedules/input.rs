//! What a firing hands to its workload: nothing, a file, the files of a folder, or the rows of a query.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clerkd_agents::MOST_BYTES;
use clerkd_books::{Error, Result, refuse};
use clerkd_sheets::TableWriter;
use clerkd_sql::Query;
use clerkd_tools::FileRef;

use super::settings::{ScheduleSettings, Unchanged};
use crate::intake::Source;
use crate::intake::files::{self, Stamp, cannot, on_disk};
use crate::intake::folder::Folder;
use crate::intake::origin::Origin;

/// For a query to run, and for a file to stop changing.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) enum Input {
    Nothing,
    File { path: PathBuf, settle: Duration, unchanged: Unchanged },
    Folder(Box<Folder>),
    Query(String),
}

impl Input {
    pub(super) fn new(settings: &ScheduleSettings, origin: &Origin, home: &Path) -> Result<Self> {
        let ScheduleSettings { file, unchanged, folder, pattern, settle, query, .. } = settings;
        for (key, is_stray, needed) in [
            ("unchanged", unchanged.is_some() && file.is_none(), "`file`"),
            ("pattern", pattern.is_some() && folder.is_none(), "`folder`"),
            ("settle", settle.is_some() && file.is_none() && folder.is_none(), "`file` or `folder`"),
        ] {
            if is_stray {
                refuse!("`{key}` needs a {needed}");
            }
        }
        let (settle, pattern) = (settle.unwrap_or_default(), pattern.clone().unwrap_or_default());
        Ok(match (file, folder, query) {
            (None, None, None) => Self::Nothing,
            (Some(file), None, None) => {
                Self::File { path: home.join(file), settle: settle.0, unchanged: unchanged.unwrap_or(Unchanged::Skip) }
            }
            (None, Some(path), None) => Self::Folder(Folder::new(origin.clone(), home, path, pattern, settle)?.into()),
            (None, None, Some(text)) => {
                let grants = &origin.engine.agent(&origin.agent)?.grants;
                origin.engine.services.sql.check(grants, &Query::new(text)).map_err(|error| error.within("query"))?;
                Self::Query(text.clone())
            }
            _ => refuse!("give only one of `file`, `folder` and `query`"),
        })
    }

    /// A file need not exist before its firing, but the folder for it must.
    pub(super) async fn check(&self) -> anyhow::Result<Option<String>> {
        Ok(match self {
            Self::Nothing | Self::Query(_) => None,
            Self::Folder(folder) => Some(folder.check().await?),
            Self::File { path, .. } if path.is_file() => Some(format!("{} is there", path.display())),
            Self::File { path, .. } => {
                let folder = path.with_file_name(".");
                folder.read_dir().map_err(cannot("read the folder of", path))?;
                Some(format!("{} is not there yet", path.display()))
            }
        })
    }
}

/// The file, once it has stayed unchanged for `settle`.
pub(super) async fn settled_file(path: &Path, settle: Duration) -> Result<FileRef> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let stamp = on_disk(path, |path| Stamp::of(path).map_err(cannot("read", path))).await?;
        tokio::time::sleep(settle).await;
        if let Some(file) = on_disk(path, move |path| stamp.read(path)).await? {
            return Ok(file);
        }
    }
    refuse!("{} is still being written after {}", path.display(), humantime::format_duration(PATIENCE))
}

/// The rows that the workload's agent may see, as a CSV file; or nothing if there are none.
pub(super) async fn rows_as_file(text: &str, name: &str, origin: &Origin) -> Result<Option<FileRef>> {
    let mut draft = origin.engine.draft();
    draft.grants = origin.engine.agent(&origin.agent)?.grants.clone();
    let query = Query { time_limit: PATIENCE, ..Query::new(text) };
    let mut rows = origin.engine.services.sql.stream(&draft, &query).await?;
    let scratch = tempfile::tempdir().map_err(cannot("write in", &std::env::temp_dir()))?;
    let (path, unwritten) = (scratch.path().join(format!("{name}.csv")), |error| Error::Refused(format!("{error}")));
    let columns: Vec<_> = rows.columns.iter().map(|column| column.name.clone()).collect();
    let (mut writer, mut bytes) = (TableWriter::create(&path, &columns).map_err(unwritten)?, 0);
    while let Some(row) = rows.next().await? {
        bytes += row.iter().map(|cell| cell.to_string().len() + 1).sum::<usize>();
        if bytes > MOST_BYTES {
            refuse!("the rows come to more than {} MiB; select fewer rows or columns", MOST_BYTES >> 20);
        }
        writer.write(&row).map_err(unwritten)?;
    }
    on_disk(path, move |path| (writer.finish().map_err(unwritten)? > 0).then(|| files::read(path)).transpose()).await
}
