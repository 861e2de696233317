//! Mail, as an outlet of the outbox. Its Message-ID is its id there, so a repeat after a crash can be told.

mod compose;
mod smtp;
mod transport;

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use clerkd_store::{Outlet, Posted, Store};
use lettre::message::Mailbox;
use serde::Deserialize;

pub(crate) use self::compose::{OWN_HEADER, OWN_ID_ENDING};
pub(crate) use self::smtp::OAUTH_SCOPE;
use self::transport::Transport;
use crate::exit::Misuse;
use crate::outbox::{Failure, Sender};

/// What Microsoft 365 allows a mailbox.
const CONNECTIONS: usize = 3;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MailSettings {
    url: Option<String>,
    from: Option<String>,
    oauth: Option<clerkd_models::Entra>,
}

pub(crate) struct Mailer {
    store: Store,
    transport: Transport,
    from: Mailbox,
}

impl Mailer {
    /// Without a server, mail goes to `folder`.
    pub(crate) fn new(settings: &MailSettings, folder: PathBuf, store: Store) -> Result<Self, Misuse> {
        let from = match (&settings.from, &settings.url) {
            (None, Some(_)) => return Err(Misuse("[mail] has a url, so it needs a `from` address too".to_owned())),
            (from, _) => from.as_deref().unwrap_or("clerkd <clerkd@localhost>"),
        };
        Ok(Self {
            from: from.parse().map_err(|_| Misuse(format!("[mail] from: \"{from}\" is not an email address")))?,
            transport: Transport::new(settings, folder)?,
            store,
        })
    }

    pub(crate) fn destination(&self) -> String {
        self.transport.to_string()
    }
}

#[async_trait]
impl Sender for Mailer {
    fn outlet(&self) -> Outlet {
        Outlet::Mail
    }

    fn at_once(&self) -> usize {
        CONNECTIONS
    }

    async fn check(&self) -> Result<String> {
        self.transport.check().await?;
        Ok(format!("goes to {}", self.transport))
    }

    async fn send(&self, item: &Posted) -> Result<String, Failure> {
        self.transport.send(&item.id, &compose::message(item, &self.from, &self.store).await?).await
    }
}
