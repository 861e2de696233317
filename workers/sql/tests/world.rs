//! A small company with awkward values, in a throwaway database.

use std::sync::Arc;

use clerkd_books::{BookSettings, Books, Catalog, Draft, Error, Grants, Result};
use clerkd_db::{Batch, Scratch, Step, quote};
use clerkd_sql::{Rows, Sql};

const TABLES: &str = r#"
[Sale]
key = ["Doc", "Line"]
columns = [
  { name = "Doc", type = "code" }, { name = "Line", type = "integer" }, { name = "Buyer", type = "code" },
  { name = "Note", type = "text" }, { name = "Amount", type = "decimal" }, { name = "Units", type = "integer" },
  { name = "Day", type = "date" }, { name = "Stamp", type = "datetime" }, { name = "Paid", type = "boolean" },
  { name = "Stage", type = "text", values = ["Open", "On Hold", "done"] },
]
[Salary]
key = ["Name"]
columns = [{ name = "Name", type = "text" }, { name = "Odd] \"' $1", type = "decimal" }]
"#;

/// Each table's name, then its rows as CSV.
const ROWS: &str = "
Customer
No.,Name,City,Blocked
10,Ærø Møbler,Køge,
9,adatum,KØGE,Ship
C1,Beta_50%,Århus,All
GROß,Straße,århus,

Sale
Doc,Line,Buyer,Note,Amount,Units,Day,Stamp,Paid,Stage
A,1,10,apple,0.1,7,2024-01-31,2024-01-31T23:59:59.999Z,true,Open
A,2,10,Apple,0.2,-7,2024-02-29,2024-03-01T00:00:00Z,false,On Hold
B,1,9,Éclair,-0.3,2,2023-12-31,,true,done
B,2,9,éCLAIR,10,0,,2025-06-15T08:05:09.5Z,false,Open
C,1,C1,12.50,9.995,3,2025-01-01,1969-12-31T12:00:00Z,false,Open
C,2,GONE,,-10.005,100,2021-01-03,,false,done

Salary
Name,Odd] \"' $1
Secret,987654

Cust. Ledger Entry
Entry No.,Customer No.,Posting Date,Due Date,Remaining Amount,Sales (LCY)
1,10,2025-01-10,2025-02-10,100.1,80
2,10,2026-01-10,2026-02-10,0.2,20
3,9,2025-06-01,2025-06-01,-5,0

Vendor
No.,Name
V1,Fabrikam

Vendor Ledger Entry
Entry No.,Vendor No.,Remaining Amount
1,V1,-12.5

G/L Account
No.,Name,Account Type,Totaling,Direct Posting
1000,Cash,Posting,,true
1100,Bank,Posting,,true
1999,Assets,Total,1000..1999,false
6000,Travel,Posting,,true
9999,Some,Total,1100|6000,false

G/L Entry
Entry No.,G/L Account No.,Posting Date,Amount
1,1000,2025-01-10,0.1
2,1100,2025-02-10,0.2
3,1100,2025-03-10,4
4,6000,2025-02-10,-4.3";

pub(crate) struct World {
    pub(crate) books: Arc<Books>,
    pub(crate) sql: Sql,
    _scratch: Scratch,
}

impl World {
    pub(crate) async fn new() -> Self {
        Self::within(Scratch::new().await.unwrap()).await
    }

    pub(crate) async fn within(scratch: Scratch) -> Self {
        let catalog = Arc::new(Catalog::new(&toml::from_str(TABLES).unwrap()).unwrap());
        let books = Books::open(scratch.open().await.unwrap(), catalog, BookSettings::default()).await.unwrap();
        let mut batch = Batch::default();
        for text in ROWS.trim().split("\n\n") {
            let mut rows = text.lines();
            let table = &books.catalog[rows.next().unwrap()];
            let fields: Vec<_> = rows.next().unwrap().split(',').map(|it| &table.fields[table.position(it)]).collect();
            let names: Vec<_> = fields.iter().map(|field| quote(&field.name)).collect();
            let sql = format!("INSERT INTO {} ({}) SELECT * FROM {{rows}}", books.sql_name(table), names.join(", "));
            let insert = Arc::new(Step::write(sql, fields.iter().map(|field| (&*field.name, field.kind()))));
            for row in rows {
                batch.add(&insert, fields.iter().zip(row.split(',')).map(|(field, cell)| field.parse(cell).unwrap()));
            }
        }
        books.database.write(batch).await.unwrap();
        Self { sql: Sql::new(books.clone()), books, _scratch: scratch }
    }

    /// An operator's draft, on 15 January 2026.
    pub(crate) fn draft(&self) -> Draft {
        let mut draft = Draft::new(self.books.clone(), Arc::new(Grants::operator(&self.books.catalog)));
        draft.today = "2026-01-15".parse().unwrap();
        draft
    }

    pub(crate) fn reading(&self, tables: &[&str]) -> Draft {
        let tables: Vec<_> = tables.iter().map(ToString::to_string).collect();
        Draft::new(self.books.clone(), Grants::new(&self.books.catalog, Some(&tables), &[]).unwrap().into())
    }

    /// Adds Sale A 3 and D 1, changes B 1, deletes C 2, and renames customer 9.
    pub(crate) async fn busy_draft(&self) -> Draft {
        let (mut draft, sale) = (self.draft(), &self.books.catalog["Sale"]);
        let key = |doc: &str, line: &str| sale.parse_key(&[doc, line]).unwrap();
        for (doc, line, note) in [("A", "3", "APPLE"), ("D", "1", "it's \"new\" \\ 😀")] {
            let new = draft.create(sale, key(doc, line)).await.unwrap();
            let fields = [("Buyer", "C1"), ("Note", note), ("Amount", "1.25"), ("Paid", "true"), ("Day", "2026-01-01")];
            draft.update(&new, &fields).await.unwrap();
        }
        let changed = draft.get(sale, &key("B", "1")).await.unwrap().unwrap();
        draft.update(&changed, &[("Amount", "100"), ("Stamp", "2026-01-01T10:00:00Z")]).await.unwrap();
        draft.delete(&draft.get(sale, &key("C", "2")).await.unwrap().unwrap()).unwrap();
        let customer = draft.get(&self.books.catalog["Customer"], &["9".into()]).await.unwrap().unwrap();
        draft.update(&customer, &[("Name", "Zeta")]).await.unwrap();
        draft
    }

    pub(crate) async fn ask(&self, draft: &Draft, query: &str) -> String {
        shown(self.sql.query(draft, query).await)
    }
}

/// Rows as `a|b; c|d`, or a refusal after `! `.
pub(crate) fn shown(outcome: Result<Rows>) -> String {
    let cell = |cell: &_| if *cell == clerkd_books::Value::Null { "NULL".to_owned() } else { format!("{cell}") };
    match outcome {
        Ok(Rows { rows, .. }) => {
            rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join("|")).collect::<Vec<_>>().join("; ")
        }
        Err(Error::Refused(why)) => format!("! {why}"),
        Err(Error::Fault(fault)) => panic!("a query must not be a fault: {fault}"),
    }
}

#[track_caller]
pub(crate) fn assert_refusal(answer: &str, words: &str) {
    assert!(answer.starts_with("! ") && answer.contains(words), "{answer:?} is no refusal with {words:?}");
}
