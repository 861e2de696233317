//! The general journal and the item journal.

use super::{ITEM_ENTRY_TYPES, JOURNAL_DOCUMENT_TYPES, code, date, decimal, integer, option, text};
use crate::Class::Journal;
use crate::Table;
use crate::rules::general_journal::GeneralJournalRules;
use crate::rules::item_journal::ItemJournalRules;

const KEY: [&str; 3] = ["Journal Template Name", "Journal Batch Name", "Line No."];

pub(super) fn tables() -> Vec<Table> {
    vec![general(), item()]
}

fn general() -> Table {
    let account_types = ["G/L Account", "Customer", "Vendor", "Bank Account", "Fixed Asset", "IC Partner", "Employee"];
    let fields = [
        code(1, "Journal Template Name", 10),
        integer(2, "Line No."),
        option(3, "Account Type", &account_types),
        code(4, "Account No.", 20).shown(),
        date(5, "Posting Date"),
        option(6, "Document Type", JOURNAL_DOCUMENT_TYPES),
        code(7, "Document No.", 20),
        text(8, "Description", 100),
        code(11, "Bal. Account No.", 20),
        code(12, "Currency Code", 10).to("Currency"),
        decimal(13, "Amount").shown(),
        decimal(14, "Debit Amount").shown(),
        decimal(15, "Credit Amount").shown(),
        decimal(16, "Amount (LCY)").imported_from("Amount"),
        decimal(17, "Balance (LCY)").read_only("it follows Amount and the two accounts").shown(),
        code(24, "Shortcut Dimension 1 Code", 20),
        code(25, "Shortcut Dimension 2 Code", 20),
        code(36, "Applies-to Doc. No.", 20),
        date(38, "Due Date"),
        code(51, "Journal Batch Name", 10),
        option(63, "Bal. Account Type", &account_types),
        date(76, "Document Date"),
        code(77, "External Document No.", 35),
        integer(480, "Dimension Set ID"),
        text(5618, "Comment", 250),
    ];
    let order = [
        "Posting Date",
        "Document Date",
        "Document Type",
        "Account Type",
        "Account No.",
        "Bal. Account Type",
        "Bal. Account No.",
        "Currency Code",
        "Dimension Set ID",
    ];
    Table::new(81, "Gen. Journal Line", Journal, &KEY, fields)
        .alias(&["General Journal Line"])
        .about("Unposted journal lines")
        .indexed(&["Document No."])
        .validated(GeneralJournalRules, &order)
}

fn item() -> Table {
    let fields = [
        code(1, "Journal Template Name", 10),
        integer(2, "Line No."),
        code(3, "Item No.", 20).to("Item").shown(),
        date(4, "Posting Date"),
        option(5, "Entry Type", ITEM_ENTRY_TYPES),
        code(7, "Document No.", 20),
        text(8, "Description", 100),
        code(9, "Location Code", 10).to("Location"),
        decimal(13, "Quantity").shown(),
        decimal(16, "Unit Amount").shown(),
        decimal(17, "Unit Cost"),
        decimal(18, "Amount").shown(),
        code(34, "Shortcut Dimension 1 Code", 20),
        code(35, "Shortcut Dimension 2 Code", 20),
        code(41, "Journal Batch Name", 10),
        integer(480, "Dimension Set ID"),
        code(5407, "Unit of Measure Code", 10),
        decimal(5413, "Quantity (Base)").read_only("it follows Quantity and Unit of Measure Code"),
    ];
    let order =
        ["Entry Type", "Item No.", "Unit of Measure Code", "Quantity", "Unit Cost", "Unit Amount", "Dimension Set ID"];
    Table::new(83, "Item Journal Line", Journal, &KEY, fields)
        .about("Unposted changes to stock")
        .indexed(&["Document No."])
        .validated(ItemJournalRules, &order)
}
