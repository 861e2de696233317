//! The standard reports and the user's own, with known figures.

use serde_json::{Value, json};

use crate::clerk::{Clerk, pick_each};
use crate::company::assert_refused;
use crate::ledgers::{configured, posted, request, table};

const OWN: &str = r#"
[reports.sales]
title = "Sales by customer"
description = "Invoiced <amounts> -- since a day"
sql = """SELECT [Customer No.] AS Customer, COUNT(*) AS Invoices, SUM([Sales (LCY)]) AS Sales FROM [Cust. Ledger Entry]
         WHERE [Document Type] = @kind AND [Posting Date] >= @since AND (@customer IS NULL OR [Customer No.] = @customer)
         GROUP BY [Customer No.] ORDER BY 1"""
totals = ["Invoices", "Sales"]
parameters = [
  { name = "since", type = "date", default = 2025-10-01, description = "The first day -- inclusive" },
  { name = "kind", type = "text", values = ["Invoice", "Payment"], default = "Invoice" },
  { name = "customer", type = "code", optional = true },
]"#;

async fn found(clerk: &mut Clerk, search: &str) -> Vec<String> {
    pick_each(&clerk.call("get_reports", json!({ "search": search })).await["matches"], &["reportno"])
}

#[tokio::test]
async fn reports_are_found_by_their_words_and_each_runs_with_its_request_page_unchanged() {
    let company = posted().await;
    let mut clerk = configured(&company, OWN).await.unwrap();
    clerk.order("PO-1").await;
    let searches = [
        ("trial balance", "6"),
        ("top customers", "111"),
        ("aged receivables", "120"),
        ("stock", "701"),
        ("1316", "1316"),
    ];
    for (search, number) in searches.into_iter().chain([("customer statement", "1316"), ("order confirmation", "1305")])
    {
        assert_eq!(found(&mut clerk, search).await[0], number, "{search}");
    }
    assert!(found(&mut clerk, "payroll").await.is_empty());
    let all = found(&mut clerk, "").await;
    assert_eq!((all.len(), found(&mut clerk, "reports").await.len()), (7, 7));
    for number in all {
        let page = clerk.call("get_report_parameters", json!({ "provider": "report", "reportno": number })).await;
        for format in ["text", "PDF"] {
            let arguments = json!({ "provider": "report", "format": format, "reportno": number, "parameters": page });
            assert!(clerk.call("run_report", arguments).await["file"].is_string());
        }
    }
}

#[tokio::test]
async fn the_trial_balance_has_the_change_and_the_balance_and_adds_no_total_account_twice() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let january =
        "VERSION(1) SORTING(Field1) WHERE(Field28=1(2026-01-01..2026-01-31),Field1=1(&lt;&gt;1200&amp;..6100))";
    let expected = [
        "No.|Name|Net Change Debit|Net Change Credit|Balance Debit|Balance Credit",
        "1000|Cash|750.30||1150.30|",
        "4000|Income||||",
        "4100|Sales||1000.10||1400.10",
        "4200|Fees||0.20||0.20",
        "4999|Total income||1000.30||1400.30",
        "6000|Expenses||||",
        "6100|Travel|250.00||250.00|",
        "|Total|1000.30|1000.30|1400.30|1400.30",
    ];
    assert_eq!(table(&mut clerk, request("6", "text", &[], Some(("G/L Account", january)))).await, expected);
    let debits = "sorting(Name) order(Descending) where(Field4=1(0),Net Change=FILTER(>0))";
    let rows = table(&mut clerk, request("6", "text", &[], Some(("G/L Account", debits)))).await;
    assert_eq!(rows[1..3], ["6100|Travel|300.00||300.00|", "1000|Cash|1100.30||1100.30|"]);
}

#[tokio::test]
async fn account_balances_ignore_the_period_in_balance_alone_and_skip_zeros() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let january =
        |filter: Value| json!({ "start_date": "2026-01-01", "end_date": "2026-01-31", "account_filter": filter });
    let columns = ["No.", "Balance", "Net Change", "Balance at Date"];
    let all = clerk.call("get_gl_account_balances", january(Value::Null)).await;
    assert_eq!(pick_each(&all["accounts"], &["No."]), ["1000", "4100", "4200", "4999", "6100"]);
    let some = clerk.call("get_gl_account_balances", january("4999|6*".into())).await;
    assert_eq!(pick_each(&some["accounts"], &columns), ["4999|-1400.3|-1000.3|-1400.3", "6100|300|250|250"]);

    clerk.refused("get_gl_account_balances", january("(4000".into()), ") is missing").await;
    for (start, advice) in [("03/04/2025", "YYYY-MM-DD"), ("2026-02-01", "after its end")] {
        clerk
            .refused("get_gl_account_balances", json!({ "start_date": start, "end_date": "2026-01-31" }), advice)
            .await;
    }
}

#[tokio::test]
async fn a_statement_runs_from_the_opening_to_the_closing_balance_in_each_currency() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let rows = table(&mut clerk, request("1316", "text", &[], None)).await;
    let expected = [
        "2025-12-01|||Opening balance||||500.00",
        "2025-12-02|Invoice|I2||2025-12-16|125.50|125.50|625.50",
        "2025-12-20|Payment|P1|||-300.00||325.50",
        "2026-01-10|Invoice|I3||2026-01-24|1250.00|1250.00|1575.50",
        "2026-01-15|||Closing balance||||1575.50",
    ];
    assert_eq!(rows[1..6], expected);
    let pdf = clerk.call("run_report", request("1316", "PDF", &[], None)).await;
    assert_eq!(
        pick_each(&pdf["totals"], &["of", "in", "Balance"]),
        ["C1|Amounts in EUR|1575.5", "C2|Amounts in USD|2500"]
    );
    clerk
        .refused("run_report", request("1316", "text", &[], Some(("Customer", "WHERE(Field1=1(C9))"))), "no customer")
        .await;

    clerk.find("Customer", &["C2"]).await;
    let page = clerk.call("get_report_parameters", json!({ "provider": "report", "reportno": 1316 })).await;
    assert!(page.as_str().unwrap().contains("WHERE(Field1=1(C2))"), "{page}");
}

#[tokio::test]
async fn receivables_are_aged_without_adding_one_currency_to_another() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let expected = [
        "No.|Name|Currency|Balance|Not Due|0–29 days|30–59 days|60–89 days|90+ days",
        "C1|Adatum|EUR|1575.50|1250.00||125.50||200.00",
        "C2|Trey|USD|2500.00||2500.00|||",
        "|Total|EUR|1575.50|1250.00|0.00|125.50|0.00|200.00",
        "|Total|USD|2500.00|0.00|2500.00|0.00|0.00|0.00",
    ];
    assert_eq!(table(&mut clerk, request("120", "text", &[], None)).await, expected);
    let options = [("PrintAmountInLCY", "true"), ("AgingBy", "1"), ("PeriodLength", "2M"), ("PrintDetails", "true")];
    let rows = table(&mut clerk, request("120", "text", &options, None)).await;
    assert_eq!(rows[2], "|2025-09-01 Invoice I1||200.00||||200.00|");
    assert_eq!(rows.last().unwrap(), "|Total|EUR|3575.50|0.00|3375.50|0.00|200.00|0.00");
    let past = clerk.call("run_report", request("120", "PDF", &[("EndingDate", "2025-12-01")], None)).await;
    assert!(past["note"].as_str().unwrap().contains("already deducted"));
}

#[tokio::test]
async fn a_report_in_local_currency_says_which_entries_it_cannot_count() {
    let company = posted().await;
    company.import("Cust. Ledger Entry\nEntry No.,Customer No.,Currency Code,Remaining Amount\n6,C2,USD,70").await;
    let mut clerk = Clerk::new(company.draft()).await;
    for (number, in_local, warns) in [("120", Some("true"), true), ("120", Some("false"), false), ("111", None, true)] {
        let options = Vec::from_iter(in_local.map(|choice| ("PrintAmountInLCY", choice)));
        let answer = clerk.call("run_report", request(number, "text", &options, None)).await;
        assert_eq!(answer["markdown"].as_str().unwrap().contains("no Remaining Amt. (LCY): 1."), warns, "{answer}");
    }
}

#[tokio::test]
async fn customers_are_ranked_and_stock_is_valued() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let view = Some(("Customer", "WHERE(Field55=1(..2025-12-31))"));
    let rows = table(&mut clerk, request("111", "text", &[("NoOfRecordsToPrint", "1")], view)).await;
    assert_eq!(rows[1], "1|C1|Adatum|500.00|1575.50|100.00");
    let rows = table(&mut clerk, request("111", "text", &[], None)).await;
    assert_eq!(rows[1..3], ["1|C2|Trey|2000.00|2000.00|57.14", "2|C1|Adatum|1500.00|1575.50|42.86"]);
    let rows = table(&mut clerk, request("701", "text", &[], Some(("Item", "WHERE(Field68=1(>0))")))).await;
    assert_eq!(
        rows[1..],
        ["CHAIR|Office chair|PCS|7.00|55.00|385.00", "PIN|Drawing pin|PCS|0.25|0.02|0.01", "|Total||||385.01"]
    );
}

#[tokio::test]
async fn the_confirmation_is_of_the_order_in_the_draft() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let defaults = json!({ "provider": "report", "format": "text", "reportno": "1305", "parameters": "" });
    clerk.refused("run_report", &defaults, "0 sales orders match").await;
    clerk.order("PO-1").await;
    let lines = json!([{ "No.": "CHAIR", "Quantity": 2, "Line Discount %": 10 }, { "No.": "BOOK", "Quantity": 1 }]);
    let order = json!({ "type": "order", "fields": { "Sell-to Customer No.": "C1" }, "lines": lines });
    clerk.call("create_sales_document", order).await;
    let expected = [
        "No.|Description|Quantity|Unit|Unit Price|Discount %|VAT %|Amount",
        "CHAIR|Office chair|2|PCS|100.00|10|25|180.00",
        "BOOK|Handbook|1|PCS|19.99||7|19.99",
        "|Total excl. VAT||||||199.99",
        "|VAT 7%||||||1.40",
        "|VAT 25%||||||45.00",
        "|Total incl. VAT EUR||||||246.39",
    ];
    assert_eq!(table(&mut clerk, defaults).await, expected);
    assert!(company.stored("Sales Header").await.is_empty());
}

#[tokio::test]
async fn a_wrong_request_is_refused_with_how_to_mend_it() {
    let company = posted().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let deep = "<a>".repeat(20_000);
    let pages = [
        (r#"{"EndingDate": "2026-01-01"}"#, "is not XML"),
        ("<!DOCTYPE x [<!ENTITY a 'b'>]><ReportParameters/>", "is not XML"),
        (&deep, "is not XML"),
        ("<Report/>", "where <ReportParameters> belongs"),
        ("<ReportParameters id='6'/>", "the page of report 6"),
        ("<ReportParameters><Filter/></ReportParameters>", "<Options> or <DataItems>"),
        ("<ReportParameters><Options>AgingBy=1</Options></ReportParameters>", "must be inside"),
        (
            "<ReportParameters><Options><Field name='AgingBy' value='1'/></Options></ReportParameters>",
            "between its tags",
        ),
    ];
    for (xml, advice) in pages {
        let arguments = json!({ "provider": "report", "format": "text", "reportno": "120", "parameters": xml });
        clerk.refused("run_report", arguments, advice).await;
    }
    let options = [
        ("EndDate", "2026-01-01", "the nearest is \"EndingDate\""),
        ("EndingDate", "01/02/2026", "YYYY-MM-DD"),
        ("AgingBy", "7", "is not one of"),
        ("PeriodLength", "0D", "such as 30D"),
    ];
    for (name, value, advice) in options {
        clerk.refused("run_report", request("120", "text", &[(name, value)], None), advice).await;
    }
    let views = [
        ("Vendor", "", "called Customer"),
        ("Customer", "C1", "write it like"),
        ("Customer", "WHERE(Field1=1(C1)", "write it like"),
        ("Customer", "WHERE(Field999=1(C1))", "no Field999"),
        ("Customer", "WHERE(Field39=1(Never))", "is not one of"),
        ("Customer", "WHERE(Field55=1(2026-01-01|2026-02-01))", "one range"),
    ];
    for (name, view, advice) in views {
        clerk.refused("run_report", request("111", "text", &[], Some((name, view))), advice).await;
    }
    clerk.refused("run_report", request("6", "xlsx", &[], None), "`text`").await;
    clerk
        .refused("get_report_parameters", json!({ "provider": "financialreport", "reportno": "6" }), "get_reports")
        .await;
    assert!(clerk.effects.is_empty());
}

#[tokio::test]
async fn an_agent_has_only_the_reports_whose_tables_it_may_read() {
    let company = posted().await;
    let mut clerk = configured(&company, OWN).await.unwrap();
    clerk.draft = company.agent(Some(&["Customer", "G/L Account", "Item", "Item Ledger Entry"]), &[]);
    assert_eq!(found(&mut clerk, "").await, ["701"]);
    for number in ["6", "120", "sales"] {
        clerk.refused("run_report", request(number, "text", &[], None), "that you may run").await;
    }
    let period = json!({ "start_date": "2026-01-01", "end_date": "2026-01-31" });
    clerk.refused("get_gl_account_balances", period, "G/L Entry").await;
}

#[tokio::test]
async fn a_report_of_the_user_binds_its_parameters_and_is_checked_at_the_start() {
    let company = posted().await;
    let mut clerk = configured(&company, OWN).await.unwrap();
    let expected = ["Customer|Invoices|Sales", "C1|2|1100.00", "C2|1|2000.00", "Total|3|3100.00"];
    assert_eq!(table(&mut clerk, request("sales", "text", &[], None)).await, expected);
    assert_eq!(table(&mut clerk, request("sales", "text", &[("customer", "c2")], None)).await[1], "C2|1|2000.00");
    let quoted = request("sales", "text", &[("customer", "C1' OR '1'='1")], None);
    assert_eq!(table(&mut clerk, quoted).await[1], "Total|0|0.00");
    let mistakes = [
        ("[Sales (LCY)]", "[Sails]", "Sails"),
        ("@since AND", "@from AND", "from"),
        (r#""Sales"]"#, r#""Customer"]"#, "numeric column"),
        ("2025-10-01", "'soon'", "not a date"),
        ("reports.sales", "reports.6", "already a report"),
    ];
    for (right, wrong, advice) in mistakes {
        assert_refused(configured(&company, &OWN.replace(right, wrong)).await.map(drop), advice);
    }
}
