//! SQLite and PostgreSQL give the same answers.

use clerkd_db::Scratch;

use crate::generator::Generator;
use crate::world::World;

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn generated_queries_get_one_answer_with_and_without_a_draft() {
    let sqlite = World::within(Scratch::sqlite().unwrap()).await;
    let postgres = World::within(Scratch::postgres().await.unwrap()).await;
    let drafts = [(sqlite.draft(), postgres.draft()), (sqlite.busy_draft().await, postgres.busy_draft().await)];
    let queries = std::env::var("SQL_QUERIES").map_or(600, |count| count.parse().unwrap());
    let (mut differences, mut refused) = (Vec::new(), 0);
    for (seed, (on_sqlite, on_postgres)) in (0..queries).zip(drafts.iter().cycle()) {
        let query = Generator::new(seed).query();
        let (one, other) = tokio::join!(sqlite.ask(on_sqlite, &query), postgres.ask(on_postgres, &query));
        refused += u64::from(one.starts_with('!'));
        if one != other {
            differences.push(format!("seed {seed}: {query}\n  SQLite     {one}\n  PostgreSQL {other}"));
        }
    }
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(5)].join("\n")
    );
    assert!(refused * 20 < queries, "{refused} were refused, which proves little");
}
