//! Reaching an IMAP server and signing in.
//!
//! Invariant: a password or token goes only over verified TLS, or to this machine, and never into an error.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use async_imap::{Authenticator, Client, Session};
use clerkd_books::refuse;
use clerkd_models::{Secret, Tokens};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use url::Url;

use super::MailboxSettings;
use crate::loopback::is_loopback;
use crate::mail::OAUTH_SCOPE;
use crate::show::one_line;

pub(super) trait Wire: AsyncRead + AsyncWrite + Unpin + Send + Sync + fmt::Debug {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync + fmt::Debug> Wire for T {}

pub(super) struct Account {
    host: String,
    port: u16,
    security: Security,
    user: String,
    proof: Proof,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Security {
    Tls,
    StartTls,
    Plain,
}

enum Proof {
    Password(Secret),
    OAuth(Box<Tokens>),
}

/// After a refusal the server asks once more, and wants an empty answer.
struct XOAuth2(String);

impl Authenticator for XOAuth2 {
    type Response = String;

    fn process(&mut self, _challenge: &[u8]) -> String {
        std::mem::take(&mut self.0)
    }
}

impl Account {
    pub(super) fn new(settings: &MailboxSettings) -> clerkd_books::Result<Self> {
        let is_bare = |url: &Url| url.username().is_empty() && url.password().is_none() && url.path().len() <= 1;
        let url = Url::parse(&settings.url).ok().filter(|url| url.has_host() && is_bare(url));
        let (url, security, port) = match url.as_ref().map(|url| (url, url.scheme(), url.query())) {
            Some((url, "imaps", None)) => (url, Security::Tls, 993),
            Some((url, "imap", None)) if is_loopback(url) => (url, Security::Plain, 143),
            Some((url, "imap", None | Some("tls=required"))) => (url, Security::StartTls, 143),
            _ => refuse!("url must be like imaps://host or imap://host:143; user, password and folder have own keys"),
        };
        let proof = match (&settings.password, &settings.oauth) {
            (Some(password), None) => Proof::Password(password.clone()),
            (None, Some(oauth)) => match Tokens::for_service("oauth", oauth, OAUTH_SCOPE) {
                Ok(tokens) => Proof::OAuth(tokens.into()),
                Err(why) => refuse!("{why}"),
            },
            _ => refuse!("set either `password` or `oauth`"),
        };
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        Ok(Self { host, port: url.port().unwrap_or(port), security, user: settings.user.clone(), proof })
    }

    pub(super) async fn sign_in(&self) -> Result<Session<Box<dyn Wire>>> {
        let client = self.connect().await.with_context(|| format!("cannot connect to {}:{}", self.host, self.port))?;
        let (outcome, secret, setting) = match &self.proof {
            Proof::Password(password) => {
                (client.login(&self.user, password.reveal()).await, password.reveal().to_owned(), "password")
            }
            Proof::OAuth(tokens) => {
                let token = tokens.bearer().await.map_err(|why| anyhow!("{why}; check `oauth`"))?;
                let answer = XOAuth2(format!("user={}\x01auth=Bearer {token}\x01\x01", self.user));
                (client.authenticate("XOAUTH2", answer).await.inspect_err(|_| tokens.forget(&token)), token, "oauth")
            }
        };
        outcome.map_err(|(error, _)| {
            let said = one_line(&error.to_string().replace(&secret, "<hidden>"), 200);
            anyhow!("cannot sign in as {self} ({said}); check `user` and `{setting}`")
        })
    }

    async fn connect(&self) -> Result<Client<Box<dyn Wire>>> {
        let socket = Box::new(TcpStream::connect((&*self.host, self.port)).await?);
        socket.set_nodelay(true)?;
        let mut client = Client::new(if self.security == Security::Tls { self.encrypt(socket).await? } else { socket });
        if client.read_response().await.ok().flatten().is_none() {
            bail!("it does not greet as an IMAP server; port 993 needs imaps://");
        }
        if self.security == Security::StartTls {
            client.run_command_and_check_ok("STARTTLS", None).await.context("it does not offer STARTTLS")?;
            client = Client::new(self.encrypt(client.into_inner()).await?);
        }
        Ok(client)
    }

    async fn encrypt(&self, wire: Box<dyn Wire>) -> Result<Box<dyn Wire>> {
        let config = tokio::task::spawn_blocking(ClientConfig::with_platform_verifier).await??;
        let encrypted = TlsConnector::from(Arc::new(config)).connect(self.host.clone().try_into()?, wire).await;
        Ok(Box::new(encrypted.context("TLS fails (SSL_CERT_FILE can name a private authority's certificate)")?))
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.user, self.host)
    }
}
