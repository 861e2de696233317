//! Calculated fields, as sums over their source tables.

use clerkd_books::{Filter, Period, Record, Result, Sum, Table, Value, refuse};

use super::Compiler;
use super::relation::Relation;
use super::term::{Term, Type};

impl Compiler<'_> {
    pub(super) fn calculated_column(&mut self, table: &Table, alias: &str, position: usize) -> Result<Term> {
        let sum = self.sum(table, position, |this, own| this.stored(table, alias, own))?;
        let key = self.stored(table, alias, table.key[0]);
        Ok(self.fill(Type::Decimal, "CASE WHEN {0} IS NOT NULL THEN {1} END", &[&key, &sum]))
    }

    pub(super) fn calculation(&mut self, record: &Record, positions: &[usize]) -> Result<Relation> {
        let table = &record.table;
        let own = |this: &mut Self, own: usize| this.constant(&record.values[own], Type::of_field(table, own));
        let items = positions.iter().map(|position| self.sum(table, *position, own)).collect::<Result<_>>()?;
        Ok(Relation::new(vec![String::new(); positions.len()], items, String::new()))
    }

    /// `own` gives a stored field of the record that the sum belongs to.
    fn sum(&mut self, table: &Table, position: usize, own: impl Fn(&mut Self, usize) -> Term) -> Result<Term> {
        let field = &table.fields[position];
        let Some(sum) = field.calculated.as_ref().filter(|_| crate::is_visible(self.draft, field)) else {
            refuse!("[{}] is calculated from a table that this agent may not read; leave it out", field.name);
        };
        let source = &self.draft.books.catalog[sum.table];
        let mut links = Vec::new();
        for (theirs, ours) in sum.on {
            links.push((self.stored(source, "s", source.position(theirs)), own(self, table.position(ours))));
        }
        let equal: Vec<_> = links.iter().map(|(theirs, ours)| format!("{} = {}", theirs.sql, ours.sql)).collect();
        let direct = self.sum_where(sum, equal.join(" AND "));
        let Some(totaling) = sum.totaling.map(|name| table.position(name)) else { return Ok(direct) };
        let filter = own(self, totaling);
        if filter.constant_text() == Some("") {
            return Ok(direct);
        }
        self.reading(table).totaling = Some(totaling);
        let (theirs, ours) = &links[0];
        let members = format!("{} IN (SELECT c1 FROM \"#members{}\" WHERE c0 = {})", theirs.sql, table.id, ours.sql);
        let total = self.sum_where(sum, members);
        Ok(self.fill(Type::Decimal, "CASE WHEN {0} = '' THEN {1} ELSE {2} END", &[&filter, &direct, &total]))
    }

    fn sum_where(&mut self, sum: &Sum, mut condition: String) -> Term {
        let source = &self.draft.books.catalog[sum.table];
        let (first, last) = self.request.period;
        let bounds = match sum.period {
            Period::Ignored => vec![],
            Period::Within(date) => vec![(date, ">=", first), (date, "<=", last)],
            Period::UpTo(date) => vec![(date, "<=", last)],
            Period::DueBy(date) => vec![(date, "<=", last.or(Some(self.draft.today)))],
        };
        for (date, operator, day) in bounds.into_iter().filter(|(_, _, day)| day.is_some()) {
            let (date, day) = (self.stored(source, "s", source.position(date)), self.constant(day, Type::Date));
            // A blank date comes before every other, as in Business Central.
            let or_blank = if operator == "<=" { format!(" OR {} IS NULL", date.sql) } else { String::new() };
            condition += &format!(" AND ({} {operator} {}{or_blank})", date.sql, day.sql);
        }
        let (amount, from) = (self.stored(source, "s", source.position(sum.field)).sql, self.table_name(source));
        let (add_up, fence) = (self.pick("decimal_sum", "sum"), self.fence(self.is_drafted(source)));
        let rows = format!("SELECT {amount} AS c0 FROM {from} s WHERE {condition}{fence}");
        let total = self.term(Type::Decimal, &format!("SELECT coalesce({add_up}(c0), '0') FROM ({rows}) r"));
        if sum.negated { self.negate(&total) } else { total }
    }

    /// For each table whose totaling fields were used, the pairs of a totaling record and a record that it matches.
    pub(super) async fn member_definitions(&mut self) -> Result<Vec<String>> {
        let wanted: Vec<_> = self.readings.iter().filter_map(|(id, reading)| Some((*id, reading.totaling?))).collect();
        let mut definitions = Vec::new();
        for (id, totaling) in wanted {
            let table = &self.draft.books.catalog.tables()[id];
            let (records, key) = (self.draft.find(table, &[]).await?, table.key[0]);
            let mut pairs: Vec<Vec<&Value>> = Vec::new();
            for total in records.iter().filter(|record| !record.values[totaling].is_blank()) {
                let filter = Filter::parse(&table.fields[key], total.values[totaling].as_str())
                    .map_err(|error| error.within(format_args!("the {} of {total}", table.fields[totaling].name)))?;
                let members = records.iter().map(|record| &record.values[key]).filter(|key| filter.matches(key));
                pairs.extend(members.map(|member| vec![&total.values[key], member]));
            }
            let pairs = self.bound_rows(&[Type::of_field(table, key); 2], pairs.into_iter());
            definitions.push(format!("\"#members{id}\" AS MATERIALIZED ({pairs})"));
        }
        Ok(definitions)
    }
}
