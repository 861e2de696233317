//! Rounding and currencies.

use chrono::NaiveDate;
use clerkd_db::Value;
use rust_decimal::{Decimal, RoundingStrategy};

use crate::{Draft, Result, field, refuse};

/// The precision of base quantities and worked-out percentages.
pub(super) const FINE: Decimal = Decimal::from_parts(1, 0, 0, false, 5);
const CENT: Decimal = Decimal::from_parts(1, 0, 0, false, 2);

/// A currency's rounding precisions.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub(super) amount: Decimal,
    pub(super) unit_amount: Decimal,
}

/// Halves go away from zero, as in Business Central.
pub fn rounded(number: Decimal, decimals: u32) -> Decimal {
    number.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero)
}

/// `number * times / over`, rounded to a multiple of `precision`.
pub(super) fn scaled(number: Decimal, times: Decimal, over: Decimal, precision: Decimal) -> Result<Decimal> {
    let steps = number.checked_mul(times).and_then(|product| product.checked_div(over.checked_mul(precision)?));
    let steps = steps.map(|steps| rounded(steps, 0));
    match steps.and_then(|steps| steps.checked_mul(precision)).filter(|result| field::holds(*result)) {
        Some(result) => Ok(result.normalize()),
        None => refuse!("the result of {number} × {times} is too large for the books"),
    }
}

pub(super) fn product(one: Decimal, other: Decimal, precision: Decimal) -> Result<Decimal> {
    scaled(one, other, Decimal::ONE, precision)
}

impl Draft {
    pub(crate) fn is_local_currency(&self, code: &str) -> bool {
        code.is_empty() || code.eq_ignore_ascii_case(&self.books.settings.local_currency)
    }

    pub(super) async fn precision(&mut self, currency: &Value) -> Result<Precision> {
        let card =
            if currency.is_blank() { None } else { self.consult("Currency", std::slice::from_ref(currency)).await? };
        let given = |field, default| {
            card.as_ref().map(|card| card.decimal(field)).filter(|it| *it > Decimal::ZERO).unwrap_or(default)
        };
        Ok(Precision {
            amount: given("Amount Rounding Precision", CENT),
            unit_amount: given("Unit-Amount Rounding Precision", FINE),
        })
    }

    /// An amount of the currency and its worth in local currency on that day, if a rate is known.
    pub(super) async fn exchange_rate(
        &mut self,
        currency: &Value,
        day: Option<NaiveDate>,
    ) -> Result<Option<(Decimal, Decimal)>> {
        if self.is_local_currency(currency.as_str()) {
            return Ok(Some((Decimal::ONE, Decimal::ONE)));
        }
        let table = &self.books.catalog["Currency Exchange Rate"];
        let asked = (currency.clone(), day.unwrap_or(self.today));
        let is_as_stored = self.changes_to(table).next().is_none();
        if let Some(known) = self.rates.get(&asked).filter(|_| is_as_stored) {
            return Ok(Some(*known));
        }
        let rates = self.find(table, &[("Currency Code", currency.clone())]).await?;
        let rate = rates
            .iter()
            .rfind(|rate| rate["Starting Date"] <= asked.1.into())
            .map(|rate| (rate.decimal("Exchange Rate Amount"), rate.decimal("Relational Exch. Rate Amount")))
            .filter(|(foreign, local)| *foreign > Decimal::ZERO && *local > Decimal::ZERO);
        self.rates.extend(rate.filter(|_| is_as_stored).map(|rate| (asked, rate)));
        Ok(rate)
    }
}
