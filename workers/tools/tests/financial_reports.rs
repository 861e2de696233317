//! Financial reports from row and column definitions.

use serde_json::json;

use crate::clerk::{Clerk, pick_each};
use crate::company::Company;
use crate::ledgers::{configured, posted, request, table};

const JANUARY: [(&str, &str); 2] = [("StartDate", "2026-01-01"), ("EndDate", "2026-01-31")];
const ROWS: &str = "Acc. Schedule Line\nSchedule Name,Line No.,Row No.,Description,Totaling,Totaling Type";
const COLUMNS: &str = "Column Layout\nColumn Layout Name,Line No.,Column No.,Column Header,Column Type";

async fn defined(column_group: &str, definitions: &str) -> Company {
    let company = posted().await;
    let head = "Financial Report\nName,Description,Financial Report Row Group,Financial Report Column Group";
    company.import(&format!("{head}\nPL,Income Statement,R,{column_group}\n\n{definitions}")).await;
    company
}

#[tokio::test]
async fn an_income_statement_compares_with_last_year() {
    let definitions = format!(
        "{ROWS},Show,Show Opposite Sign
         R,1,,Trading,,Posting Accounts,Yes,
         R,2,B,,10,Set Base For Percent,Yes,
         R,3,10,Income,4000..4999,Total Accounts,Yes,true
         R,4,20,Travel,6000..6999,Posting Accounts,Yes,
         R,5,25,Closed,6900,Posting Accounts,If Any Column Not Zero,
         R,6,H,Hidden,20*2,Formula,No,
         R,7,30,Profit,10..30,Formula,Yes,true

{COLUMNS},Formula,Comparison Date Formula
         C,1,N,Now,Net Change,,
         C,2,L,Last year,Net Change,,-1Y
         C,3,,Growth %,Formula,(N-L)%L,
         C,4,,Share,Formula,N%,"
    );
    let company = defined("C", &definitions).await;
    let mut clerk = Clerk::new(company.draft()).await;
    let matches = clerk.call("get_reports", json!({ "search": "income statement" })).await;
    assert_eq!(pick_each(&matches["matches"], &["provider", "reportno"])[0], "financialreport|PL");
    let expected = [
        "Row|Description|Now|Last year|Growth %|Share",
        "|Trading||||",
        "10|Income|1000.30|400.00|-150.08|-100.00",
        "20|Travel|250.00|0.00|0.00|-24.99",
        "30|Profit|750.30|400.00|-87.58|-75.01",
    ];
    assert_eq!(table(&mut clerk, request("PL", "text", &JANUARY, None)).await, expected);
    let page = clerk.call("get_report_parameters", json!({ "provider": "financialreport", "reportno": "pl" })).await;
    let unchanged = json!({ "provider": "financialreport", "format": "PDF", "reportno": "PL", "parameters": page });
    assert!(clerk.call("run_report", unchanged).await["note"].as_str().unwrap().contains("divides by zero"));
}

#[tokio::test]
async fn row_and_column_types_choose_the_days_of_a_cell() {
    let definitions = format!(
        "{ROWS},Row Type,Amount Type,Show
         R,1,,Change,1000,Posting Accounts,Net Change,Net Amount,Yes
         R,2,,Start,1000,Posting Accounts,Beginning Balance,Net Amount,Yes
         R,3,,End,1000,Posting Accounts,Balance at Date,Net Amount,Yes
         R,4,,Paid,1000,Posting Accounts,Net Change,Credit Amount,Yes
         R,5,,Debits,1000..4999,Posting Accounts,Balance at Date,Net Amount,When Positive Balance

{COLUMNS},Comparison Date Formula
         C,1,,February,Net Change,
         C,2,,Balance,Balance at Date,
         C,3,,Year,Year to Date,
         C,4,,Rest,Rest of Fiscal Year,-1M
         C,5,,January before,Net Change,-13M"
    );
    let company = defined("C", &definitions).await;
    let february = request("PL", "text", &[("StartDate", "2026-02-01"), ("EndDate", "2026-02-28")], None);
    let expected = [
        "Change|-50.00|1100.30|700.30|-50.00|400.00",
        "Start|1150.30|0.00|400.00|1150.30|0.00",
        "End|1100.30|1100.30|1100.30|1100.30|400.00",
        "Paid|50.00|300.00|300.00|50.00|0.00",
        "Debits|1100.30|1100.30|1100.30|1100.30|400.00",
    ];
    assert_eq!(table(&mut Clerk::new(company.draft()).await, february.clone()).await[1..], expected);
    let mut clerk = configured(&company, "company.fiscal_year_starts = 2").await.unwrap();
    assert_eq!(table(&mut clerk, february).await[1], "Change|-50.00|1100.30|-50.00|0.00|400.00");
}

#[tokio::test]
async fn formulas_follow_their_precedence_and_wrong_ones_are_refused() {
    let company = defined("", &format!("{ROWS}\nR,1,T,Travel,6100,Posting Accounts\nR,3,Y,Other,T,Formula")).await;
    let mut clerk = Clerk::new(company.draft()).await;
    let deepest = format!("{}T{}", "(".repeat(120), ")".repeat(120));
    let results = [("T-50-100", "100"), ("2+T/5*2", "102"), ("-2^2*-T", "1000"), ("50%T|Y", "10"), ("T*2^-1", "125")];
    for (formula, result) in results.into_iter().chain([(&*deepest, "250")]) {
        company.import(&format!("{ROWS}\nR,2,X,,{formula},Formula")).await;
        assert_eq!(table(&mut clerk, request("PL", "text", &JANUARY, None)).await[2], format!("X||{result}.00"));
    }
    company.import(&format!("{ROWS}\nR,3,Y,,X+1,Formula")).await;
    let mistakes = [("Y", "circular"), ("X", "circular"), ("TT", "nearest is \"T\""), ("(T", "a ) is missing")];
    for (formula, advice) in
        mistakes.into_iter().chain([("T+", "missing"), ("T^99", "too large"), ("T%", "for columns")])
    {
        company.import(&format!("{ROWS}\nR,2,X,,{formula},Formula")).await;
        clerk.refused("run_report", request("PL", "text", &JANUARY, None), advice).await;
    }
}
