//! Whatever an agent does, what is committed adds up. Each call also checks that the edits replay.

use std::collections::BTreeMap;

use clerkd_books::{Error, Record, Verdict};
use fastrand::Rng;
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::{Value, json};

use crate::clerk::Clerk;
use crate::company::Company;

type Choices = &'static [(&'static str, &'static [&'static str])];

const HEADER: Choices = &[
    ("Sell-to Customer No.", &["C1", "C2", "RETAIL", "GONE"]),
    ("Currency Code", &["", "USD", "JPY"]),
    ("Prices Including VAT", &["true", "false"]),
    ("Shortcut Dimension 1 Code", &["", "SALES", "SOLD"]),
];
const LINE: Choices = &[
    ("No.", &["PIN", "BOOK", "CHAIR", "PIN", "OLD"]),
    ("Quantity", &["1", "3", "-1", "7", "0.5", "999999999999999"]),
    ("Unit Price", &["0", "0.1", "0.005", "33.33"]),
    ("Line Discount %", &["0", "12.5", "100"]),
    ("Line Amount", &["0.05", "10"]),
    ("VAT %", &["0", "7", "25"]),
    ("Unit of Measure Code", &["PCS", "PALLET"]),
];
const JOURNAL_LINE: Choices = &[
    ("Amount", &["5", "-5"]),
    ("Bal. Account No.", &["", "1000"]),
    ("Posting Date", &["2026-01-15", "2026-01-16"]),
    ("Document No.", &["A"]),
    ("Currency Code", &["", "USD"]),
];

fn fields(random: &mut Rng, choices: Choices, always: usize) -> Value {
    let mut chosen = json!({});
    for (place, (field, values)) in choices.iter().enumerate() {
        if place < always || random.usize(..4) == 0 {
            chosen[*field] = values[random.usize(..values.len())].into();
        }
    }
    chosen
}

fn document_call(random: &mut Rng, header: &str) -> (&'static str, Value) {
    let line_number = random.i64(1..6) * 10_000;
    match random.usize(..12) {
        0..4 => ("add_document_line", json!({ "fields": fields(random, LINE, 2) })),
        4..8 => ("update_document_line", json!({ "line_number": line_number, "fields": fields(random, LINE, 0) })),
        8 => ("update_fields", json!({ "fields": fields(random, HEADER, 0) })),
        9 => ("find_data_set_as_current_context", json!({ "table": 36, "key_value1": "Order", "key_value2": header })),
        _ => ("discard_record", json!({ "line_number": line_number })),
    }
}

/// Works the document out anew from its quantities, prices and rates, and returns its Amount Including VAT.
fn assert_adds_up(header: &Record, lines: &[impl AsRef<Record>]) -> Decimal {
    let places = if header.text("Currency Code") == "JPY" { 0 } else { 2 };
    let round = |amount: Decimal| amount.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero);
    let mut by_rate = BTreeMap::<_, [Decimal; 3]>::new();
    for line in lines.iter().map(AsRef::as_ref) {
        let gross = round(line.decimal("Quantity") * line.decimal("Unit Price"));
        assert_eq!(line.decimal("Line Amount"), gross - line.decimal("Line Discount Amount"), "{line:?}");
        let sums = by_rate.entry(line.decimal("VAT %") / Decimal::ONE_HUNDRED).or_default();
        for (sum, field) in sums.iter_mut().zip(["Line Amount", "Amount", "Amount Including VAT"]) {
            *sum += line.decimal(field);
        }
    }
    for (rate, [priced, amount, including_vat]) in &by_rate {
        let expected = match header.has("Prices Including VAT") {
            true => (round(priced / (Decimal::ONE + rate)), *priced),
            false => (*priced, priced + round(priced * rate)),
        };
        assert_eq!((*amount, *including_vat), expected, "{header} at {rate}");
    }
    by_rate.values().map(|sums| sums[2]).sum()
}

async fn attempt(clerk: &mut Clerk, (tool, arguments): (&str, Value)) {
    assert!(!matches!(clerk.try_call(tool, &arguments).await, Err(Error::Fault(_))), "{tool} {arguments}");
}

#[tokio::test]
async fn no_sequence_of_calls_commits_a_document_whose_lines_and_totals_disagree() {
    let company = Company::sample().await;
    let (mut committed, mut number) = (0, None::<String>);
    for seed in 0..60 {
        println!("seed {seed}");
        let (mut random, mut clerk) = (Rng::with_seed(seed), Clerk::new(company.draft()).await);
        let header = match number.take().filter(|_| seed % 3 > 0) {
            Some(stored) => clerk.find("Sales Header", &["Order", &stored]).await,
            None => clerk.order(&seed.to_string()).await,
        };
        let own = header["No."].as_str().unwrap();
        for _ in 0..25 {
            attempt(&mut clerk, document_call(&mut random, own)).await;
        }
        let shown = clerk.set(json!({})).await["Amount Including VAT"].to_string();
        if clerk.commit().await == Verdict::Committed {
            let header = company.stored("Sales Header").await.into_iter().find(|it| it.text("No.") == own).unwrap();
            let total = assert_adds_up(&header, &company.draft().lines(&header).await.unwrap());
            assert_eq!(total.normalize().to_string(), shown);
            (committed, number) = (committed + 1, Some(own.to_owned()));
        }
    }
    assert!(committed >= 30, "only {committed} drafts were committed");
}

#[tokio::test]
async fn no_sequence_of_calls_commits_a_journal_that_is_out_of_balance() {
    let company = Company::sample().await;
    for seed in 0..150 {
        let (mut random, mut clerk) = (Rng::with_seed(seed), Clerk::new(company.draft()).await);
        for _ in 0..4 {
            let mut fields = fields(&mut random, JOURNAL_LINE, 1);
            fields["Account No."] = "6100".into();
            let tool = ["create_journal_line", "create_journal_line", "update_fields"][random.usize(..3)];
            attempt(&mut clerk, (tool, json!({ "fields": fields }))).await;
        }
        clerk.commit().await;
    }
    let mut balances = BTreeMap::<_, Decimal>::new();
    for line in company.stored("Gen. Journal Line").await.iter().filter(|line| !line.has("Bal. Account No.")) {
        *balances.entry([line["Document No."].clone(), line["Posting Date"].clone()]).or_default() +=
            line.decimal("Amount (LCY)");
    }
    assert!(balances.len() >= 5 && balances.values().all(Decimal::is_zero), "{balances:?}");
}
