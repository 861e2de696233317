//! Group commit, on whichever database `TEST_DATABASE` names.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use clerkd_db::{Batch, Database, Kind, Scratch, Step, Value, WriteError};
use futures_util::future::join_all;

async fn create(database: &Database, kinds: &[Kind]) {
    let columns: String =
        (0..).zip(kinds).map(|(n, kind)| format!(", c{n} {}", database.dialect().column_type(*kind))).collect();
    database.execute(&format!("CREATE TABLE t (id bigint PRIMARY KEY{columns})"), &[]).await.unwrap();
}

fn insert(kinds: &[Kind]) -> Arc<Step> {
    let columns = (0..).zip(kinds).map(|(n, kind)| (format!("c{n}"), *kind));
    Step::write("INSERT INTO t SELECT * FROM {rows}", [("id".to_owned(), Kind::Integer)].into_iter().chain(columns))
        .into()
}

#[tokio::test]
async fn every_kind_of_value_comes_back_as_it_was_written() {
    let scratch = Scratch::new().await.unwrap();
    let database = scratch.open().await.unwrap();
    let kinds = [Kind::Text, Kind::Integer, Kind::Decimal, Kind::Boolean, Kind::Date, Kind::DateTime, Kind::Bytes];
    create(&database, &kinds).await;
    let texts = [
        "{rows} '\"\\ ø😀",
        "-9223372036854775808",
        "999999999999999.000000001",
        "true",
        "9999-12-31",
        "2027-01-02T03:04:05.678Z",
    ];
    let row = |id: i64, bytes: &[u8]| {
        let values = kinds.iter().zip(texts).map(|(kind, text)| kind.parse(text).unwrap());
        [id.into()]
            .into_iter()
            .chain(values)
            .chain([bytes::Bytes::copy_from_slice(bytes).into()])
            .collect::<Vec<Value>>()
    };
    let rows = [row(1, b"\0\xff"), row(2, b"")];
    let (mut batch, insert) = (Batch::default(), insert(&kinds));
    rows.iter().for_each(|row| batch.add(&insert, row.clone()));
    database.write(batch).await.unwrap();
    assert_eq!(
        database.query("SELECT * FROM t ORDER BY id", &[], &[&[Kind::Integer], &kinds[..]].concat()).await.unwrap(),
        rows
    );
}

#[tokio::test]
async fn a_batch_is_written_whole_or_not_at_all_and_never_fails_the_rest() {
    let scratch = Scratch::new().await.unwrap();
    let database = scratch.open().await.unwrap();
    create(&database, &[]).await;
    let (insert, check) = (insert(&[]), Arc::new(Step::check("wanted", "r.holds", [("holds", Kind::Boolean)])));
    let mut written = Vec::new();
    for seed in 0..10 {
        let mut chance = fastrand::Rng::with_seed(seed);
        // Each has an id of its own, one that another may want too, and a guard that may fail.
        let base = 1000 * seed as i64;
        let members: Vec<_> =
            (0..40).map(|n| ([base + n, base + 500 + chance.i64(0..100)], chance.u8(0..10) > 0)).collect();
        let writes = members.iter().map(|(ids, holds)| {
            let mut batch = Batch::default();
            batch.add(&insert, ids.map(Value::from));
            batch.add(&check, [(*holds).into()]);
            database.write(batch)
        });
        for ((ids, holds), outcome) in members.iter().zip(join_all(writes).await) {
            if *holds && !written.contains(&ids[1]) {
                outcome.unwrap();
                written.extend(ids);
            } else {
                assert!(matches!(outcome, Err(WriteError::Refused(_))), "seed {seed}: {outcome:?}");
            }
        }
    }
    written.sort_unstable();
    let stored = database.query("SELECT id FROM t ORDER BY id", &[], &[Kind::Integer]).await.unwrap();
    assert_eq!(stored.iter().map(|row| row[0].as_integer()).collect::<Vec<_>>(), written);
}
