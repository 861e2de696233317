//! The user's own reports: a query with typed parameters.

use clerkd_books::{Error, Grants, Input, Kind, Result, Value, names};
use clerkd_sql::{Query, Sql};

use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, facts};
use crate::{ReportSettings, Source};

pub(crate) struct Own {
    pub(crate) page: Page,
    sql: String,
    columns: Vec<clerkd_sql::Column>,
    /// Positions in `columns`.
    totals: Vec<usize>,
}

impl Own {
    pub(crate) fn new(name: &str, settings: &ReportSettings, sql: &Sql, operator: &Grants) -> Result<Self> {
        let options = Input::declared(&settings.parameters)?;
        let shape = sql.check(operator, &bound(&settings.sql, &options, std::iter::repeat(Value::Null)))?;
        let numbers = || shape.columns.iter().enumerate().filter(|(_, column)| is_number(column.kind));
        let total = |wanted: &String| {
            let found = numbers().find(|(_, column)| column.name.eq_ignore_ascii_case(wanted)).map(|(at, _)| at);
            let known = numbers().map(|(_, column)| &*column.name);
            found.ok_or_else(|| {
                Error::Refused(format!("in totals, {}", names::unknown("numeric column", wanted, known)))
            })
        };
        let totals = settings.totals.iter().map(total).collect::<Result<_>>()?;
        let tables: Vec<_> = shape.tables.iter().map(|table| &*table.name).collect();
        let page = Page::new(name, settings.title.as_deref().unwrap_or(name), &settings.description, &tables);
        Ok(Self { page: Page { options, ..page }, sql: settings.sql.clone(), columns: shape.columns, totals })
    }

    pub(crate) async fn run(&self, source: Source<'_>, request: &Request) -> Result<Vec<Section>> {
        let column = |column: &clerkd_sql::Column| match column.kind {
            Kind::Decimal => Column::amount(&column.name),
            Kind::Integer => Column::number(&column.name),
            _ => Column::text(&column.name),
        };
        let mut grid = Grid::new(&[], self.columns.iter().map(column));
        let values = request.options.iter().map(|(_, value)| value.clone());
        for row in source.rows(bound(&self.sql, &self.page.options, values)).await? {
            grid.push(Style::Plain, row);
        }
        if !self.totals.is_empty() {
            let mut cells = vec![Value::Null; self.columns.len()];
            cells[(0..self.columns.len()).find(|at| !self.totals.contains(at)).unwrap_or(0)] = "Total".into();
            for at in &self.totals {
                let sum = grid.sum(*at)?;
                let whole = i64::try_from(sum).ok().filter(|_| self.columns[*at].kind == Kind::Integer);
                cells[*at] = whole.map_or(sum.into(), Value::Integer);
            }
            grid.push(Style::Total, cells);
        }
        Ok(vec![Section::of(grid, facts(request.options.iter().map(|(name, value)| (&**name, value.to_string()))))])
    }
}

fn is_number(kind: Kind) -> bool {
    matches!(kind, Kind::Integer | Kind::Decimal)
}

/// A user's SQL, with a value for each of its parameters.
pub fn bound<'a>(text: &'a str, inputs: &[Input], values: impl IntoIterator<Item = Value>) -> Query<'a> {
    let bind =
        |query: Query<'a>, (Input { field, .. }, value): (&Input, _)| query.with(&field.name, field.kind(), value);
    inputs.iter().zip(values).fold(Query::new(text), bind)
}
