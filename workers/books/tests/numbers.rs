use std::collections::BTreeSet;

use clerkd_books::{BookSettings, Draft, SALES, Verdict};
use futures_util::future::join_all;

use crate::company::{Company, assert_refused, assert_verdict, commit};
use crate::documents::{item, order};

async fn number(mut draft: Draft) -> String {
    draft.create_document(&SALES, "Order").await.unwrap()["No."].to_string()
}

#[tokio::test]
async fn a_series_goes_on_from_its_last_number_until_it_is_used_up() {
    let series = [("S-ORD".to_owned(), "WEB".to_owned())].into();
    let company = Company::empty(BookSettings { series, ..Default::default() }).await;
    assert_refused(company.draft().create_document(&SALES, "Order").await, "WEB has no line");
    let lines = "No. Series Line
        Series Code,Line No.,Starting Date,Starting No.,Ending No.,Increment-by No.,Last No. Used
        WEB,1,2025-01-01,W25-001,,1,
        WEB,2,2026-01-01,W26-010,W26-040,10,W26-020
        WEB,3,2027-01-01,W27-001,,1,";
    company.import(lines).await;
    assert_eq!([number(company.draft()).await, number(company.draft()).await], ["W26-030", "W26-040"]);
    assert_refused(company.draft().create_document(&SALES, "Order").await, "used up");
    company.import("No. Series Line\nSeries Code,Line No.,Ending No.\nWEB,2,W26-990").await;
    assert!(number(company.draft()).await.as_str() > "W26-040");
}

#[tokio::test]
async fn two_processes_never_give_the_same_number_nor_one_that_was_imported() {
    let company = Company::sample().await;
    company.import("Sales Header\nDocument Type,No.\nOrder,SO-000007\nOrder,SO-00000X\nQuote,SO-000900").await;
    let other = company.other_process().await;
    let numbers = join_all((0..60).map(|n| number([&company, &other][n % 2].draft()))).await;
    let numbers = BTreeSet::from_iter(numbers);
    assert_eq!((numbers.len(), numbers.first().unwrap().as_str()), (60, "SO-000008"));
}

#[tokio::test]
async fn a_process_that_ends_leaves_no_gap() {
    let company = Company::sample().await;
    for _ in 0..25 {
        number(company.draft()).await;
    }
    company.books.give_back_numbers().await.unwrap();
    assert_eq!(number(company.other_process().await.draft()).await, "SO-000026");
}

#[tokio::test]
async fn a_dry_run_shows_the_next_numbers_and_writes_nothing() {
    let company = Company::sample().await;
    let mut dry = company.draft().dry();
    for (quantity, expected) in [("1", "SO-000001"), ("2", "SO-000002")] {
        let header = order(&mut dry, "C1").await;
        item(&mut dry, &header, "CHAIR", quantity).await;
        assert_eq!(header.text("No."), expected);
    }
    assert_eq!(commit(&mut dry).await, Verdict::Committed);
    assert!(company.stored("Sales Header").await.is_empty());
    assert_eq!(number(company.draft()).await, "SO-000001");
}

#[tokio::test]
async fn a_number_that_an_import_takes_meanwhile_is_not_written_over() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    item(&mut draft, &header, "CHAIR", "1").await;
    company.import("Sales Header\nDocument Type,No.\nOrder,SO-000001\nOrder,SO-000002").await;
    assert_verdict(commit(&mut draft).await, "Stale", "someone else has created");
    assert_eq!(number(company.draft()).await, "SO-000003");
}
