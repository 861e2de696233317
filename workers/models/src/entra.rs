//! Microsoft Entra tokens from client credentials. All callers share one, and one caller renews it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use serde::Deserialize;

use crate::Entra;
use crate::endpoint::{Server, credential};
use crate::fault::{Fault, Kind};

const MODELS_SCOPE: &str = "https://ai.azure.com/.default";
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long a failure is passed on to further callers, so that a queue of them does not try one by one.
const FAILURE_STANDS: Duration = Duration::from_millis(250);

pub struct Tokens {
    server: Server,
    credentials: Entra,
    usual_scope: &'static str,
    token: Mutex<Option<Arc<Token>>>,
    /// Held while renewing; keeps the last failure.
    renewal: tokio::sync::Mutex<Option<(Instant, Fault)>>,
}

pub(crate) struct Token {
    pub text: String,
    pub header: HeaderValue,
    renew_at: Instant,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: u32,
}

impl Tokens {
    pub(crate) fn new(credentials: &Entra) -> Result<Self, String> {
        Self::for_service("entra", credentials, MODELS_SCOPE)
    }

    /// `setting` is where the credentials stand in the configuration.
    pub fn for_service(setting: &str, credentials: &Entra, usual_scope: &'static str) -> Result<Self, String> {
        let server = Server::new(&format!("{setting}.token_url"), &credentials.token_url)?;
        if !server.is_private() {
            return Err(format!("`{setting}.token_url` has to be https"));
        }
        let credentials = credentials.clone();
        Ok(Self { server, credentials, usual_scope, token: Mutex::default(), renewal: Default::default() })
    }

    /// A token that has a fifth of its life left, or why there is none.
    pub async fn bearer(&self) -> Result<String, String> {
        let hide_secret = |fault: Fault| fault.cause.replace(self.credentials.client_secret.reveal(), "<hidden>");
        self.current().await.map(|token| token.text.clone()).map_err(hide_secret)
    }

    pub(crate) async fn current(&self) -> Result<Arc<Token>, Fault> {
        let fresh = || self.token.lock().clone().filter(|token| Instant::now() < token.renew_at);
        if let Some(token) = fresh() {
            return Ok(token);
        }
        let mut failure = self.renewal.lock().await;
        match (fresh(), &*failure) {
            (Some(token), _) => return Ok(token),
            (None, Some((at, fault))) if at.elapsed() < FAILURE_STANDS => return Err(fault.clone()),
            _ => {}
        }
        let token = Arc::new(self.fetch().await.inspect_err(|fault| *failure = Some((Instant::now(), fault.clone())))?);
        *self.token.lock() = Some(Arc::clone(&token));
        Ok(token)
    }

    /// A token that was refused may have been revoked, so the next caller gets a new one.
    pub fn forget(&self, refused: &str) {
        self.token.lock().take_if(|token| token.text == refused);
    }

    async fn fetch(&self) -> Result<Token, Fault> {
        let failed = |kind, cause: &str| Fault::new(kind, format!("Entra gives no token: {cause}"), "check `entra`");
        let Entra { client_id, client_secret, scope, .. } = &self.credentials;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", client_id),
            ("client_secret", client_secret.reveal()),
            ("scope", scope.as_deref().unwrap_or(self.usual_scope)),
        ];
        let body = self.server.send(self.server.post()?.form(&form).timeout(TIMEOUT)).await.map_err(|fault| {
            let is_passing = matches!(fault.kind, Kind::Limited | Kind::Outage | Kind::Failure | Kind::Timeout);
            failed(if is_passing { Kind::Outage } else { Kind::Setup }, &fault.cause)
        })?;
        let unreadable = || failed(Kind::Setup, "its reply holds none");
        let Grant { access_token, expires_in } = serde_json::from_slice(&body).map_err(|_| unreadable())?;
        let header = credential("Bearer ", &access_token).ok_or_else(unreadable)?;
        Ok(Token {
            text: access_token,
            header,
            renew_at: Instant::now() + Duration::from_secs(expires_in.into()) * 4 / 5,
        })
    }
}
