use clerkd_books::Verdict;
use serde_json::{Value, json};

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::{Company, assert_verdict};

#[tokio::test]
async fn an_order_is_entered_step_by_step_on_the_current_record() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(None, &[])).await;
    clerk.refused("add_document_line", json!({}), "no current record").await;
    clerk.call("create_sales_document", json!({ "type": "order" })).await;
    assert_eq!(clerk.call("add_document_line", json!({})).await["Line No."], 10000);
    let line = json!({ "line_number": 10000, "fields": { "Type": "Item", "No.": "CHAIR", "Quantity": 50 } });
    clerk.refused("update_document_line", &line, "set that before the lines").await;
    clerk.call("update_field", json!({ "field": "Sell-to Customer No.", "value": "C1" })).await;
    assert_eq!(pick(&clerk.call("update_document_line", line).await, &["Description", "Amount"]), "Office chair|5000");
    clerk.refused("update_document_line", json!({ "line_number": 1, "fields": {} }), "the last lines are 10000").await;

    let header = clerk.set(json!({ "external_document_no": 4711 })).await;
    assert_eq!(pick(&header, &["External Document No.", "Amount", "Amount Including VAT"]), "4711|5000|6250");
    assert_eq!(clerk.commit().await, Verdict::Committed);
}

#[tokio::test]
async fn each_type_of_document_has_its_own_numbers() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let mut made = Vec::new();
    for tool in ["create_sales_document", "create_purchase_document"] {
        for kind in ["quote", "order", "Invoice", "credit memo"] {
            made.push(pick(&clerk.call(tool, json!({ "type": kind })).await, &["No."])[..2].to_owned());
        }
        clerk.refused(tool, json!({ "type": "blanket" }), "quote, order, invoice or creditmemo").await;
        clerk.refused(tool, json!({ "type": "order", "customer": "C1" }), "expected one of `type`, `fields`").await;
    }
    assert_eq!(made, ["SQ", "SO", "SI", "SC", "PQ", "PO", "PI", "PC"]);
}

fn invoice(second_item: &str, stated_total: &str) -> Value {
    json!({
        "type": "invoice",
        "fields": { "Buy-from Vendor No.": "V1", "Vendor Invoice No.": "7" },
        "lines": [{ "No.": "CHAIR", "Quantity": 2 }, { "No.": second_item, "Quantity": 1, "Direct Unit Cost": 1.005 }],
        "stated_total": stated_total,
    })
}

#[tokio::test]
async fn a_whole_document_is_one_call_that_happens_entirely_or_not_at_all() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.refused("create_purchase_document", invoice("OLD", ""), "nothing was created; line 2").await;
    clerk.refused("create_purchase_document", invoice("BOOK", "1,234"), "stated_total could be").await;
    let made = clerk.call("create_purchase_document", invoice("BOOK", "121.01")).await;
    assert_eq!(pick(&made, &["Amount", "note"]), "121.01|");
    assert_eq!(pick_each(&made["lines"], &["Line No.", "Amount", "Document No."]), ["10000|120|", "20000|1.01|"]);
    assert_eq!(clerk.commit().await, Verdict::Committed);
    assert_eq!(company.stored("Purchase Header").await.len(), 1);
}

#[tokio::test]
async fn a_total_that_is_off_waits_for_review_until_a_line_is_corrected_and_also_if_it_is_changed_to_fit() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft().dry()).await;
    let made = clerk.call("create_purchase_document", invoice("BOOK", "181.01")).await;
    assert!(pick(&made, &["note"]).contains("stated 181.01"));
    assert_verdict(clerk.commit().await, "Review", "add up to 121.01");
    clerk.set_line(10000, json!({ "Quantity": 3 })).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);

    clerk.set_line(10000, json!({ "Quantity": 4 })).await;
    assert_eq!(clerk.call("update_fields", json!({ "stated_total": 241.01 })).await.get("note"), None);
    assert_verdict(clerk.commit().await, "Review", "241.01 without VAT, but the agent first read 181.01");
    clerk.find("Item", &["PIN"]).await;
    clerk.refused("update_fields", json!({ "stated_total": 1 }), "only for a document").await;
}

#[tokio::test]
async fn the_order_of_keys_never_matters() {
    let company = Company::sample().await;
    let header = json!({
        "Sell-to Customer No.": "SHOP", "Currency Code": "JPY", "Payment Terms Code": "14D", "Ship-to City": "Kobe",
        "Posting Date": "2026-03-01", "Document Date": "2026-02-01", "Shortcut Dimension 1 Code": "ADMIN",
    });
    let line = json!({
        "Type": "Item", "No.": "CHAIR", "Unit of Measure Code": "PALLET", "Quantity": 1.5, "Unit Price": 7,
        "Description": "Red", "Line Discount %": 10, "VAT %": 8, "Shortcut Dimension 2 Code": "P1",
    });
    let journal_line = json!({
        "Account Type": "Customer", "Account No.": "C2", "Document Type": "Invoice", "Description": "Fee",
        "Bal. Account Type": "Bank Account", "Bal. Account No.": "DOLLARS", "Credit Amount": 9, "Amount (LCY)": -7,
    });
    let item_line = json!({
        "Entry Type": "Sale", "Item No.": "CHAIR", "Unit of Measure Code": "PALLET", "Quantity": 2, "Amount": 9,
    });
    let mut random = fastrand::Rng::with_seed(3);
    let mut shuffled = |fields: &Value| {
        let mut fields: Vec<_> = fields.as_object().unwrap().clone().into_iter().collect();
        random.shuffle(&mut fields);
        Value::from_iter(fields)
    };
    let mut results = Vec::new();
    for _ in 0..8 {
        let mut clerk = Clerk::new(company.draft().dry()).await;
        let order = json!({ "type": "order", "fields": shuffled(&header), "lines": [shuffled(&line)] });
        results.push([
            clerk.call("create_sales_document", order).await,
            clerk.call("create_journal_line", json!({ "fields": shuffled(&journal_line) })).await,
            clerk.call("create_item_journal_line", json!({ "fields": shuffled(&item_line) })).await,
        ]);
        clerk.refused("update_fields", r#"{"fields": {"Quantity": 1, "Quantity": 2}}"#, "only one of them").await;
    }
    results.dedup();
    assert_eq!(results.len(), 1);
    assert_eq!(pick(&results[0][0]["lines"][0], &["Description", "Unit Price", "Amount Including VAT"]), "Red|7|11");
}
