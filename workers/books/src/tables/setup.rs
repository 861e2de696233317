//! Terms, units, currencies, posting groups, dimensions, number series and financial report definitions.

use rust_decimal::Decimal;

use super::{code, date, decimal, flag, formula, integer, option, percent, text};
use crate::Class::{Detail, Master, Setup};
use crate::Table;

pub(super) fn tables() -> Vec<Table> {
    [trade, currencies, posting_groups, dimensions, number_series, financial_reports]
        .iter()
        .flat_map(|all| all())
        .collect()
}

fn trade() -> Vec<Table> {
    let terms = [
        code(1, "Code", 10).exact(),
        formula(2, "Due Date Calculation"),
        formula(3, "Discount Date Calculation"),
        percent(4, "Discount %"),
        text(5, "Description", 100).fuzzy(),
        flag(6, "Calc. Pmt. Disc. on Cr. Memos"),
    ];
    let person = [
        code(1, "Code", 20).exact(),
        text(2, "Name", 50).fuzzy(),
        percent(3, "Commission %"),
        flag(150, "Privacy Blocked"),
        text(5052, "E-Mail", 80).exact(),
        text(5053, "Phone No.", 30),
        text(5062, "Job Title", 30),
        flag(5087, "Blocked"),
    ];
    let location = [
        code(1, "Code", 10).exact(),
        text(2, "Name", 100).fuzzy(),
        text(5701, "Address", 100),
        text(5703, "City", 30),
        code(5714, "Post Code", 20),
        code(5720, "Country/Region Code", 10),
        flag(5724, "Use As In-Transit"),
        flag(5732, "Bin Mandatory"),
    ];
    let unit = [
        code(1, "Code", 10).exact(),
        text(2, "Description", 50).fuzzy(),
        code(3, "International Standard Code", 10).exact(),
        text(4, "Symbol", 10).exact(),
    ];
    vec![
        Table::new(3, "Payment Terms", Setup, &["Code"], terms).about("When invoices fall due"),
        Table::new(13, "Salesperson/Purchaser", Setup, &["Code"], person).about("The company's sellers and buyers"),
        Table::new(14, "Location", Setup, &["Code"], location).about("Warehouses"),
        Table::new(204, "Unit of Measure", Setup, &["Code"], unit).about("Units such as pieces and boxes"),
    ]
}

fn currencies() -> Vec<Table> {
    let currency = [
        code(1, "Code", 10).exact(),
        code(4, "ISO Code", 3).exact(),
        decimal(10, "Invoice Rounding Precision").default(Decimal::new(1, 2)),
        decimal(13, "Amount Rounding Precision").default(Decimal::new(1, 2)),
        decimal(14, "Unit-Amount Rounding Precision").default(Decimal::new(1, 5)),
        text(15, "Description", 30).fuzzy(),
        text(17, "Amount Decimal Places", 5),
        text(56, "Symbol", 10),
    ];
    let rate = [
        code(1, "Currency Code", 10).to("Currency"),
        date(2, "Starting Date"),
        decimal(3, "Exchange Rate Amount").default(Decimal::ONE),
        decimal(6, "Relational Exch. Rate Amount"),
    ];
    vec![
        Table::new(4, "Currency", Setup, &["Code"], currency)
            .about("Foreign currencies; a blank code is the local one"),
        Table::new(330, "Currency Exchange Rate", Setup, &["Currency Code", "Starting Date"], rate)
            .about("How much local currency an amount of foreign currency is worth"),
    ]
}

fn posting_groups() -> Vec<Table> {
    let group = |(number, name)| {
        let fields = [code(1, "Code", 20).exact(), text(2, "Description", 100).fuzzy()];
        Table::new(number, name, Setup, &["Code"], fields).about("Groups that decide which accounts are posted to")
    };
    let groups = [
        (92, "Customer Posting Group"),
        (93, "Vendor Posting Group"),
        (94, "Inventory Posting Group"),
        (250, "Gen. Business Posting Group"),
        (251, "Gen. Product Posting Group"),
    ];
    let vat =
        [code(1, "VAT Bus. Posting Group", 20), code(2, "VAT Prod. Posting Group", 20), percent(4, "VAT %").shown()];
    let vat = Table::new(325, "VAT Posting Setup", Setup, &["VAT Bus. Posting Group", "VAT Prod. Posting Group"], vat);
    groups.map(group).into_iter().chain([vat.about("The VAT rate for each kind of party and product")]).collect()
}

fn dimensions() -> Vec<Table> {
    let dimension = [code(1, "Code", 20).exact(), text(2, "Name", 30).fuzzy(), flag(6, "Blocked")];
    let value = [
        code(1, "Dimension Code", 20).to("Dimension").detail(),
        code(2, "Code", 20).exact(),
        text(3, "Name", 50).fuzzy(),
        option(4, "Dimension Value Type", &["Standard", "Heading", "Total", "Begin-Total", "End-Total"]),
        flag(6, "Blocked"),
        integer(9, "Global Dimension No."),
        integer(12, "Dimension Value ID"),
    ];
    let entry = [
        integer(1, "Dimension Set ID"),
        code(2, "Dimension Code", 20),
        code(3, "Dimension Value Code", 20),
        integer(4, "Dimension Value ID"),
    ];
    vec![
        Table::new(348, "Dimension", Master, &["Code"], dimension).about("Ways to tag entries, such as department"),
        Table::new(349, "Dimension Value", Master, &["Dimension Code", "Code"], value)
            .about("The values of dimensions"),
        Table::new(480, "Dimension Set Entry", Detail, &["Dimension Set ID", "Dimension Code"], entry)
            .about("The dimension values behind a Dimension Set ID")
            .indexed(&["Dimension Code", "Dimension Value Code"]),
    ]
}

fn number_series() -> Vec<Table> {
    let series = [
        code(1, "Code", 20).exact(),
        text(2, "Description", 100).fuzzy(),
        flag(3, "Default Nos."),
        flag(4, "Manual Nos."),
        flag(5, "Date Order"),
    ];
    let line = [
        code(1, "Series Code", 20).to("No. Series"),
        integer(2, "Line No."),
        date(3, "Starting Date"),
        code(4, "Starting No.", 20),
        code(5, "Ending No.", 20),
        integer(7, "Increment-by No.").default(1),
        code(8, "Last No. Used", 20),
    ];
    vec![
        Table::new(308, "No. Series", Setup, &["Code"], series).about("Series of document numbers"),
        Table::new(309, "No. Series Line", Setup, &["Series Code", "Line No."], line)
            .about("The ranges of number series"),
    ]
}

fn financial_reports() -> Vec<Table> {
    let report = [
        code(2, "Name", 10).exact(),
        text(50, "Description", 80).fuzzy(),
        code(51, "Financial Report Row Group", 10),
        code(52, "Financial Report Column Group", 10),
    ];
    let shows = ["Yes", "No", "If Any Column Not Zero", "When Positive Balance", "When Negative Balance"];
    let row = [
        code(1, "Schedule Name", 10),
        integer(2, "Line No."),
        code(3, "Row No.", 10),
        text(4, "Description", 100),
        text(5, "Totaling", 250),
        option(6, "Totaling Type", &["Posting Accounts", "Total Accounts", "Formula", "Set Base For Percent"]),
        option(16, "Show", &shows),
        flag(26, "Show Opposite Sign"),
        option(27, "Row Type", &["Net Change", "Balance at Date", "Beginning Balance"]),
        option(28, "Amount Type", &["Net Amount", "Debit Amount", "Credit Amount"]),
    ];
    let column_types = [
        "Formula",
        "Net Change",
        "Balance at Date",
        "Beginning Balance",
        "Year to Date",
        "Rest of Fiscal Year",
        "Entire Fiscal Year",
        "Month to Date",
    ];
    let column = [
        code(1, "Column Layout Name", 10),
        integer(2, "Line No."),
        code(3, "Column No.", 10),
        text(4, "Column Header", 30),
        option(5, "Column Type", &column_types).default("Net Change"),
        code(8, "Formula", 80),
        formula(9, "Comparison Date Formula"),
    ];
    vec![
        Table::new(88, "Financial Report", Setup, &["Name"], report)
            .about("Reports made of a row and a column definition"),
        Table::new(85, "Acc. Schedule Line", Setup, &["Schedule Name", "Line No."], row)
            .about("Rows of financial reports"),
        Table::new(334, "Column Layout", Setup, &["Column Layout Name", "Line No."], column)
            .about("Columns of financial reports"),
    ]
}
