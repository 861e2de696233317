//! Caps, time limits and turns.

use std::time::Duration;

use clerkd_sql::Query;
use futures_util::future::{self, Either};

use crate::world::{World, assert_refusal, shown};

const ENDLESS: &str = "WITH n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n)";

#[tokio::test]
async fn a_result_says_which_cap_cut_it_short() {
    let world = World::new().await;
    let ask = async |select: &str| world.sql.query(&world.draft(), &format!("{ENDLESS} {select}")).await.unwrap();
    let whole = ask("SELECT TOP 1000 i FROM n").await;
    assert_eq!((whole.rows.len(), whole.truncated, whole.note), (1000, false, None));
    let long = ask("SELECT i FROM n").await;
    assert!(long.rows.len() == 1000 && long.truncated && long.note.unwrap().contains("1000 rows at most"));
    let wide = ask("SELECT REPLICATE('x', 10000) FROM n").await;
    assert!(wide.rows.len() == 26 && wide.truncated && wide.note.unwrap().contains("262144 bytes at most"));
}

#[tokio::test]
async fn a_stream_has_no_cap() {
    let (world, text) = (World::new().await, format!("{ENDLESS} SELECT TOP 5000 i FROM n"));
    let (mut stream, mut sum) = (world.sql.stream(&world.draft(), &Query::new(&text)).await.unwrap(), 0);
    while let Some(row) = stream.next().await.unwrap() {
        sum += row[0].as_integer();
    }
    assert_eq!(sum, 5000 * 5001 / 2);
}

#[tokio::test]
async fn an_endless_query_is_stopped_at_its_time_limit() {
    let (world, text) = (World::new().await, format!("{ENDLESS} SELECT COUNT(*) FROM n"));
    let query = Query { time_limit: Duration::from_millis(100), ..Query::new(&text) };
    assert_refusal(&shown(world.sql.run(&world.draft(), &query).await), "time limit of 100ms");
    assert_eq!(world.ask(&world.draft(), "SELECT COUNT(*) FROM Sale").await, "6");
}

#[tokio::test]
async fn heavy_queries_let_a_light_one_pass_and_stop_when_dropped() {
    let (world, text) = (World::new().await, format!("{ENDLESS} SELECT COUNT(*) FROM n"));
    let (draft, heavy) = (world.draft(), Query { time_limit: Duration::from_secs(600), ..Query::new(&text) });
    let crowd = future::join_all((0..4).map(|_| world.sql.run(&draft, &heavy)));
    let light = Box::pin(world.ask(&draft, "SELECT COUNT(*) FROM Sale"));
    assert!(matches!(future::select(crowd, light).await, Either::Right((answer, _)) if answer == "6"));

    // A stream needs one of the turns that the crowd holds until the database has stopped.
    let query = Query::new("SELECT 1");
    let mut stream =
        tokio::time::timeout(Duration::from_secs(60), world.sql.stream(&draft, &query)).await.unwrap().unwrap();
    assert_eq!(stream.next().await.unwrap(), Some(vec![1.into()]));
}

#[tokio::test]
async fn a_huge_query_is_refused_and_a_large_one_is_not() {
    let world = World::new().await;
    let nested = |start: &str, middle: &str, end: &str, times| {
        format!("SELECT {}{middle}{}", start.repeat(times), end.repeat(times))
    };
    for (query, words) in [
        (nested("", "1", " ", 60_000), "longer than"),
        (nested("", "1", "+1", 20_000), "words and operators"),
        (nested("", "1", "+1", 4_900), "levels deep"),
        (nested("(", "1", ")", 2_000), "levels deep"),
        (nested("", "1", " UNION SELECT 1", 1_000), "levels deep"),
        (nested("NULLIF(", "Units", ", 1)", 40) + " FROM Sale", "too complex"),
    ] {
        assert_refusal(&world.ask(&world.draft(), &query).await, words);
    }
    let numbers: Vec<_> = (0..5000).map(|number| format!("'c{number}'")).collect();
    for query in [
        format!("SELECT COUNT(*) FROM Customer WHERE [No.] IN ({})", numbers.join(",")),
        nested("", "1 WHERE 1 = 1", " OR 1 = 2", 400),
        nested("", "1", " * 1", 60),
        nested("", "1", " UNION SELECT 1", 50),
        nested("(SELECT ", "1", ")", 15),
    ] {
        assert_eq!(world.ask(&world.draft(), &query).await, "1");
    }
}
