//! Imports and exports, on a real database.

use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate};
use clerkd_books::{BookSettings, Books, Catalog, Kind, Record, Value};
use clerkd_db::Scratch;
use clerkd_sheets::{ImportOptions, Imported, Progress, Result, TableWriter, export, import};
use futures_util::TryStreamExt;
use rust_decimal::Decimal;

const DECLARED: &str = r#"
[Things]
key = ["Id"]
columns = [
  { name = "Id", type = "integer" }, { name = "Note", type = "text" }, { name = "Amount", type = "decimal" },
  { name = "Day", type = "date" }, { name = "Seen", type = "datetime" }, { name = "Paid", type = "boolean" },
]"#;

struct Company {
    books: Arc<Books>,
    folder: tempfile::TempDir,
    _scratch: Scratch,
}

impl Company {
    async fn new() -> Self {
        let scratch = Scratch::new().await.unwrap();
        let catalog = Catalog::new(&toml::from_str(DECLARED).unwrap()).unwrap();
        let settings = BookSettings { local_currency: "DKK".into(), ..Default::default() };
        let books = Books::open(scratch.open().await.unwrap(), catalog.into(), settings).await.unwrap();
        Self { books, folder: tempfile::tempdir().unwrap(), _scratch: scratch }
    }

    async fn import_file(&self, table: &str, path: &Path) -> Result<Imported> {
        let options = ImportOptions { ignore: vec!["remarks".into()], ..Default::default() };
        import(&self.books, &self.books.catalog[table], path, &options, |_| {}).await
    }

    async fn import(&self, table: &str, csv: &str) -> Result<Imported> {
        let path = self.folder.path().join("rows.csv");
        std::fs::write(&path, csv).unwrap();
        self.import_file(table, &path).await
    }

    async fn refusal(&self, table: &str, csv: &str) -> String {
        let refusal = self.import(table, csv).await.unwrap_err().to_string();
        assert!(self.records(table).await.is_empty());
        refusal
    }

    async fn records(&self, table: &str) -> Vec<Record> {
        self.books.scan(&self.books.catalog[table]).try_collect().await.unwrap()
    }

    async fn announcements(&self) -> i64 {
        let counted = self.books.database.query("SELECT count(*) FROM changes", &[], &[Kind::Integer]).await;
        counted.unwrap()[0][0].as_integer()
    }

    async fn rows(&self, table: &str, fields: &[&str]) -> Vec<String> {
        let row = |record: &Record| fields.iter().map(|field| record[*field].to_string()).collect::<Vec<_>>().join("|");
        self.records(table).await.iter().map(row).collect()
    }
}

#[tokio::test]
async fn a_column_that_is_left_out_keeps_its_value_and_others_hear_of_the_change() {
    let company = Company::new().await;
    company.import("Item", "No.,Description,Unit Price,Vendor No.\na,Chai,18.00,NOT-YET\n").await.unwrap();
    let before = (company.records("Item").await[0].version, company.announcements().await);
    company.import("Item", "Price list\n\nno;UNIT PRICE ;Remarks\nA;€ 1.019,5;dearer\n007;;new\n").await.unwrap();
    let rows = company.rows("Item", &["No.", "Description", "Unit Price", "Type"]).await;
    assert_eq!(rows, ["007||0|Inventory", "A|Chai|1019.5|Inventory"]);
    assert_ne!(company.records("Item").await[1].version, before.0);
    assert!(company.announcements().await > before.1);
}

#[tokio::test]
async fn bad_cells_are_listed_and_nothing_is_imported() {
    let company = Company::new().await;
    let file = "No.,Unit Price,Description,GTIN\n1,2,ok,\n2,cheap,#N/A,\n\n,3,,5.70123E+12\n";
    let refusal = company.refusal("Item", file).await;
    let expected =
        ["row 3, Unit Price: \"cheap\"", "row 3, Description: \"#N/A\"", "row 5, No.: the key is blank", "row 5, GTIN"];
    assert_eq!(refusal.lines().count(), expected.len());
    assert!(refusal.lines().zip(expected).all(|(line, start)| line.starts_with(start)), "{refusal}");
}

#[tokio::test]
async fn a_wrong_header_or_a_repeated_key_is_explained() {
    let company = Company::new().await;
    assert!(company.refusal("Item", "No.,Unit Prize\n1,2\n").await.contains("the nearest is \"Unit Price\""));
    assert!(company.refusal("Item", "Description\nChai\n").await.contains("there is no column \"No.\""));
    assert_eq!(company.refusal("Item", "No.\nab\nc\nAB\n").await, "rows 2 and 4 have the same No., \"AB\"; keep one");
}

#[tokio::test]
async fn an_import_that_is_stopped_midway_leaves_nothing() {
    let company = Company::new().await;
    let path = company.folder.path().join("items.csv");
    std::fs::write(&path, "No.\n1\n2\n").unwrap();
    let (staged, options) = (tokio::sync::Notify::new(), ImportOptions::default());
    let progress = |_: Progress| staged.notify_one();
    tokio::select! {
        biased;
        () = staged.notified() => {}
        _ = import(&company.books, &company.books.catalog["Item"], &path, &options, progress) => panic!("it ended"),
    }
    assert!(company.records("Item").await.is_empty());
    assert_eq!(company.import_file("Item", &path).await.unwrap().rows, 2);
}

#[tokio::test]
async fn an_export_from_business_central_loses_its_calculated_columns_and_local_currency() {
    let company = Company::new().await;
    let imported = company.import("Customer", "No.,Balance (LCY),Currency Code\n1,99,DKK\n2,5,eur\n").await.unwrap();
    assert_eq!(imported.notes, ["Balance (LCY) is calculated, so its column was left out."]);
    assert_eq!(company.rows("Customer", &["Currency Code"]).await, ["", "EUR"]);
}

#[tokio::test]
async fn what_remains_of_a_ledger_entry_follows_from_the_columns_that_are_given() {
    let (company, table) = (Company::new().await, "Cust. Ledger Entry");
    let fields = ["Remaining Amount", "Remaining Amt. (LCY)", "Open", "Due Date"];
    let entries = "Entry No.,Posting Date,Amount\n1,46418,100\n2,2027-02-01,50\n";
    company.import(table, entries).await.unwrap();
    assert_eq!(company.rows(table, &fields).await, ["100|100|true|2027-01-31", "50|50|true|2027-02-01"]);
    company.import(table, "Entry No.,Open\n1,no\n3,yes\n").await.unwrap();
    company.import(table, "Entry No.,Remaining Amount\n2,20\n").await.unwrap();
    company.import(table, entries).await.unwrap();
    assert_eq!(company.rows(table, &fields).await, ["0|0|false|2027-01-31", "20|20|true|2027-02-01", "0|0|true|"]);
}

#[tokio::test]
async fn a_foreign_amount_is_never_taken_for_a_local_one() {
    let (company, table, local) = (Company::new().await, "Cust. Ledger Entry", ["Remaining Amt. (LCY)"]);
    let entries = "Entry No.,Currency Code,Amount\n1,DKK,100\n2,EUR,50\n3,USD,20\n";
    let notes = company.import(table, entries).await.unwrap().notes;
    assert_eq!(notes, ["Remaining Amt. (LCY) is 0 in rows of a foreign currency (2); import that column for them."]);
    assert_eq!(company.rows(table, &local).await, ["100", "0", "0"]);
    company.import(table, "Entry No.,Remaining Amount,Remaining Amt. (LCY)\n2,50,373\n3,5,34\n").await.unwrap();
    assert!(company.import(table, entries).await.unwrap().notes.is_empty());
    assert_eq!(company.rows(table, &local).await, ["100", "373", "34"]);
    company.import(table, "Entry No.,Remaining Amount\n1,10\n2,10\n").await.unwrap();
    company.import(table, "Entry No.,Currency Code\n3,\n").await.unwrap();
    assert_eq!(company.rows(table, &local).await, ["10", "0", "5"]);
}

#[tokio::test]
async fn rows_that_a_file_does_not_change_are_not_written() {
    let company = Company::new().await;
    let versions = async || company.records("Things").await.iter().map(|row| row.version).collect::<Vec<_>>();
    company.import("Things", "Id,Amount,Day\n1,18.00,\n2,5,\n").await.unwrap();
    let before = (versions().await, company.announcements().await);
    company.import("Things", "Id,Amount,Day\n1,18,\n2,5,\n").await.unwrap();
    assert_eq!((versions().await, company.announcements().await), before);
    company.import("Things", "Id,Amount,Day\n1,18,\n2,5,2027-01-31\n").await.unwrap();
    assert_eq!(company.rows("Things", &["Day"]).await, ["", "2027-01-31"]);
    assert_eq!(versions().await[0], before.0[0]);
    assert_ne!(versions().await[1], before.0[1]);
}

#[tokio::test]
async fn document_lines_never_disagree_with_their_amounts_in_silence() {
    let company = Company::new().await;
    let file = |amount| {
        format!(
            "Document Type,Document No.,Line No.,Quantity,Unit Price,Line Discount %,Line Amount\nOrder,1,1,3,10,10%,{amount}\n"
        )
    };
    assert!(company.refusal("Sales Line", &file(30)).await.starts_with("row 2, Line Amount: 30 disagrees"));
    let notes = company.import("Sales Line", &file(27)).await.unwrap().notes;
    assert!(notes[0].ends_with("without VAT: Line Discount Amount, Amount, Amount Including VAT."));
    let quantities = "Document Type,Document No.,Line No.,Quantity\nOrder,1,1,4\n";
    let notes = company.import("Sales Line", quantities).await.unwrap().notes;
    assert!(notes[0].contains("Amount, Amount Including VAT were not worked out"));
}

#[tokio::test]
async fn amounts_that_have_no_column_follow_from_the_numbers_that_have() {
    let (company, table) = (Company::new().await, "Purchase Line");
    let fields = ["Line Discount Amount", "Line Amount", "Amount", "Amount Including VAT"];
    let lines = |second| {
        let header = "Document Type,Document No.,Line No.,Quantity,Direct Unit Cost,Line Discount %,VAT %,Description";
        format!("{header}\nOrder,1,1,3,10,10,25,Take {second}\nOrder,1,2,{second},1.005,,,\n")
    };
    company.import(table, &lines(1)).await.unwrap();
    assert_eq!(company.rows(table, &fields).await, ["3|27|27|33.75", "0|1.01|1.01|1.01"]);
    company.import(table, "Document Type,Document No.,Line No.,Amount Including VAT\nOrder,1,1,33.76").await.unwrap();
    company.import(table, &lines(2)).await.unwrap();
    assert_eq!(company.rows(table, &fields).await, ["3|27|27|33.76", "0|2.01|2.01|2.01"]);
    let path = company.folder.path().join("lines.csv");
    export(&company.books, &company.books.catalog[table], &path).await.unwrap();
    assert_eq!(company.import_file(table, &path).await.unwrap().rows, 2);

    company.import("G/L Entry", "Entry No.,Debit Amount,Credit Amount\n1,12.5,\n2,,12.5\n").await.unwrap();
    assert_eq!(company.rows("G/L Entry", &["Amount"]).await, ["12.5", "-12.5"]);
}

fn random_row(id: i64, random: &mut fastrand::Rng) -> Vec<Value> {
    let parts =
        ["=", "+", "-", "@", "'", "\"", ",", ";", "\t", "\n", " ", "\\N", "007", "1,234", "é", "😀", "_x0041_", "<"];
    let note: String = (0..random.usize(..5)).map(|_| parts[random.usize(..parts.len())]).collect();
    let digits = random.u32(1..26);
    let amount = Decimal::from_i128_with_scale(
        random.i128(-10_i128.pow(digits)..10_i128.pow(digits)),
        random.u32(digits.saturating_sub(15)..=18),
    );
    let day = NaiveDate::from_num_days_from_ce_opt(random.i32(660_000..800_000)).filter(|_| random.bool());
    let seen = DateTime::from_timestamp_millis(random.i64(..4_000_000_000_000).rem_euclid(4_000_000_000_000));
    vec![(id << 40).into(), note.trim().into(), amount.into(), day.into(), seen.into(), random.bool().into()]
}

#[tokio::test]
async fn what_is_written_or_exported_is_imported_the_same() {
    let company = Company::new().await;
    let mut random = fastrand::Rng::with_seed(3);
    for name in ["things.csv", "things.XLSX"] {
        let path = company.folder.path().join(name);
        let rows: Vec<_> = (700..1100).map(|id| random_row(id, &mut random)).collect();
        let mut writer = TableWriter::create(&path, &["Id", "Note", "Amount", "Day", "Seen", "Paid"]).unwrap();
        rows.iter().for_each(|row| writer.write(row).unwrap());
        assert!(!path.exists());
        writer.finish().unwrap();
        for _ in ["written", "exported"] {
            company.import_file("Things", &path).await.unwrap();
            assert_eq!(export(&company.books, &company.books.catalog["Things"], &path).await.unwrap(), 400);
            company
                .records("Things")
                .await
                .iter()
                .zip(&rows)
                .for_each(|(record, row)| assert_eq!(&record.values, row, "{name}"));
        }
    }
}

#[test]
fn text_cannot_run_as_a_formula_in_a_csv_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let mut writer = TableWriter::create(&path, &["=Name", "Amount"]).unwrap();
    writer.write(&["@x;=1".into(), (-5).into()]).unwrap();
    writer.finish().unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "\u{feff}\"'=Name\",\"Amount\"\n\"'@x;=1\",-5\n");
}
