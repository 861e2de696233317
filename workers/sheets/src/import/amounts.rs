//! Amounts that follow from other numbers in the same row of a file.

use clerkd_books::{Class, Table, rounded};
use rust_decimal::Decimal;

const DISCOUNT: &str = "Line Discount Amount";
const DISCOUNT_SHARE: &str = "Line Discount %";
const LINE_AMOUNT: &str = "Line Amount";
const AMOUNT: &str = "Amount";
const WITH_VAT: &str = "Amount Including VAT";
const DEBIT: &str = "Debit Amount";
pub(super) const LINE_AMOUNTS: [&str; 3] = [LINE_AMOUNT, AMOUNT, WITH_VAT];

/// The numbers of one row, by field; none for a field that has no column.
pub(super) struct Amounts<F>(pub(super) F);

/// The fields that have no column, and follow from those that have.
pub(super) fn following(table: &Table, has: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let candidates: &[_] = match table.class {
        Class::DocumentLine => &[DISCOUNT, LINE_AMOUNT, AMOUNT, WITH_VAT],
        Class::Ledger | Class::Journal if table.has(DEBIT) => &[AMOUNT],
        _ => &[],
    };
    let row = Amounts(|name: &str| has(name).then_some(Decimal::ZERO));
    candidates.iter().copied().filter(|name| !has(name) && row.of(name).is_some()).collect()
}

impl<F: Fn(&str) -> Option<Decimal>> Amounts<F> {
    /// As given, or else worked out.
    pub(super) fn of(&self, name: &str) -> Option<Decimal> {
        self.0(name).or_else(|| self.worked_out(name))
    }

    fn worked_out(&self, name: &str) -> Option<Decimal> {
        let or_zero = |name| self.of(name).unwrap_or_default();
        match name {
            DISCOUNT => share(self.gross()?, self.of(DISCOUNT_SHARE)?),
            LINE_AMOUNT => self.gross()?.checked_sub(or_zero(DISCOUNT)),
            AMOUNT if self.of(DEBIT).is_some() => self.of(DEBIT)?.checked_sub(self.of("Credit Amount")?),
            AMOUNT => self.of(LINE_AMOUNT)?.checked_sub(or_zero("Inv. Discount Amount")),
            WITH_VAT => self.of(AMOUNT).and_then(|amount| amount.checked_add(share(amount, or_zero("VAT %"))?)),
            _ => None,
        }
    }

    fn gross(&self) -> Option<Decimal> {
        let price = self.of("Unit Price").or_else(|| self.of("Direct Unit Cost"))?;
        self.of("Quantity")?.checked_mul(price).map(cents)
    }

    /// Whole-unit currencies round by up to a half, once before the discount and once for it.
    pub(super) fn wrong_line_amount(&self) -> Option<String> {
        let (stated, expected) = (self.0(LINE_AMOUNT)?, self.worked_out(LINE_AMOUNT)?);
        let rounding = if stated.is_integer() { Decimal::ONE } else { Decimal::new(1, 2) };
        (expected.checked_sub(stated)?.abs() > rounding).then(|| {
            format!("{LINE_AMOUNT}: {stated} disagrees with the quantity, price and discount, which give {expected}")
        })
    }
}

fn share(amount: Decimal, percent: Decimal) -> Option<Decimal> {
    amount.checked_mul(percent / Decimal::ONE_HUNDRED).map(cents)
}

fn cents(amount: Decimal) -> Decimal {
    rounded(amount, 2)
}
