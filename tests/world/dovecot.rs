//! A throwaway Dovecot 2.3 on loopback ports, and a token server whose tokens it honours.

use std::collections::HashMap;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;

use async_imap::{Client, Session};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::TryStreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

const USER: &str = "orders@example.com";
const PASSWORD: &str = "open \"sesame\"";
const SETTINGS: &str = "
base_dir = HERE/run
state_dir = HERE/state
log_path = HERE/log
listen = 127.0.0.1
protocols = imap
default_internal_user = OWNER
default_internal_group = GROUP
default_login_user = OWNER
first_valid_uid = 1
mail_location = maildir:HERE/mail
mail_fsync = never
ssl_cert = <HERE/certificate.pem
ssl_key = <HERE/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {\n driver = oauth2\n mechanisms = xoauth2\n args = HERE/oauth\n}
passdb {\n driver = passwd-file\n mechanisms = plain\n args = HERE/users\n}
userdb {\n driver = static\n args = uid=OWNER gid=GROUP home=HERE\n}
service anvil {\n chroot =\n unix_listener anvil-auth-penalty {\n mode = 0\n}\n}
service imap-login {\n chroot =\n inet_listener imap {\n port = PLAIN\n}\n inet_listener imaps {\n port = TLS\n}\n}
";

pub(crate) struct Dovecot {
    /// Plain, with STARTTLS on offer.
    pub(crate) port: u16,
    pub(crate) tls_port: u16,
    pub(crate) tokens: TokenServer,
    process: Child,
    folder: TempDir,
}

/// Gives out `token-1`, `token-2` and so on, of which only the latest is good.
#[derive(Clone)]
pub(crate) struct TokenServer {
    port: u16,
    /// The number of the latest token, and whether it is still good.
    latest: Arc<Mutex<(u32, bool)>>,
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Below the range that the kernel hands to outgoing connections.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl TokenServer {
    pub(crate) async fn start(seconds: u32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), latest: Arc::default() };
        let (issued, checked) = (server.latest.clone(), server.latest.clone());
        let issue = move |form: String| async move {
            assert!(form.contains("client_secret=app-secret&scope=https%3A%2F%2Foutlook.office365.com"), "{form}");
            let mut latest = issued.lock();
            *latest = (latest.0 + 1, true);
            Json(json!({ "access_token": format!("token-{}", latest.0), "expires_in": seconds }))
        };
        let inspect = move |form: String| async move {
            let form: HashMap<_, _> = url::form_urlencoded::parse(form.as_bytes()).collect();
            let (number, is_good) = *checked.lock();
            Json(json!({ "email": USER, "active": is_good && form["token"] == format!("token-{number}") }))
        };
        let routes = Router::new().route("/token", post(issue)).route("/inspect", post(inspect));
        tokio::spawn(axum::serve(listener, routes).into_future());
        server
    }

    pub(crate) fn setting(&self) -> String {
        let url = format!("http://127.0.0.1:{}/token", self.port);
        format!("oauth = {{ token_url = '{url}', client_id = 'app', client_secret = 'app-secret' }}")
    }

    pub(crate) fn issued(&self) -> u32 {
        self.latest.lock().0
    }

    pub(crate) fn revoke(&self) {
        self.latest.lock().1 = false;
    }
}

impl Dovecot {
    pub(crate) async fn start() -> Self {
        let (folder, tokens) = (TempDir::new().unwrap(), TokenServer::start(3600).await);
        let (here, port, tls_port) = (folder.path(), free_port(), free_port());
        // Its mail processes refuse to be root.
        let is_root = here.metadata().unwrap().uid() == 0;
        let id = |option| output(Command::new("id").arg(option).args(is_root.then_some("nobody")));
        let (uid, gid) = (id("-u").parse().unwrap(), id("-g").parse().unwrap());
        chown(here, Some(uid), Some(gid)).unwrap();
        let command = |program| {
            let mut command = Command::new(program);
            command.current_dir(here).uid(uid).gid(gid);
            command
        };

        let names =
            [("OWNER", id("-un")), ("GROUP", id("-gn")), ("PLAIN", port.to_string()), ("TLS", tls_port.to_string())];
        let settings = names.iter().fold(SETTINGS.to_owned(), |text, (name, value)| text.replace(name, value));
        let inspect = format!("introspection_url = http://127.0.0.1:{}/inspect", tokens.port);
        let oauth = format!("{inspect}\nintrospection_mode = post\nactive_attribute = active\nactive_value = true\n");
        std::fs::write(here.join("dovecot.conf"), settings.replace("HERE", here.to_str().unwrap())).unwrap();
        std::fs::write(here.join("users"), format!("{USER}:{{PLAIN}}{PASSWORD}\n")).unwrap();
        std::fs::write(here.join("oauth"), oauth).unwrap();
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem \
                       -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        output(command("openssl").args(certify.split_whitespace()));

        let process = command("/usr/sbin/dovecot").args(["-F", "-c", "dovecot.conf"]).spawn();
        let mut dovecot = Self { port, tls_port, tokens, process: process.expect("install dovecot-imapd"), folder };
        super::until("Dovecot listens", async || {
            assert!(dovecot.process.try_wait().unwrap().is_none(), "Dovecot has exited");
            TcpStream::connect(("127.0.0.1", port)).await.is_ok()
        })
        .await;
        dovecot
    }

    pub(crate) fn url(&self) -> String {
        format!("imap://127.0.0.1:{}", self.port)
    }

    pub(crate) fn password() -> String {
        format!("password = '{PASSWORD}'")
    }

    /// Such as `certificate.pem`, or `mail/cur`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// As a person's mail program.
    pub(crate) async fn session(&self) -> Session<TcpStream> {
        let client = Client::new(TcpStream::connect(("127.0.0.1", self.port)).await.unwrap());
        client.login(USER, PASSWORD).await.map_err(|(error, _)| error).unwrap()
    }

    pub(crate) async fn deliver(&self, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let mut session = self.session().await;
        for message in messages {
            session.append("INBOX", None, None, message).await.unwrap();
        }
    }

    /// The subjects of the messages that meet IMAP's search criteria.
    pub(crate) async fn subjects(&self, folder: &str, criteria: &str) -> Vec<String> {
        let (mut session, mut subjects) = (self.session().await, Vec::new());
        if session.examine(folder).await.is_ok() {
            for uid in session.uid_search(criteria).await.unwrap() {
                let fetched = session.uid_fetch(uid.to_string(), "ENVELOPE").await.unwrap();
                let fetched: Vec<_> = fetched.try_collect().await.unwrap();
                let subject =
                    |it: &async_imap::types::Fetch| Some(it.envelope()?.subject.clone().unwrap_or_default().into());
                subjects.extend(fetched.iter().filter_map(subject).map(|bytes| String::from_utf8(bytes).unwrap()));
            }
        }
        subjects.sort();
        subjects
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(self.path("log")).unwrap_or_default());
        }
        // Told to stop, it takes its children along.
        let _ = Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status();
        let _ = self.process.wait();
    }
}
