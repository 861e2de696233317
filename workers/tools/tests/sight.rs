use clerkd_books::Verdict;
use serde_json::json;

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::Company;

#[tokio::test]
async fn a_table_outside_reads_looks_like_one_that_does_not_exist() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(Some(&["Item"]), &[])).await;
    for tool in ["find_data_set_as_current_context", "create_data"] {
        clerk.refused(tool, json!({ "table": "Customer", "key_value1": "C1" }), r#"the nearest is "Item""#).await;
    }
    clerk.refused("get_fields_in_table", json!({ "table": "Customer" }), "no readable table").await;
    assert!(!clerk.call("get_fields_in_table", json!({ "table": "Item" })).await.to_string().contains("Relation"));
    assert_eq!(pick_each(&clerk.call("find_table", json!({ "search": "" })).await["tables"], &["Name"]), ["Item"]);
    assert_eq!(clerk.call("find_table", json!({ "search": "Customer" })).await["tables"], json!([]));
}

#[tokio::test]
async fn validation_shows_nothing_of_cards_outside_reads() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(Some(&[]), &[])).await;
    let payment = json!({ "Account Type": "Customer", "Account No.": "C1", "Amount": 5, "Bal. Account No.": "1000" });
    let results = [
        clerk.order("A").await,
        clerk.set_line(10000, json!({ "Quantity": 2 })).await,
        clerk.call("add_document_line", json!({ "fields": { "No.": "CHAIR", "Quantity": 3 } })).await,
        clerk.set(json!({ "Your Reference": "Ann" })).await,
        clerk
            .try_call("update_fields", json!({ "fields": { "Payment Terms Code": "X" } }))
            .await
            .unwrap_err()
            .to_string()
            .into(),
        clerk.call("create_journal_line", json!({ "lines": [payment] })).await,
        clerk.call("create_item_journal_line", json!({ "fields": { "Item No.": "CHAIR", "Quantity": 1 } })).await,
    ];
    assert_eq!(pick(&results[0], &["No.", "Sell-to Customer No.", "External Document No."]), "SO-000001|C1|A");
    let everything = json!(results).to_string();
    for secret in ["Adatum", "Køge", "14D", "Office chair", "Price", "Cost", "VAT", "null"] {
        assert!(!everything.contains(secret), "{secret} shows in {everything}");
    }
    assert_eq!(clerk.commit().await, Verdict::Committed);

    let mut clerk = Clerk::new(company.agent(Some(&["Customer", "Item"]), &[])).await;
    let order = clerk.order("B").await;
    assert_eq!(
        pick(&order, &["Ship-to City", "Amount"]) + &pick(&order["lines"][0], &["Description"]),
        "Køge|100Office chair"
    );
}

#[tokio::test]
async fn stored_lines_cannot_be_reached_through_a_header_or_a_batch() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("A").await;
    clerk.call("create_item_journal_line", json!({ "fields": { "Item No.": "CHAIR", "Quantity": 1 } })).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);

    let mut clerk = Clerk::new(company.agent(Some(&["Sales Header", "Item"]), &[])).await;
    let first_line = json!({ "line_number": 10000, "fields": {} });
    let header = clerk.find("Sales Header", &["Order", "SO-000001"]).await;
    assert_eq!(pick(&header, &["Ship-to City", "Amount"]), "Køge|");
    clerk.refused("update_document_line", &first_line, "that this agent may see").await;
    clerk.call("create_item_journal_line", json!({})).await;
    clerk.refused("update_document_line", &first_line, "the last lines are 20000").await;
}
