//! The connection to an SMTP server, signed in with the URL's password or with OAuth.

use std::fmt;
use std::time::Duration;

use clerkd_models::Tokens;
use lettre::message::Mailbox;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::{AsyncSmtpTransport, Tokio1Executor};
use parking_lot::Mutex;
use tokio::time::timeout;
use url::Url;

use super::MailSettings;
use crate::exit::Misuse;
use crate::loopback::is_loopback;
use crate::outbox::Failure;

/// Microsoft 365's, for both IMAP and SMTP.
pub(crate) const OAUTH_SCOPE: &str = "https://outlook.office365.com/.default";
const WRONG_CREDENTIALS: u16 = 535;

type Client = AsyncSmtpTransport<Tokio1Executor>;

pub(super) struct Server {
    url: Url,
    /// Whom the tokens sign in.
    oauth: Option<(String, Tokens)>,
    /// Made on first use, since loading the TLS roots would slow every command, and again for each new token.
    client: Mutex<Option<(Option<String>, Client)>>,
}

impl Server {
    pub(super) fn new(url: &str, settings: &MailSettings) -> Result<Self, Misuse> {
        let oauth = settings.oauth.as_ref();
        let wrong = |why: &str| Misuse(format!("[mail] {why}"));
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.has_host());
        let url =
            url.ok_or_else(|| wrong("url must be like smtp://user:password@host:587?tls=required or smtps://host"))?;
        let encrypted =
            url.scheme() == "smtps" || url.query_pairs().any(|(key, value)| key == "tls" && value == "required");
        if url.password().is_some() && oauth.is_some() {
            return Err(wrong("has both a password in its url and `oauth`; keep one"));
        }
        if (url.password().is_some() || oauth.is_some()) && !encrypted && !is_loopback(&url) {
            return Err(wrong("url could send its password unencrypted; add ?tls=required, or use smtps://"));
        }
        let tokens = oauth.map(|oauth| Tokens::for_service("oauth", oauth, OAUTH_SCOPE)).transpose();
        let from =
            settings.from.as_ref().and_then(|from| from.parse::<Mailbox>().ok()).filter(|_| url.username().is_empty());
        let user = from.map_or_else(|| url.username().replace("%40", "@"), |from| from.email.to_string());
        let oauth = tokens.map_err(|why| wrong(&why))?.map(|tokens| (user, tokens));
        Ok(Self { url, oauth, client: Mutex::default() })
    }

    /// lettre's own time-out covers only connecting.
    pub(super) async fn ask<T, Answer: Future<Output = Result<T, Error>>>(
        &self,
        patience: Duration,
        request: impl FnOnce(Client) -> Answer,
    ) -> Result<T, Failure> {
        let token = match &self.oauth {
            Some((_, tokens)) => {
                Some(tokens.bearer().await.map_err(|why| Failure::Passing(format!("[mail] oauth: {why}")))?)
            }
            None => None,
        };
        let client = self.client(token.as_ref()).map_err(|error| Failure::Passing(format!("[mail] url: {error}")))?;
        let silent = |_| Failure::Passing(format!("{self} has not answered for {} seconds", patience.as_secs()));
        timeout(patience, request(client)).await.map_err(silent)?.map_err(|error| {
            let (status, mut said) = (error.status().map_or(0, u16::from), error.to_string());
            if let (Some(token), Some((_, tokens))) = (&token, &self.oauth) {
                said = said.replace(token, "<hidden>");
                if status == WRONG_CREDENTIALS {
                    tokens.forget(token);
                }
            }
            // The 55x codes are about the mail or its addresses. Anything else an operator will mend, or time.
            match status / 10 {
                55 => Failure::Lasting(said),
                _ => Failure::Passing(format!("{self}: {said}; check that it runs, and [mail] url")),
            }
        })
    }

    fn client(&self, token: Option<&String>) -> Result<Client, Error> {
        let mut kept = self.client.lock();
        if let Some((_, client)) = kept.as_ref().filter(|(own, _)| own.as_ref() == token) {
            return Ok(client.clone());
        }
        let mut builder = Client::from_url(self.url.as_str())?;
        if let (Some(token), Some((user, _))) = (token, &self.oauth) {
            let credentials = Credentials::new(user.clone(), token.clone());
            builder = builder.credentials(credentials).authentication(vec![Mechanism::Xoauth2]);
        }
        Ok(kept.insert((token.cloned(), builder.build())).1.clone())
    }
}

/// Never with the password.
impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the mail server {}", &self.url[url::Position::BeforeHost..url::Position::AfterPort])
    }
}
