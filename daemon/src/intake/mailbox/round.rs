//! One visit to a mailbox: each message after the bookmark is taken, skipped or set aside.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, NaiveTime, TimeDelta, Utc};
use clerkd_agents::Mail;
use clerkd_books::Error;
use clerkd_store::{Bookmark, Fate, Received};
use mail_parser::{Message, MessageParser};
use tokio::task::block_in_place;
use tracing::{info, warn};

use super::imap::{Declined, Fetched, Imap};
use super::{Mailbox, sorting};
use crate::show::{one_line, time};

/// Of a message as it travels, in which base64 makes its files a third larger.
const LARGEST_MESSAGE: usize = 50 << 20;
const MOST_TRIES: i64 = 5;
/// How far the server's clock may be behind.
const SKEW: TimeDelta = TimeDelta::minutes(5);

pub(super) struct Round<'a> {
    pub(super) mailbox: &'a Mailbox,
    pub(super) imap: Imap,
    pub(super) bookmark: &'a mut Bookmark,
    pub(super) lease: Duration,
}

impl Round<'_> {
    pub(super) async fn run(mut self) -> Result<()> {
        let Mailbox { name, settings, account, origin } = self.mailbox;
        let opened = self.imap.open(&settings.folder).await?;
        let numbering = format!("{account} {} {} {}", settings.folder, opened.uid_validity, self.start());
        if self.bookmark.numbering != numbering {
            let last = if opened.messages == 0 { None } else { self.imap.search("UID *").await?.pop() };
            let first_new_uid = last.unwrap_or(0) + 1;
            *self.bookmark = Bookmark { numbering, next_uid: 1, first_new_uid, tries: 0, ..*self.bookmark };
            origin.engine.store.keep_bookmark(name, self.bookmark, self.lease).await?;
            info!("{}: taking the mail that has arrived since {}", origin.title, self.start().format("%F %T UTC"));
        }
        let uids = if opened.messages == 0 { Vec::new() } else { self.after_bookmark().await? };
        for uid in uids {
            // Counted beforehand, so that not even a message that ends the process holds up the others for ever.
            self.bookmark.tries = if uid == self.bookmark.next_uid { self.bookmark.tries + 1 } else { 1 };
            self.bookmark.next_uid = uid;
            origin.engine.store.keep_bookmark(name, self.bookmark, self.lease).await?;
            let message = self.receive(uid).await.with_context(|| format!("the message with UID {uid}"))?;
            self.bookmark.tries = 0;
            if let Some(message) = message {
                self.mark(uid, &message).await?;
            }
            self.bookmark.next_uid = uid + 1;
        }
        self.bookmark.next_uid = self.bookmark.next_uid.max(self.bookmark.first_new_uid);
        self.imap.leave().await;
        Ok(())
    }

    /// Mail from before this is left alone.
    fn start(&self) -> DateTime<Utc> {
        self.mailbox.settings.since.map_or(time(self.bookmark.began_at), |day| day.and_time(NaiveTime::MIN).and_utc())
    }

    fn is_new(&self, uid: i64) -> bool {
        uid >= self.bookmark.first_new_uid
    }

    async fn after_bookmark(&mut self) -> Result<Vec<i64>> {
        let (next, first_new) = (self.bookmark.next_uid, self.bookmark.first_new_uid);
        let mut uids = Vec::new();
        if next < first_new {
            // The server counts in days, and in its own time zone.
            let day = (self.start() - TimeDelta::days(1)).format("%d-%b-%Y").to_string();
            uids = self.imap.search(&format!("UID {next}:{} SINCE {day}", first_new - 1)).await?;
        }
        // A range that ends in * always holds the last message.
        let first = next.max(first_new);
        uids.extend(self.imap.search(&format!("UID {first}:*")).await?.into_iter().filter(|uid| *uid >= first));
        Ok(uids)
    }

    /// Decides on a message, and stores its workload and its fate. Gives nothing if it has left the folder.
    async fn receive(&mut self, uid: i64) -> Result<Option<Received>> {
        let is_given_up = self.bookmark.tries > MOST_TRIES;
        let fetched =
            if is_given_up { Some(Fetched::default()) } else { self.imap.fetch(uid, LARGEST_MESSAGE + 1).await? };
        let Some(fetched) = fetched else { return Ok(None) };
        let (store, name) = (&self.mailbox.origin.engine.store, &self.mailbox.name);
        let mail = if is_given_up {
            Err(format!("it could not be read in {MOST_TRIES} tries; the log names it as UID {uid}"))
        } else if fetched.content.len() > LARGEST_MESSAGE {
            Err(format!("it is larger than {} MiB", LARGEST_MESSAGE >> 20))
        } else {
            block_in_place(|| Mail::open(&fetched.content)).map_err(|why| why.to_string())
        };
        let only_headers = mail.is_err().then(|| MessageParser::default().parse_headers(&fetched.content)).flatten();
        let message = mail.as_ref().map(|mail| &mail.message).ok().or(only_headers.as_ref());
        let digest = match message {
            Some(message) => block_in_place(|| sorting::digest(message, fetched.arrived)),
            None => sorting::hash([self.bookmark.numbering.as_bytes(), &uid.to_be_bytes()]),
        };

        let (known, id) = (store.fate(name, &digest).await?, self.mailbox.origin.id(&digest));
        let (fate, note) = match (self.objection(uid, message, &fetched), &mail) {
            _ if known == Some(Fate::Taken) => (Fate::Taken, id),
            (Some((fate, why)), _) => (fate, why.to_owned()),
            (None, Err(why)) => (Fate::SetAside, why.clone()),
            (None, Ok(mail)) => self.take(id, mail).await?,
        };
        let received = Received {
            mailbox: name.clone(),
            digest,
            at: fetched.arrived.unwrap_or_else(Utc::now).timestamp_millis(),
            sender: one_line(message.map_or("", sorting::sender), 100),
            subject: one_line(message.and_then(Message::subject).unwrap_or_default(), 100),
            fate,
            note,
        };
        self.report(uid, &received, known).await?;
        store.note_received(&received).await?;
        Ok(Some(received))
    }

    fn objection(&self, uid: i64, message: Option<&Message>, fetched: &Fetched) -> Option<(Fate, &'static str)> {
        let start = if self.is_new(uid) { self.start() - SKEW } else { self.start() };
        if fetched.arrived.is_some_and(|arrived| arrived < start) {
            return Some((Fate::Skipped, "it arrived before the mailbox's start, which `since` sets"));
        }
        let message = message?;
        // Moving a mailbox to another server can give all its old mail a new time of arrival.
        let may_be_old =
            !self.is_new(uid) && message.date().is_some_and(|sent| sent.to_timestamp() < start.timestamp());
        let doubt = (Fate::SetAside, "it is dated before the mailbox's start, and may have been entered already");
        sorting::asks_for_nothing(message).map(|why| (Fate::Skipped, why)).or(may_be_old.then_some(doubt))
    }

    async fn take(&self, id: String, mail: &Mail<'_>) -> Result<(Fate, String)> {
        let (text, files) = block_in_place(|| (mail.text(), mail.attachments(&mut Vec::new())));
        match self.mailbox.origin.admit_with_text(&id, Some(&text), files).await {
            Ok(_) => Ok((Fate::Taken, id)),
            Err(Error::Refused(why)) => Ok((Fate::SetAside, why)),
            Err(Error::Fault(fault)) => Err(fault.into()),
        }
    }

    async fn report(&self, uid: i64, message: &Received, known: Option<Fate>) -> Result<()> {
        let (origin, Received { digest, sender, subject, fate, note, .. }) = (&self.mailbox.origin, message);
        let report = format!("the message \"{subject}\" from <{sender}> is {fate}: {note}");
        if known == Some(*fate) {
            info!("{}: as before, {report}", origin.title);
        } else if *fate == Fate::SetAside {
            warn!("{}: {report}", origin.title);
            let text = format!("Nothing was entered, since {report}\n\n`clerkd mailboxes --not-taken` lists all such.");
            // A folder that has been numbered anew may hold thousands of them.
            origin.alert(if self.is_new(uid) { digest } else { "old" }, "a message needs a person", text).await?;
        } else {
            info!("{}: {report}", origin.title);
        }
        Ok(())
    }

    /// This is for the people who read the mailbox; nothing depends on it.
    async fn mark(&mut self, uid: i64, message: &Received) -> Result<()> {
        let marked = match (message.fate, &self.mailbox.settings.move_to) {
            (Fate::Taken, Some(folder)) => self.imap.move_to(uid, folder).await,
            (Fate::Taken, None) => self.imap.flag(uid, r"\Seen").await,
            (Fate::SetAside, _) if self.is_new(uid) => self.imap.flag(uid, r"\Flagged").await,
            _ => Ok(()),
        };
        match marked {
            Err(why) if why.is::<Declined>() => {
                warn!("{}: cannot move or mark \"{}\": {why:#}", self.mailbox.origin.title, message.subject);
                Ok(())
            }
            marked => marked,
        }
    }
}
