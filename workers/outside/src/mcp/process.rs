//! Starting a server as a child process.
//!
//! Invariant: the server, and whatever it starts, ends when its [`Process`] is dropped or clerkd ends, even by `kill -9`.
//! They are in the process group of a shell that does nothing but wait for its pipe from clerkd to close.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use indexmap::IndexMap;
use rmcp::transport::TokioChildProcess;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;

/// The second is for the server to end by itself, as its own input has closed too.
const WATCH: &str = "read line; sleep 1; kill -9 0";
/// What programs need to run at all. The rest of clerkd's environment holds its secrets.
const INHERITED: [&str; 7] = ["HOME", "LANG", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"];
const KEPT_OF_STDERR: usize = 16 << 10;

pub(super) struct Program {
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) env: IndexMap<String, String>,
    pub(super) folder: PathBuf,
}

pub(super) struct Process {
    _watcher: Child,
    /// The end of its standard error, once that has closed.
    pub(super) last_words: JoinHandle<String>,
}

impl Program {
    pub(super) fn start(&self) -> io::Result<(TokioChildProcess, Process)> {
        let mut watcher = clean_command("/bin/sh".into());
        watcher.args(["-c", WATCH]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watcher = watcher.spawn().map_err(|error| io::Error::other(format!("it needs /bin/sh: {error}")))?;
        let group = watcher.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;

        let folder = std::path::absolute(self.folder.join("."))?;
        let mut command =
            clean_command(if self.command.contains('/') { folder.join(&self.command) } else { (&self.command).into() });
        command.args(&self.args).envs(&self.env).current_dir(folder).process_group(group);
        let builder = TokioChildProcess::builder(command).process_tree_cleanup(false).stderr(Stdio::piped());
        let (transport, stderr) = builder.spawn()?;
        Ok((transport, Process { _watcher: watcher, last_words: tokio::spawn(tail(stderr)) }))
    }
}

fn clean_command(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

async fn tail(mut stderr: Option<ChildStderr>) -> String {
    let mut kept = Vec::new();
    while let Some(stderr) = &mut stderr
        && let Ok(1..) = stderr.read_buf(&mut kept).await
    {
        kept.drain(..kept.len().saturating_sub(KEPT_OF_STDERR));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
