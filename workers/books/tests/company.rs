//! A small company in a throwaway database.

use std::sync::Arc;

use clerkd_books::{BookSettings, Books, Catalog, Commit, Draft, Error, Grants, Record, VERSION, Verdict, new_version};
use clerkd_db::{Batch, Kind, Scratch, Step, quote};

/// Each table's name, then its rows as CSV.
const SAMPLE: &str = "
Payment Terms
Code,Due Date Calculation
14D,14D
CM,CM

Currency
Code,Amount Rounding Precision
USD,0.01
JPY,1
CHF,0.01

Currency Exchange Rate
Currency Code,Starting Date,Exchange Rate Amount,Relational Exch. Rate Amount
USD,2026-01-01,100,80
USD,2026-06-01,100,50
JPY,2026-01-01,150,1

VAT Posting Setup
VAT Bus. Posting Group,VAT Prod. Posting Group,VAT %
,,0
,FULL,25
,LOW,7
EXPORT,FULL,0

Customer
No.,Name,City,Payment Terms Code,Currency Code,Blocked,Bill-to Customer No.,VAT Bus. Posting Group,Prices Including VAT
C1,Adatum,Køge,14D,,,,,
C2,Trey,Austin,CM,USD,,,EXPORT,
SHOP,Trey Outlet,Dallas,14D,,,C2,,
RETAIL,Walk-in,,,,,,,true
NOSHIP,Late Payer,,,,Ship,,,
NOINVOICE,Later Payer,,,,Invoice,,,
GONE,Bankrupt,,,,All,,,

Vendor
No.,Name,Payment Terms Code,Blocked
V1,Fabrikam,CM,
NOPAY,Disputed,,Payment

Item
No.,Description,Base Unit of Measure,Unit Price,Unit Cost,Last Direct Cost,VAT Prod. Posting Group,Blocked,Sales Blocked
CHAIR,Office chair,PCS,100,55,60,FULL,,
PIN,Drawing pin,PCS,0.1,0.02,,FULL,,
BOOK,Handbook,PCS,19.99,8,9,LOW,,
OLD,Typewriter,PCS,1,1,1,FULL,true,
RECALLED,Kettle,PCS,1,1,1,FULL,,true

Item Unit of Measure
Item No.,Code,Qty. per Unit of Measure,Qty. Rounding Precision
CHAIR,PCS,1,1
CHAIR,PALLET,12,0

Item Reference
Item No.,Variant Code,Unit of Measure,Reference Type,Reference Type No.,Reference No.
CHAIR,,PALLET,Customer,C1,SEAT-12

G/L Account
No.,Name,Account Type,Blocked,Direct Posting
1000,Cash,Posting,,true
1200,Receivables,Posting,,false
6000,Expenses,Heading,,true
6100,Travel,Posting,,true
6900,Closed,Posting,true,true

Bank Account
No.,Name,Currency Code
MAIN,Current account,
DOLLARS,Dollar account,USD

Dimension
Code,Blocked
DEPT,
PROJECT,
AREA,
RETIRED,true

Dimension Value
Dimension Code,Code,Global Dimension No.,Dimension Value Type,Blocked
DEPT,SALES,1,Standard,
DEPT,ADMIN,1,Standard,
DEPT,ALL,1,Total,
DEPT,SOLD,1,Standard,true
PROJECT,P1,2,Standard,
AREA,NORTH,0,Standard,
AREA,SOUTH,0,Standard,
RETIRED,X,0,Standard,";

pub(crate) struct Company {
    pub(crate) books: Arc<Books>,
    scratch: Arc<Scratch>,
}

impl Company {
    pub(crate) async fn empty(settings: BookSettings) -> Self {
        Self::open(Scratch::new().await.unwrap().into(), settings).await
    }

    pub(crate) async fn sample() -> Self {
        let company = Self::empty(BookSettings { local_currency: "EUR".into(), ..Default::default() }).await;
        company.import(SAMPLE).await;
        company
    }

    /// The same books, as another process sees them.
    pub(crate) async fn other_process(&self) -> Self {
        Self::open(self.scratch.clone(), self.books.settings.clone()).await
    }

    /// The same books, opened with the tables that this TOML declares.
    pub(crate) async fn declaring(&self, tables: &str) -> Result<Self, Error> {
        let catalog = Arc::new(Catalog::new(&toml::from_str(tables).unwrap())?);
        let books = Books::open(self.scratch.open().await.unwrap(), catalog, self.books.settings.clone()).await?;
        Ok(Self { books, scratch: self.scratch.clone() })
    }

    async fn open(scratch: Arc<Scratch>, settings: BookSettings) -> Self {
        let catalog = Arc::new(Catalog::new(&Default::default()).unwrap());
        Self { books: Books::open(scratch.open().await.unwrap(), catalog, settings).await.unwrap(), scratch }
    }

    /// Upserts rows without validation, from text in the form of [`SAMPLE`].
    pub(crate) async fn import(&self, tables: &str) {
        let mut batch = Batch::default();
        let announce = "INSERT INTO changes (table_name, at) SELECT r.name, {now} FROM {rows}";
        let announce = Arc::new(Step::write(announce, [("name", Kind::Text)]).last());
        for text in tables.trim().split("\n\n") {
            let mut rows = text.lines().map(str::trim);
            let table = &self.books.catalog[rows.next().unwrap()];
            let fields: Vec<_> =
                rows.next().unwrap().split(',').map(|name| &table.fields[table.position(name)]).collect();
            let columns = || fields.iter().map(|field| (&*field.name, field.kind())).chain([(VERSION, Kind::Integer)]);
            let list = |each: fn(String) -> String| columns().map(|(name, _)| each(quote(name))).collect::<Vec<_>>();
            let sql = format!(
                "INSERT INTO {} ({}) SELECT * FROM {{rows}} WHERE TRUE ON CONFLICT ({}) DO UPDATE SET {}",
                self.books.sql_name(table),
                list(|name| name).join(", "),
                table.key_fields().map(|field| quote(&field.name)).collect::<Vec<_>>().join(", "),
                list(|name| format!("{name} = excluded.{name}")).join(", "),
            );
            let upsert = Arc::new(Step::write(sql, columns()));
            for row in rows {
                let cells = fields.iter().zip(row.split(',')).map(|(field, cell)| field.parse(cell).unwrap());
                batch.add(&upsert, cells.chain([new_version().into()]));
            }
            batch.add(&announce, [(&table.name).into()]);
        }
        self.books.database.write(batch).await.unwrap();
        self.books.catch_up().await.unwrap();
    }

    /// An operator's draft, on 15 January 2026.
    pub(crate) fn draft(&self) -> Draft {
        let mut draft = Draft::new(self.books.clone(), Arc::new(Grants::operator(&self.books.catalog)));
        draft.today = "2026-01-15".parse().unwrap();
        draft
    }

    pub(crate) fn agent(&self, reads: Option<&[&str]>, writes: &[&str]) -> Draft {
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        let mut draft = self.draft();
        draft.grants = Grants::new(&self.books.catalog, reads.map(owned).as_deref(), &owned(writes)).unwrap().into();
        draft
    }

    /// The committed records of a table, in key order.
    pub(crate) async fn stored(&self, table: &str) -> Vec<Arc<Record>> {
        self.draft().find(&self.books.catalog[table], &[]).await.unwrap()
    }
}

pub(crate) async fn commit(draft: &mut Draft) -> Verdict {
    draft.commit(Commit::default()).await.unwrap()
}

/// The values of some fields, as `a|b|c`.
pub(crate) fn show(record: &Record, fields: &[&str]) -> String {
    fields.iter().map(|field| record[field].to_string()).collect::<Vec<_>>().join("|")
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, advice: &str) {
    assert!(matches!(&outcome, Err(Error::Refused(why)) if why.contains(advice)), "no {advice:?} in {outcome:?}");
}

/// Checks a verdict's kind, as its name, and that one of its reasons has these words.
#[track_caller]
pub(crate) fn assert_verdict(verdict: Verdict, kind: &str, words: &str) {
    let verdict = format!("{verdict:?}");
    assert!(verdict.starts_with(kind) && verdict.contains(words), "{verdict} is not {kind} with {words:?}");
}

/// Takes the new edits to `copy` through JSON, and checks that the two drafts are then the same.
pub(crate) fn assert_replays(draft: &mut Draft, copy: &mut Draft) {
    let journal = serde_json::to_string(&draft.take_edits()).unwrap();
    for edit in serde_json::from_str::<Vec<_>>(&journal).unwrap() {
        copy.apply(&edit).unwrap();
    }
    let spelt = |draft: &Draft| {
        let record = |record: &Arc<Record>| (record.values.clone(), record.entered.clone());
        let sides = |change: &clerkd_books::Change| {
            let stored = change.before.as_ref().map(|before| (record(before), before.version));
            (stored, change.after.as_ref().map(record), change.stated_total, change.ungranted)
        };
        draft.changes().map(sides).collect::<Vec<_>>()
    };
    assert_eq!(spelt(draft), spelt(copy), "after {journal}");
}
