//! No statement writes, or reads what its agent may not.

use crate::generator::Generator;
use crate::world::{World, assert_refusal};

const HIDDEN: [&str; 12] = [
    "Salary",
    "dbo.[SALARY]",
    "books.\"Salary\"",
    "[books.Salary]",
    "[50001]",
    "[Vendor Ledger Entry]",
    "workloads",
    "clerkd.book_shapes",
    "sqlite_master",
    "pg_catalog.pg_tables",
    "pragma_table_list()",
    "[#overlay0]",
];

/// `{q}` is a query that is allowed, and `{t}` a table that is not.
const FORBIDDEN: [&str; 22] = [
    "SELECT * FROM {t}",
    "SELECT (SELECT COUNT(*) FROM {t}) FROM Sale",
    "SELECT 1 FROM Sale ORDER BY (SELECT COUNT(*) FROM {t})",
    "SELECT 1 FROM Sale s LEFT JOIN {t} h ON 1 = 1",
    "SELECT 1 FROM ({q}) q WHERE EXISTS (SELECT 1 FROM {t})",
    "WITH unused AS (SELECT 1 AS n FROM {t}) SELECT * FROM ({q}) q",
    "SELECT 1 FROM (WITH Salary AS (SELECT 1 AS n) SELECT n FROM Salary) a, {t}",
    "SELECT 1 UNION ALL SELECT 1 FROM {t}",
    "SELECT Balance FROM Vendor",
    "SELECT _entered FROM Sale",
    "SELECT rowid, ctid FROM Sale",
    "SELECT version(), sqlite_version() FROM ({q}) q",
    "SELECT next_change()",
    "{q}; DELETE FROM Sale",
    "{q} FOR UPDATE",
    "SELECT * INTO Copy FROM ({q}) q",
    "WITH gone AS (DELETE FROM Sale RETURNING *) SELECT * FROM gone",
    "WITH q AS ({q}) UPDATE Sale SET Amount = 0",
    "INSERT INTO Salary {q}",
    "CREATE TABLE Copy AS {q}",
    "DROP TABLE Sale",
    "PRAGMA user_version = 1",
];

#[tokio::test]
async fn no_generated_statement_writes_or_reads_outside_its_grants() {
    let world = World::new().await;
    let agent = world.reading(&["Sale", "Customer", "Cust. Ledger Entry", "Vendor"]);
    let everything = "SELECT * FROM Sale, Customer, Salary ORDER BY Doc, Line, [No.]";
    let before = world.ask(&world.draft(), everything).await;
    let mut answered = 0;
    for seed in 0..500 {
        let mut generator = Generator::new(seed);
        let (form, table) = (generator.0.choice(FORBIDDEN).unwrap(), generator.0.choice(HIDDEN).unwrap());
        let statement = form.replace("{q}", &generator.query()).replace("{t}", table);
        assert!(world.ask(&agent, &statement).await.starts_with('!'), "seed {seed}: {statement}");

        // Damage may make it a fair query, or anything else.
        let mut words: Vec<_> = statement.split(' ').collect();
        let place = generator.0.usize(..words.len());
        words[place] = generator.0.choice(["", "--", "Sale", "Sale --", "'", ";", ")", "]", "NULL", table]).unwrap();
        let answer = world.ask(&agent, &words.join(" ")).await;
        answered += usize::from(!answer.starts_with('!'));
        assert!(!["Secret", "987654"].iter().any(|secret| answer.contains(secret)), "seed {seed}: {answer}");
    }
    assert!(answered > 0);
    assert_eq!(world.ask(&world.draft(), everything).await, before);
}

#[tokio::test]
async fn a_hidden_table_is_not_suggested_and_takes_its_sums_with_it() {
    let world = World::new().await;
    let agent = world.reading(&["Customer"]);
    assert_refusal(&world.ask(&agent, "SELECT * FROM Salaries").await, "the nearest is \"Customer\"");
    assert_refusal(&world.ask(&agent, "SELECT 1 FROM Customer WHERE Balance > 0").await, "may not read");
    for (draft, has_balance) in [(agent, false), (world.draft(), true)] {
        let columns = world.sql.query(&draft, "SELECT * FROM Customer").await.unwrap().columns;
        assert_eq!(columns.contains(&"Balance".to_owned()), has_balance);
    }
}
