//! What the model gets of the files that people send.

use base64::prelude::{BASE64_STANDARD, Engine};
use clerkd_agents::Mail;
use serde_json::json;

use crate::world::{SALES, Turn, World, calls, order, says};

const WORD: &[u8] = b"PK\x03\x04\0\0word/document.xml";

/// `parts` follow its text.
pub(crate) fn mail(subject: &str, parts: &str) -> String {
    let boundary = format!("--{subject}-part");
    let from = "From: Ann <ann@example.com>\nDate: Mon, 4 Jan 2027 09:00:00 +0100\nReceived: by relay.example";
    let body = format!("NEXT\n\nPlease ship.\n{parts}NEXT--\n").replace("NEXT", &boundary);
    format!("{from}\nSubject: {subject}\nContent-Type: multipart/mixed; boundary=\"{}\"\n\n{body}", &boundary[2..])
}

pub(crate) fn part(kind: &str, name: &str, content: &[u8]) -> String {
    let headers = format!("Content-Type: {kind}\nContent-Disposition: attachment; filename=\"{name}\"");
    format!("NEXT\n{headers}\nContent-Transfer-Encoding: base64\n\n{}\n", BASE64_STANDARD.encode(content))
}

fn forwarded(mail: &str) -> String {
    format!("NEXT\nContent-Type: message/rfc822\n\n{mail}\n")
}

fn png(width: u32, height: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()].concat()
}

fn workbook() -> Vec<u8> {
    let mut sheet = clerkd_sheets::Sheet::default();
    for (cell, value) in [("A1", "Item"), ("B1", "Quantity"), ("A2", "TEA"), ("B2", "12")] {
        sheet.set(cell, value).unwrap();
    }
    sheet.to_xlsx().unwrap()
}

async fn given(world: &World, name: &str, content: impl AsRef<[u8]>) -> Turn {
    world.write(name, content);
    world.run(name, &["--file", name]).await.exits(0);
    world.model.turns().pop().unwrap()
}

fn text_of(headers: &str, body: impl AsRef<[u8]>) -> String {
    let raw = [format!("Subject: s\n{headers}\n\n").as_bytes(), body.as_ref()].concat();
    Mail::open(&raw).unwrap().text().strip_prefix("Subject: s\n\n").unwrap().to_owned()
}

#[tokio::test]
async fn tables_and_text_arrive_as_text() {
    let world = World::empty(SALES).await;
    let utf16: Vec<_> = "\u{feff}Käse\t2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content, expected) in [
        ("po.xlsx", &workbook()[..], "Item,Quantity\nTEA,12\n"),
        ("misnamed.xls", b"St\xFCck;K\xE4se f\xFCr M\xFCller", "Stück;Käse für Müller"),
        ("po.txt", &utf16, "Käse\t2"),
        ("po.xml", b"<?xml version='1.0' encoding='ISO-8859-15'?><a>5 \xA4</a>", "<a>5 €</a>"),
        ("wrong.xml", "<?xml version='1.0' encoding='ISO-8859-1'?><a>Søby</a>".as_bytes(), "<a>Søby</a>"),
        ("empty.csv", b"", "[This file is empty.]"),
        ("po.html", b"<table><tr><td>TEA<td>2</table>", "| TEA | 2"),
    ] {
        let seen = given(&world, name, content).await.user();
        assert!(seen.contains(expected), "{seen}");
    }
}

#[tokio::test]
async fn a_file_embedded_in_xml_costs_no_tokens_and_long_notes_stay() {
    let world = World::empty(SALES).await;
    let (line, note) = (BASE64_STANDARD.encode([7; 57]), "Deliver at the back door ".repeat(40));
    let (whole, wrapped) = (line.repeat(30_000), format!("{line}&#13;\n  ").repeat(100));
    let xml = format!(
        "<I><Note>{note}</Note><B filename='a.pdf'>{whole}</B><B>{wrapped}</B><B><![CDATA[{whole}]]></B><Total>9</Total></I>"
    );
    let seen = given(&world, "invoice.xml", xml).await.user();
    assert!(seen.contains(&note) && seen.contains("<Total>9</Total>") && !seen.contains(&line));
    assert!(seen.contains("<B filename='a.pdf'>[an embedded file of about 1710000 bytes, left out]</B>"));
}

#[tokio::test]
async fn a_mail_arrives_with_all_that_is_in_it_but_logos_and_signatures() {
    let world = World::empty(SALES).await;
    let inline = |name, picture: Vec<u8>| part("image/png", name, &picture).replace("attachment;", "inline;");
    let parts = [
        part("application/octet-stream", "../po.xlsx", &workbook()),
        inline("logo.png", png(180, 60)),
        inline("screenshot.png", png(640, 60)),
        part("application/pkcs7-signature", "smime.p7s", b"\0"),
        part("application/msword", "terms.docx", WORD),
        forwarded(&mail(
            "First",
            &[part("text/csv", "po.csv", b"MUG;1"), part("text/csv", "po.csv", b"MUG;2")].concat(),
        )),
    ];
    let turn = given(&world, "po.eml", mail("Fwd", &parts.concat())).await;
    let seen = turn.user();
    let labels: Vec<_> =
        seen.lines().filter_map(|line| line.strip_prefix("Attached file \"")?.strip_suffix("\":")).collect();
    assert_eq!(labels, ["po.eml", "po.xlsx", "screenshot.png", "terms.docx", "First.eml", "po.csv", "po (2).csv"]);
    for expected in
        ["From: Ann <ann@example.com>", "left out: logo.png", "TEA,12", "You cannot read", "Subject: First", "MUG;2"]
    {
        assert!(seen.contains(expected), "{expected}: {seen}");
    }
    assert!(!seen.contains("relay.example"));
    assert_eq!(turn.0.to_string().matches("data:image/png").count(), 1);
}

#[tokio::test]
async fn a_mail_s_attachment_can_be_attached_to_a_record() {
    let world = World::new(SALES).await;
    let upload = ("upload_document_to_current_datacontext", json!({ "file_name": "terms.docx" }));
    world.model.script([calls([order("PO-1", 1), upload]), says("Done.")]);
    given(&world, "po.eml", mail("PO-1", &part("application/msword", "terms.docx", WORD))).await;
    assert_eq!(world.sql("SELECT [File Name] FROM [Document Attachment]").await, json!([["terms"]]));
}

#[tokio::test]
async fn a_file_that_cannot_be_passed_on_is_named_and_costs_no_call() {
    let world = World::empty(SALES).await;
    let deep = (0..9).fold(mail("Last", ""), |inner, n| mail(&format!("Fwd{n}"), &forwarded(&inner)));
    for (name, content, why) in [
        ("po.docx", WORD.to_vec(), "it is not text"),
        ("locked.xlsx", b"\xd0\xcf\x11\xe0\0\0".to_vec(), "password"),
        ("long.csv", b"TEA,2\n".repeat(400_000), "`split`"),
        ("odd.eml", b"Hello\n".to_vec(), "headers of a mail"),
        ("returns.eml", b"From: a@example.com\r\rTwo teas".to_vec(), "headers of a mail"),
        ("deep.eml", deep.into(), "8 deep"),
        ("deeper.eml", b"Content-Type: message/rfc822\n\n".repeat(100_000), "500 parts"),
        ("many.eml", mail("Many", &part("text/csv", "a.csv", b"1").repeat(101)).into(), "100 attachments"),
    ] {
        world.write(name, content);
        assert_ne!(world.run("w", &["--dry-run", "--file", name]).await.says(name).says(why).status, 0);
    }
    assert_eq!(world.model.calls(), 0);
}

#[test]
fn an_html_body_keeps_its_rows_and_columns() {
    let html =
        "<html><head><title>t</title><style type='text/css'>p > b { x: y }</style></head><!--[if mso]>x<![endif]-->
        <div>Hi&nbsp;Bo,</div><div>R&amp;D\nneeds:</div><table><tr><td><table>
        <tr><th>Item</th> <th>Note</th> <th>Qty</th></tr>
        <tr>\n<td>\n<p class=MsoNormal>T<b>EA</b></p>\n</td><td><p>&nbsp;</p></td><td><p>2</p></td></tr>
        <tr><td><s>MUG</s><td>&euro;12<sup>50</sup><td>1</table></td></tr></table>Thanks<br/>Ann";
    let expected = "Hi Bo,\nR&D needs:\n| Item | Note | Qty\n| TEA | | 2\n| ~~MUG~~ | €12^50 | 1\nThanks\nAnn";
    assert_eq!(text_of("Content-Type: text/html", html), expected);
    assert_eq!(text_of("Content-Type: text/html", "<table><tr><td><div>".repeat(20_000) + "TEA"), "| TEA");
}

#[test]
fn a_body_is_read_in_its_own_encoding_and_its_fuller_form() {
    assert_eq!(text_of("Content-Type: text/plain; charset=shift_jis", b"\x92\x8d\x95\xb6"), "注文");
    assert_eq!(text_of("MIME-Version: 1.0", b"5 St\xFCck K\xE4se f\xFCr M\xFCller"), "5 Stück Käse für Müller");
    let either = |plain, html| {
        let body = format!("--b\n\n{plain}\n--b\nContent-Type: text/html\n\n{html}\n--b--");
        text_of("Content-Type: multipart/alternative; boundary=b", body)
    };
    assert_eq!(either("See HTML.", "<p>Please ship two teas."), "Please ship two teas.");
    assert_eq!(either("Please ship two teas.", "<img src=order.png>"), "Please ship two teas.");
}

#[test]
fn attachments_come_out_as_they_went_in_and_damage_never_panics() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..500 {
        let content: Vec<_> = (0..random.usize(1..200)).map(|_| random.u8(..)).collect();
        let kind = random.choice(["text/csv", "text/xml; charset=utf-16", "text/html", "application/pdf"]).unwrap();
        let file = part(kind, "a.bin", &content);
        let raw = mail("Outer", &[file.clone(), forwarded(&mail("Inner", &file))].concat());
        let mut raw = raw.replace('\n', random.choice(["\n", "\r\n"]).unwrap()).into_bytes();
        let files = Mail::open(&raw).unwrap().attachments(&mut Vec::new());
        let inner = Mail::open(files[1].bytes.as_ref().unwrap()).unwrap().attachments(&mut Vec::new());
        assert!([&files[0], &inner[0]].iter().all(|file| file.bytes.as_deref() == Some(&content)));

        let start = random.usize(..raw.len());
        raw.splice(start..raw.len().min(start + random.usize(..80)), [random.u8(..)]);
        if let Ok(mail) = Mail::open(&raw) {
            assert!(!mail.text().contains('\0'));
            assert!(mail.attachments(&mut Vec::new()).iter().all(|file| !file.name.contains(char::is_control)));
        }
    }
}
