//! A join with `GROUP BY` over a million lines, against the same query sent straight to PostgreSQL.
//!
//! Needs `DATABASE_URL`.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clerkd_books::{BookSettings, Books, Catalog, Draft, Grants};
use clerkd_db::Scratch;
use clerkd_sql::Sql;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const RUNS: usize = 15;
const TABLE: &str = r#"
[Line]
key = ["Order", "Line No."]
columns = [
  { name = "Order", type = "code" }, { name = "Line No.", type = "integer" }, { name = "Customer No.", type = "code" },
  { name = "Quantity", type = "decimal" }, { name = "Price", type = "decimal" }, { name = "Discount", type = "decimal" },
]"#;
const DATA: &str = r#"
INSERT INTO books."Customer" ("No.", "Name", "City", "Country/Region Code")
    SELECT 'C' || n, 'Customer ' || n, 'Town ' || n % 200, 'L' || n % 20 FROM generate_series(0, 999) n;
INSERT INTO books."Line" ("Order", "Line No.", "Customer No.", "Quantity", "Price", "Discount")
    SELECT 'O' || n / 5, n % 5, 'C' || n / 5 % 1000, n % 17 + 1, n % 9973 * 0.01, n % 4 * 5
    FROM generate_series(0, 999999) n"#;
/// The columns to group by, and what to add up.
const QUERIES: [(&str, &str); 3] = [
    (r#"c."No.", c."Name""#, r#"sum(l."Quantity" * l."Price")"#),
    (r#"c."City""#, r#"count(*), sum(l."Quantity")"#),
    (r#"c."Country/Region Code""#, r#"sum(l."Quantity" * l."Price" * (1 - l."Discount" / 100.0))"#),
];

#[tokio::main]
async fn main() -> Outcome<()> {
    let scratch = Scratch::postgres().await?;
    let catalog = Arc::new(Catalog::new(&toml::from_str(TABLE)?)?);
    let books = Books::open(scratch.open().await?, catalog, BookSettings::default()).await?;
    let mut direct = PgConnection::connect(&scratch.url()).await?;
    for statement in [DATA, "VACUUM ANALYZE", "SET jit = off"] {
        sqlx::raw_sql(statement).execute(&mut direct).await?;
    }
    let empty = || Draft::new(books.clone(), Arc::new(Grants::operator(&books.catalog)));
    let (sql, drafts) = (Sql::new(books.clone()), [empty(), with_changes(empty()).await?]);

    println!("{:<26}{:>10}{:>10}{:>14}", "GROUP BY", "direct", "clerkd", "with a draft");
    for (keys, totals) in QUERIES {
        let query = format!(
            r#"SELECT {keys}, {totals} FROM books."Line" l JOIN books."Customer" c ON c."No." = l."Customer No." GROUP BY {keys}"#
        );
        let mut best = [Duration::MAX; 3];
        for _ in 0..RUNS {
            let start = Instant::now();
            let groups = sqlx::raw_sql(AssertSqlSafe(&*query)).fetch_all(&mut direct).await?.len();
            best[0] = best[0].min(start.elapsed());
            for (draft, best) in drafts.iter().zip(&mut best[1..]) {
                let start = Instant::now();
                assert_eq!(sql.query(draft, &query).await?.rows.len(), groups);
                *best = start.elapsed().min(*best);
            }
        }
        let ratio = |index: usize| best[index].div_duration_f64(best[0]);
        println!("{keys:<26}{:>7} ms{:>9.2}x{:>13.2}x", best[0].as_millis(), ratio(1), ratio(2));
    }
    Ok(())
}

/// In each of 20 orders, one line is added, one changed and one deleted.
async fn with_changes(mut draft: Draft) -> Outcome<Draft> {
    let lines = draft.table("Line")?;
    for order in 0..20 {
        let key = |line: i64| vec![format!("O{}", order * 1000).into(), line.into()];
        let (new, old) = (draft.create(&lines, key(9)).await?, draft.get(&lines, &key(0)).await?.ok_or("no line")?);
        for line in [new, old] {
            draft.update(&line, &[("Customer No.", "C1"), ("Quantity", "3"), ("Price", "9.95")]).await?;
        }
        draft.delete(&draft.get(&lines, &key(1)).await?.ok_or("no line")?)?;
    }
    Ok(draft)
}
