//! Throwaway databases for tests and benchmarks, so that one suite runs on both kinds.

use std::error::Error;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use crate::Database;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// An empty database, removed on drop.
pub struct Scratch {
    place: Place,
}

enum Place {
    Sqlite(TempDir),
    Postgres { name: String, url: String },
}

impl Scratch {
    /// On PostgreSQL if `TEST_DATABASE` is `postgres`, else on SQLite.
    pub async fn new() -> Outcome<Self> {
        if std::env::var("TEST_DATABASE").is_ok_and(|kind| kind == "postgres") {
            Self::postgres().await
        } else {
            Self::sqlite()
        }
    }

    pub fn sqlite() -> Outcome<Self> {
        Ok(Self { place: Place::Sqlite(tempfile::tempdir()?) })
    }

    /// On the server at `DATABASE_URL`.
    pub async fn postgres() -> Outcome<Self> {
        let name = format!("clerkd_test_{:016x}", fastrand::u64(..));
        administer(format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")).await?;
        let mut url = url::Url::parse(&server()?)?;
        url.set_path(&name);
        Ok(Self { place: Place::Postgres { name, url: url.into() } })
    }

    /// Each call connects anew, as another process would.
    pub async fn open(&self) -> Outcome<Database> {
        Ok(match &self.place {
            Place::Sqlite(folder) => Database::sqlite(&folder.path().join("clerkd.db")).await?,
            Place::Postgres { url, .. } => Database::postgres(url).await?,
        })
    }

    /// As `[database] url` takes it.
    pub fn url(&self) -> String {
        match &self.place {
            Place::Sqlite(folder) => format!("sqlite:{}", folder.path().join("clerkd.db").display()),
            Place::Postgres { url, .. } => url.clone(),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Place::Postgres { name, .. } = &self.place {
            let sql = format!("DROP DATABASE {name} WITH (FORCE)");
            let remove =
                || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(administer(sql));
            if let Ok(Err(error)) = std::thread::spawn(remove).join() {
                eprintln!("{name} was left behind: {error}");
            }
        }
    }
}

fn server() -> Outcome<String> {
    std::env::var("DATABASE_URL").map_err(|_| "DATABASE_URL is not set; tests/run starts a server".into())
}

async fn administer(sql: String) -> Outcome<()> {
    let mut connection = PgConnection::connect(&server()?).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    Ok(connection.close().await?)
}
