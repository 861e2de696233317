//! Customers, vendors, items and accounts.

use rust_decimal::Decimal;

use super::{calculated, code, date, decimal, flag, integer, joined, option, sum, text};
use crate::Class::{Master, Setup};
use crate::rules::master::ItemUnitRules;
use crate::{Field, Period, Sum, Table};

pub(super) fn tables() -> Vec<Table> {
    let mut tables = vec![customer(), vendor(), vendor_bank_account(), item(), gl_account(), bank_account()];
    tables.extend(item_details());
    tables
}

fn party_fields() -> [Field; 20] {
    [
        code(1, "No.", 20).exact(),
        text(2, "Name", 100).fuzzy(),
        code(3, "Search Name", 100).fuzzy(),
        text(4, "Name 2", 50).fuzzy(),
        text(5, "Address", 100).detail(),
        text(6, "Address 2", 50),
        text(7, "City", 30).detail(),
        text(8, "Contact", 100).detail(),
        text(9, "Phone No.", 30).exact(),
        code(22, "Currency Code", 10).to("Currency"),
        code(27, "Payment Terms Code", 10).to("Payment Terms"),
        code(35, "Country/Region Code", 10),
        flag(82, "Prices Including VAT"),
        text(86, "VAT Registration No.", 20).exact(),
        code(88, "Gen. Bus. Posting Group", 20).to("Gen. Business Posting Group"),
        code(91, "Post Code", 20).detail(),
        text(92, "County", 30),
        text(102, "E-Mail", 80).exact(),
        code(110, "VAT Bus. Posting Group", 20),
        flag(150, "Privacy Blocked"),
    ]
}

fn customer() -> Table {
    let entries = |field| sum("Cust. Ledger Entry", field, &[("Customer No.", "No.")]);
    let own = [
        decimal(20, "Credit Limit (LCY)"),
        code(21, "Customer Posting Group", 20).to("Customer Posting Group"),
        code(29, "Salesperson Code", 20).to("Salesperson/Purchaser"),
        option(39, "Blocked", &["", "Ship", "Invoice", "All"]),
        code(45, "Bill-to Customer No.", 20).to("Customer"),
        calculated(58, "Balance", entries("Remaining Amount")),
        calculated(59, "Balance (LCY)", entries("Remaining Amt. (LCY)")),
        calculated(62, "Sales (LCY)", Sum { period: Period::Within("Posting Date"), ..entries("Sales (LCY)") }),
        calculated(66, "Balance Due", Sum { period: Period::DueBy("Due Date"), ..entries("Remaining Amount") }),
        code(83, "Location Code", 10).to("Location"),
    ];
    Table::new(18, "Customer", Master, &["No."], joined(party_fields(), own)).about("Those who buy from the company")
}

fn vendor() -> Table {
    let entries = |field| Sum { negated: true, ..sum("Vendor Ledger Entry", field, &[("Vendor No.", "No.")]) };
    let own = [
        code(21, "Vendor Posting Group", 20).to("Vendor Posting Group"),
        code(29, "Purchaser Code", 20).to("Salesperson/Purchaser"),
        option(39, "Blocked", &["", "Payment", "All"]),
        code(45, "Pay-to Vendor No.", 20).to("Vendor").bank_detail(),
        calculated(58, "Balance", entries("Remaining Amount")),
        calculated(59, "Balance (LCY)", entries("Remaining Amt. (LCY)")),
        calculated(66, "Balance Due", Sum { period: Period::DueBy("Due Date"), ..entries("Remaining Amount") }),
        code(288, "Preferred Bank Account Code", 20).bank_detail(),
        code(5700, "Location Code", 10).to("Location"),
    ];
    Table::new(23, "Vendor", Master, &["No."], joined(party_fields(), own)).about("Those who supply the company")
}

fn vendor_bank_account() -> Table {
    let fields = [
        code(1, "Vendor No.", 20).to("Vendor"),
        code(2, "Code", 20),
        text(3, "Name", 100).fuzzy(),
        text(13, "Bank Branch No.", 20).bank_detail(),
        text(14, "Bank Account No.", 30).exact().bank_detail(),
        code(16, "Currency Code", 10).to("Currency"),
        code(24, "IBAN", 50).exact().bank_detail(),
        code(25, "SWIFT Code", 20).bank_detail(),
    ];
    Table::new(288, "Vendor Bank Account", Master, &["Vendor No.", "Code"], fields).about("Where vendors are paid")
}

fn item() -> Table {
    let fields = [
        code(1, "No.", 20).exact(),
        text(3, "Description", 100).fuzzy(),
        code(4, "Search Description", 100).fuzzy(),
        text(5, "Description 2", 50).detail(),
        code(8, "Base Unit of Measure", 10).to("Unit of Measure"),
        option(10, "Type", &["Inventory", "Service", "Non-Inventory"]),
        code(11, "Inventory Posting Group", 20).to("Inventory Posting Group"),
        decimal(18, "Unit Price").shown(),
        decimal(22, "Unit Cost"),
        decimal(25, "Last Direct Cost"),
        code(31, "Vendor No.", 20).to("Vendor"),
        text(32, "Vendor Item No.", 50).exact(),
        decimal(34, "Reorder Point"),
        flag(54, "Blocked"),
        calculated(68, "Inventory", sum("Item Ledger Entry", "Quantity", &[("Item No.", "No.")])),
        flag(87, "Price Includes VAT"),
        code(91, "Gen. Prod. Posting Group", 20).to("Gen. Product Posting Group"),
        code(99, "VAT Prod. Posting Group", 20),
        code(1217, "GTIN", 14).exact(),
        code(5425, "Sales Unit of Measure", 10).to("Unit of Measure"),
        code(5426, "Purch. Unit of Measure", 10).to("Unit of Measure"),
        code(5702, "Item Category Code", 20),
        flag(8003, "Sales Blocked"),
        flag(8004, "Purchasing Blocked"),
    ];
    Table::new(27, "Item", Master, &["No."], fields).about("Products and services")
}

fn item_details() -> [Table; 5] {
    let reference = [
        code(1, "Item No.", 20).to("Item"),
        code(2, "Variant Code", 10),
        code(3, "Unit of Measure", 10).to("Unit of Measure"),
        option(4, "Reference Type", &["", "Customer", "Vendor", "Bar Code"]),
        code(5, "Reference Type No.", 20).detail(),
        code(6, "Reference No.", 50).exact(),
        text(7, "Description", 100).fuzzy(),
        date(10, "Starting Date"),
        date(11, "Ending Date"),
    ];
    let reference_key =
        ["Item No.", "Variant Code", "Unit of Measure", "Reference Type", "Reference Type No.", "Reference No."];
    let unit = [
        code(1, "Item No.", 20).to("Item"),
        code(2, "Code", 10).to("Unit of Measure"),
        decimal(3, "Qty. per Unit of Measure").default(Decimal::ONE),
        decimal(4, "Qty. Rounding Precision"),
    ];
    let attribute = [
        integer(1, "ID"),
        text(2, "Name", 250).fuzzy(),
        flag(6, "Blocked"),
        option(7, "Type", &["Option", "Text", "Integer", "Decimal", "Date"]).default("Text"),
        text(8, "Unit of Measure", 30),
    ];
    let value = [
        integer(1, "Attribute ID").to("Item Attribute"),
        integer(2, "ID"),
        text(3, "Value", 250).fuzzy(),
        decimal(4, "Numeric Value"),
        date(5, "Date Value"),
        flag(6, "Blocked"),
    ];
    let mapping = [
        integer(1, "Table ID"),
        code(2, "No.", 20),
        integer(3, "Item Attribute ID").to("Item Attribute"),
        integer(4, "Item Attribute Value ID"),
    ];
    [
        Table::new(5777, "Item Reference", Master, &reference_key, reference)
            .about("Customers' and vendors' own numbers for items, and bar codes")
            .indexed(&["Reference No."]),
        Table::new(5404, "Item Unit of Measure", Setup, &["Item No.", "Code"], unit)
            .about("The units that an item comes in")
            .validated(ItemUnitRules, &[]),
        Table::new(7500, "Item Attribute", Master, &["ID"], attribute).about("Properties of items, such as colour"),
        Table::new(7501, "Item Attribute Value", Master, &["Attribute ID", "ID"], value)
            .about("The values of item attributes"),
        Table::new(7505, "Item Attribute Value Mapping", Master, &["Table ID", "No.", "Item Attribute ID"], mapping)
            .about("Which item has which attribute value"),
    ]
}

fn gl_account() -> Table {
    let entries = |period| Sum {
        period,
        totaling: Some("Totaling"),
        ..sum("G/L Entry", "Amount", &[("G/L Account No.", "No.")])
    };
    let categories = ["", "Assets", "Liabilities", "Equity", "Income", "Cost of Goods Sold", "Expense"];
    let fields = [
        code(1, "No.", 20).exact(),
        text(2, "Name", 100).fuzzy(),
        option(4, "Account Type", &["Posting", "Heading", "Total", "Begin-Total", "End-Total"]),
        option(8, "Account Category", &categories),
        option(9, "Income/Balance", &["Income Statement", "Balance Sheet"]),
        flag(13, "Blocked"),
        flag(14, "Direct Posting").default(true),
        calculated(31, "Balance at Date", entries(Period::UpTo("Posting Date"))),
        calculated(32, "Net Change", entries(Period::Within("Posting Date"))),
        text(34, "Totaling", 250),
        calculated(36, "Balance", entries(Period::Ignored)),
        code(58, "VAT Prod. Posting Group", 20),
    ];
    Table::new(15, "G/L Account", Master, &["No."], fields).about("The chart of accounts of the general ledger")
}

fn bank_account() -> Table {
    let fields = [
        code(1, "No.", 20).exact(),
        text(2, "Name", 100).fuzzy(),
        text(13, "Bank Account No.", 30).exact().bank_detail(),
        code(22, "Currency Code", 10).to("Currency"),
        flag(39, "Blocked"),
        calculated(58, "Balance", sum("Bank Account Ledger Entry", "Amount", &[("Bank Account No.", "No.")])),
        code(110, "IBAN", 50).exact().bank_detail(),
        code(111, "SWIFT Code", 20).bank_detail(),
    ];
    Table::new(270, "Bank Account", Master, &["No."], fields).about("The company's own bank accounts")
}
