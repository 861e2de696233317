//! What a report saves, and what its PDF holds.

use std::collections::BTreeSet;

use clerkd_tools::{Effect, FileRef};

use crate::clerk::Clerk;
use crate::company::{Company, assert_refused};
use crate::ledgers::{configured, posted, request};

const LETTERHEAD: &str = "company = { name = 'Cronus Ærø ApS', address = ['Havnegade 1'], decimal_comma = true }";

fn files(clerk: &Clerk) -> impl DoubleEndedIterator<Item = &FileRef> {
    clerk.effects.iter().filter_map(|effect| if let Effect::File(file) = effect { Some(file) } else { None })
}

/// The text of each page of the last file, without its spaces.
fn pages(clerk: &Clerk) -> Vec<String> {
    let pdf = lopdf::Document::load_mem(files(clerk).next_back().unwrap().bytes.as_ref().unwrap()).unwrap();
    pdf.get_pages().keys().map(|page| pdf.extract_text(&[*page]).unwrap().split_whitespace().collect()).collect()
}

async fn with_items(descriptions: impl Iterator<Item = String>) -> Company {
    let company = posted().await;
    let rows: String = descriptions.enumerate().map(|(n, text)| format!("\nX{n:04},{text},1234.5")).collect();
    company.import(&format!("Item\nNo.,Description,Unit Cost{rows}")).await;
    company
}

#[tokio::test]
async fn a_long_pdf_repeats_its_headers_numbers_its_pages_and_loses_no_letter() {
    let mut random = fastrand::Rng::with_seed(5);
    let words = ["Crème", "brûlée", "Ελληνικά", "Москва", "Łódź", "WWWWWWWWWWWWWWWWWWWWWWWW"];
    let mut name = |_| (0..random.usize(1..5)).map(|_| random.choice(words).unwrap()).collect::<Vec<_>>().join(" ");
    let names: Vec<_> = (0..120).map(&mut name).collect();
    let company = with_items(names.iter().cloned()).await;
    let mut clerk = configured(&company, LETTERHEAD).await.unwrap();
    let answer = clerk.call("run_report", request("701", "PDF", &[], None)).await;
    let pages = pages(&clerk);
    assert!(pages.len() > 2 && answer["pages"] == pages.len() && answer.get("note").is_none(), "{answer}");
    for (number, page) in (1..).zip(&pages) {
        let wanted = ["No.Description", "CronusÆrøApS", "1.234,50", &format!("Page{number}of{}", pages.len())];
        assert!(wanted.iter().all(|text| page.contains(text)), "{page}");
    }
    let all = pages.concat();
    assert!(all.contains("Havnegade1"));
    for word in words {
        assert_eq!(all.matches(word).count(), names.join(" ").matches(word).count(), "{word}");
    }
}

#[tokio::test]
async fn a_character_that_no_font_has_is_reported_and_a_font_that_is_none_is_refused() {
    let company = with_items(["Tea 緑茶".to_owned()].into_iter()).await;
    let folder = env!("CARGO_MANIFEST_DIR");
    let font = |path: &str| format!("company.fonts = ['{folder}/{path}']");
    let mut clerk = configured(&company, &font("../reports/fonts/NotoSans-Bold.ttf")).await.unwrap();
    let answer = clerk.call("run_report", request("701", "PDF", &[], None)).await;
    assert!(answer["note"].as_str().unwrap().contains("緑茶"), "{answer}");
    let bytes = files(&clerk).next().unwrap().bytes.clone().unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("NotoSans-Regular"), "the configured font comes first");
    assert_refused(configured(&company, &font("Cargo.toml")).await.map(drop), "not a TrueType");
}

#[tokio::test]
async fn long_text_is_cut_for_the_model_and_whole_in_the_file() {
    let company = with_items((0..700).map(|_| "A | <b>bold</b> *claim*".to_owned())).await;
    let mut clerk = Clerk::new(company.draft()).await;
    let answer = clerk.call("run_report", request("701", "text", &[], None)).await;
    assert!(answer["truncated"] == true && answer["totals"][0]["Value"] == 385.01, "{answer}");
    let whole = String::from_utf8(files(&clerk).next().unwrap().bytes.clone().unwrap().into()).unwrap();
    assert!(whole.starts_with(answer["markdown"].as_str().unwrap()));
    assert!(whole.contains(r"| X0699 | A \| \<b>bold\</b> \*claim\* |"));
}

#[tokio::test]
async fn two_runs_share_a_file_name_only_if_they_are_the_same() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    for day in ["2026-01-01", "2026-01-15", "2026-01-15"] {
        clerk.call("run_report", request("120", "PDF", &[("EndingDate", day)], None)).await;
    }
    let names: BTreeSet<_> = files(&clerk).map(|file| &file.name).collect();
    assert_eq!(names.len(), 2);
    assert!(names.iter().all(|name| name.starts_with("Aged Accounts Receivable") && name.ends_with(".pdf")));
}
