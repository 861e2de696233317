use clerkd_books::Verdict;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::clerk::{Clerk, pick};
use crate::company::{Company, assert_verdict, show};

const TOOL: &str = "get_dimension_set_id";
const FIELDS: &[&str] = &["Dimension Set ID", "Shortcut Dimension 1 Code", "Shortcut Dimension 2 Code"];
const ENTRIES: &str = "Dimension Set Entry\nDimension Set ID,Dimension Code,Dimension Value Code";

fn merging(base: i64, dimensions: Value) -> Value {
    json!({ "dimensionsetid": base, "dimensions": dimensions })
}

async fn set(clerk: &mut Clerk, base: i64, dimensions: Value) -> String {
    pick(&clerk.call(TOOL, merging(base, dimensions)).await, FIELDS)
}

#[tokio::test]
async fn equal_contents_have_one_id_in_any_order_even_if_imported_or_in_a_dry_run() {
    let company = Company::sample().await;
    company.import(&format!("{ENTRIES}\n7,DEPT,SALES\n7,AREA,NORTH")).await;
    for draft in [company.draft().dry(), company.draft()] {
        let mut clerk = Clerk::new(draft).await;
        assert_eq!(set(&mut clerk, 0, json!({ "area": "north", "DEPT": "SALES" })).await, "7|SALES|");
        assert_eq!(set(&mut clerk, 0, json!({ "DEPT": "SALES" })).await, "8|SALES|");
        assert_eq!(set(&mut clerk, 7, json!({ "PROJECT": "P1", "DEPT": "ADMIN" })).await, "9|ADMIN|P1");
        clerk.refused(TOOL, merging(0, json!({ "DEPT": "SOLD" })), "is blocked").await;
        assert_eq!(set(&mut clerk, 7, json!({ "AREA": "" })).await, "8|SALES|");
        assert_eq!(set(&mut clerk, 8, json!({ "DEPT": null })).await, "0||");

        clerk.refused(TOOL, merging(0, json!({ "DEPT": "ALL" })), "use a Standard value").await;
        clerk.refused(TOOL, merging(0, json!({ "RETIRED": "X" })), "is blocked").await;
        clerk.refused(TOOL, merging(0, json!({ "DEPT": "NONE" })), "does not exist").await;
        clerk.refused(TOOL, merging(0, json!({ "DEPT": "ADMIN", "dept": "SALES" })), "given twice").await;
        clerk.refused(TOOL, merging(99, json!({})), "no dimension set 99").await;
        assert_eq!(clerk.commit().await, Verdict::Committed);
    }
    assert_eq!(company.stored("Dimension Set Entry").await.len(), 6);
}

#[tokio::test]
async fn drafts_in_two_processes_agree_on_ids_and_all_commit() {
    let company = Company::sample().await;
    let other = company.other_process().await;
    let prepare = async |n: usize| {
        let mut clerk = Clerk::new([&company, &other][n % 2].draft()).await;
        let id = set(&mut clerk, 0, json!({ "DEPT": "SALES", "AREA": (["NORTH", "SOUTH"][n / 8]) })).await;
        (clerk, id)
    };
    let (mut clerks, mut ids): (Vec<_>, Vec<_>) = join_all((0..16).map(prepare)).await.into_iter().unzip();
    ids.dedup();
    assert_eq!(ids.len(), 2, "{ids:?}");
    assert!(join_all(clerks.iter_mut().map(Clerk::commit)).await.iter().all(|it| *it == Verdict::Committed));
    assert_eq!(company.stored("Dimension Set Entry").await.len(), 4);
}

#[tokio::test]
async fn an_id_that_an_import_takes_meanwhile_is_given_up() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    assert_eq!(set(&mut clerk, 0, json!({ "DEPT": "SALES" })).await, "1|SALES|");
    company.import(&format!("{ENTRIES}\n1,AREA,NORTH")).await;
    assert_verdict(clerk.commit().await, "Stale", "another set");
    assert_eq!(set(&mut Clerk::new(company.draft()).await, 0, json!({ "DEPT": "SALES" })).await, "2|SALES|");
}

#[tokio::test]
async fn the_set_and_its_shortcuts_keep_in_step_on_every_kind_of_record() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    set(&mut clerk, 0, json!({ "DEPT": "SALES", "AREA": "NORTH" })).await;
    let tools = [
        ("create_purchase_document", json!({ "type": "order" })),
        ("add_document_line", json!({})),
        ("create_journal_line", json!({})),
        ("create_item_journal_line", json!({})),
    ];
    for (tool, arguments) in tools {
        clerk.call(tool, arguments).await;
        if tool == "add_document_line" {
            clerk.find("Purchase Line", &["Order", "PO-000001", "10000"]).await;
        }
        assert_eq!(pick(&clerk.set(json!({ "Dimension Set ID": 1 })).await, FIELDS), "1|SALES|");
        assert_eq!(pick(&clerk.set(json!({ "Shortcut Dimension 2 Code": "p1" })).await, FIELDS), "2|SALES|P1");
        let both = json!({ "Shortcut Dimension 1 Code": "", "Dimension Set ID": 1 });
        assert_eq!(pick(&clerk.set(both).await, FIELDS), "3||");
        clerk.cannot_set(json!({ "Dimension Set ID": 99 }), "get_dimension_set_id").await;
        clerk.cannot_set(json!({ "Shortcut Dimension 1 Code": "P1" }), "DEPT P1 does not exist").await;
    }
}

#[tokio::test]
async fn lines_follow_their_headers_dimensions_but_keep_their_own() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("A").await;
    clerk.set(json!({ "Shortcut Dimension 1 Code": "SALES" })).await;
    let line = json!({ "fields": { "No.": "PIN", "Quantity": 1 } });
    assert_eq!(pick(&clerk.call("add_document_line", line).await, FIELDS), "1|SALES|");
    clerk.set_line(20000, json!({ "Shortcut Dimension 1 Code": "ADMIN" })).await;
    let header = json!({ "Shortcut Dimension 1 Code": "", "Shortcut Dimension 2 Code": "P1", "Currency Code": "USD" });
    clerk.set(header).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
    let lines = company.stored("Sales Line").await;
    assert_eq!([0, 1].map(|n| show(&lines[n], FIELDS)), ["3||P1", "4|ADMIN|P1"]);

    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("B").await;
    clerk.set(json!({ "Dimension Set ID": 3 })).await;
    company.other_process().await.import("Dimension Value\nDimension Code,Code,Blocked\nPROJECT,P1,true").await;
    assert_verdict(clerk.commit().await, "Stale", "P1 is blocked");
}
