use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use clerkd_books::Verdict;
use clerkd_tools::{Effect, FileRef, Message};
use serde_json::{Value, json};

use crate::clerk::{Clerk, pick};
use crate::company::{Company, assert_verdict, show};

const UPLOAD: &str = "upload_document_to_current_datacontext";
const MAIL: &str = "send_email_notification";

fn file(name: &str) -> Value {
    json!({ "file_name": name })
}

#[tokio::test]
async fn a_file_is_attached_once_by_its_hash_and_ids_never_collide() {
    let company = Company::sample().await;
    let mut clerks = [Clerk::new(company.draft()).await, Clerk::new(company.other_process().await.draft()).await];
    for (clerk, reference) in clerks.iter_mut().zip(["A", "B"]) {
        clerk.refused(UPLOAD, file("photo.jpg"), "no current record").await;
        clerk.order(reference).await;
        clerk.refused(UPLOAD, file("invoice.pdf"), r#"the nearest is "Invoice 7.PDF""#).await;
        let attached = clerk.call(UPLOAD, file("invoice 7.pdf")).await;
        assert_eq!(clerk.call(UPLOAD, file("Invoice 7.PDF")).await, attached);
        assert_eq!(attached["Document Reference ID"], FileRef::new(String::new(), "Invoice 7.PDF".into()).hash);
    }
    for clerk in &mut clerks {
        assert_eq!(clerk.commit().await, Verdict::Committed);
    }
    let fields = ["ID", "Table ID", "Document Type", "No.", "File Name", "File Extension", "File Type"];
    let stored: Vec<_> = company.stored("Document Attachment").await.iter().map(|it| show(it, &fields)).collect();
    assert_eq!(stored, ["1|36|Order|SO-000001|Invoice 7|pdf|PDF", "2|36|Order|SO-000002|Invoice 7|pdf|PDF"]);
}

#[tokio::test]
async fn attaching_to_an_existing_record_counts_as_changing_it() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.order("A").await;
    clerk.commit().await;

    let mut clerk = Clerk::new(company.agent(None, &["Vendor"])).await;
    clerk.find("Customer", &["C1"]).await;
    clerk.refused(UPLOAD, file("photo.jpg"), "`writes`").await;
    clerk.find("Sales Line", &["Order", "SO-000001", "10000"]).await;
    assert_eq!(pick(&clerk.call(UPLOAD, file("photo.jpg")).await, &["Table ID", "Line No."]), "37|10000");
    assert_verdict(clerk.commit().await, "Review", "Sales Header Order SO-000001 is changed");
    clerk.find("Sales Header", &["Order", "SO-000001"]).await;
    clerk.call("discard_record", json!({})).await;

    clerk.find("Vendor", &["V1"]).await;
    clerk.call(UPLOAD, file("photo.jpg")).await;
    assert_eq!(clerk.commit().await, Verdict::Committed);
    let stored: Vec<_> = company.stored("Document Attachment").await.iter().map(|it| show(it, &["No."])).collect();
    assert_eq!(stored, ["V1"]);
}

#[tokio::test]
async fn a_discarded_record_takes_its_attachments_along() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    for (tool, arguments) in [("create_sales_document", json!({ "type": "order" })), ("create_journal_line", json!({}))]
    {
        clerk.call(tool, arguments).await;
        clerk.call(UPLOAD, file("photo.jpg")).await;
        clerk.call("discard_record", json!({})).await;
        assert_eq!(clerk.draft.changes().count(), 0);
    }
}

/// The saved file's name, and its cells row by row.
async fn save(clerk: &mut Clerk, name: &str) -> (String, Vec<Data>) {
    clerk.call("save_sheet", json!({ "name": name })).await;
    let Some(Effect::File(file)) = clerk.effects.pop() else { panic!("no file") };
    let sheet = Xlsx::new(Cursor::new(file.bytes.unwrap())).unwrap().worksheet_range_at(0).unwrap().unwrap();
    (file.name, sheet.used_cells().map(|(_, _, value)| value.clone()).collect())
}

#[tokio::test]
async fn a_sheet_is_built_from_effects_alone_and_keeps_numbers_text_and_formulas_apart() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.call("update_cell", json!({ "cell": "Z9", "value": "Left over" })).await;
    clerk.call("create_new_sheet", json!({})).await;
    let (program, mut stored) = ("=cmd|'/c calc'!A0", Vec::new());
    for (cell, value) in [("A1", json!(12.5)), ("a2", json!("00123")), ("A3", json!("=A1*2")), ("A4", json!(program))] {
        let answer = clerk.call("update_cell", json!({ "cell": cell, "value": value })).await;
        stored.push(pick(&answer, &["stored_as"]).split(':').next().unwrap().to_owned());
    }
    assert_eq!(stored, ["number", "text", "formula", "text, not a formula"]);
    assert_eq!(json!(clerk.effects[4]), json!({ "cell": ["A3", "=A1*2"] }));
    clerk.refused("update_cell", json!({ "cell": "3B", "value": "x" }), "such as B3").await;
    assert_eq!(save(&mut clerk, "out").await.1, [Data::Float(12.5), "00123".into(), Data::Float(25.0), program.into()]);
}

#[tokio::test]
async fn a_workbook_gets_a_safe_name() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let names = [
        ("Køge 1.5.XLSX", "Køge 1.5.xlsx"),
        ("../..\\.hidden", "hidden.xlsx"),
        ("a\"b\n.exe", "a_b_.exe.xlsx"),
        ("..", "output.xlsx"),
    ];
    for (wish, name) in names {
        assert_eq!(save(&mut clerk, wish).await.0, name);
    }
}

async fn mail(clerk: &mut Clerk, arguments: Value) -> Message {
    clerk.call(MAIL, arguments).await;
    let Some(Effect::Mail(message)) = clerk.effects.pop() else { panic!("no mail") };
    message
}

#[tokio::test]
async fn a_mail_runs_and_fetches_nothing_and_has_a_text_alternative() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let plain = mail(&mut clerk, json!({ "subject": "Done\r\nBcc: x@example.com", "body": "1 < 2" })).await;
    assert_eq!((&*plain.subject, &*plain.text, plain.html), ("Done Bcc: x@example.com", "1 < 2", None));

    let body = r#"<h1 onclick="run()">Q&amp;A</h1><script>run()</script><img src="https://example.com/fetch">
        <form action="https://example.com/fetch"><input name="fetch"></form><style>@import "fetch";</style>
        <table background="https://example.com/fetch"><tr><td style="color:red;background:url(fetch)">Chair</td><td>2</td></tr>
        <tr><td><a href="javascript:run()">Desk</a></td><td><a href="https://example.com/">1</a></td></tr></table>"#;
    let rich = mail(&mut clerk, json!({ "subject": "Done", "body": body, "html": true })).await;
    let html = rich.html.unwrap();
    assert!(!html.contains("run()") && !html.contains("fetch"), "{html}");
    assert!(html.contains("color:red") && html.contains(r#"href="https://example.com/""#), "{html}");
    assert_eq!(rich.text, "Q&A\nChair 2\nDesk 1");
}

#[tokio::test]
async fn mails_are_bounded_and_their_recipients_cannot_be_chosen() {
    let company = Company::sample().await;
    let mut clerk = Clerk::new(company.draft()).await;
    clerk.refused(MAIL, json!({ "subject": "a", "body": "b", "to": "x@example.com" }), "unknown field `to`").await;
    clerk.refused(MAIL, json!({ "subject": " ", "body": "b" }), "1 to 250").await;
    clerk.refused(MAIL, json!({ "subject": "a", "body": "b".repeat(200_000) }), "shorten it").await;
    let left_open: String = (0..200).map(|n| format!("<b id={n}>")).collect();
    for body in ["<div>".repeat(6_000), left_open] {
        clerk.refused(MAIL, json!({ "subject": "a", "body": body, "html": true }), "too intricate").await;
    }
    for _ in 0..20 {
        mail(&mut clerk, json!({ "subject": "a", "body": "b", "html": "false" })).await;
    }
    clerk.refused(MAIL, json!({ "subject": "a", "body": "b" }), "at most 20 mails").await;
}
