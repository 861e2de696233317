//! The IMAP commands that reading a folder needs. None of them deletes a message, and fetching leaves it unread.
//!
//! async-imap's own `search` and `fetch` take a refusal or a lost connection for an empty result, which would pass
//! over mail. So responses are read here, and a command counts only when the server says that it has succeeded.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_imap::Session;
use async_imap::imap_proto::{AttributeValue, MailboxDatum, Response, ResponseCode, Status};
use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use chrono::{DateTime, Utc};

use super::account::{Account, Wire};
use crate::show::one_line;

pub(super) struct Imap {
    session: Session<Box<dyn Wire>>,
    patience: Duration,
}

/// The server has answered a command with a no, and can be asked something else.
#[derive(Debug, thiserror::Error)]
#[error("the server says: {0}")]
pub(super) struct Declined(String);

#[derive(Default)]
pub(super) struct Opened {
    pub(super) uid_validity: u32,
    pub(super) messages: u32,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub(super) arrived: Option<DateTime<Utc>>,
    pub(super) content: Vec<u8>,
}

impl Imap {
    /// `patience` is for signing in, and for each command.
    pub(super) async fn connect(account: &Account, patience: Duration) -> Result<Self> {
        Ok(Self { session: within(patience, account.sign_in()).await?, patience })
    }

    pub(super) async fn open(&mut self, folder: &str) -> Result<Opened> {
        let mut opened = Opened::default();
        let asked = self.ask(format!("SELECT {}", quoted(folder)), |response| match response {
            Response::MailboxData(MailboxDatum::Exists(count)) => opened.messages = *count,
            Response::Data { outcome, .. } => {
                if let Some(ResponseCode::UidValidity(validity)) = outcome.code {
                    opened.uid_validity = validity;
                }
            }
            _ => {}
        });
        asked.await.with_context(|| format!("cannot open the folder {folder}"))?;
        Ok(opened)
    }

    /// In order.
    pub(super) async fn search(&mut self, criteria: &str) -> Result<Vec<i64>> {
        let mut uids = Vec::new();
        self.ask(format!("UID SEARCH {criteria}"), |response| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found.iter().copied().map(i64::from));
            }
        })
        .await?;
        uids.sort_unstable();
        Ok(uids)
    }

    /// Up to `most` bytes of a message. Gives nothing if the message has left the folder.
    pub(super) async fn fetch(&mut self, uid: i64, most: usize) -> Result<Option<Fetched>> {
        let mut fetched = Fetched::default();
        self.ask(format!("UID FETCH {uid} (INTERNALDATE BODY.PEEK[]<0.{most}>)"), |response| {
            let Response::Fetch(_, attributes) = response else { return };
            for attribute in attributes {
                match attribute {
                    AttributeValue::BodySection { data: Some(data), .. } => fetched.content = data.to_vec(),
                    AttributeValue::InternalDate(date) => {
                        fetched.arrived = DateTime::parse_from_str(date.trim(), "%d-%b-%Y %T %z").ok().map(Into::into);
                    }
                    _ => {}
                }
            }
        })
        .await?;
        if fetched.content.is_empty() && !self.search(&format!("UID {uid}")).await?.is_empty() {
            bail!("the server has sent an empty message");
        }
        Ok(Some(fetched).filter(|fetched| !fetched.content.is_empty()))
    }

    pub(super) async fn flag(&mut self, uid: i64, flag: &str) -> Result<()> {
        self.ask(format!("UID STORE {uid} +FLAGS.SILENT ({flag})"), |_| {}).await
    }

    /// Makes the folder if it is missing.
    pub(super) async fn move_to(&mut self, uid: i64, folder: &str) -> Result<()> {
        let command = format!("UID MOVE {uid} {}", quoted(folder));
        match self.ask(command.clone(), |_| {}).await {
            Err(refusal) if refusal.is::<Declined>() => {
                self.ask(format!("CREATE {}", quoted(folder)), |_| {}).await.context(refusal)?;
                self.ask(format!("SUBSCRIBE {}", quoted(folder)), |_| {}).await?;
                self.ask(command, |_| {}).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn leave(mut self) {
        let _ = self.ask("LOGOUT".to_owned(), |_| {}).await;
    }

    async fn ask(&mut self, command: String, mut heed: impl FnMut(&Response) + Send) -> Result<()> {
        within(self.patience, async {
            let id = self.session.run_command(command).await?;
            // An error of the parser quotes all that it has received.
            let brief = |error: std::io::Error| anyhow!(one_line(&error.to_string(), 120));
            while let Some(response) = self.session.read_response().await.map_err(brief)? {
                match response.parsed() {
                    Response::Done { tag, status: Status::Ok, .. } if *tag == id => return Ok(()),
                    Response::Done { outcome, .. } => {
                        bail!(Declined(one_line(outcome.information.as_deref().unwrap_or("no"), 200)));
                    }
                    other => heed(other),
                }
            }
            bail!("the server has closed the connection")
        })
        .await
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| anyhow!("the server has not answered within {}", humantime::format_duration(patience));
    tokio::time::timeout(patience, work).await.map_err(silent)?
}

/// A folder's name as IMAP writes it: in quotes, and in its own kind of UTF-7.
fn quoted(folder: &str) -> String {
    let is_plain = |letter: &char| (' '..='~').contains(letter);
    let run = |run: &[char]| {
        let text: String = run.iter().collect();
        if run.iter().all(is_plain) {
            return text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&-");
        }
        let units: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!("&{}-", GeneralPurpose::new(&base64::alphabet::IMAP_MUTF7, NO_PAD).encode(units))
    };
    let letters: Vec<_> = folder.chars().collect();
    format!("\"{}\"", letters.chunk_by(|a, b| is_plain(a) == is_plain(b)).map(run).collect::<String>())
}

#[test]
fn a_folder_s_name_stays_a_name() {
    assert_eq!(quoted("Færdig/R&D"), r#""F&AOY-rdig/R&-D""#);
    assert_eq!(quoted("台北\"\r\n"), r#""&U,BTFw-\"&AA0ACg-""#);
}
