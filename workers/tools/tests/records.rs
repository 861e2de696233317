use clerkd_books::Verdict;
use clerkd_tools::Catalogue;
use serde_json::json;

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::{Company, assert_refused, show};

#[tokio::test]
async fn a_record_is_created_by_its_key_and_then_filled_in() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.agent(None, &["Item", "Item Unit of Measure"])).await;
    let create = |table: &str, key: &str| json!({ "table": table, "key_value_1": key });
    clerk.refused("create_data", create("Customer", "NEW"), "`writes`").await;
    clerk.refused("create_data", create("Sales Header", "Order"), "document and journal tools").await;
    clerk.refused("create_data", create("Item", "chair"), "already exists").await;
    clerk.refused("create_data", create("Itme", "X"), r#"the nearest is "Item""#).await;
    assert_eq!(clerk.call("create_data", create("item", "desk")).await["No."], "DESK");

    clerk.cannot_set(json!({ "Unit Price": 5, "Descripton": "x" }), r#"the nearest is "Description""#).await;
    clerk.cannot_set(json!({ "Unit Price": "1,234" }), "could be").await;
    clerk.cannot_set(json!({ "Type": "Thing" }), r#""Inventory", "Service""#).await;
    clerk.cannot_set(json!({ "Description": "x".repeat(101) }), "the field holds 100").await;
    clerk.cannot_set(json!({ "No.": "TABLE" }), "part of the key").await;
    clerk.cannot_set(json!({ "Inventory": 5 }), "calculated").await;
    clerk.cannot_set(json!({ "Description": ["x"] }), "expected a text").await;
    clerk.refused("update_fields", json!({}), "missing field `fields`").await;
    clerk.set(json!({ "Description": "Desk", "Unit Price": 249.5, "Blocked": false })).await;

    clerk
        .call("create_data", json!({ "table": "Item Unit of Measure", "key_value_1": "DESK", "key_value_2": "SET" }))
        .await;
    clerk.cannot_set(json!({ "Qty. per Unit of Measure": 0 }), "above 0").await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
    assert_eq!(show(&company.stored("Item").await[2], &["No.", "Description", "Unit Price"]), "DESK|Desk|249.5");
}

#[tokio::test]
async fn a_record_is_found_by_its_key_and_a_miss_keeps_the_current_one() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("A").await;
    assert_eq!(clerk.find("Customer", &["c1"]).await["Name"], "Adatum");
    assert_eq!(clerk.find("Sales Line", &["order", "SO-000001", "10000"]).await["No."], "CHAIR");
    assert_eq!(clerk.find("Sales Header", &["Order", "SO-000001"]).await["Amount"], 100);
    let find = |key: &str| json!({ "table": "Sales Header", "key_value1": key });
    clerk.refused("find_data_set_as_current_context", find("SO-000001"), "is Document Type, No.").await;
    clerk.refused("find_data_set_as_current_context", find("Order"), "does not exist").await;
    assert_eq!(clerk.set(json!({ "Your Reference": "Ann" })).await["No."], "SO-000001");
}

#[tokio::test]
async fn discarding_takes_back_a_line_or_the_current_record() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("A").await;
    clerk.call("add_document_line", json!({ "fields": { "No.": "BOOK", "Quantity": 1 } })).await;
    clerk.call("discard_record", json!({ "line_number": 10000 })).await;
    assert_eq!(pick(&clerk.set(json!({})).await, &["Amount"]), "19.99");
    clerk.call("discard_record", json!({})).await;
    clerk.refused("discard_record", json!({}), "no current record").await;
    assert_eq!(clerk.draft.changes().count(), 0);
}

#[tokio::test]
async fn tables_and_fields_are_described() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let mut tables = async |search: &str| {
        pick_each(&clerk.call("find_table", json!({ "search": search })).await["tables"], &["No.", "Name", "Caption"])
    };
    assert_eq!(tables("customer ledger").await, ["21|Cust. Ledger Entry|Customer Ledger Entry"]);
    assert_eq!(tables("custmer").await[0], "18|Customer|Customer");
    assert_eq!(tables("").await.len(), company.books.catalog.tables().len());

    let mut fields = async |search: &str| {
        let answer = clerk.call("get_fields_in_table", json!({ "table": "18", "search": search })).await;
        pick_each(&answer["fields"], &["No.", "Name", "Type", "Class", "Length", "Options", "Relation"])
    };
    assert_eq!(fields("terms").await, ["27|Payment Terms Code|Code|Normal|10||Payment Terms"]);
    assert_eq!(fields("due").await, ["66|Balance Due|Decimal|FlowField|||"]);
    assert_eq!(fields("blocked").await[0], r#"39|Blocked|Option|Normal||["","Ship","Invoice","All"]|"#);
    clerk.refused("get_fields_in_table", json!({ "table": "Custmer" }), r#"the nearest is "Customer""#).await;
}

#[tokio::test]
async fn skills_are_listed_by_code_and_fetched_whole() {
    let (company, project) = (Company::sample().await, tempfile::tempdir().unwrap());
    let mut clerk = Clerk::in_folder(company.draft(), project.path()).await.unwrap();
    assert_eq!(clerk.services.skill_list(), "");
    clerk.refused("get_skill", json!({ "skill_code": "X" }), "no skills").await;

    std::fs::create_dir(project.path().join("skills")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(project.path().join("skills").join(name), text).unwrap();
    write(
        "bank.md",
        "\u{feff}---\r\ncode: bank-recon\r\ndescription: \"Banks: monthly\"\r\n---\r\nMatch.\n---\nReport.",
    );
    write("returns.md", "# Taking goods back\n\nMake a credit memo.\n");
    write("notes.txt", "Not a skill");
    let mut clerk = Clerk::in_folder(company.draft(), project.path()).await.unwrap();
    assert!(clerk.services.skill_list().ends_with(":\n- BANK-RECON: Banks: monthly\n- RETURNS: Taking goods back"));
    let skill = clerk.call("get_skill", json!({ "skill_code": "Bank-Recon" })).await;
    assert_eq!(skill["instructions"], "Match.\n---\nReport.");
    clerk.refused("get_skill", json!({ "skill_code": "../notes" }), "the nearest is").await;

    write("twin.md", "---\ncode: RETURNS\n---\nAgain.");
    assert_refused(Clerk::in_folder(company.draft(), project.path()).await.map(drop), "has the code RETURNS too");
}

#[tokio::test]
async fn arguments_that_are_no_object_or_no_json_are_refused_with_the_place() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.refused("create_journal_line", "[]", "one JSON object").await;
    clerk.refused("create_journal_line", r#"{"fields": {"#, "not valid JSON").await;
    clerk.refused("create_journal_line", json!({ "lines": [{}, "x"] }), "lines[1]").await;
    clerk.refused("create_jornal_line", json!({}), r#"the nearest is "create_journal_line""#).await;
}

#[test]
fn an_agent_that_can_create_records_can_also_discard_them() {
    let offered = |name: &str| {
        let tools = Catalogue::default().select(&[name.to_owned()]).unwrap();
        tools.iter().map(|tool| tool.name().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(offered("create_item_journal_line"), ["create_item_journal_line", "discard_record"]);
    assert_eq!(offered("update_cell"), ["update_cell"]);
}
