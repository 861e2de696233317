use std::sync::Arc;

use clerkd_books::{Commit, Draft, PURCHASES, SALES, Side, Verdict};
use clerkd_db::{Batch, Kind, Step, WriteError};
use futures_util::future::join_all;

use crate::company::{Company, assert_verdict, commit, show};
use crate::documents::{Fields, document, item, line, order};
use crate::drafts::{ORDER, change, company_with_order, get};

async fn one_line(company: &Company, side: &Side, kind: &str, fields: Fields<'_>) -> Draft {
    let mut draft = company.draft();
    let header = document(&mut draft, side, kind, fields).await.unwrap();
    item(&mut draft, &header, "CHAIR", "1").await;
    draft
}

async fn referring(company: &Company, customer: &str, reference: &str) -> Draft {
    one_line(company, &SALES, "Order", &[(SALES.party, customer), ("External Document No.", reference)]).await
}

#[tokio::test]
async fn an_incomplete_document_says_what_it_lacks_until_it_is_mended() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = draft.create_document(&SALES, "Order").await.unwrap();
    assert_verdict(commit(&mut draft).await, "Incomplete", "has no Sell-to Customer No.");
    let header = draft.update(&header, &[(SALES.party, "C1")]).await.unwrap();
    line(&mut draft, &header, &[("Description", "Only a comment")]).await.unwrap();
    assert_verdict(commit(&mut draft).await, "Incomplete", "has no lines");
    let blank = draft.add_line(&header).await.unwrap();
    assert_verdict(commit(&mut draft).await, "Incomplete", "20000 has no item or account");
    let chair = draft.update(&blank, &[("No.", "CHAIR")]).await.unwrap();
    assert_verdict(commit(&mut draft).await, "Incomplete", "has no Quantity");
    draft.update(&chair, &[("Quantity", "1")]).await.unwrap();
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
}

#[tokio::test]
async fn a_held_draft_commits_once_its_doubts_are_approved() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    item(&mut draft, &header, "CHAIR", "1").await;
    draft.state_total(&header, 110.into());
    change(&mut draft, "Bank Account", &["MAIN"], &[("IBAN", "DK5000400440116243")]).await;
    let Verdict::Review(doubts) = commit(&mut draft).await else { panic!("not held") };
    assert!(doubts[0].contains("Bank details") && doubts[1].contains("add up to 100"), "{doubts:?}");
    assert!(company.stored("Sales Header").await.is_empty());

    assert_verdict(draft.commit(Commit { approved: &doubts[..1], ..Default::default() }).await.unwrap(), "Review", "");
    assert_eq!(draft.commit(Commit { approved: &doubts, ..Default::default() }).await.unwrap(), Verdict::Committed);
}

#[tokio::test]
async fn the_callers_own_guard_stops_the_whole_write() {
    let company = Company::sample().await;
    let never = Arc::new(Step::check("lease", "r.epoch = 0", [("epoch", Kind::Integer)]));
    let with = |batch: &mut Batch| batch.add(&never, [1.into()]);
    let outcome = referring(&company, "C1", "A").await.commit(Commit { with: Some(&with), ..Default::default() }).await;
    assert!(matches!(outcome, Err(WriteError::Refused(guard)) if guard == "lease"));
    assert!(company.stored("Sales Header").await.is_empty());
}

#[tokio::test]
async fn a_repeated_reference_is_held_whether_its_twin_is_open_or_posted() {
    let company = Company::sample().await;
    let posted = "Cust. Ledger Entry
        Entry No.,Customer No.,Document Type,Document No.,External Document No.
        1,C1,Invoice,INV-9,OLD\n
Vendor Ledger Entry
        Entry No.,Vendor No.,Document Type,Document No.,External Document No.
        1,V1,Invoice,PINV-9,OLD";
    company.import(posted).await;
    assert_eq!(commit(&mut referring(&company, "C1", "PO-1").await).await, Verdict::Committed);
    assert_eq!(commit(&mut referring(&company, "C2", "PO-1").await).await, Verdict::Committed);
    assert_verdict(commit(&mut referring(&company, "C1", "old").await).await, "Review", "posted document INV-9");

    let mut again = referring(&company, "C1", "po-1").await;
    let Verdict::Review(doubts) = commit(&mut again).await else { panic!("not held") };
    assert!(doubts[0].contains("open document SO-000001"), "{doubts:?}");
    assert_eq!(again.commit(Commit { approved: &doubts, ..Default::default() }).await.unwrap(), Verdict::Committed);

    let purchases = [
        ("Invoice", "Vendor Invoice No.", "OLD", "Review"),
        ("Invoice", "Vendor Invoice No.", "N-1", "Committed"),
        ("Invoice", "Vendor Invoice No.", "N-2", "Committed"),
        ("Invoice", "Vendor Invoice No.", "N-1", "Review"),
        ("Credit Memo", "Vendor Cr. Memo No.", "N-1", "Committed"),
        ("Credit Memo", "Vendor Cr. Memo No.", "N-1", "Review"),
        ("Order", "Your Reference", "Ann", "Committed"),
        ("Order", "Document Date", "2026-02-02", "Review"),
    ];
    for (kind, field, reference, verdict) in purchases {
        let fields = [(PURCHASES.party, "V1"), ("Vendor Order No.", "ONE-ORDER"), (field, reference)];
        assert_verdict(commit(&mut one_line(&company, &PURCHASES, kind, &fields).await).await, verdict, "");
    }
}

#[tokio::test]
async fn of_twins_that_race_from_two_processes_exactly_one_is_committed() {
    let company = Company::sample().await;
    let other = company.other_process().await;
    for (round, reference) in (1..).zip(["A", "B", "C", ""]) {
        let mut drafts = join_all((0..8).map(|n| referring([&company, &other][n % 2], "C1", reference))).await;
        let verdicts = join_all(drafts.iter_mut().map(commit)).await;
        assert_eq!(verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Review(_))).count(), 7, "{verdicts:?}");
        assert_eq!(company.stored("Sales Header").await.len(), round);
    }
}

#[tokio::test]
async fn twins_within_one_draft_are_held() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    for _ in 0..2 {
        let header = order(&mut draft, "C1").await;
        item(&mut draft, &header, "CHAIR", "1").await;
    }
    assert_verdict(commit(&mut draft).await, "Review", "same customer and date and lines");
}

#[tokio::test]
async fn changes_to_different_fields_of_a_card_merge_and_to_the_same_field_do_not() {
    let company = Company::sample().await;
    let mut drafts = [company.draft(), company.other_process().await.draft(), company.draft()];
    for (draft, field) in drafts.iter_mut().zip([("Name", "One"), ("City", "Two"), ("Name", "Three")]) {
        change(draft, "Customer", &["C1"], &[field]).await;
    }
    assert_eq!([commit(&mut drafts[0]).await, commit(&mut drafts[1]).await], [Verdict::Committed, Verdict::Committed]);
    assert_verdict(commit(&mut drafts[2]).await, "Stale", "changed Name of Customer C1");
    let customer = get(&company.draft(), "Customer", &["C1"]).await;
    assert_eq!(show(&customer, &["Name", "City"]), "One|Two");
    assert!(customer.was_entered("Name") && customer.was_entered("City"));
}

#[tokio::test]
async fn of_two_drafts_that_change_one_document_the_later_is_stale() {
    let company = company_with_order().await;
    let (mut one, mut other) = (company.draft(), company.draft());
    let header = get(&one, "Sales Header", ORDER).await;
    item(&mut one, &header, "PIN", "1").await;
    change(&mut other, "Sales Line", &["Order", "SO-000001", "10000"], &[("Quantity", "2")]).await;
    assert_eq!(commit(&mut one).await, Verdict::Committed);
    assert_verdict(commit(&mut other).await, "Stale", "someone else has changed");
}

#[tokio::test]
async fn a_document_that_was_only_looked_at_is_read_afresh_when_it_has_changed() {
    let company = company_with_order().await;
    let (mut slow, mut quick) = (company.draft(), company.draft());
    let header = get(&slow, "Sales Header", ORDER).await;
    slow.with_totals(&header).await.unwrap();
    item(&mut quick, &header, "PIN", "1").await;
    assert_eq!(commit(&mut quick).await, Verdict::Committed);

    let header = get(&slow, "Sales Header", ORDER).await;
    assert_eq!(show(&*item(&mut slow, &header, "PIN", "1").await, &["Line No.", "Amount Including VAT"]), "30000|0.12");
    assert_eq!(commit(&mut slow).await, Verdict::Committed);
}

#[tokio::test]
async fn a_card_that_is_blocked_before_the_commit_makes_the_draft_stale() {
    let company = Company::sample().await;
    let other = company.other_process().await;
    let (mut first, mut second) = (referring(&company, "C1", "A").await, referring(&company, "C2", "B").await);
    other.import("Customer\nNo.,Blocked\nC1,All").await;
    assert_verdict(commit(&mut first).await, "Stale", "Customer C1 is blocked");
    other.import("Item\nNo.,Blocked\nCHAIR,true").await;
    assert_verdict(commit(&mut second).await, "Stale", "Item CHAIR is blocked");
}

#[tokio::test]
async fn a_draft_may_block_a_card_that_it_has_used_but_not_use_it_again_or_delete_it() {
    let company = Company::sample().await;
    let mut draft = referring(&company, "C1", "LAST").await;
    change(&mut draft, "Customer", &["C1"], &[("Blocked", "All")]).await;
    change(&mut draft, "Item", &["CHAIR"], &[("Sales Blocked", "true")]).await;
    let chair = get(&draft, "Item", &["CHAIR"]).await;
    assert!(draft.delete(&chair).unwrap_err().to_string().contains("refers to Item CHAIR"));
    let mark = draft.mark();
    let refusal = document(&mut draft, &SALES, "Order", &[(SALES.party, "C1")]).await.unwrap_err();
    assert!(refusal.to_string().contains("is blocked"), "{refusal}");
    draft.undo_to(mark);

    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    assert_eq!(company.stored("Sales Header").await.len(), 1);
    assert_eq!(show(&*get(&company.draft(), "Customer", &["C1"]).await, &["Blocked"]), "All");
}

#[tokio::test]
async fn without_a_reference_a_twin_has_all_the_same_lines_in_any_order() {
    let company = Company::sample().await;
    let orders: [(&[_], _); 4] = [
        (&[("CHAIR", "2"), ("PIN", "1")], "Committed"),
        (&[("CHAIR", "2"), ("PIN", "2")], "Committed"),
        (&[("CHAIR", "2")], "Committed"),
        (&[("PIN", "2"), ("CHAIR", "2.00")], "Review"),
    ];
    for (lines, verdict) in orders {
        let mut draft = company.draft();
        let header = order(&mut draft, "C1").await;
        for (number, quantity) in lines {
            item(&mut draft, &header, number, quantity).await;
        }
        assert_verdict(commit(&mut draft).await, verdict, "");
    }
}

#[tokio::test]
async fn a_note_can_be_added_to_an_order_whose_customer_and_item_have_since_been_blocked() {
    let company = company_with_order().await;
    company.import("Customer\nNo.,Blocked\nC1,All\n\nItem\nNo.,Blocked\nCHAIR,true").await;
    let mut draft = company.draft();
    change(&mut draft, "Sales Header", ORDER, &[("Your Reference", "On hold"), ("Shipment Date", "2026-09-09")]).await;
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
}

#[tokio::test]
async fn another_customer_on_an_imported_order_keeps_its_comments_and_account_prices() {
    let company = Company::sample().await;
    let imported = "Sales Header\nDocument Type,No.,Sell-to Customer No.\nOrder,X,C1\n
Sales Line
        Document Type,Document No.,Line No.,Type,No.,Description,Quantity,Unit Price,Line Discount %
        Order,X,1,,,Handle with care,0,0,0
        Order,X,2,G/L Account,6100,Taxi,1,40,50";
    company.import(imported).await;
    let mut draft = company.draft();
    change(&mut draft, "Sales Header", &["Order", "X"], &[(SALES.party, "RETAIL")]).await;
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    let lines = company.stored("Sales Line").await;
    assert_eq!([0, 1].map(|n| show(&lines[n], &["Description", "Amount"])), ["Handle with care|0", "Taxi|20"]);
}

#[tokio::test]
async fn a_stored_order_that_moves_to_a_currency_without_a_rate_is_held() {
    let company = company_with_order().await;
    let mut draft = company.draft();
    change(&mut draft, "Sales Header", ORDER, &[("Currency Code", "CHF")]).await;
    assert_verdict(commit(&mut draft).await, "Review", "no exchange rate");
}
