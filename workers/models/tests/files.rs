//! Attachments reach the model, or an error names them.

use clerkd_models::{Attachment, Conversation, ModelError};
use lopdf::{Document, Object, Stream, dictionary};
use serde_json::Value;

use crate::mock::*;

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

pub(crate) fn file(name: &str, bytes: &[u8]) -> Attachment {
    Attachment { name: name.into(), bytes: bytes.to_vec().into() }
}

/// A PDF whose pages can use the font /F with letters half as wide as high, the images /Scan and /Jpeg, and /Form.
pub(crate) fn pdf(pages: &[&str], form: &str) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let (tree, widths) = (pdf.new_object_id(), vec![Object::from(500); 256]);
    let font =
        dictionary! { "Type" => "Font", "Subtype" => "Type1", "Encoding" => "WinAnsiEncoding", "Widths" => widths };
    let scan = pdf.add_object(Stream::new(dictionary! { "Subtype" => "Image" }, vec![0]));
    let jpeg = pdf.add_object(Stream::new(dictionary! { "Subtype" => "Image" }, vec![0xFF, 0xD8, 0xFF]));
    let form = pdf.add_object(Stream::new(dictionary! { "Subtype" => "Form" }, form.into()));
    let page = |content: &&str| {
        let content = pdf.add_object(Stream::new(dictionary! {}, content.as_bytes().into()));
        pdf.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content }).into()
    };
    let kids: Vec<Object> = pages.iter().map(page).collect();
    let resources = dictionary! {
        "Font" => dictionary! { "F" => font }, "XObject" => dictionary! { "Scan" => scan, "Jpeg" => jpeg, "Form" => form },
    };
    pdf.set_object(tree, dictionary! { "Type" => "Pages", "Kids" => kids, "Resources" => resources });
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

fn sent(provider: &str, settings: &str, file: Attachment) -> Result<Value, ModelError> {
    let mut conversation = Conversation::new(offline(provider, settings).prefix("Enter orders.", &[]));
    conversation.push_user("Go.", &[file])?;
    Ok(messages(&conversation).remove(0))
}

fn as_text(bytes: &[u8]) -> Result<String, ModelError> {
    let message = sent(CHAT, "", file("po", bytes))?;
    Ok(message["content"].as_str().unwrap().strip_prefix("Go.\n\nAttached file \"po\":\n").unwrap().to_owned())
}

#[test]
fn images_and_pdfs_go_natively_by_their_content() {
    for provider in PROVIDERS {
        let image = sent(provider, "", file("misnamed.jpg", PNG)).unwrap().to_string();
        assert!(image.contains("misnamed.jpg") && image.contains("image/png") && image.contains("iVBORw0KGgo="));
        let settings = if provider == CHAT { "takes_pdfs = true" } else { "" };
        let document = sent(provider, settings, file("po.pdf", b"%PDF-1.7")).unwrap().to_string();
        assert!(document.contains("application/pdf") && document.contains("JVBERi0xLjc="));
    }
}

#[test]
fn a_scan_goes_as_images_or_else_as_the_pdf_itself() {
    let pages = ["BT /F 10 Tf (Order) Tj ET", "q 595 0 0 842 0 0 cm /Jpeg Do Q BT /F 10 Tf (Scanned by phone) Tj ET"];
    let images = sent(CHAT, "takes_pdfs = false", file("po", &pdf(&pages, ""))).unwrap().to_string();
    assert!(images.contains("[Page 2, whose pictures follow]") && images.contains("data:image/jpeg;base64,/9j/"));
    let whole = sent(CHAT, "", file("po", &pdf(&["/Scan Do"], ""))).unwrap().to_string();
    assert!(whole.contains("data:application/pdf;base64,"));
}

#[test]
fn text_is_read_in_its_own_encoding() {
    let text = "Bitte 5 Stück Käse für Müller";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"Bitte 5 St\xFCck K\xE4se f\xFCr M\xFCller"] {
        assert_eq!(as_text(bytes).unwrap(), text);
    }
}

#[test]
fn a_pdf_s_cells_stay_apart_and_its_words_whole() {
    let table = "BT /F 10 Tf (Chai) Tj 100 0 Td (2) Tj 50 0 Td (1) Tj 5 0 Td (8.00) Tj
                 -155 -12 Td [(T) 80 (ofu) -300 (XL)] TJ ET q 1 0 0 1 0 -40 cm /Form Do Q /Scan Do";
    let text = as_text(&pdf(&[table, ""], "BT /F 10 Tf 12 TL (Total) Tj (36.00) ' ET")).unwrap();
    assert_eq!(text, "[Page 1, without its pictures]\nChai\t2\t18.00\nTofu XL\nTotal\n36.00\n[Page 2]\n\n");
}

#[test]
fn what_was_typed_into_a_pdf_form_is_read() {
    let mut form = Document::load_mem(&pdf(&["BT /F 10 Tf (Order form) Tj ET"], "")).unwrap();
    let field = form.add_object(dictionary! { "T" => lopdf::text_string("Quantity"), "V" => lopdf::text_string("12") });
    form.get_dictionary_mut(form.get_pages()[&1]).unwrap().set("Annots", vec![field.into()]);
    let mut bytes = Vec::new();
    form.save_to(&mut bytes).unwrap();
    assert_eq!(as_text(&bytes).unwrap(), "[Page 1]\nOrder form\nQuantity: 12\n");
}

#[test]
fn a_file_that_cannot_be_passed_on_is_named_and_leaves_no_trace() {
    let text = "BT /F 10 Tf (Order) Tj ET";
    for (bytes, why) in [
        (b"PK\x03\x04\0\0".to_vec(), "send it as text"),
        (vec![b'x'; (20 << 20) + 1], "20 MiB"),
        (b"%PDF-1.7 and nothing else".to_vec(), "cannot be read"),
        (pdf(&[text, "/Scan Do"], ""), "page 2 is a picture"),
        (pdf(&[text; 501], ""), "500 pages"),
        (pdf(&["/Form Do"], "/Form Do /Form Do"), "cannot be read"),
        (pdf(&["BT /F 10 Tf (Order) Tj ) (of 5) Tj ET"], ""), "cannot be read"),
    ] {
        let mut conversation = conversation(&offline(CHAT, "takes_pdfs = false"), "Go.");
        let before = conversation.body();
        let error = conversation.push_user("More.", &[file("a.png", PNG), file("odd.bin", &bytes)]).unwrap_err();
        assert!(
            matches!(&error, ModelError::Rejected(said) if said.contains("odd.bin") && said.contains(why)),
            "{error}"
        );
        assert_eq!(conversation.body(), before);
    }
}

#[test]
fn a_damaged_pdf_gives_text_or_an_error() {
    let sound = pdf(&["BT /F 10 Tf [(Chai) -300 (2)] TJ ET q 1 0 0 1 0 -40 cm /Form Do Q"], "BT /F 9 Tf (Total) Tj ET");
    let mut random = fastrand::Rng::with_seed(5);
    let outcomes = (0..300).map(|_| {
        let mut bytes = sound.clone();
        (0..3).for_each(|_| bytes[random.usize(8..sound.len())] = random.choice(*b"0159-./[]<>() R").unwrap());
        as_text(&bytes)
    });
    assert!((1..300).contains(&outcomes.flatten().count()));
}
