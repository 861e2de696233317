use clerkd_books::{BookSettings, Verdict};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::{Company, assert_verdict, show};

const JOURNAL: &str = "create_journal_line";
const ITEM_JOURNAL: &str = "create_item_journal_line";

fn lines(amounts: &[i64]) -> Value {
    json!({ "lines": amounts.iter().map(|amount| json!({ "Account No.": "6100", "Amount": amount })).collect::<Value>() })
}

#[tokio::test]
async fn an_expense_is_entered_step_by_step_and_commits_only_when_it_balances() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(None, &[])).await;
    let key = ["Journal Template Name", "Journal Batch Name", "Line No.", "Document No.", "Posting Date"];
    assert_eq!(pick(&clerk.call(JOURNAL, json!({})).await, &key), "GENERAL|DEFAULT|10000|GJ-000001|2026-01-15");
    assert_verdict(clerk.commit().await, "Incomplete", "has no Account No.");
    let line = clerk.set(json!({ "Amount": 12.345, "Account No.": 6100, "Posting Date": "2026-01-10" })).await;
    assert_eq!(pick(&line, &["Description", "Debit Amount", "Credit Amount", "Balance (LCY)"]), "Travel|12.35|0|12.35");
    assert_verdict(clerk.commit().await, "Incomplete", "GJ-000001 on 2026-01-10 are out of balance by 12.35");

    assert_eq!(pick(&clerk.call(JOURNAL, json!({})).await, &key), "GENERAL|DEFAULT|20000|GJ-000001|2026-01-10");
    clerk.set(json!({ "Description": "Taxi" })).await;
    let line = clerk.set(json!({ "Account No.": "1000", "Credit Amount": 12.35, "Posting Date": "2026-01-11" })).await;
    assert_eq!(pick(&line, &["Description", "Amount"]), "Taxi|-12.35");
    assert_verdict(clerk.commit().await, "Incomplete", "on 2026-01-11 are out of balance by -12.35");
    clerk.set_line(10000, json!({ "Posting Date": "2026-01-11" })).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
    assert_eq!(company.stored("Gen. Journal Line").await.len(), 2);
}

#[tokio::test]
async fn lines_share_a_document_number_until_they_balance() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let mut call = lines(&[5, 5, -10, 7, 3]);
    call["fields"] = json!({ "Posting Date": "2026-02-02", "Amount": 1 });
    call["lines"][3]["Bal. Account No."] = "1000".into();
    let made = clerk.call(JOURNAL, call).await;
    let numbers = [1, 1, 1, 2, 3].map(|n| format!("GJ-00000{n}|2026-02-02"));
    assert_eq!(pick_each(&made["lines"], &["Document No.", "Posting Date"]), numbers);
    assert_eq!(pick(&made, &["Line No.", "note"]), "50000|The journal is out of balance by 3.");
    clerk.call("discard_record", json!({})).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
}

#[tokio::test]
async fn a_journals_stated_total_is_held_against_its_debits() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft().dry()).await;
    let mut call = lines(&[30, -30, 9]);
    call["stated_total"] = 40.into();
    assert!(pick(&clerk.call(JOURNAL, call).await, &["note"]).contains("stated 40"));
    clerk.call("discard_record", json!({})).await;
    assert_verdict(clerk.commit().await, "Review", "debits add up to 30, but its source says 40");
    let refund = json!({ "Account No.": "6100", "Amount": -20, "Bal. Account No.": "1000" });
    clerk.call(JOURNAL, json!({ "fields": refund })).await;
    clerk.call("update_fields", json!({ "stated_total": 50 })).await;
    assert_verdict(clerk.commit().await, "Review", "debits add up to 50, but the agent first read 40");
    clerk.call("update_fields", json!({ "fields": { "Amount": -10 }, "stated_total": 40 })).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
}

#[tokio::test]
async fn a_party_brings_its_terms_and_currency() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let fields = json!({ "Account Type": "Customer", "Account No.": "C2", "Amount": 10, "Bal. Account No.": "6100" });
    let shown = ["Description", "Currency Code", "Amount (LCY)", "Balance (LCY)", "Due Date"];
    assert_eq!(pick(&clerk.call(JOURNAL, json!({ "fields": fields })).await, &shown), "Trey|USD|8|0|2026-01-15");
    let line = clerk.set(json!({ "Document Type": "Invoice", "Posting Date": "2026-06-10" })).await;
    assert_eq!(pick(&line, &shown), "Trey|USD|5|0|2026-06-30");
    clerk.cannot_set(json!({ "Amount (LCY)": -6 }), "same sign").await;
    clerk.set(json!({ "Amount (LCY)": 6 })).await;
    assert_eq!(clerk.set(json!({ "Comment": "At the bank's rate" })).await["Amount (LCY)"], 6);
    assert_eq!(pick(&clerk.set(json!({ "Account No.": "C1" })).await, &shown), "Adatum||10|0|2026-06-24");
    clerk.set(json!({ "Currency Code": "CHF" })).await;
    assert_verdict(clerk.commit().await, "Review", "CHF, which has no exchange rate");
    assert_eq!(pick(&clerk.set(json!({ "Account Type": "Vendor" })).await, &["Account No.", "Description"]), "|");
}

#[tokio::test]
async fn accounts_that_cannot_be_posted_to_are_refused_and_checked_again_at_the_commit() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.call(JOURNAL, json!({})).await;
    let refusals = [
        (json!({ "Account No.": "6900" }), "is blocked"),
        (json!({ "Bal. Account No.": "6000" }), "use a Posting account"),
        (json!({ "Account No.": "1200" }), "Direct Posting"),
        (json!({ "Account No.": "V1" }), "whose Account Type is G/L Account"),
        (json!({ "Account Type": "Employee" }), "use G/L Account, Customer"),
        (json!({ "Account Type": "Customer", "Account No.": "NOINVOICE" }), "is blocked (Invoice)"),
        (json!({ "Account Type": "Vendor", "Account No.": "NOPAY", "Document Type": "Payment" }), "(Payment)"),
        (json!({ "Account Type": "Bank Account", "Account No.": "DOLLARS", "Currency Code": "JPY" }), "own currency"),
        (json!({ "Debit Amount": 5, "Credit Amount": 5 }), "only one of them"),
        (json!({ "Posting Date": "" }), "cannot be blank"),
    ];
    for (fields, advice) in refusals {
        clerk.cannot_set(fields, advice).await;
    }
    clerk.set(json!({ "Account Type": "Customer", "Account No.": "NOINVOICE", "Document Type": "Payment" })).await;
    clerk.cannot_set(json!({ "Bal. Account Type": "Vendor", "Bal. Account No.": "V1" }), "use two lines").await;
    clerk.set(json!({ "Amount": -5, "Bal. Account Type": "Bank Account", "Bal. Account No.": "MAIN" })).await;
    company.other_process().await.import("Bank Account\nNo.,Blocked\nMAIN,true").await;
    assert_verdict(clerk.commit().await, "Stale", "MAIN is blocked");
}

#[tokio::test]
async fn many_workloads_in_two_processes_add_to_one_configured_batch_at_once() {
    let settings = BookSettings { journal_batch: "agents".into(), ..Default::default() };
    let company = Company::empty(settings).await;
    let imported = "Gen. Journal Line\nJournal Template Name,Journal Batch Name,Line No.\nGENERAL,AGENTS,20000";
    company.import(&format!("G/L Account\nNo.\n6100\n\n{imported}")).await;
    let other = company.other_process().await;
    let workload = async |n: usize| {
        let mut clerk = Clerk::new([&company, &other][n % 2].draft()).await;
        clerk.call(JOURNAL, lines(&[5, -5])).await;
        assert_eq!(clerk.commit().await, Verdict::Committed);
    };
    join_all((0..20).map(workload)).await;
    let stored = company.stored("Gen. Journal Line").await;
    let documents: std::collections::BTreeSet<_> = stored[1..].iter().map(|line| line.text("Document No.")).collect();
    assert_eq!((stored.len(), documents.len()), (41, 20));
    assert_eq!(show(&stored[1], &["Journal Batch Name", "Line No."]), "AGENTS|30000");
}

#[tokio::test]
async fn a_stored_journal_can_be_mended_but_not_unbalanced() {
    let company = Company::sample().await;
    let imported = "Gen. Journal Line
        Journal Template Name,Journal Batch Name,Line No.,Document No.,Posting Date,Account No.,Amount,Amount (LCY)
        GENERAL,DEFAULT,1,D,2026-01-01,6100,10,10
        GENERAL,DEFAULT,2,D,2026-01-01,1000,-9,-9";
    company.import(imported).await;
    let mut clerk = Clerk::new(company.agent(None, &[])).await;
    clerk.find("Gen. Journal Line", &["GENERAL", "DEFAULT", "2"]).await;
    clerk.set(json!({ "Amount": -12 })).await;
    assert_verdict(clerk.commit().await, "Incomplete", "out of balance by -2");
    clerk.set(json!({ "Amount": -10 })).await;
    assert_verdict(clerk.commit().await, "Review", "does not name its table");
}

#[tokio::test]
async fn a_stock_count_becomes_item_journal_lines_of_one_document() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(None, &[])).await;
    let shown = ["Document No.", "Entry Type", "Description", "Quantity (Base)", "Unit Amount", "Unit Cost", "Amount"];
    assert_eq!(clerk.call(ITEM_JOURNAL, json!({})).await["Journal Template Name"], "ITEM");
    assert_verdict(clerk.commit().await, "Incomplete", "has no Item No.");
    let line = clerk.set(json!({ "Item No.": "CHAIR", "Quantity": 2 })).await;
    assert_eq!(pick(&line, &shown), "IJ-000001|Purchase|Office chair|2|60|55|120");
    let line = clerk.set(json!({ "Entry Type": "Positive Adjmt", "Unit of Measure Code": "PALLET" })).await;
    assert_eq!(pick(&line, &shown), "IJ-000001|Positive Adjmt.|Office chair|24|660|660|1320");

    let more = json!([{ "Item No.": "PIN", "Quantity": 3, "Amount": 1 }, { "Entry Type": "Sale", "Item No.": "BOOK", "Quantity": 1 }]);
    let made = clerk.call(ITEM_JOURNAL, json!({ "lines": more })).await;
    let expected =
        ["IJ-000001|Positive Adjmt.|Drawing pin|3|0.33333|0.33333|1", "IJ-000001|Sale|Handbook|1|19.99|8|19.99"];
    assert_eq!(pick_each(&made["lines"], &shown), expected);
    clerk.cannot_set(json!({ "Item No.": "RECALLED" }), "sales blocked").await;
    clerk.cannot_set(json!({ "Item No.": "OLD" }), "is blocked").await;
    clerk.cannot_set(json!({ "Entry Type": "Transfer" }), "use Purchase or Sale").await;
    clerk.cannot_set(json!({ "Unit of Measure Code": "BOX" }), r#"use "PCS""#).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
    assert_eq!(company.stored("Item Journal Line").await.len(), 3);
}
