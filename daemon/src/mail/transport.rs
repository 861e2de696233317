//! Where mail goes: an SMTP server, or a folder of `.eml` files.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use lettre::address::Envelope;
use lettre::{AsyncTransport, Message};

use super::MailSettings;
use super::smtp::Server;
use crate::exit::Misuse;
use crate::outbox::Failure;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) enum Transport {
    Folder(PathBuf),
    Smtp(Box<Server>),
}

impl Transport {
    pub(super) fn new(settings: &MailSettings, folder: PathBuf) -> Result<Self, Misuse> {
        match (&settings.url, &settings.oauth) {
            (None, None) => Ok(Self::Folder(folder)),
            (None, Some(_)) => Err(Misuse("[mail] has `oauth`, so it needs a `url` too".to_owned())),
            (Some(url), _) => Ok(Self::Smtp(Server::new(url, settings)?.into())),
        }
    }

    pub(super) async fn check(&self) -> Result<()> {
        let Self::Smtp(server) = self else { return Ok(()) };
        let answered = server.ask(PATIENCE / 6, |client| async move { client.test_connection().await }).await;
        answered.map(drop).map_err(|(Failure::Passing(why) | Failure::Lasting(why))| anyhow!(why))
    }

    /// Says where the mail went.
    pub(super) async fn send(&self, id: &str, message: &Message) -> Result<String, Failure> {
        let (envelope, content) = (message.envelope(), message.formatted());
        if let Self::Folder(folder) = self {
            let file = folder.join(format!("{id}.eml"));
            let written = tokio::task::block_in_place(|| write_whole(folder, &file, &content));
            return written
                .map(|()| format!("written to {}", file.display()))
                .map_err(|error| Failure::Passing(format!("{self}: {error}")));
        }
        match self.send_to(envelope, &content).await {
            Err(Failure::Lasting(_)) if envelope.to().len() > 1 => self.send_to_each(envelope, &content).await?,
            outcome => outcome?,
        }
        Ok(format!("sent to {}", envelope.to().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")))
    }

    /// One bad address must not keep the mail from the others.
    async fn send_to_each(&self, envelope: &Envelope, content: &[u8]) -> Result<(), Failure> {
        let mut refusals = Vec::new();
        for recipient in envelope.to() {
            let alone = Envelope::new(envelope.from().cloned(), vec![recipient.clone()]).map_err(Failure::lasting)?;
            match self.send_to(&alone, content).await {
                Err(Failure::Lasting(why)) => refusals.push(format!("{recipient}: {why}")),
                outcome => outcome?,
            }
        }
        if refusals.is_empty() { Ok(()) } else { Err(Failure::Lasting(refusals.join("; "))) }
    }

    async fn send_to(&self, envelope: &Envelope, content: &[u8]) -> Result<(), Failure> {
        let Self::Smtp(server) = self else { return Ok(()) };
        server.ask(PATIENCE, |client| async move { client.send_raw(envelope, content).await }).await.map(drop)
    }
}

/// Whoever watches the folder never sees half a mail.
fn write_whole(folder: &Path, file: &Path, content: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    partial.write_all(content)?;
    partial.as_file().sync_all()?;
    partial.persist(file).map(drop).map_err(Into::into)
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => write!(f, "files in {}", folder.display()),
            Self::Smtp(server) => server.fmt(f),
        }
    }
}
