//! The calculated fields of one record. Tools ask for these all the time, so they never queue behind agents' queries.

use clerkd_books::{Class, Draft, Error, Kind, Period, Record, Result, Sum, Value};
use rust_decimal::Decimal;

use crate::run::{Engine, Stop, cell};
use crate::{Query, Sql, compile, is_visible, problems, turn};

/// Of calculations at once on SQLite. On PostgreSQL they share the pool like any other read.
pub(crate) const TURNS: usize = 4;

impl Sql {
    /// Fills in those that the acting agent may see.
    pub async fn calculate(&self, draft: &Draft, record: &mut Record) -> Result<()> {
        let (table, mut in_database) = (record.table.clone(), Vec::new());
        for (position, field) in table.fields.iter().enumerate().filter(|(_, field)| is_visible(draft, field)) {
            match &field.calculated {
                Some(sum) if is_of_lines(draft, sum) => record.values[position] = add_up(draft, record, sum).await?,
                Some(_) => in_database.push(position),
                None => {}
            }
        }
        if !in_database.is_empty() {
            let limit = Query::new("").time_limit;
            let program = compile::calculation(draft, record, &in_database).await?;
            let sums = self.only_row(program, limit).await.map_err(|stop| stop.into_error(limit))?;
            in_database.into_iter().zip(sums).for_each(|(position, sum)| record.values[position] = sum);
        }
        Ok(())
    }

    /// These statements are few and our own, so on PostgreSQL they are cached and take one round trip.
    async fn only_row(&self, program: compile::Program, limit: std::time::Duration) -> Result<Vec<Value>, Stop> {
        if let Engine::Postgres(_) = self.engine {
            let kinds = vec![Kind::Text; program.shape.columns.len()];
            let rows = self.books.database.query(&program.sql, &program.values, &kinds).await?;
            return rows.iter().flatten().map(|sum| cell(Kind::Decimal, sum.as_str())).collect();
        }
        let mut running = self.engine.start(program.into(), limit, turn(&self.calculation_turns).await?);
        Ok(running.next().await?.unwrap_or_default())
    }
}

/// A document's lines are few, and for a new document the draft has them all.
fn is_of_lines(draft: &Draft, sum: &Sum) -> bool {
    draft.books.catalog[sum.table].class == Class::DocumentLine && sum.period == Period::Ignored
}

async fn add_up(draft: &Draft, record: &Record, sum: &Sum) -> Result<Value> {
    let wanted: Vec<_> = sum.on.iter().map(|(theirs, own)| (*theirs, record[own].clone())).collect();
    let lines = draft.find(&draft.books.catalog[sum.table], &wanted).await?;
    let total = lines.iter().try_fold(Decimal::ZERO, |total, line| total.checked_add(line.decimal(sum.field)));
    let total = total.ok_or_else(|| Error::Refused(problems::OVERFLOW.to_owned()))?;
    Ok(if sum.negated { -total } else { total }.normalize().into())
}
