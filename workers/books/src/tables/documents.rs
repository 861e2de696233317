//! Sales and purchase documents, and attachments.

use rust_decimal::Decimal;

use super::{DOCUMENT_TYPES, calculated, code, date, decimal, flag, integer, joined, option, percent, sum, text};
use crate::Class::{Detail, Document, DocumentLine};
use crate::rules::header::HeaderRules;
use crate::rules::line::LineRules;
use crate::{Field, FieldType, PURCHASES, SALES, Side, Table};

const FROM_PARTY: &str = "it follows the customer's or vendor's number; find that with lookup_data";
const FROM_HEADER: &str = "it follows the document's header";
const FROM_PRICE: &str = "it follows the quantity, price, discount and VAT %";
const FROM_UNIT: &str = "it follows Quantity and Unit of Measure Code";

pub(super) fn tables() -> Vec<Table> {
    let sales_header = [
        code(2, SALES.party, 20).to("Customer").shown(),
        code(4, SALES.payer, 20).to("Customer"),
        text(5, SALES.payer_name, 100).read_only(FROM_PARTY),
        code(12, "Ship-to Code", 10),
        text(13, "Ship-to Name", 100),
        text(15, "Ship-to Address", 100),
        text(17, "Ship-to City", 30),
        date(21, SALES.delivery_date),
        code(43, SALES.person, 20).to("Salesperson/Purchaser"),
        text(79, SALES.party_name, 100).read_only(FROM_PARTY),
        code(91, "Ship-to Post Code", 20),
        code(100, "External Document No.", 35).shown(),
        date(5790, "Requested Delivery Date"),
    ];
    let purchase_header = [
        code(2, PURCHASES.party, 20).to("Vendor").shown(),
        code(4, PURCHASES.payer, 20).to("Vendor"),
        text(5, PURCHASES.payer_name, 100).read_only(FROM_PARTY),
        date(21, PURCHASES.delivery_date),
        code(43, PURCHASES.person, 20).to("Salesperson/Purchaser"),
        code(66, "Vendor Order No.", 35),
        code(68, "Vendor Invoice No.", 35).shown(),
        code(69, "Vendor Cr. Memo No.", 35),
        text(79, PURCHASES.party_name, 100).read_only(FROM_PARTY),
        date(5790, "Requested Receipt Date"),
    ];
    vec![
        header(36, &SALES, sales_header).about("Open sales quotes, orders, invoices and credit memos"),
        line(37, &SALES).about("The lines of open sales documents"),
        header(38, &PURCHASES, purchase_header).about("Open purchase quotes, orders, invoices and credit memos"),
        line(39, &PURCHASES).about("The lines of open purchase documents"),
        attachment(),
    ]
}

fn header(number: u32, side: &'static Side, own: impl Into<Vec<Field>>) -> Table {
    let lines = |field| sum(side.line, field, &[("Document Type", "Document Type"), ("Document No.", "No.")]);
    let statuses = ["Open", "Released", "Pending Approval", "Pending Prepayment"];
    let shared = [
        option(1, "Document Type", DOCUMENT_TYPES),
        code(3, "No.", 20),
        text(11, "Your Reference", 35),
        date(19, "Order Date"),
        date(20, "Posting Date"),
        code(23, "Payment Terms Code", 10).to("Payment Terms"),
        date(24, "Due Date"),
        code(28, "Location Code", 10).to("Location"),
        code(29, "Shortcut Dimension 1 Code", 20),
        code(30, "Shortcut Dimension 2 Code", 20),
        code(32, "Currency Code", 10).to("Currency"),
        flag(35, "Prices Including VAT"),
        calculated(60, "Amount", lines("Amount")),
        calculated(61, "Amount Including VAT", lines("Amount Including VAT")),
        date(99, "Document Date"),
        code(116, "VAT Bus. Posting Group", 20),
        option(120, "Status", &statuses).read_only("people release and reopen documents"),
        integer(480, "Dimension Set ID"),
    ];
    let order = [side.party, side.payer, "Posting Date", "Document Date", "Payment Terms Code", "Dimension Set ID"];
    let table = Table::new(number, side.header, Document, &["Document Type", "No."], joined(shared, own));
    // The index that finds a document's twin, by reference or else by party and date.
    let twins = [side.references[0], side.party, "Document Date"];
    let table = side.references[1..].iter().fold(table.indexed(&twins), |table, reference| table.indexed(&[reference]));
    table.validated(HeaderRules(side), &order)
}

fn line(number: u32, side: &'static Side) -> Table {
    let fields = [
        option(1, "Document Type", DOCUMENT_TYPES),
        code(2, side.party, 20).read_only(FROM_HEADER),
        code(3, "Document No.", 20),
        integer(4, "Line No."),
        option(5, "Type", &["", "G/L Account", "Item", "Resource", "Fixed Asset", "Charge (Item)"]).shown(),
        code(6, "No.", 20).shown(),
        code(7, "Location Code", 10).to("Location"),
        date(10, side.delivery_date),
        text(11, "Description", 100),
        text(12, "Description 2", 50),
        decimal(15, "Quantity").shown(),
        decimal(22, side.price).shown(),
        percent(25, "VAT %"),
        percent(27, "Line Discount %").shown(),
        decimal(28, "Line Discount Amount").shown(),
        decimal(29, "Amount").read_only(FROM_PRICE).shown(),
        decimal(30, "Amount Including VAT").read_only(FROM_PRICE).shown(),
        code(40, "Shortcut Dimension 1 Code", 20),
        code(41, "Shortcut Dimension 2 Code", 20),
        decimal(69, "Inv. Discount Amount").read_only("give the discount on the lines"),
        decimal(103, "Line Amount").shown(),
        integer(480, "Dimension Set ID"),
        code(5402, "Variant Code", 10),
        decimal(5404, "Qty. per Unit of Measure").default(Decimal::ONE).read_only(FROM_UNIT),
        code(5407, "Unit of Measure Code", 10),
        decimal(5415, "Quantity (Base)").read_only(FROM_UNIT),
        code(5725, "Item Reference No.", 50),
    ];
    let order = [
        "Type",
        "No.",
        "Item Reference No.",
        "VAT %",
        "Unit of Measure Code",
        "Quantity",
        side.price,
        "Line Discount %",
        "Line Discount Amount",
        "Line Amount",
        "Dimension Set ID",
    ];
    Table::new(number, side.line, DocumentLine, &["Document Type", "Document No.", "Line No."], fields)
        .validated(LineRules(side), &order)
}

fn attachment() -> Table {
    let file_types = ["", "Image", "PDF", "Word", "Excel", "PowerPoint", "Email", "XML", "Other"];
    let fields = [
        integer(1, "ID"),
        integer(2, "Table ID"),
        code(3, "No.", 250),
        Field::new(4, "Attached Date", FieldType::DateTime),
        text(5, "File Name", 250),
        option(6, "File Type", &file_types),
        text(7, "File Extension", 30),
        text(8, "Document Reference ID", 64),
        option(13, "Document Type", DOCUMENT_TYPES),
        integer(14, "Line No."),
    ];
    Table::new(1173, "Document Attachment", Detail, &["Table ID", "No.", "Document Type", "Line No.", "ID"], fields)
        .about("Files attached to records")
        .indexed(&["ID"])
}
