//! A trial balance over a million entries, against the same sums in psql. It needs `DATABASE_URL` and psql.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use clerkd_books::{BookSettings, Books, Catalog, Draft, Grants};
use clerkd_db::{Dialect, Scratch};
use clerkd_reports::{Company, Provider, Reports, Source};
use clerkd_sql::Sql;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const ENTRIES: u32 = 1_000_000;
const ACCOUNTS: u32 = 500;
const ROUNDS: usize = 7;

/// Each case's name, its filter in the request page, and its sums in psql.
const CASES: [(&str, &str, &str); 2] = [
    ("all dates", "", r#"sum("Amount")"#),
    (
        "one year",
        "Field28=1(2025-01-01..2025-12-31)",
        r#"sum("Amount") FILTER (WHERE "Posting Date" BETWEEN '2025-01-01' AND '2025-12-31'),
           sum("Amount") FILTER (WHERE "Posting Date" <= '2025-12-31')"#,
    ),
];

#[tokio::main]
async fn main() -> Outcome<()> {
    let (postgres, sqlite) = (Scratch::postgres().await?, Scratch::sqlite()?);
    let (on_postgres, on_sqlite) = (Ledger::new(&postgres).await?, Ledger::new(&sqlite).await?);
    for (case, filter, sums) in CASES {
        let group_by = format!(r#"SELECT "G/L Account No.", {sums} FROM books."G/L Entry" GROUP BY 1"#);
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            times[0].push(psql(&postgres.url(), &group_by)?);
            times[1].push(on_postgres.trial_balance(filter).await?);
            times[2].push(on_sqlite.trial_balance(filter).await?);
        }
        let [theirs, ours, embedded] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        println!(
            "{case}: psql {theirs:.0} ms, report {ours:.0} ms ({:.2}x); on SQLite {embedded:.0} ms",
            ours / theirs
        );
    }
    Ok(())
}

/// The milliseconds that psql reports for the query, which leave out starting and connecting.
fn psql(url: &str, query: &str) -> Outcome<f64> {
    let output = Command::new("psql").args(["-X", url, "-c", query, "-c", r"\timing", "-c", query]).output()?;
    let printed = String::from_utf8(output.stdout)?;
    let time = printed.rsplit_once("Time: ").and_then(|(_, time)| time.split(' ').next());
    Ok(time.ok_or("psql printed no time")?.parse()?)
}

struct Ledger {
    draft: Draft,
    sql: Sql,
    reports: Reports,
}

impl Ledger {
    async fn new(scratch: &Scratch) -> Outcome<Self> {
        let catalog = Arc::new(Catalog::new(&Default::default())?);
        let books = Books::open(scratch.open().await?, catalog.clone(), BookSettings::default()).await?;
        let numbers =
            |last| format!("WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {last})");
        let (accounts, entries) = (books.sql_name(&catalog["G/L Account"]), books.sql_name(&catalog["G/L Entry"]));
        let (day, amount) = match books.database.dialect() {
            Dialect::Postgres => ("date '2024-01-01' + n / 1000", "round((n % 199999 - 99999) / 100.0, 2)"),
            Dialect::Sqlite => {
                ("date('2024-01-01', (n / 1000) || ' days')", "format('%g', (n % 199999 - 99999) / 100.0)")
            }
        };
        let statements = [
            format!(r#"{} INSERT INTO {accounts} ("No.", "Name") SELECT 999 + n, 'Account' FROM s"#, numbers(ACCOUNTS)),
            format!(
                r#"{} INSERT INTO {entries} ("Entry No.", "G/L Account No.", "Posting Date", "Amount")
                   SELECT n, 1000 + n * 7 % {ACCOUNTS}, {day}, {amount} FROM s"#,
                numbers(ENTRIES)
            ),
            "ANALYZE".to_owned(),
        ];
        for statement in statements {
            books.database.execute(&statement, &[]).await?;
        }
        let sql = Sql::new(books.clone());
        let reports = Reports::new(&Company::default(), &Default::default(), Path::new("."), &catalog, &sql)?;
        Ok(Self { draft: Draft::new(books, Arc::new(Grants::operator(&catalog))), sql, reports })
    }

    /// The milliseconds from the request page to the Markdown.
    async fn trial_balance(&self, filter: &str) -> Outcome<f64> {
        let item = format!(r#"<DataItem name="G/L Account">WHERE({filter})</DataItem>"#);
        let page = format!("<ReportParameters><DataItems>{item}</DataItems></ReportParameters>");
        let (source, start) = (Source { sql: &self.sql, draft: &self.draft, context: None }, Instant::now());
        let markdown = self.reports.run(source, Provider::Report, "6", &page).await?.markdown();
        assert!(markdown.lines().count() > ACCOUNTS as usize);
        Ok(start.elapsed().as_secs_f64() * 1000.0)
    }
}
