//! What customers owe, by how long they have owed it.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use clerkd_books::{DateFormula, FieldType, Input, Result, Value, refuse};
use rust_decimal::Decimal;

use super::{CUSTOMER_ENTRIES, CUSTOMERS, customers, unconverted};
use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts, unless_zero};
use crate::view::Period;

const DUE_DATE: &str = "Due Date";

/// The balance, then what is not yet due, then four periods, of which the last has no start.
type Amounts = [Decimal; 6];

pub(super) fn page(number: &str, today: NaiveDate) -> Page {
    let about = "Aging of what customers owe: open, unpaid and overdue invoices by age";
    let bases = FieldType::Option(vec![DUE_DATE.into(), "Posting Date".into()]);
    Page {
        options: vec![
            Input::new("EndingDate", FieldType::Date, today, "The day on which ages are counted"),
            Input::new("AgingBy", bases, DUE_DATE, "The date to count from"),
            Input::new("PeriodLength", FieldType::DateFormula, "30D", "The length of each column"),
            Input::new("PrintAmountInLCY", FieldType::Boolean, false, "All in local currency, not each in its own"),
            Input::new("PrintDetails", FieldType::Boolean, false, "A row for each open entry"),
        ],
        item: Some(customers()),
        ..Page::new(number, "Aged Accounts Receivable", about, &[CUSTOMERS, CUSTOMER_ENTRIES])
    }
}

pub(super) async fn run(source: Source<'_>, request: &Request) -> Result<Vec<Section>> {
    let (basis, detailed) = (request["AgingBy"].as_str(), !request["PrintDetails"].is_blank());
    let ages =
        Ages::new(request["EndingDate"].as_date().unwrap_or(source.draft.today), request["PeriodLength"].as_str())?;
    let (currency, amount) = match request["PrintAmountInLCY"].is_blank() {
        true => ("[Currency Code]", "[Remaining Amount]"),
        false => ("''", "[Remaining Amt. (LCY)]"),
    };
    let select = format!(
        "SELECT [Customer No.], {currency}, {amount}, COALESCE([{basis}], [Posting Date]), [Document Type], [Document No.]
         FROM [{CUSTOMER_ENTRIES}] WHERE {{owners}} AND {amount} <> 0 AND {} ORDER BY 2, 4, [Entry No.]",
        Period(None, Some(ages.ends[0])).condition()
    );
    let customers = source.records(CUSTOMERS, &request.view, &[]).await?;
    let open = source.rows_of(&customers, "Customer No.", &select).await?;

    let mut grid = Grid::new(&["No.", "Name", "Currency"], ages.headers().iter().map(|header| Column::amount(header)));
    let mut totals = BTreeMap::<String, Amounts>::new();
    let figures = |amounts: Amounts| amounts.map(unless_zero).to_vec();
    for (customer, entries) in customers.iter().filter_map(|customer| Some((customer, open.get(&customer["No."])?))) {
        for entries in entries.chunk_by(|one, next| one[0] == next[0]) {
            let currency = source.currency(entries[0][0].as_str());
            let amounts = entries.iter().map(|entry| ages.spread(&entry[1], &entry[2])).fold(Amounts::default(), added);
            let style = if detailed { Style::Heading } else { Style::Plain };
            grid.push(style, [cells![&customer["No."], &customer["Name"], &currency], figures(amounts)].concat());
            for entry in entries.iter().filter(|_| detailed) {
                let name = cells!["", format!("{} {} {}", entry[2], entry[3], entry[4]), ""];
                grid.push(Style::Plain, [name, figures(ages.spread(&entry[1], &entry[2]))].concat()).indent = 1;
            }
            let total = totals.entry(currency).or_default();
            *total = added(*total, amounts);
        }
    }
    if totals.is_empty() {
        totals.insert(String::new(), Amounts::default());
    }
    for (currency, amounts) in totals {
        grid.push(Style::Total, [cells!["", "Total", currency], amounts.map(Value::from).to_vec()].concat());
    }
    grid.drop_blank(&["Currency"]);

    let about =
        [("Aged as of", ages.ends[0].to_string()), ("Aged by", basis.to_owned()), ("Filter", request.view.caption())];
    let caveat = "Remaining amounts are today's: payments made after the ending date are already deducted.";
    let mut notes = Vec::from_iter((ages.ends[0] < source.draft.today).then(|| caveat.to_owned()));
    if !request["PrintAmountInLCY"].is_blank() {
        notes.extend(unconverted(source, &customers).await?);
    }
    Ok(vec![Section { notes, ..Section::of(grid, facts(about)) }])
}

fn added(one: Amounts, other: Amounts) -> Amounts {
    std::array::from_fn(|at| one[at] + other[at])
}

struct Ages {
    /// The last day of each period, the latest first.
    ends: [NaiveDate; 4],
}

impl Ages {
    fn new(ending: NaiveDate, length: &str) -> Result<Self> {
        let back = format!("-{}", length.trim_matches(['<', '>', '+'])).parse::<DateFormula>().ok();
        let ends = std::iter::successors(Some(ending), |end| back.as_ref()?.from(*end).filter(|earlier| earlier < end));
        match ends.take(4).collect::<Vec<_>>().try_into() {
            Ok(ends) => Ok(Self { ends }),
            Err(_) => refuse!("PeriodLength must be a length of time, such as 30D or 1M"),
        }
    }

    fn headers(&self) -> Vec<String> {
        let days = self.ends.map(|end| (self.ends[0] - end).num_days());
        let periods = days.windows(2).map(|pair| format!("{}\u{2013}{} days", pair[0], pair[1] - 1));
        ["Balance".to_owned(), "Not Due".to_owned()]
            .into_iter()
            .chain(periods)
            .chain([format!("{}+ days", days[3])])
            .collect()
    }

    fn spread(&self, amount: &Value, date: &Value) -> Amounts {
        let column = 1 + self.ends.iter().filter(|end| date.as_date() <= Some(**end)).count();
        std::array::from_fn(|at| if at == 0 || at == column { amount.as_decimal() } else { Decimal::ZERO })
    }
}
