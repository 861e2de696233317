//! A document's running totals, so that entering a line costs the same however many there are.
//!
//! Invariant: the VAT of the lines with one rate adds up to the rounded VAT of their sum.

use std::ops::{Add, Sub};

use rust_decimal::Decimal;

use super::money::scaled;
use crate::{Draft, Record, Result};

#[derive(Default)]
pub(crate) struct Tally {
    /// That of the header whose lines were counted. Whoever changes a line writes its header too.
    version: i64,
    pub(super) last_line: i64,
    by_rate: Vec<(Decimal, Amounts)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amounts {
    pub(super) amount: Decimal,
    pub(super) including_vat: Decimal,
}

impl Amounts {
    fn of(line: &Record) -> Self {
        Self { amount: line.decimal("Amount"), including_vat: line.decimal("Amount Including VAT") }
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { amount: self.amount + other.amount, including_vat: self.including_vat + other.including_vat }
    }
}

impl Sub for Amounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { amount: self.amount - other.amount, including_vat: self.including_vat - other.including_vat }
    }
}

impl Tally {
    fn at(&mut self, rate: Decimal) -> &mut Amounts {
        let position = self.by_rate.iter().position(|(known, _)| *known == rate).unwrap_or_else(|| {
            self.by_rate.push((rate, Amounts::default()));
            self.by_rate.len() - 1
        });
        &mut self.by_rate[position].1
    }

    pub(super) fn total(&self) -> Amounts {
        self.by_rate.iter().fold(Amounts::default(), |total, (_, amounts)| total + *amounts)
    }

    pub(super) fn remove(&mut self, line: &Record) {
        let amounts = self.at(line.decimal("VAT %"));
        *amounts = *amounts - Amounts::of(line);
    }

    /// Adds the line, and gives it the Amount and Amount Including VAT that keep the invariant.
    pub(super) fn tax(&mut self, line: &mut Record, header: &Record, precision: Decimal) -> Result<()> {
        let (rate, hundred) = (line.decimal("VAT %"), Decimal::ONE_HUNDRED);
        let own = line.decimal("Line Amount") - line.decimal("Inv. Discount Amount");
        let others = self.at(rate);
        let all = if header.has("Prices Including VAT") {
            let including_vat = others.including_vat + own;
            Amounts { amount: scaled(including_vat, hundred, hundred + rate, precision)?, including_vat }
        } else {
            let amount = others.amount + own;
            Amounts { amount, including_vat: amount + scaled(amount, rate, hundred, precision)? }
        };
        let share = all - std::mem::replace(others, all);
        line.fill("Amount", share.amount);
        line.fill("Amount Including VAT", share.including_vat);
        Ok(())
    }
}

impl Draft {
    pub(super) async fn tally(&mut self, header: &Record) -> Result<&mut Tally> {
        let id = (header.table.id, header.key());
        if self.tallies.get(&id).is_none_or(|known| known.version != header.version) {
            let mut tally = Tally { version: header.version, ..Tally::default() };
            for line in self.lines(header).await? {
                tally.last_line = line["Line No."].as_integer();
                let amounts = tally.at(line.decimal("VAT %"));
                *amounts = *amounts + Amounts::of(&line);
            }
            self.tallies.insert(id.clone(), tally);
        }
        Ok(self.tallies.entry(id).or_default())
    }

    /// Works out every line's VAT anew, for when one that carried a rounding difference has left its rate.
    pub(super) async fn spread_vat(&mut self, header: &Record) -> Result<()> {
        let precision = self.precision(&header["Currency Code"]).await?.amount;
        let mut tally = Tally { version: header.version, ..Tally::default() };
        for old in self.lines(header).await? {
            let mut line = Record::clone(&old);
            tally.last_line = line["Line No."].as_integer();
            tally.tax(&mut line, header, precision)?;
            if line.values != old.values {
                self.put(line, Some(&old));
            }
        }
        self.tallies.insert((header.table.id, header.key()), tally);
        Ok(())
    }
}
