//! How far each mailbox has been read, and what became of its messages.
//!
//! The lease only keeps nodes from doing the same work. A node that has lost it can at worst set the bookmark back,
//! and then some messages are looked at again.

use std::fmt;
use std::time::Duration;

use clerkd_db::Fault;
use sea_orm::{DeriveActiveEnum, EnumIter, FromQueryResult};
use serde::Serialize;

use crate::{Store, millis};

#[derive(Debug, FromQueryResult)]
pub struct Bookmark {
    /// When a daemon first ran with this mailbox.
    pub began_at: i64,
    /// What the UIDs hold for. When it changes, they mean nothing any more.
    pub numbering: String,
    pub next_uid: i64,
    /// How often that message has been begun.
    pub tries: i64,
    /// Messages below this UID were there when the numbering was first seen.
    pub first_new_uid: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Taken,
    /// It asks for nothing.
    Skipped,
    /// A person has to see to it.
    #[sea_orm(string_value = "set aside")]
    #[serde(rename = "set aside")]
    SetAside,
}

#[derive(Debug, Serialize, FromQueryResult)]
pub struct Received {
    pub mailbox: String,
    #[serde(skip)]
    pub digest: String,
    #[serde(skip)]
    pub at: i64,
    pub sender: String,
    pub subject: String,
    pub fate: Fate,
    /// The id of its workload, or why it has none.
    pub note: String,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Store {
    /// Gives nothing while another node reads the mailbox. One that is new, or has another `account`, begins now.
    pub async fn claim_mailbox(&self, name: &str, account: &str, lease: Duration) -> Result<Option<Bookmark>, Fault> {
        let sql = "INSERT INTO mailboxes AS m (name, account, began_at, numbering, lease_until)
                   VALUES ($1, $2, {now}, '', {now} + $3)
                   ON CONFLICT (name) DO UPDATE SET account = $2, lease_until = {now} + $3,
                       began_at = CASE WHEN m.account = $2 THEN m.began_at ELSE {now} END
                   WHERE m.lease_until <= {now}";
        if self.database.execute(sql, &[name.into(), account.into(), millis(lease)]).await? == 0 {
            return Ok(None);
        }
        Ok(self.database.fetch("SELECT * FROM mailboxes WHERE name = $1", &[name.into()]).await?.pop())
    }

    /// A lease of zero gives the claim up.
    pub async fn keep_bookmark(&self, name: &str, mark: &Bookmark, lease: Duration) -> Result<(), Fault> {
        let sql = "UPDATE mailboxes SET numbering = $2, lease_until = {now} + $3,
                   next_uid = $4, tries = $5, first_new_uid = $6 WHERE name = $1";
        let place = [mark.next_uid, mark.tries, mark.first_new_uid].map(Into::into);
        let row = [[name.into(), (&mark.numbering).into(), millis(lease)], place].concat();
        self.database.execute(sql, &row).await.map(drop)
    }

    pub async fn fate(&self, mailbox: &str, digest: &str) -> Result<Option<Fate>, Fault> {
        let sql = "SELECT * FROM received WHERE mailbox = $1 AND digest = $2";
        let found: Vec<Received> = self.database.fetch(sql, &[mailbox.into(), digest.into()]).await?;
        Ok(found.first().map(|message| message.fate))
    }

    /// A message that has been taken stays so, even when its workload is gone.
    pub async fn note_received(&self, message: &Received) -> Result<(), Fault> {
        let sql = "INSERT INTO received AS r (mailbox, digest, sender, subject, fate, note, at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)
                   ON CONFLICT (mailbox, digest) DO UPDATE SET fate = $5, note = $6 WHERE r.fate <> 'taken'";
        let Received { mailbox, digest, at, sender, subject, fate, note } = message;
        let texts = [mailbox, digest, sender, subject, &fate.to_string(), note].map(Into::into);
        self.database.execute(sql, &[&texts[..], &[(*at).into()]].concat()).await.map(drop)
    }

    /// Of all mailboxes, the latest to arrive first.
    pub async fn received(&self, with_taken: bool, limit: u32) -> Result<Vec<Received>, Fault> {
        let which = if with_taken { "" } else { "WHERE fate <> 'taken'" };
        let sql = format!("SELECT * FROM received {which} ORDER BY at DESC LIMIT $1");
        self.database.fetch(&sql, &[i64::from(limit).into()]).await
    }
}
