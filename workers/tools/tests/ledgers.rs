//! Posted entries with figures that are easy to check, for the tests of reports.

use std::path::Path;

use serde_json::{Value, json};

use crate::clerk::Clerk;
use crate::company::Company;

const LEDGERS: &str = "
G/L Account
No.,Name,Account Type,Totaling
4000,Income,Begin-Total,
4100,Sales,Posting,
4200,Fees,Posting,
4999,Total income,End-Total,4000..4999

G/L Entry
Entry No.,G/L Account No.,Posting Date,Amount
1,4100,2025-01-31,-400
2,1000,2025-01-31,400
3,4100,2026-01-10,-1000.1
4,4200,2026-01-10,-0.2
5,1000,2026-01-10,1000.3
6,6100,2026-01-12,250
7,1000,2026-01-12,-250
8,6100,2026-02-01,50
9,1000,2026-02-01,-50

Cust. Ledger Entry
Entry No.,Customer No.,Posting Date,Due Date,Document Type,Document No.,Currency Code,Amount,Remaining Amount,Remaining Amt. (LCY),Sales (LCY)
1,C1,2025-09-01,2025-09-15,Invoice,I1,,500,200,200,400
2,C1,2025-12-02,2025-12-16,Invoice,I2,,125.5,125.5,125.5,100
3,C1,2025-12-20,2025-12-20,Payment,P1,,-300,0,0,0
4,C1,2026-01-10,2026-01-24,Invoice,I3,,1250,1250,1250,1000
5,C2,2026-01-01,2026-01-15,Invoice,I4,USD,2500,2500,2000,2000

Item Ledger Entry
Entry No.,Item No.,Quantity
1,CHAIR,10
2,CHAIR,-3
3,PIN,0.25";

pub(crate) async fn posted() -> Company {
    let company = Company::sample().await;
    company.import(LEDGERS).await;
    company
}

pub(crate) async fn configured(company: &Company, settings: &str) -> clerkd_books::Result<Clerk> {
    Clerk::configured(company.draft(), Path::new("no project"), settings).await
}

/// The arguments of `run_report`. A report whose number is in capitals is a financial one.
pub(crate) fn request(number: &str, format: &str, options: &[(&str, &str)], view: Option<(&str, &str)>) -> Value {
    let provider = if number.starts_with(char::is_uppercase) { "financialreport" } else { "report" };
    let fields: String = options.iter().map(|(name, value)| format!("<Field name='{name}'>{value}</Field>")).collect();
    let item = view.map(|(name, view)| format!("<DataItem name='{name}'>{view}</DataItem>")).unwrap_or_default();
    let xml = format!("<ReportParameters><Options>{fields}</Options><DataItems>{item}</DataItems></ReportParameters>");
    json!({ "provider": provider, "format": format, "reportno": number, "parameters": xml })
}

/// The rows of a report's tables, headers included, as `a|b|c`.
pub(crate) async fn table(clerk: &mut Clerk, request: Value) -> Vec<String> {
    let answer = clerk.call("run_report", request).await;
    let rows = answer["markdown"].as_str().unwrap().lines().filter(|row| row.starts_with('|') && !row.contains("--"));
    rows.map(|row| row[2..row.len() - 2].replace("**", "").replace(" | ", "|")).collect()
}
