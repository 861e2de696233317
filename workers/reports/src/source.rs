//! Where reports get their data.

use std::sync::Arc;
use std::time::Duration;

use clerkd_books::{Draft, Kind, Link, Record, Result, Table, Value, refuse};
use clerkd_sql::{Query, Sql};
use foldhash::HashMap;

use crate::view::View;

const MOST_ROWS: usize = 500_000;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Up to this many records are named in a query. For more, it is quicker to read the entries of all.
const MOST_NAMED: usize = 200;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub sql: &'a Sql,
    pub draft: &'a Draft,
    /// The agent's current record, which a report about one document or customer starts from.
    pub context: Option<&'a Link>,
}

impl Source<'_> {
    pub(crate) async fn rows(&self, query: Query<'_>) -> Result<Vec<Vec<Value>>> {
        let mut stream = self.sql.stream(self.draft, &Query { time_limit: TIME_LIMIT, ..query }).await?;
        let mut rows = Vec::new();
        while let Some(row) = stream.next().await? {
            if rows.len() == MOST_ROWS {
                refuse!("the report would read more than {MOST_ROWS} rows; narrow its filters or its period");
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// The rows of a query whose first column is `owner`, by owner and without that column.
    ///
    /// `{owners}` in the query stands for a condition that the owner may be one of the records.
    pub(crate) async fn rows_of(
        &self,
        records: &[Arc<Record>],
        owner: &str,
        select: &str,
    ) -> Result<HashMap<Value, Vec<Vec<Value>>>> {
        let named = if records.len() <= MOST_NAMED { records } else { &[] };
        let names: Vec<_> = (0..named.len()).map(|at| format!("@owner{at}")).collect();
        let condition =
            if names.is_empty() { "1 = 1".to_owned() } else { format!("[{owner}] IN ({})", names.join(", ")) };
        let text = select.replace("{owners}", &condition);
        let bind =
            |query, (name, record): (&String, &Arc<Record>)| Query::with(query, name, Kind::Text, &record["No."]);
        let mut by_owner = HashMap::<_, Vec<_>>::default();
        if !records.is_empty() {
            for mut row in self.rows(names.iter().zip(named).fold(Query::new(&text), bind)).await? {
                by_owner.entry(row.remove(0)).or_default().push(row);
            }
        }
        Ok(by_owner)
    }

    /// The records of the view, with these calculated fields worked out for its period.
    pub(crate) async fn records(&self, table: &str, view: &View, calculated: &[&str]) -> Result<Vec<Arc<Record>>> {
        let table = self.draft.table(table)?;
        let is_stored = |position: &usize| table.fields[*position].calculated.is_none();
        let wanted = view.equalities().filter(|(position, _)| is_stored(position));
        let wanted: Vec<_> = wanted.map(|(position, value)| (&*table.fields[position].name, value.clone())).collect();
        let mut records = self.draft.find(&table, &wanted).await?;
        let needed = calculated.iter().map(|name| table.position(name)).chain(view.fields());
        let needed: Vec<_> = needed.filter(|position| !is_stored(position)).collect();
        if !needed.is_empty() {
            self.calculate(&table, &mut records, &needed, view).await?;
        }
        view.apply(&mut records, |record| record);
        Ok(records)
    }

    async fn calculate(&self, table: &Table, records: &mut [Arc<Record>], fields: &[usize], view: &View) -> Result<()> {
        let columns: Vec<_> =
            table.key.iter().chain(fields).map(|at| format!("[{}]", table.fields[*at].name)).collect();
        let text = format!("SELECT {} FROM [{}]", columns.join(", "), table.name);
        let rows = self.rows(Query { period: (view.period.0, view.period.1), ..Query::new(&text) }).await?;
        let by_key: HashMap<_, _> = rows.iter().map(|row| row.split_at(table.key.len())).collect();
        for record in records {
            for (position, value) in fields.iter().zip(by_key.get(&*record.key()).copied().unwrap_or_default()) {
                Arc::make_mut(record).values[*position] = value.clone();
            }
        }
        Ok(())
    }

    /// The key of the current record, if it is one of this table.
    pub(crate) fn current(&self, table: &str) -> Option<&[String]> {
        self.context.filter(|link| link.table == table).map(|link| &*link.key)
    }

    /// A currency code as a reader sees it. It is empty for a local currency that has not been named.
    pub(crate) fn currency(&self, code: &str) -> String {
        if code.is_empty() { self.draft.books.settings.local_currency.to_uppercase() } else { code.to_owned() }
    }
}
