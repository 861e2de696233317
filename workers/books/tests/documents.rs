use std::sync::Arc;

use clerkd_books::{BookSettings, Draft, PURCHASES, Record, Result, SALES, Side, Verdict};

use crate::company::{Company, assert_refused, assert_verdict, commit, show};

pub(crate) type Fields<'a> = &'a [(&'a str, &'a str)];

const AMOUNTS: &[&str] = &["Line Discount %", "Line Discount Amount", "Line Amount", "Amount", "Amount Including VAT"];

pub(crate) async fn document(draft: &mut Draft, side: &Side, kind: &str, fields: Fields<'_>) -> Result<Arc<Record>> {
    let header = draft.create_document(side, kind).await?;
    draft.update(&header, fields).await
}

pub(crate) async fn order(draft: &mut Draft, customer: &str) -> Arc<Record> {
    document(draft, &SALES, "Order", &[(SALES.party, customer)]).await.unwrap()
}

pub(crate) async fn line(draft: &mut Draft, header: &Arc<Record>, fields: Fields<'_>) -> Result<Arc<Record>> {
    let line = draft.add_line(header).await?;
    draft.update(&line, fields).await
}

pub(crate) async fn item(draft: &mut Draft, header: &Arc<Record>, number: &str, quantity: &str) -> Arc<Record> {
    line(draft, header, &[("No.", number), ("Quantity", quantity)]).await.unwrap()
}

async fn totals(draft: &mut Draft, header: &Record) -> String {
    show(&draft.with_totals(header).await.unwrap(), &["Amount", "Amount Including VAT"])
}

#[tokio::test]
async fn an_order_takes_its_details_from_the_customer_and_the_item() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "c1").await;
    line(&mut draft, &header, &[("Line Discount %", "10"), ("Quantity", "3"), ("No.", "chair")]).await.unwrap();
    assert_eq!(commit(&mut draft).await, Verdict::Committed);

    let fields = ["No.", SALES.party_name, SALES.payer, "Ship-to City", "Posting Date", "Due Date"];
    assert_eq!(
        show(&company.stored("Sales Header").await[0], &fields),
        "SO-000001|Adatum|C1|Køge|2026-01-15|2026-01-29"
    );
    let line = &company.stored("Sales Line").await[0];
    assert_eq!(show(line, &["Line No.", "Type", "Description", "Unit Price"]), "10000|Item|Office chair|100");
    assert_eq!(show(line, AMOUNTS), "10|30|270|270|337.5");
    assert!(line.was_entered("Quantity") && !line.was_entered("Unit Price"));
}

#[tokio::test]
async fn a_purchase_takes_the_vendors_terms_and_the_items_cost() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let fields = [("Document Date", "2026-02-03"), (PURCHASES.party, "V1"), ("Vendor Invoice No.", "A-1")];
    let header = document(&mut draft, &PURCHASES, "Invoice", &fields).await.unwrap();
    assert_eq!(show(&header, &["No.", PURCHASES.payer_name, "Due Date"]), "PI-000001|Fabrikam|2026-02-28");
    assert_eq!(show(&*item(&mut draft, &header, "CHAIR", "2").await, &[PURCHASES.price]), "60");
    assert_eq!(show(&*item(&mut draft, &header, "PIN", "100").await, &[PURCHASES.price]), "0.02");
    let travel = [("Type", "G/L Account"), ("No.", "6100"), ("Quantity", "1"), (PURCHASES.price, "1.005")];
    assert_eq!(show(&line(&mut draft, &header, &travel).await.unwrap(), &["Description", "Amount"]), "Travel|1.01");
    assert_eq!(totals(&mut draft, &header).await, "123.01|153.51");
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
}

#[tokio::test]
async fn terms_currency_and_vat_come_from_the_customer_who_is_billed() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "SHOP").await;
    assert_eq!(show(&header, &[SALES.payer, "Ship-to City", "Currency Code", "Due Date"]), "C2|Dallas|USD|2026-01-31");
    assert_eq!(show(&*item(&mut draft, &header, "CHAIR", "1").await, &["Unit Price", "VAT %"]), "125|0");
}

#[tokio::test]
async fn the_due_date_follows_the_document_date_except_on_a_credit_memo() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let dates = ["Posting Date", "Document Date", "Due Date"];
    let cases: [(_, Fields<'_>, _); 5] = [
        ("Order", &[("Posting Date", "2026-03-01")], "2026-03-01|2026-03-01|2026-03-15"),
        (
            "Order",
            &[("Document Date", "2026-01-15"), ("Posting Date", "2026-03-01")],
            "2026-03-01|2026-01-15|2026-01-29",
        ),
        ("Order", &[("Due Date", "2026-05-05"), ("Payment Terms Code", "CM")], "2026-01-15|2026-01-15|2026-05-05"),
        ("Credit Memo", &[], "2026-01-15|2026-01-15|2026-01-15"),
        ("Quote", &[], "|2026-01-15|2026-01-29"),
    ];
    for (kind, fields, expected) in cases {
        let header = document(&mut draft, &SALES, kind, &[fields, &[(SALES.party, "C1")]].concat()).await.unwrap();
        assert_eq!(show(&header, &dates), expected, "{kind} {fields:?}");
    }
}

#[tokio::test]
async fn vat_is_rounded_on_the_running_total_of_each_rate() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    let (first, second) = (item(&mut draft, &header, "PIN", "1").await, item(&mut draft, &header, "PIN", "1").await);
    assert_eq!([&first, &second].map(|line| show(line, &["Amount Including VAT"])), ["0.13", "0.12"]);
    draft.update(&first, &[("No.", "BOOK")]).await.unwrap();
    assert_eq!(totals(&mut draft, &header).await, "20.09|21.52");

    let retail = order(&mut draft, "RETAIL").await;
    let chair = item(&mut draft, &retail, "CHAIR", "1").await;
    assert_eq!(show(&chair, &["Unit Price", "Line Amount", "Amount", "Amount Including VAT"]), "125|125|100|125");
}

#[tokio::test]
async fn a_discount_can_be_given_in_three_ways_that_must_agree() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    let chairs = item(&mut draft, &header, "CHAIR", "3").await;
    let chairs = draft.update(&chairs, &[("Line Amount", "200")]).await.unwrap();
    assert_eq!(show(&chairs, AMOUNTS), "33.33333|100|200|200|250");
    let chairs = draft.update(&chairs, &[("Line Discount Amount", "30"), ("Line Discount %", "10")]).await.unwrap();
    assert_eq!(show(&chairs, AMOUNTS), "10|30|270|270|337.5");
    assert_refused(draft.update(&chairs, &[("Line Amount", "1"), ("Line Discount %", "5")]).await, "only one of them");
    assert_refused(draft.update(&chairs, &[("Line Amount", "301")]).await, "between 0 and");
    assert_refused(draft.update(&chairs, &[("Line Discount %", "101")]).await, "between 0 and 100");
    assert_refused(draft.update(&chairs, &[("Amount", "5")]).await, "cannot be set");
}

#[tokio::test]
async fn a_unit_scales_the_price_and_the_base_quantity() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    let fields = ["No.", "Unit of Measure Code", "Quantity (Base)", "Unit Price"];
    let chairs = item(&mut draft, &header, "CHAIR", "2").await;
    assert_refused(draft.update(&chairs, &[("Quantity", "1.5")]).await, "multiple of 1");
    assert_refused(draft.update(&chairs, &[("Unit of Measure Code", "BOX")]).await, r#"use "PCS" or "PALLET""#);
    let chairs = draft.update(&chairs, &[("Unit of Measure Code", "pallet")]).await.unwrap();
    assert_eq!(show(&chairs, &fields), "CHAIR|PALLET|24|1200");
    let referred = line(&mut draft, &header, &[("Quantity", "1"), ("Item Reference No.", "seat-12")]).await.unwrap();
    assert_eq!(show(&referred, &fields), "CHAIR|PALLET|12|1200");
}

#[tokio::test]
async fn a_new_currency_reprices_the_lines_but_keeps_typed_prices() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let header = order(&mut draft, "C1").await;
    item(&mut draft, &header, "BOOK", "1").await;
    line(&mut draft, &header, &[("No.", "BOOK"), ("Quantity", "1"), ("Unit Price", "1000")]).await.unwrap();
    let header = draft.update(&header, &[("Currency Code", "JPY")]).await.unwrap();
    let lines = draft.lines(&header).await.unwrap();
    assert_eq!([0, 1].map(|n| show(&lines[n], &["Unit Price", "Amount"])), ["2998.5|2999", "1000|1000"]);

    let header = draft.update(&header, &[("Currency Code", "eur")]).await.unwrap();
    assert!(!header.has("Currency Code"));
    draft.update(&header, &[("Currency Code", "CHF")]).await.unwrap();
    assert_verdict(commit(&mut draft).await, "Review", "no exchange rate");
}

#[tokio::test]
async fn blocked_values_are_refused_where_business_central_refuses_them() {
    let company = Company::sample().await;
    let mut draft = company.draft();
    let kinds = ["Quote", "Order", "Invoice", "Credit Memo"];
    for (customer, allowed) in [("NOSHIP", &kinds[2..]), ("NOINVOICE", &kinds[3..]), ("GONE", &[])] {
        for kind in kinds {
            let outcome = document(&mut draft, &SALES, kind, &[(SALES.party, customer)]).await;
            assert_eq!(outcome.is_ok(), allowed.contains(&kind), "{kind} for {customer}");
        }
    }
    let purchase = document(&mut draft, &PURCHASES, "Order", &[(PURCHASES.party, "NOPAY")]).await.unwrap();
    let credit = document(&mut draft, &SALES, "Credit Memo", &[(SALES.party, "C1")]).await.unwrap();
    item(&mut draft, &purchase, "RECALLED", "1").await;
    item(&mut draft, &credit, "RECALLED", "1").await;

    let header = order(&mut draft, "C1").await;
    let refusals = [
        ("Item", "RECALLED", "sales blocked"),
        ("Item", "OLD", "is blocked"),
        ("Item", "SOFA", "lookup_data"),
        ("G/L Account", "6900", "is blocked"),
        ("G/L Account", "6000", "use a Posting account"),
        ("G/L Account", "1200", "Direct Posting"),
        ("Thing", "1", r#""G/L Account", "Item""#),
    ];
    for (kind, number, advice) in refusals {
        assert_refused(line(&mut draft, &header, &[("Type", kind), ("No.", number)]).await, advice);
    }
    assert_refused(draft.update(&header, &[("Payment Terms Code", "30D")]).await, "there are 14D, CM");
    company.import("Salesperson/Purchaser\nCode,Blocked\nLEFT,true").await;
    assert_refused(draft.update(&header, &[("Salesperson Code", "LEFT")]).await, "is blocked");
    assert_refused(draft.update(&header, &[("Order Date", "03/04/2027")]).await, "YYYY-MM-DD");
}

#[tokio::test]
async fn a_company_with_only_a_customer_and_an_item_can_take_orders() {
    let company = Company::empty(BookSettings::default()).await;
    company.import("Customer\nNo.\nC1\n\nItem\nNo.,Unit Price\nA,2.5").await;
    let mut draft = company.draft();
    let fields = [(SALES.party, "C1"), ("Payment Terms Code", "ANY"), ("Shortcut Dimension 1 Code", "ANY")];
    let header = document(&mut draft, &SALES, "Order", &fields).await.unwrap();
    line(&mut draft, &header, &[("No.", "A"), ("Quantity", "2"), ("Unit of Measure Code", "BOX")]).await.unwrap();
    assert_eq!(totals(&mut draft, &header).await, "5|5");
    assert_eq!(commit(&mut draft).await, Verdict::Committed);
}
