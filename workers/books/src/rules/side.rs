//! Sales and purchases follow the same rules under different names.

use crate::Table;

pub struct Side {
    pub header: &'static str,
    pub line: &'static str,
    /// Customer or Vendor.
    pub party_table: &'static str,
    pub party: &'static str,
    pub party_name: &'static str,
    /// Who is invoiced or paid; the party's card has a field of the same name.
    pub payer: &'static str,
    pub payer_name: &'static str,
    pub price: &'static str,
    /// The header's fields for the other party's own number of the document.
    pub references: &'static [&'static str],
    pub(crate) person: &'static str,
    pub(crate) delivery_date: &'static str,
    /// Further header fields, each with the field of the party's card that fills it.
    pub(crate) from_party: &'static [(&'static str, &'static str)],
    pub(crate) posting_group: &'static str,
    /// The item's fields: its price, its usual unit, and whether it is blocked on this side.
    pub(crate) item_price: &'static str,
    pub(crate) item_unit: &'static str,
    pub(crate) item_blocked: &'static str,
    pub(crate) ledger: &'static str,
    pub(crate) ledger_party: &'static str,
    /// The party whose references must not repeat. Two shops of one chain may well quote the same order number.
    pub(crate) referring_party: &'static str,
    /// For each type of document: its standard number series, and the prefix of its numbers without one.
    pub(crate) series: [(&'static str, (&'static str, &'static str)); 4],
}

pub static SALES: Side = Side {
    header: "Sales Header",
    line: "Sales Line",
    party_table: "Customer",
    party: "Sell-to Customer No.",
    party_name: "Sell-to Customer Name",
    payer: "Bill-to Customer No.",
    payer_name: "Bill-to Name",
    price: "Unit Price",
    references: &["External Document No."],
    person: "Salesperson Code",
    delivery_date: "Shipment Date",
    from_party: &[
        ("Ship-to Name", "Name"),
        ("Ship-to Address", "Address"),
        ("Ship-to City", "City"),
        ("Ship-to Post Code", "Post Code"),
    ],
    posting_group: "Customer Posting Group",
    item_price: "Unit Price",
    item_unit: "Sales Unit of Measure",
    item_blocked: "Sales Blocked",
    ledger: "Cust. Ledger Entry",
    ledger_party: "Customer No.",
    referring_party: "Sell-to Customer No.",
    series: [
        ("Quote", ("S-QUO", "SQ")),
        ("Order", ("S-ORD", "SO")),
        ("Invoice", ("S-INV", "SI")),
        ("Credit Memo", ("S-CR", "SC")),
    ],
};

pub static PURCHASES: Side = Side {
    header: "Purchase Header",
    line: "Purchase Line",
    party_table: "Vendor",
    party: "Buy-from Vendor No.",
    party_name: "Buy-from Vendor Name",
    payer: "Pay-to Vendor No.",
    payer_name: "Pay-to Name",
    price: "Direct Unit Cost",
    references: &["Vendor Invoice No.", "Vendor Cr. Memo No.", "Vendor Order No."],
    person: "Purchaser Code",
    delivery_date: "Expected Receipt Date",
    from_party: &[],
    posting_group: "Vendor Posting Group",
    item_price: "Last Direct Cost",
    item_unit: "Purch. Unit of Measure",
    item_blocked: "Purchasing Blocked",
    ledger: "Vendor Ledger Entry",
    ledger_party: "Vendor No.",
    referring_party: "Pay-to Vendor No.",
    series: [
        ("Quote", ("P-QUO", "PQ")),
        ("Order", ("P-ORD", "PO")),
        ("Invoice", ("P-INV", "PI")),
        ("Credit Memo", ("P-CR", "PC")),
    ],
};

impl Side {
    /// The side that a header or line table is on.
    pub fn of(table: &Table) -> Option<&'static Self> {
        [&SALES, &PURCHASES].into_iter().find(|side| table.name == side.header || table.name == side.line)
    }
}
