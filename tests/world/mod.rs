//! A scratch project around the real binary. Tests wait for conditions, and never for a length of time.

mod broker;
mod dovecot;
mod model;
mod relay;
mod smtp;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use clerkd_db::Scratch;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

pub(crate) use self::broker::Broker;
pub(crate) use self::dovecot::{Dovecot, TokenServer};
pub(crate) use self::model::{Gate, Model, Reply, Turn, call, calls, refuses, says};
pub(crate) use self::relay::Relay;
pub(crate) use self::smtp::Smtp;

const PATIENCE: Duration = Duration::from_secs(90);

/// One agent with every tool. Settings that follow it belong to that agent.
pub(crate) const SALES: &str = "[agents.SALES]\nmodel = 'main'\ninstructions = 'SALES'\ntools = ['*']\n";

const CUSTOMERS: &str = "No.,Name,City\nC1,Harbour Café,Aarhus\nC2,Lantern Books,Leeds\n";
const ITEMS: &str = "No.,Description,Unit Price\nTEA,Green tea,4.50\nMUG,Stoneware mug,12\n";

pub(crate) struct World {
    pub(crate) model: Model,
    pub(crate) smtp: Smtp,
    pub(crate) database: Scratch,
    folder: TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) struct Daemon {
    child: Child,
    pub(crate) port: u16,
    log: PathBuf,
}

/// A whole order of tea, as one call.
pub(crate) fn order(reference: &str, quantity: u32) -> (&'static str, Value) {
    let fields = json!({ "Sell-to Customer No.": "C1", "External Document No.": reference });
    (
        "create_sales_document",
        json!({ "type": "order", "fields": fields, "lines": [{ "No.": "TEA", "Quantity": quantity }] }),
    )
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

impl World {
    /// With two customers and two items. `settings` is TOML; the model `main`, mail and the database are added to it.
    pub(crate) async fn new(settings: &str) -> Self {
        let world = Self::empty(settings).await;
        world.import("Customer", CUSTOMERS).await;
        world.import("Item", ITEMS).await;
        world
    }

    pub(crate) async fn empty(settings: &str) -> Self {
        let (model, smtp) = (Model::start().await, Smtp::start().await);
        let world = Self { model, smtp, database: Scratch::new().await.unwrap(), folder: TempDir::new().unwrap() };
        world.configure(settings);
        world
    }

    /// Rewrites the configuration. A table that `settings` has itself is not added.
    pub(crate) fn configure(&self, settings: &str) {
        let standard = [
            ("[models.main]", format!("{}\nprices = {{ input = 2, output = 10 }}", self.model.settings())),
            ("[mail]", format!("url = 'smtp://127.0.0.1:{}'\nfrom = 'clerkd@example.com'", self.smtp.port)),
            ("[database]", format!("url = '{}'", self.database.url())),
        ];
        let missing = standard.iter().filter(|(table, _)| !settings.contains(table));
        let added: String = missing.map(|(table, keys)| format!("\n{table}\n{keys}")).collect();
        self.write("clerkd.toml", format!("listen = '127.0.0.1:0'\n{settings}{added}"));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub(crate) async fn import(&self, table: &str, csv: &str) {
        self.write("import.csv", csv);
        self.cli(&["import", table, "import.csv"]).await.exits(0);
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clerkd"));
        command.args(arguments).current_dir(self.folder.path()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn cli(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments), "").await
    }

    /// Runs a workload for SALES in the foreground.
    pub(crate) async fn run(&self, id: &str, options: &[&str]) -> Ran {
        self.cli(&[&["run", "--json", "--agent", "SALES", "--id", id, "--text", id], options].concat()).await
    }

    /// Queues a workload for SALES whose text is its id.
    pub(crate) async fn submit(&self, id: &str, options: &[&str]) {
        self.cli(&[&["submit", "--agent", "SALES", "--id", id, "--text", id], options].concat()).await.exits(0);
    }

    pub(crate) async fn show(&self, id: &str) -> Value {
        self.cli(&["workloads", "show", id, "--json"]).await.exits(0).json()
    }

    pub(crate) async fn list(&self) -> Vec<Value> {
        let listed = self.cli(&["workloads", "list", "--limit", "100000", "--json"]).await.exits(0).json();
        listed.as_array().unwrap().clone()
    }

    pub(crate) async fn until_status(&self, id: &str, status: &str) -> Value {
        let has_it = async || self.list().await.iter().any(|it| it["id"] == id && it["status"] == status);
        until(&format!("{id} is {status}"), has_it).await;
        self.show(id).await
    }

    pub(crate) async fn sql(&self, query: &str) -> Value {
        self.cli(&["sql", query, "--json"]).await.exits(0).json()["rows"].take()
    }

    /// The references of the sales documents in the books, sorted.
    pub(crate) async fn orders(&self) -> Vec<String> {
        let rows = self.sql("SELECT [External Document No.] FROM [Sales Header] ORDER BY 1").await;
        rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().to_owned()).collect()
    }

    /// Starts a node, and waits until it serves.
    pub(crate) async fn serve(&self) -> Daemon {
        let log = self.path(&format!("node-{:x}.log", fastrand::u64(..)));
        let mut command = self.command(&["serve", "--log-format", "json"]);
        let mut daemon =
            Daemon { child: command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(), port: 0, log };
        until("the daemon listens", async || {
            assert!(daemon.is_alive(), "the daemon has exited: {}", daemon.log());
            daemon.log().contains("listening on")
        })
        .await;
        let log = daemon.log();
        daemon.port = log.split("listening on 127.0.0.1:").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
        daemon
    }
}

impl Ran {
    pub(crate) async fn of(mut command: Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        let (_, output) = tokio::join!(feed, tokio::time::timeout(PATIENCE, child.wait_with_output()));
        let output = output.expect("the command hangs").unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Either output has this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Daemon {
    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) async fn until_logged(&self, text: &str) {
        until(&format!("the log has {text:?}"), async || self.log().contains(text)).await;
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Such as `TERM`, `STOP` or `CONT`.
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) async fn exit_status(&mut self) -> Option<i32> {
        tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().code()
    }

    pub(crate) async fn get(&self, path: &str) -> u16 {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.get(format!("http://127.0.0.1:{}{path}", self.port)).send().await.unwrap().status().as_u16()
    }
}

/// A failing test shows what its nodes have logged.
impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
