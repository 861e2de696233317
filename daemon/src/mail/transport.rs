//! Where mail goes: an SMTP server, or a folder of `.eml` files.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lettre::address::Envelope;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use tokio::time::timeout;
use url::Url;

use crate::exit::Misuse;

/// lettre's own time-out covers only connecting.
const PATIENCE: Duration = Duration::from_secs(60);

type Smtp = AsyncSmtpTransport<Tokio1Executor>;

pub(super) enum Transport {
    Folder(PathBuf),
    /// The client is made on first use, since loading the TLS roots would slow every command.
    Smtp(Url, OnceLock<Result<Smtp, String>>),
}

pub(super) enum Failure {
    Passing(String),
    Lasting(String),
}

impl Transport {
    pub(super) fn new(url: Option<&str>, folder: PathBuf) -> Result<Self, Misuse> {
        let Some(url) = url else { return Ok(Self::Folder(folder)) };
        let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.has_host())
        else {
            return Err(Misuse(
                "[mail] url must be like smtp://user:password@host:587?tls=required or smtps://host".to_owned(),
            ));
        };
        let encrypted =
            url.scheme() == "smtps" || url.query_pairs().any(|(key, value)| key == "tls" && value == "required");
        if url.password().is_some()
            && !encrypted
            && !matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
        {
            return Err(Misuse(
                "[mail] url could send its password unencrypted; add ?tls=required, or use smtps://".to_owned(),
            ));
        }
        Ok(Self::Smtp(url, OnceLock::new()))
    }

    fn client(&self) -> Option<Result<&Smtp, &String>> {
        let Self::Smtp(url, client) = self else { return None };
        let build = || {
            Smtp::from_url(url.as_str()).map(|builder| builder.build()).map_err(|error| format!("[mail] url: {error}"))
        };
        Some(client.get_or_init(build).as_ref())
    }

    pub(super) async fn check(&self) -> Result<()> {
        let Some(client) = self.client() else { return Ok(()) };
        let answered = async {
            anyhow::Ok(timeout(PATIENCE / 6, client.map_err(|why| anyhow!("{why}"))?.test_connection()).await??)
        };
        answered.await.map(drop).with_context(|| format!("cannot use {self}; check that it runs, and [mail] url"))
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
        let Some(client) = self.client() else { return Ok(()) };
        let sending = client.map_err(|why| Failure::Passing(why.clone()))?.send_raw(envelope, content);
        match timeout(PATIENCE, sending).await {
            Ok(Ok(_)) => Ok(()),
            // The 55x codes are about the mail or its addresses. A wrong password is 535, and an operator will mend it.
            Ok(Err(error)) if error.status().is_some_and(|code| u16::from(code) / 10 == 55) => {
                Err(Failure::lasting(error))
            }
            Ok(Err(error)) => Err(Failure::Passing(format!("{self}: {error}; check that it runs, and [mail] url"))),
            Err(_) => Err(Failure::Passing(format!("{self} has not answered for a minute"))),
        }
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

impl Failure {
    pub(super) fn lasting(why: impl fmt::Display) -> Self {
        Self::Lasting(why.to_string())
    }
}

/// Never with the password.
impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => write!(f, "files in {}", folder.display()),
            Self::Smtp(url, _) => {
                write!(f, "the mail server {}", &url[url::Position::BeforeHost..url::Position::AfterPort])
            }
        }
    }
}
