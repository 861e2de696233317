//! What recipients get, and what happens when the mail server will not have it.

use mail_parser::MimeHeaders;
use serde_json::json;

use crate::world::{SALES, World, call, calls, order, says};

#[tokio::test]
async fn the_mail_lists_what_was_committed_whatever_the_model_says() {
    let world = World::new(SALES).await;
    world.model.script([calls([order("PO-1", 3)]), says("I made SO-999 <script>alert(1)</script>")]);
    world.run("w", &["--notify", "a@example.com; Sales <b@example.com>, A@example.com"]).await.exits(0);

    let [mail] = &world.smtp.mails()[..] else { panic!("one mail, to all") };
    assert_eq!(mail.to, ["a@example.com", "b@example.com"]);
    assert!(mail.text().contains(
        "Created Sales Header Order SO-000001 (Harbour Café, PO-1): 13.50\n    3 × Green tea (TEA) at 4.50 = 13.50"
    ));
    let html = mail.message.body_html(0).unwrap();
    assert!(html.contains("SO-000001") && html.contains("alert(1)") && !html.contains("<script>"));
    assert_eq!(mail.message.header_raw("Auto-Submitted").unwrap().trim(), "auto-generated");
}

#[tokio::test]
async fn an_agents_own_mail_and_files_go_out_only_with_the_commit() {
    let world = World::new(SALES).await;
    let work = calls([
        order("PO-1", 1),
        ("send_email_notification", json!({ "subject": "Hello", "body": "All is well." })),
        ("create_new_sheet", json!({})),
        ("update_cell", json!({ "cell": "A1", "value": "1" })),
        ("save_sheet", json!({ "name": "list.xlsx" })),
    ]);
    world.model.script([work.clone(), call("fail_workload", json!({ "reason": "Out of stock." }))]);
    world.run("fails", &["--notify", "a@example.com"]).await.exits(1);
    let [failure] = &world.smtp.mails()[..] else { panic!("only the notice of failure") };
    assert!(failure.text().contains("Out of stock.") && !failure.text().contains("SO-0"));
    assert!(world.cli(&["files", "get", "fails", "list.xlsx"]).await.exits(0).stdout.starts_with("PK"));

    world.model.script([work, says("Done.")]);
    world.run("succeeds", &["--notify", "a@example.com"]).await.exits(0);
    let mails = world.smtp.until_mails(3).await;
    assert!(mails.iter().any(|mail| mail.subject() == "Hello"));
    assert!(
        mails[1..]
            .iter()
            .any(|mail| mail.message.attachments().any(|file| file.attachment_name() == Some("list.xlsx")))
    );
}

#[tokio::test]
async fn without_a_server_mail_goes_to_files_and_the_output_says_where() {
    let world = World::empty(&format!("{SALES}[mail]")).await;
    world
        .cli(&["run", "--agent", "SALES", "--text", "Hi.", "--notify", "a@example.com"])
        .await
        .exits(0)
        .says("clerkd-data/mail/");
    let file = std::fs::read_dir(world.path("clerkd-data/mail")).unwrap().next().unwrap().unwrap().path();
    assert!(std::fs::read_to_string(file).unwrap().contains("To: a@example.com"));
}

#[tokio::test]
async fn mail_waits_for_a_server_that_is_busy() {
    let world = World::empty(SALES).await;
    world.smtp.set_busy(true);
    world.run("w", &["--notify", "a@example.com"]).await.exits(0).says("come back later");
    world.cli(&["outbox", "list"]).await.says("pending");
    let _daemon = world.serve().await;
    world.smtp.set_busy(false);
    assert_eq!(world.smtp.until_mails(1).await[0].subject(), "Completed: w");
}

#[tokio::test]
async fn one_bad_address_keeps_the_mail_from_nobody_else_and_is_reported() {
    let world = World::empty(SALES).await;
    world.run("w", &["--notify", "nobody@example.com;a@example.com"]).await.exits(0);
    assert_eq!(world.smtp.mails()[0].to, ["a@example.com"]);
    world.cli(&["outbox", "list"]).await.says("nobody@example.com").says("no such user");
    world.cli(&["check"]).await.exits(1).says("undelivered");
}

#[tokio::test]
async fn a_models_endless_words_are_abridged_in_the_mail_and_kept_with_the_workload() {
    let world = World::new(SALES).await;
    let words = "word ".repeat(200_000) + "end";
    world.model.script([says(&words)]);
    assert_eq!(world.run("w", &["--notify", "a@example.com"]).await.exits(0).json()["summary"], words);
    let text = world.smtp.mails()[0].text();
    assert!(text.len() < 25_000 && text.contains("has the rest"), "{} bytes", text.len());
}
