//! Posted entries. They come from an import, and agents only read them.
//!
//! Amounts that Business Central sums from detailed entries are stored on the entry itself.

use super::{ITEM_ENTRY_TYPES, JOURNAL_DOCUMENT_TYPES, code, date, decimal, flag, integer, joined, option, text};
use crate::Class::Ledger;
use crate::{Field, Table};

pub(super) fn tables() -> Vec<Table> {
    let general = [
        code(3, "G/L Account No.", 20).to("G/L Account"),
        decimal(17, "Amount").shown(),
        code(23, "Global Dimension 1 Code", 20),
        code(24, "Global Dimension 2 Code", 20),
        decimal(53, "Debit Amount"),
        decimal(54, "Credit Amount"),
        code(56, "External Document No.", 35).exact(),
        integer(480, "Dimension Set ID"),
    ];
    let customer = [code(3, "Customer No.", 20).to("Customer").exact(), decimal(18, "Sales (LCY)")];
    let vendor = [code(3, "Vendor No.", 20).to("Vendor").exact(), decimal(18, "Purchase (LCY)")];
    let bank = [code(3, "Bank Account No.", 20).to("Bank Account"), decimal(13, "Amount").shown(), flag(36, "Open")];
    let item = [
        integer(1, "Entry No."),
        code(2, "Item No.", 20).to("Item"),
        date(3, "Posting Date"),
        option(4, "Entry Type", ITEM_ENTRY_TYPES),
        code(5, "Source No.", 20),
        code(6, "Document No.", 20).exact(),
        text(7, "Description", 100).fuzzy(),
        code(8, "Location Code", 10),
        decimal(12, "Quantity").shown(),
        decimal(13, "Remaining Quantity"),
        option(41, "Source Type", &["", "Customer", "Vendor", "Item"]),
        decimal(5804, "Cost Amount (Actual)"),
        decimal(5816, "Sales Amount (Actual)"),
    ];
    let ledger = |number, name, owner, fields: Vec<Field>| {
        Table::new(number, name, Ledger, &["Entry No."], fields).indexed(&[owner])
    };
    vec![
        // The index has all that a balance needs, which spares SQLite a visit to each row.
        Table::new(17, "G/L Entry", Ledger, &["Entry No."], joined(posted(), general))
            .about("Posted general ledger entries")
            .indexed(&["G/L Account No.", "Posting Date", "Amount"]),
        ledger(21, "Cust. Ledger Entry", "Customer No.", joined(party_entry(), customer))
            .alias(&["Customer Ledger Entry"])
            .about("Customers' posted invoices, credit memos and payments")
            .indexed(&["External Document No."]),
        ledger(25, "Vendor Ledger Entry", "Vendor No.", joined(party_entry(), vendor))
            .about("Vendors' posted invoices, credit memos and payments")
            .indexed(&["External Document No."]),
        ledger(271, "Bank Account Ledger Entry", "Bank Account No.", joined(posted(), bank))
            .about("Posted bank entries"),
        ledger(32, "Item Ledger Entry", "Item No.", item.into()).about("Posted movements of stock"),
    ]
}

fn posted() -> [Field; 5] {
    [
        integer(1, "Entry No."),
        date(4, "Posting Date"),
        option(5, "Document Type", JOURNAL_DOCUMENT_TYPES),
        code(6, "Document No.", 20).exact(),
        text(7, "Description", 100).fuzzy(),
    ]
}

fn party_entry() -> Vec<Field> {
    let own = [
        code(11, "Currency Code", 10),
        decimal(13, "Amount").shown(),
        decimal(14, "Remaining Amount").shown().imported_from("Amount"),
        decimal(16, "Remaining Amt. (LCY)").imported_from("Remaining Amount"),
        flag(36, "Open").shown(),
        date(37, "Due Date").imported_from("Posting Date"),
        code(63, "External Document No.", 35).exact(),
    ];
    joined(posted(), own)
}
