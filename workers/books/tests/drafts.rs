use std::sync::Arc;

use clerkd_books::{Changed, Draft, Record, SALES, Verdict};

use crate::company::{Company, assert_refused, assert_replays, assert_verdict, commit, show};
use crate::documents::{Fields, item, order};

pub(crate) async fn get(draft: &Draft, table: &str, key: &[&str]) -> Arc<Record> {
    let table = &draft.books.catalog[table];
    draft.get(table, &table.parse_key(key).unwrap()).await.unwrap().unwrap()
}

pub(crate) async fn change(draft: &mut Draft, table: &str, key: &[&str], fields: Fields<'_>) -> Arc<Record> {
    let record = get(draft, table, key).await;
    draft.update(&record, fields).await.unwrap()
}

pub(crate) const ORDER: &[&str] = &["Order", "SO-000001"];

/// The sample company, with [`ORDER`] for a chair.
pub(crate) async fn company_with_order() -> Company {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    item(&mut draft, &header, "CHAIR", "1").await;
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    company
}

#[tokio::test]
async fn master_data_needs_a_grant_and_ledgers_are_never_written() {
    let company = Company::sample().await;
    let catalog = &company.books.catalog;
    let mut draft = company.agent(Some(&["Item"]), &["Customer", "G/L Entry"]);
    let chair = get(&draft, "Item", &["CHAIR"]).await;
    assert_refused(draft.update(&chair, &[("Unit Price", "1")]).await, "`writes`");
    assert_refused(draft.create(&catalog["G/L Entry"], vec![1.into()]).await, "read-only");
    assert_refused(draft.create(&catalog["Customer"], vec!["C1".into()]).await, "already exists");
    assert_refused(draft.table("Vendor"), "no readable table");

    draft.create(&catalog["Customer"], vec!["NEW".into()]).await.unwrap();
    change(&mut draft, "Customer", &["NEW"], &[("name", "Newcomer")]).await;
    let header = order(&mut draft, "NEW").await;
    item(&mut draft, &header, "CHAIR", "1").await;
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    assert_eq!(company.stored("Sales Header").await[0].text(SALES.party_name), "Newcomer");
}

#[tokio::test]
async fn changing_an_existing_document_without_the_grant_waits_for_review() {
    let company = company_with_order().await;
    let line = ["Order", "SO-000001", "10000"];
    let mut draft = company.agent(None, &[]);
    change(&mut draft, "Sales Line", &line, &[("Quantity", "2")]).await;
    assert_verdict(commit(&mut draft).await, "Review", "does not name its table");

    let mut draft = company.agent(None, &["Sales Header"]);
    change(&mut draft, "Sales Line", &line, &[("Quantity", "2")]).await;
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    assert_eq!(show(&company.stored("Sales Line").await[0], &["Amount"]), "200");
}

#[tokio::test]
async fn discarding_takes_back_a_line_a_document_or_a_change() {
    let company = company_with_order().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    let first = item(&mut draft, &header, "PIN", "1").await;
    item(&mut draft, &header, "PIN", "1").await;
    draft.discard(&first).await.unwrap();
    assert_eq!(show(&draft.with_totals(&header).await.unwrap(), &["Amount Including VAT"]), "0.13");
    draft.discard(&header).await.unwrap();

    let existing = get(&draft, "Sales Header", ORDER).await;
    assert_refused(draft.discard(&existing).await, "nothing to take back");
    let mistake = item(&mut draft, &existing, "PIN", "1").await;
    draft.discard(&mistake).await.unwrap();
    assert_eq!(draft.changes().count(), 0);
    let existing = draft.update(&existing, &[(SALES.party, "C2")]).await.unwrap();
    let repriced = draft.line(&existing, 10_000).await.unwrap();
    let mark = draft.mark();
    assert_refused(draft.discard(&repriced).await, "follows its changed header");
    draft.undo_to(mark);
    draft.discard(&existing).await.unwrap();
    assert_eq!(draft.changes().count(), 0);
}

#[tokio::test]
async fn undoing_restores_records_and_totals() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    item(&mut draft, &header, "CHAIR", "1").await;
    let mark = draft.mark();
    item(&mut draft, &header, "BOOK", "5").await;
    draft.undo_to(mark);
    assert_eq!(show(&draft.with_totals(&header).await.unwrap(), &["Amount"]), "100");
    assert_eq!(show(&*item(&mut draft, &header, "BOOK", "1").await, &["Line No."]), "20000");
}

#[tokio::test]
async fn another_process_resumes_a_draft_from_its_edits_and_commits_it() {
    let company = company_with_order().await;
    let (mut draft, mut copy) = (company.draft(), company.other_process().await.draft());
    let header = order(&mut draft, "C2").await;
    let mistake = item(&mut draft, &header, "CHAIR", "9").await;
    assert_replays(&mut draft, &mut copy);
    item(&mut draft, &header, "CHAIR", "2").await;
    draft.discard(&mistake).await.unwrap();
    draft.state_total(&header, 250.into());
    change(&mut draft, "Sales Header", ORDER, &[("Your Reference", "Ann"), ("Order Date", "")]).await;
    let vendor = change(&mut draft, "Vendor", &["NOPAY"], &[("Name", "Gone")]).await;
    assert_replays(&mut draft, &mut copy);
    draft.delete(&vendor).unwrap();
    assert_replays(&mut draft, &mut copy);

    assert_eq!(commit(&mut copy).await, Verdict::Committed);
    company.books.catch_up().await.unwrap();
    assert_eq!((company.stored("Sales Line").await.len(), company.stored("Vendor").await.len()), (2, 1));
}

#[tokio::test]
async fn the_cache_follows_another_process_for_small_and_large_tables() {
    let company = Company::sample().await;
    let many: String = (0..2_100).map(|n| format!("\nI{n}")).collect();
    company.import(&format!("Item\nNo.{many}")).await;
    let other = company.other_process().await;
    for (table, key, field) in [("Customer", "C1", "Name"), ("Item", "I7", "Description")] {
        let described = &company.books.catalog[table];
        get(&company.draft(), table, &[key]).await;
        let seen = company.books.last_change(described).await.unwrap();

        let mut draft = other.draft();
        change(&mut draft, table, &[key], &[(field, "Renamed")]).await;
        assert_eq!(commit(&mut draft).await, Verdict::Committed);
        assert_eq!(get(&other.draft(), table, &[key]).await.text(field), "Renamed");

        company.books.catch_up().await.unwrap();
        assert_eq!(get(&company.draft(), table, &[key]).await.text(field), "Renamed");
        assert_eq!(company.books.changes_since(described, seen).await.unwrap(), Changed::Keys(vec![vec![key.into()]]));
    }
}

#[tokio::test]
async fn a_new_card_cannot_be_discarded_while_the_draft_uses_it() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let customer = draft.create(&company.books.catalog["Customer"], vec!["NEW".into()]).await.unwrap();
    let card = draft.create(&company.books.catalog["Item"], vec!["NEW".into()]).await.unwrap();
    let header = order(&mut draft, "NEW").await;
    item(&mut draft, &header, "NEW", "1").await;
    assert_refused(draft.discard(&customer).await, "Sales Header Order SO-000001 refers to Customer NEW");
    assert_refused(draft.discard(&card).await, "10000 refers to Item NEW");
    for record in [header, customer, card] {
        draft.discard(&record).await.unwrap();
    }
    assert_eq!(draft.changes().count(), 0);
}
