//! Mail becomes workloads, once, on a real IMAP server.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use tokio::net::TcpListener;

use crate::documents::{mail, part};
use crate::world::{Daemon, Dovecot, Ran, Relay, SALES, TokenServer, World, until};

fn settings(url: &str, more: &str) -> String {
    let workload = "{ agent = 'SALES', text = 'Enter it.', email_recipients = 'clerk@example.com' }";
    let mailbox = format!("url = '{url}'\nuser = 'orders@example.com'\nevery = '100ms'\nworkload = {workload}");
    format!("lease = '2s'\n{SALES}[mailboxes.orders]\n{mailbox}\n{more}")
}

async fn world(more: &str) -> (World, Dovecot) {
    let dovecot = Dovecot::start().await;
    (World::empty(&settings(&dovecot.url(), &format!("{}\n{more}", Dovecot::password()))).await, dovecot)
}

async fn watching(world: &World) -> Daemon {
    let daemon = world.serve().await;
    daemon.until_logged("taking the mail that has arrived since").await;
    daemon
}

fn message(subject: &str, headers: &str) -> String {
    format!("From: ann@example.com\nMessage-ID: <same@example.com>\n{headers}Subject: {subject}\n\nTwo teas.\n")
}

/// Subject and fate of each message, sorted, once `last` is among them.
async fn fates(world: &World, last: &str) -> Vec<String> {
    let list = async || {
        let listed = world.cli(&["mailboxes", "--json"]).await.exits(0).json();
        let line = |it: &Value| format!("{} {}", it["subject"].as_str().unwrap(), it["fate"].as_str().unwrap());
        let mut lines: Vec<_> = listed.as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    };
    until(&format!("{last} is listed"), async || list().await.iter().any(|line| line.starts_with(last))).await;
    list().await
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn a_message_becomes_a_workload_with_its_files_and_its_sender_hears_nothing() {
    let (world, dovecot) = world("").await;
    let _daemon = watching(&world).await;
    let files = [
        part("text/csv", "po.csv", b"Vare;Antal\nR\xF8d te p\xE5 d\xE5se;2"),
        part("application/zip", "a.zip", b"PK\x03\x04\0"),
    ];
    dovecot.deliver([mail("PO-1", &files.concat())]).await;

    let [notice] = &world.smtp.until_mails(1).await[..] else { panic!("one notice") };
    assert_eq!(notice.to, ["clerk@example.com"]);
    assert!(notice.subject().starts_with("Completed: mailbox.orders."));
    let seen = world.model.turns()[0].user();
    assert!(seen.starts_with(
        "Enter it.\n\nFrom: Ann <ann@example.com>\nDate: 2027-01-04T09:00:00+01:00\nSubject: PO-1\n\nPlease ship."
    ));
    assert!(seen.contains("Rød te på dåse;2") && seen.contains("\"a.zip\":\n[You cannot read this file"), "{seen}");
    until("it is marked as read", async || dovecot.subjects("INBOX", "SEEN").await == ["PO-1"]).await;

    dovecot.deliver([notice.message.raw_message()]).await;
    fates(&world, "Completed").await;
    world.cli(&["mailboxes", "--not-taken"]).await.says("clerkd sent it");
    assert_eq!(world.list().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn earlier_mail_is_left_alone_until_since_asks_for_it() {
    let (world, dovecot) = world("").await;
    let mut person = dovecot.session().await;
    let arrives = |day| Some(format!("\"{day} 12:00:00 +0000\""));
    person.append("INBOX", None, arrives("01-Mar-2019").as_deref(), message("2019", "")).await.unwrap();
    person.append("INBOX", None, arrives(" 1-Mar-2020").as_deref(), message("2020", "")).await.unwrap();
    dovecot.deliver([message("today", "")]).await;
    let daemon = watching(&world).await;
    person.append("INBOX", None, arrives("01-Mar-2018").as_deref(), message("moved in", "")).await.unwrap();
    person.append("INBOX", Some(r"(\Seen)"), None, message("read already", "")).await.unwrap();
    assert_eq!(fates(&world, "read").await, ["moved in skipped", "read already taken", "today skipped"]);
    assert_eq!(dovecot.subjects("INBOX", "SEEN").await, ["read already"]);

    daemon.kill().await;
    world.configure(&settings(&dovecot.url(), &format!("{}\nsince = '2020-03-01'", Dovecot::password())));
    let _daemon = watching(&world).await;
    dovecot.deliver([message("z", "")]).await;
    assert_eq!(
        fates(&world, "z").await,
        ["2020 taken", "moved in skipped", "read already taken", "today taken", "z taken"]
    );
    assert_eq!(world.list().await.len(), 4);
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn two_nodes_that_are_killed_midway_take_each_message_once() {
    let (world, dovecot) = world("move_to = 'Færdig'").await;
    let mut nodes = vec![watching(&world).await, world.serve().await];
    let mut subjects = Vec::new();
    for round in 0..4 {
        subjects.extend((0..10).map(|n| format!("PO-{round}{n}")));
        dovecot.deliver(subjects[round * 10..].iter().map(|subject| message(subject, ""))).await;
        until("some are taken", async || world.list().await.len() > round * 10).await;
        nodes.remove(0).kill().await;
        nodes.push(world.serve().await);
    }
    dovecot.deliver([message("PO-00", "Received: by another.example\n")]).await;
    until("the inbox is empty", async || dovecot.subjects("INBOX", "ALL").await.is_empty()).await;
    assert_eq!(world.list().await.len(), 40);
    subjects.insert(0, "PO-00".to_owned());
    assert_eq!(dovecot.subjects("F&AOY-rdig", "ALL").await, subjects);
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn a_folder_that_is_numbered_anew_repeats_nothing_and_loses_nothing() {
    let (world, dovecot) = world("folder = 'Orders'\nsince = '2020-01-01'").await;
    let mut person = dovecot.session().await;
    let old = message("migrated", "Date: Tue, 1 Jan 2019 10:00:00 +0000\n");
    let mut fill = async |messages: &[&str]| {
        let _ = person.delete("Orders").await;
        person.create("Orders").await.unwrap();
        for message in messages {
            person.append("Orders", None, None, message).await.unwrap();
        }
    };
    fill(&[&message("a", ""), &message("b", "")]).await;
    let daemon = watching(&world).await;
    fates(&world, "b").await;
    daemon.kill().await;

    fill(&[&message("c", ""), &message("b", ""), &message("a", ""), &old]).await;
    world.configure(
        &std::fs::read_to_string(world.path("clerkd.toml"))
            .unwrap()
            .replace("Enter it", "Book it")
            .replace("listen", "#"),
    );
    let _daemon = watching(&world).await;
    assert_eq!(fates(&world, "migrated").await, ["a taken", "b taken", "c taken", "migrated set aside"]);
    assert_eq!(world.list().await.len(), 3);
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn what_cannot_be_taken_is_set_aside_and_blocks_nothing() {
    let (world, dovecot) = world("since = '2020-01-01'").await;
    dovecot.deliver([message("locked", "")]).await;
    let files = ["mail/new", "mail/cur"].into_iter().flat_map(|name| std::fs::read_dir(dovecot.path(name)).unwrap());
    files.for_each(|file| std::fs::set_permissions(file.unwrap().path(), PermissionsExt::from_mode(0o0)).unwrap());
    let _daemon = watching(&world).await;
    let cut = mail("cut", &part("application/pdf", "po.pdf", &[7; 300]));
    let huge = message("huge", "") + &format!("{}\n", "x".repeat(1023)).repeat(51 << 10);
    let away = message("away", "Auto-Submitted: auto-replied\n");
    let system = message("system", "Auto-Submitted: auto-generated\nPrecedence: bulk\n");
    dovecot.deliver([&cut[..cut.len() - 99], &huge, &away, &system]).await;

    let expected = [" set aside", "away skipped", "cut set aside", "huge set aside", "system taken"];
    assert_eq!(fates(&world, "system").await, expected);
    let listed = world.cli(&["mailboxes", "--not-taken"]).await.says("in 5 tries").says("larger than 50 MiB");
    listed.says("damaged at po.pdf").says("automatic reply");
    assert_eq!(dovecot.subjects("INBOX", "FLAGGED UID 2:*").await, ["cut", "huge"]);
    let mails = world.smtp.until_mails(4).await;
    assert_eq!(mails.iter().filter(|mail| mail.subject().contains("needs a person")).count(), 3);
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn mail_that_arrives_before_the_server_can_be_reached_is_not_lost() {
    let dovecot = Dovecot::start().await;
    let relay = Relay::to(&dovecot.url(), 143).await;
    let world = World::empty(&settings(&relay.url, &Dovecot::password())).await;
    relay.cut();
    let daemon = world.serve().await;
    until("it has failed for over a second", async || daemon.log().matches("trying again").count() > 2).await;
    dovecot.deliver([message("PO-1", "")]).await;
    relay.restore();
    assert_eq!(fates(&world, "PO-1").await, ["PO-1 taken"]);
}

#[tokio::test]
async fn a_server_that_hangs_is_given_up_on_and_delays_no_stop() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("imap://{}", silent.local_addr().unwrap());
    let world = World::empty(&settings(&url, "password = 'p'\ntimeout = '200ms'")).await;
    world.cli(&["check"]).await.exits(1).says("has not answered within 200ms");
    let mut daemon = world.serve().await;
    daemon.until_logged("has not answered within 200ms; trying again").await;
    daemon.signal("TERM");
    assert_eq!(daemon.exit_status().await, Some(0));
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn check_signs_in_only_to_a_server_that_it_trusts_and_shows_no_secret() {
    let (world, dovecot) = world("").await;
    let check = async |url: &str, more: &str, is_trusted: bool| {
        world.configure(&settings(url, more));
        let mut command = world.command(&["check"]);
        command.env("RUST_LOG", "trace").envs(is_trusted.then(|| ("SSL_CERT_FILE", dovecot.path("certificate.pem"))));
        let ran = Ran::of(command, "").await;
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!said.contains("sesame") && !said.contains("LOGIN \\\""), "{said}");
        ran
    };
    for url in [format!("imaps://127.0.0.1:{}", dovecot.tls_port), dovecot.url() + "?tls=required"] {
        check(&url, &Dovecot::password(), true).await.exits(0).says("signed in as orders@example.com");
        check(&url, &Dovecot::password(), false).await.exits(1).says("SSL_CERT_FILE");
    }
    check(&dovecot.url(), "password = 'no sesame'", false).await.exits(1).says("check `user` and `password`");
    check(&dovecot.url(), &(Dovecot::password() + "\nfolder = 'Odd'"), false).await.exits(1).says("the folder Odd");
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let world = World::empty(SALES).await;
    for (url, more, problem) in [
        ("imaps://me:sesame@127.0.0.1", "password = 'p'", "url must be like"),
        ("pop3://127.0.0.1", "password = 'p'", "url must be like"),
        ("imaps://127.0.0.1", "", "either `password` or `oauth`"),
        ("imaps://127.0.0.1", "password = 'p'\nmove_to = 'inbox'", "another folder"),
    ] {
        world.configure(&settings(url, more));
        let ran = world.cli(&["mailboxes"]).await.exits(2).says("[mailboxes.orders]").says(problem);
        assert!(!ran.stderr.contains("sesame"));
    }
}

#[tokio::test]
#[ignore = "needs Dovecot; run tests/run"]
async fn an_oauth_token_is_kept_until_it_is_refused() {
    let dovecot = Dovecot::start().await;
    let world = World::empty(&settings(&dovecot.url(), &dovecot.tokens.setting())).await;
    let daemon = watching(&world).await;
    dovecot.deliver([message("a", "")]).await;
    fates(&world, "a").await;
    assert_eq!(dovecot.tokens.issued(), 1);

    dovecot.tokens.revoke();
    daemon.until_logged("check `user` and `oauth`").await;
    dovecot.deliver([message("b", "")]).await;
    assert_eq!(fates(&world, "b").await, ["a taken", "b taken"]);
    assert_eq!(dovecot.tokens.issued(), 2);
    assert!(!daemon.log().contains("token-") && !daemon.log().contains("app-secret"));
}

#[tokio::test]
async fn smtp_signs_in_with_oauth_and_renews_a_token_that_has_run_out() {
    let (world, tokens) = (World::empty(SALES).await, TokenServer::start(0).await);
    let url = format!("url = 'smtp://127.0.0.1:{}'", world.smtp.port);
    world.configure(&format!("{SALES}[mail]\n{url}\nfrom = 'Books <books@example.com>'\n{}", tokens.setting()));
    let _daemon = world.serve().await;
    for n in 1..=2 {
        world.submit(&format!("w{n}"), &["--notify", "a@example.com"]).await;
        let mails = world.smtp.until_mails(n).await;
        assert_eq!(mails[n - 1].signed_in, format!("user=books@example.com\x01auth=Bearer token-{n}\x01\x01"));
    }
}
