//! What 1,000 lines cost against 100: the calls, their journal entries and the commit.
//!
//! It runs on SQLite, or with `TEST_DATABASE=postgres` on the server at `DATABASE_URL`.
#![cfg(test)]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../books/tests/company.rs"]
mod company;

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use clerkd_books::{Draft, Verdict};
use clerkd_tools::{Catalogue, Desk, Services, Work};
use company::{Company, commit};
use serde_json::{Value, json};

const RUNS: usize = 15;

type Calls = Vec<(&'static str, Value)>;
type Way = fn(usize) -> Calls;

fn header() -> Value {
    json!({ "Sell-to Customer No.": "C1", "External Document No.": fastrand::u64(..).to_string() })
}

fn line(n: usize) -> Value {
    json!({ "Type": "Item", "No.": (["CHAIR", "PIN", "BOOK"][n % 3]), "Quantity": n + 1 })
}

fn line_by_line(lines: usize) -> Calls {
    let start =
        [("create_sales_document", json!({ "type": "order" })), ("update_fields", json!({ "fields": header() }))];
    let fill = |n| ("update_document_line", json!({ "line_number": (n + 1) * 10_000, "fields": line(n) }));
    start.into_iter().chain((0..lines).flat_map(|n| [("add_document_line", json!({})), fill(n)])).collect()
}

fn in_one_call(lines: usize) -> Calls {
    let lines: Value = (0..lines).map(line).collect();
    vec![("create_sales_document", json!({ "type": "order", "fields": header(), "lines": lines }))]
}

fn journal(lines: usize) -> Calls {
    let amounts = std::iter::repeat_n(1, lines - 1).chain([1 - lines as i64]);
    let line = |amount| json!({ "Account No.": "6100", "Amount": amount, "Shortcut Dimension 1 Code": "SALES" });
    amounts.map(|amount| ("create_journal_line", json!({ "fields": line(amount) }))).collect()
}

async fn time(mut draft: Draft, services: &Services, catalogue: &Catalogue, calls: Calls) -> Duration {
    let calls: Vec<_> = calls.into_iter().map(|(tool, arguments)| (tool, arguments.to_string())).collect();
    let (mut desk, began) = (Desk::default(), Instant::now());
    for (tool, arguments) in calls {
        let work =
            Work { services, draft: &mut draft, desk: &desk, files: &[], idempotency_key: "", effects: Vec::new() };
        let (_, effects) = work.perform(&*catalogue.get(tool).unwrap(), &arguments).await.unwrap();
        effects.iter().for_each(|effect| desk.apply(effect));
        black_box(serde_json::to_string(&draft.take_edits()).unwrap());
    }
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
    began.elapsed()
}

#[tokio::main]
async fn main() {
    let company = Company::sample().await;
    let (services, catalogue) =
        clerkd_tools::open(company.books.clone(), Path::new("."), &Default::default()).await.unwrap();
    let ways: [(_, Way); 3] =
        [("order, line by line", line_by_line), ("order, in one call", in_one_call), ("journal", journal)];
    for (name, way) in ways {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            for (times, lines) in times.iter_mut().zip([100, 1_000]) {
                times.push(time(company.draft(), &services, &catalogue, way(lines)).await);
            }
        }
        let [small, large] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
        println!("{name}: 100 lines {small:.1?}, 1,000 lines {large:.1?}, {:.1}x", large.div_duration_f64(small));
    }
}
