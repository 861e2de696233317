//! Numbers for new records, from blocks that each process reserves, so that no row is hot.
//!
//! Invariant: a counter gives no number twice, across processes and crashes. Gaps are allowed: a block is at most a
//! quarter of what the process has used, and what is left is given back when it ends.

use clerkd_db::{Fault, Kind, Value, quote};
use foldhash::HashMap;
use sea_orm::FromQueryResult;

use crate::{Books, Draft, Record, Result, Table, refuse};

const LARGEST_BLOCK: i64 = 256;
/// Business Central's Code[20] leaves room for more, but no series comes near this.
const MOST_DIGITS: usize = 15;

#[derive(Default)]
pub(crate) struct Blocks(tokio::sync::Mutex<HashMap<String, Block>>);

#[derive(Default)]
struct Block {
    next: i64,
    end: i64,
    used: i64,
}

/// A run of numbers for one field: `first`, `first + step` and so on, past those that the table already holds.
pub(crate) struct Counter<'a> {
    name: String,
    first: i64,
    step: i64,
    table: &'a Table,
    field: &'a str,
    /// The other fields of the records that share this run.
    within: Vec<(&'a str, Value)>,
    /// How the numbers are spelt, if the field is a code.
    pattern: Option<Pattern>,
}

impl<'a> Counter<'a> {
    /// For an integer field, whose numbers are the multiples of `step`.
    pub(crate) fn of(table: &'a Table, field: &'a str, step: i64, within: Vec<(&'a str, Value)>) -> Self {
        let name = within.iter().fold(format!("{} {field}", table.name), |name, (_, value)| format!("{name}|{value}"));
        Self { name, first: step, step, table, field, within, pattern: None }
    }
}

/// A code around a number, such as `SO-00042`.
struct Pattern {
    prefix: String,
    digits: usize,
    suffix: String,
    last: i64,
}

#[derive(FromQueryResult)]
struct Reserved {
    next: i64,
}

impl Pattern {
    /// The pattern of a code, and its number: the last run of digits.
    fn of(code: &str) -> Option<(Self, i64)> {
        let head = code.trim_end_matches(|c: char| !c.is_ascii_digit());
        let start =
            head.trim_end_matches(|c: char| c.is_ascii_digit()).len().max(head.len().saturating_sub(MOST_DIGITS));
        let (prefix, suffix) = (code[..start].to_owned(), code[head.len()..].to_owned());
        Some((Self { prefix, digits: head.len() - start, suffix, last: i64::MAX }, head[start..].parse().ok()?))
    }

    fn spell(&self, number: i64) -> String {
        format!("{}{number:0width$}{}", self.prefix, self.suffix, width = self.digits)
    }
}

impl Books {
    async fn take(&self, counter: &Counter<'_>) -> Result<i64, Fault> {
        let mut blocks = self.blocks.0.lock().await;
        let block = blocks.entry(counter.name.clone()).or_default();
        if block.next >= block.end {
            let span = (block.used / 4).clamp(1, LARGEST_BLOCK) * counter.step;
            block.end = Box::pin(self.reserve(counter, span)).await?;
            block.next = block.end - span;
        }
        block.used += 1;
        block.next += counter.step;
        Ok(block.next - counter.step)
    }

    /// Returns the end of the block.
    async fn reserve(&self, counter: &Counter<'_>, span: i64) -> Result<i64, Fault> {
        let sql = "INSERT INTO counters (name, next) VALUES ($1, $2 + $3) ON CONFLICT (name) DO UPDATE \
                   SET next = CASE WHEN counters.next > $2 THEN counters.next ELSE $2 END + $3 RETURNING next";
        let values = [(&counter.name).into(), self.lowest_free(counter).await?.into(), span.into()];
        Ok(self.database.change::<Reserved>(sql, &values).await?[0].next)
    }

    /// The number that [`take`](Self::take) would give in a new process: past the counter, and past imported records.
    async fn lowest_free(&self, counter: &Counter<'_>) -> Result<i64, Fault> {
        let sql = "SELECT max(next) FROM counters WHERE name = $1";
        let next = self.database.query(sql, &[(&counter.name).into()], &[Kind::Integer]).await?[0][0].as_integer();
        let from = counter.first.max(next);
        let column = quote(counter.field);
        let mut values: Vec<_> = counter.within.iter().map(|(_, value)| value.clone()).collect();
        let mut tests: Vec<_> =
            (1..).zip(&counter.within).map(|(n, (field, _))| format!("{} = ${n}", quote(field))).collect();
        if let Some(pattern) = &counter.pattern {
            let widest = 10_i64.pow(pattern.digits as u32) - 1;
            values.extend([from, pattern.last.min(widest)].map(|number| pattern.spell(number).into()));
            let (low, high) = (values.len() - 1, values.len());
            let digits = format!("substr({column}, {}, {})", pattern.prefix.chars().count() + 1, pattern.digits);
            tests.push(format!("{column} BETWEEN ${low} AND ${high} AND length({column}) = length(${low})"));
            tests.push(format!("ltrim({digits}, '0123456789') = ''"));
        }
        tests.push("TRUE".to_owned());
        let (table, tests) = (self.sql_name(counter.table), tests.join(" AND "));
        let sql = format!("SELECT {column} FROM {table} WHERE {tests} ORDER BY {column} DESC LIMIT 1");
        let kind = if counter.pattern.is_some() { Kind::Text } else { Kind::Integer };
        let highest = self.database.query(&sql, &values, &[kind]).await?.first().and_then(|row| match &row[0] {
            Value::Text(code) => Some(Pattern::of(code)?.1),
            number => Some(number.as_integer()),
        });
        Ok(highest.map_or(from, |highest| from.max(highest.saturating_add(counter.step))))
    }

    /// Gives back the numbers that this process has reserved and not used, unless another has reserved past them.
    pub async fn give_back_numbers(&self) -> Result<(), Fault> {
        let blocks = std::mem::take(&mut *self.blocks.0.lock().await);
        for (name, block) in blocks.into_iter().filter(|(_, block)| block.next < block.end) {
            let sql = "UPDATE counters SET next = $2 WHERE name = $1 AND next = $3";
            self.database.execute(sql, &[name.into(), block.next.into(), block.end.into()]).await?;
        }
        Ok(())
    }
}

impl Draft {
    /// A dry run shows the numbers that a real one would get, and uses none up.
    pub(crate) async fn next_number(&mut self, counter: &Counter<'_>) -> Result<i64, Fault> {
        let recorded = self.rewind.numbers.get_mut(&counter.name).and_then(|numbers| numbers.pop_front());
        let number = match (recorded, self.pretended.as_ref().map(|pretended| pretended.get(&counter.name))) {
            (Some(number), _) => number,
            (None, None) => self.books.take(counter).await?,
            (None, Some(Some(last))) => last + counter.step,
            (None, Some(None)) => Box::pin(self.books.lowest_free(counter)).await?,
        };
        if let Some(pretended) = &mut self.pretended {
            pretended.insert(counter.name.clone(), number);
        }
        self.drawn.push((counter.name.clone(), number));
        Ok(number)
    }

    /// The next code of a number series, for `field` of `table`. Without such a series it is `<prefix>-000001` and on.
    pub(crate) async fn next_code(
        &mut self,
        (series, prefix): (&str, &str),
        table: &Table,
        field: &str,
        within: Vec<(&str, Value)>,
    ) -> Result<String> {
        let line = self.series_line(series).await?;
        let (pattern, first, step) = match &line {
            Some(line) => range(line)?,
            None => (Pattern { prefix: format!("{prefix}-"), digits: 6, suffix: String::new(), last: i64::MAX }, 1, 1),
        };
        let name = line.map_or(series.to_owned(), |line| format!("{} {}", line["Series Code"], line["Starting No."]));
        let counter = Counter { name, first, step, table, field, within, pattern: Some(pattern) };
        let number = self.next_number(&counter).await?;
        match counter.pattern.filter(|pattern| number <= pattern.last) {
            Some(pattern) => Ok(pattern.spell(number)),
            None => refuse!("the number series {series} is used up; a person must add a No. Series Line"),
        }
    }

    /// The line that applies today: the last of those with the latest Starting Date.
    async fn series_line(&self, standard: &str) -> Result<Option<std::sync::Arc<Record>>> {
        let chosen = self.books.settings.series.get(standard);
        let code = chosen.map_or(standard, String::as_str).to_uppercase();
        let lines = self.find(&self.books.catalog["No. Series Line"], &[("Series Code", (&code).into())]).await?;
        let started = lines.iter().filter(|line| line["Starting Date"] <= self.today.into());
        match started.max_by_key(|line| &line["Starting Date"]) {
            None if chosen.is_some() || !lines.is_empty() => {
                refuse!("the number series {code} has no line for today; a person must add a No. Series Line")
            }
            line => Ok(line.cloned()),
        }
    }
}

/// A series line's pattern, first free number and step.
fn range(line: &Record) -> Result<(Pattern, i64, i64)> {
    let Some((mut pattern, start)) = Pattern::of(line.text("Starting No.")) else {
        refuse!("{line} has no number in its Starting No.; a person must mend it");
    };
    let number = |field| Pattern::of(line.text(field)).map(|(_, number)| number);
    let step = line["Increment-by No."].as_integer().clamp(1, 1_000_000);
    pattern.last = number("Ending No.").unwrap_or(i64::MAX);
    Ok((pattern, number("Last No. Used").map_or(start, |last| start.max(last + step)), step))
}
