//! The chart of accounts with sums of its entries, any number of which take one pass over the ledger.

use std::sync::Arc;

use chrono::NaiveDate;
use clerkd_books::{Filter, Record, Result, Value};
use clerkd_sql::Query;
use indexmap::IndexSet;
use rust_decimal::Decimal;
use serde::Serialize;

use crate::Source;
use crate::view::Period;

pub(crate) const ACCOUNTS: &str = "G/L Account";
pub(crate) const ENTRIES: &str = "G/L Entry";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Amount {
    Net,
    Debit,
    Credit,
}

/// What to add up. Each has one place among an account's sums, however often it is asked for.
#[derive(Default)]
pub(crate) struct Measures(IndexSet<(Period, Amount)>);

pub(crate) struct Account {
    pub(crate) record: Arc<Record>,
    /// An account with a Totaling has the sums of the accounts that it names.
    pub(crate) sums: Vec<Decimal>,
}

impl Measures {
    pub(crate) fn place(&mut self, period: Period, amount: Amount) -> usize {
        self.0.insert_full((period, amount)).0
    }

    /// Every account, in key order.
    pub(crate) async fn accounts(&self, source: Source<'_>) -> Result<Vec<Account>> {
        let table = source.draft.table(ACCOUNTS)?;
        let sums: String = self.0.iter().map(|(period, amount)| format!(", SUM({})", amount.sql(*period))).collect();
        let text = format!("SELECT [G/L Account No.]{sums} FROM [{ENTRIES}] GROUP BY [G/L Account No.]");
        let mut posted = source.rows(Query::new(&text)).await?;
        posted.sort_unstable();
        let account = |record: Arc<Record>| {
            let rows: Vec<_> = if record.has("Totaling") {
                let filter = Filter::parse(&table.fields[table.position("No.")], record.text("Totaling"));
                let filter = filter.map_err(|error| error.within(format!("in the Totaling of {record}")))?;
                posted.iter().filter(|row| filter.matches(&row[0])).collect()
            } else {
                posted.binary_search_by(|row| row[0].cmp(&record["No."])).map(|at| &posted[at]).into_iter().collect()
            };
            let sums = (1..=self.0.len()).map(|at| rows.iter().map(|row| row[at].as_decimal()).sum()).collect();
            Ok(Account { record, sums })
        };
        source.draft.find(&table, &[]).await?.into_iter().map(account).collect()
    }
}

impl Amount {
    /// An entry that was imported without its debit and credit has them by the sign of its amount.
    fn sql(self, period: Period) -> String {
        let unsplit = "[Debit Amount] = 0 AND [Credit Amount] = 0";
        let amount = match self {
            Self::Net => "Amount".to_owned(),
            Self::Debit => format!("CASE WHEN {unsplit} AND Amount > 0 THEN Amount ELSE [Debit Amount] END"),
            Self::Credit => format!("CASE WHEN {unsplit} AND Amount < 0 THEN -Amount ELSE [Credit Amount] END"),
        };
        if period == Period::default() { amount } else { format!("CASE WHEN {} THEN {amount} END", period.condition()) }
    }
}

/// Every account, with Net Change and Balance at Date worked out for the period, and Balance if it is wanted.
pub(crate) async fn calculated(source: Source<'_>, period: Period, with_balance: bool) -> Result<Vec<Record>> {
    let fields = [("Net Change", period), ("Balance at Date", period.up_to_end()), ("Balance", Period::default())];
    let fields = &fields[..if with_balance { 3 } else { 2 }];
    let mut measures = Measures::default();
    let places: Vec<_> = fields.iter().map(|(name, period)| (name, measures.place(*period, Amount::Net))).collect();
    let filled = |account: Account| {
        let mut record = Arc::unwrap_or_clone(account.record);
        places.iter().for_each(|(name, place)| record.fill(name, account.sums[*place]));
        record
    };
    Ok(measures.accounts(source).await?.into_iter().map(filled).collect())
}

#[derive(Debug, Serialize)]
pub struct AccountBalance {
    #[serde(rename = "No.")]
    number: Value,
    #[serde(rename = "Name")]
    name: Value,
    /// Given for an account that adds up others.
    #[serde(rename = "Totaling", skip_serializing_if = "Value::is_blank")]
    totaling: Value,
    #[serde(rename = "Balance")]
    balance: Value,
    #[serde(rename = "Net Change")]
    net_change: Value,
    #[serde(rename = "Balance at Date")]
    balance_at_date: Value,
}

/// The accounts that match the filter on their number, less those that have nothing but zeros.
pub async fn account_balances(
    source: Source<'_>,
    (first, last): (NaiveDate, NaiveDate),
    filter: &str,
) -> Result<Vec<AccountBalance>> {
    let table = source.draft.table(ACCOUNTS)?;
    let filter = Filter::parse(&table.fields[table.position("No.")], filter)?;
    let mut accounts = calculated(source, Period::new(Some(first), Some(last))?, true).await?;
    accounts.retain(|account| {
        filter.matches(&account["No."]) && ["Balance", "Net Change", "Balance at Date"].iter().any(|it| account.has(it))
    });
    let balance = |account: &Record| AccountBalance {
        number: account["No."].clone(),
        name: account["Name"].clone(),
        totaling: account["Totaling"].clone(),
        balance: account["Balance"].clone(),
        net_change: account["Net Change"].clone(),
        balance_at_date: account["Balance at Date"].clone(),
    };
    Ok(accounts.iter().map(balance).collect())
}
