//! The rules of a general journal line.
//!
//! Invariant: a commit unbalances no document of a batch, on any posting date.

use std::collections::BTreeMap;
use std::slice::from_ref;
use std::sync::Arc;

use async_trait::async_trait;
use clerkd_db::Value;
use rust_decimal::Decimal;

use super::Rules;
use super::journals::blanks;
use super::money::{product, scaled};
use crate::draft::Inspection;
use crate::{Change, Class, Draft, Record, Result, refuse};

/// The two accounts of a line. An account's type is the name of its table.
pub(crate) const ACCOUNTS: [(&str, &str); 2] =
    [("Account Type", "Account No."), ("Bal. Account Type", "Bal. Account No.")];
/// The lines that agree in these fields must balance.
const DOCUMENT: [&str; 4] = ["Journal Template Name", "Journal Batch Name", "Document No.", "Posting Date"];
const LOCAL: &str = "Amount (LCY)";
const BALANCE: &str = "Balance (LCY)";

pub(crate) struct GeneralJournalRules;

#[async_trait]
impl Rules for GeneralJournalRules {
    async fn field_changed(&self, draft: &mut Draft, line: &mut Record, field: &str) -> Result<()> {
        if let Some((kind, number)) = ACCOUNTS.into_iter().find(|(kind, _)| *kind == field) {
            if !matches!(line.text(kind), "G/L Account" | "Customer" | "Vendor" | "Bank Account") {
                refuse!("{kind} {} is not supported; use G/L Account, Customer, Vendor or Bank Account", line[kind]);
            }
            line.fill(number, "");
        }
        match field {
            "Account Type" => line.fill("Description", ""),
            "Posting Date" if !line.has(field) => refuse!("Posting Date cannot be blank"),
            "Posting Date" if !line.was_entered("Document Date") => line.fill("Document Date", line[field].clone()),
            _ => {}
        }
        match field {
            "Account No." | "Bal. Account No." => take_accounts(draft, line).await,
            "Document Type" | "Document Date" | "Posting Date" => take_terms(draft, line).await,
            "Amount" | "Debit Amount" => take_amount(draft, line, line.decimal(field)).await,
            "Credit Amount" => take_amount(draft, line, -line.decimal(field)).await,
            LOCAL if !line.has("Currency Code") => take_amount(draft, line, line.decimal(field)).await,
            _ => Ok(()),
        }
    }

    async fn complete(
        &self,
        draft: &mut Draft,
        line: &mut Record,
        old: &Record,
        given: &[(usize, Value)],
    ) -> Result<()> {
        take_amount(draft, line, line.decimal("Amount")).await?;
        let is_given = given.iter().any(|(position, _)| *position == line.table.position(LOCAL));
        let is_outdated = ["Amount", "Currency Code"].iter().any(|field| line[field] != old[field])
            || (line["Posting Date"] != old["Posting Date"] && !line.was_entered(LOCAL));
        let precision = draft.precision(&Value::Null).await?.amount;
        let local = if line.has("Currency Code") && line.has(LOCAL) && (is_given || !is_outdated) {
            product(line.decimal(LOCAL), Decimal::ONE, precision)?
        } else {
            let (foreign, local) = rate(draft, line).await?.unwrap_or((Decimal::ONE, Decimal::ONE));
            scaled(line.decimal("Amount"), local, foreign, precision)?
        };
        if local.saturating_mul(line.decimal("Amount")) < Decimal::ZERO {
            refuse!("Amount and {LOCAL} must have the same sign");
        }
        line.fill(LOCAL, local);
        line.fill(BALANCE, balance(line));
        check_accounts(draft, line).await
    }

    async fn inspect(&self, draft: &mut Draft, changes: &[Change], found: &mut Inspection) -> Result<()> {
        for change in changes {
            let line = change.record();
            check_accounts(draft, line).await?;
            let account = if line.has("Bal. Account No.") { "Bal. Account No." } else { "Account No." };
            found.gaps.extend(blanks(line, &[account, "Amount", "Document No.", "Posting Date"]));
            let is_converted = change.sets(&[LOCAL]) && !line.was_entered(LOCAL);
            if is_converted && rate(draft, line).await?.is_none() {
                found.doubt(format!("Journal lines are in {}, which has no exchange rate.", line["Currency Code"]));
            }
            if let Some(stated) = change.stated_total {
                let total = debits(draft.new_records(&line.table));
                if let Some(objection) = stated.objection(total) {
                    found.doubt(format!("The journal's debits add up to {total}, but {objection}."));
                }
            }
        }
        inspect_balance(draft, changes, found).await
    }
}

/// What a change adds to the balance of a draft's new lines.
pub(crate) fn imbalance(change: &Change) -> Decimal {
    let line = change.record();
    let counts = line.table.class == Class::Journal && change.before.is_none() && line.table.has(BALANCE);
    if counts { line.decimal(BALANCE) } else { Decimal::ZERO }
}

/// What the lines debit, to their accounts and their balancing accounts, each in its own currency.
pub(crate) fn debits<'a>(lines: impl Iterator<Item = &'a Arc<Record>>) -> Decimal {
    let sides = [("Account No.", "Debit Amount"), ("Bal. Account No.", "Credit Amount")];
    let debited = lines.flat_map(|line| sides.map(|(account, amount)| line.has(account).then(|| line.decimal(amount))));
    debited.flatten().sum::<Decimal>().normalize()
}

fn balance(line: &Record) -> Decimal {
    match ACCOUNTS.map(|(_, number)| line.has(number)) {
        [true, true] => Decimal::ZERO,
        [false, true] => -line.decimal(LOCAL),
        _ => line.decimal(LOCAL),
    }
}

async fn cards(draft: &mut Draft, line: &Record) -> Result<Vec<Arc<Record>>> {
    let mut cards = Vec::new();
    for (kind, number) in ACCOUNTS.into_iter().filter(|(_, number)| line.has(number)) {
        if draft.books.catalog.find(line.text(kind)).is_some() {
            let card = draft.require(line.text(kind), from_ref(&line[number])).await;
            cards.push(card.map_err(|error| error.within(format_args!("{number}, whose {kind} is {}", line[kind])))?);
        }
    }
    Ok(cards)
}

fn is_party(card: &Record) -> bool {
    card.table.has("Payment Terms Code")
}

async fn take_accounts(draft: &mut Draft, line: &mut Record) -> Result<()> {
    let cards = cards(draft, line).await?;
    if let Some(card) = cards.first().filter(|_| !line.was_entered("Description") || !line.has("Description")) {
        line.fill("Description", &card["Name"]);
    }
    if !line.was_entered("Currency Code") {
        let foreign = cards.iter().find(|card| card.table.has("Currency Code") && card.has("Currency Code"));
        line.fill("Currency Code", foreign.map_or("", |card| card.text("Currency Code")));
    }
    take_terms(draft, line).await
}

async fn take_amount(draft: &mut Draft, line: &mut Record, amount: Decimal) -> Result<()> {
    let amount = product(amount, Decimal::ONE, draft.precision(&line["Currency Code"]).await?.amount)?;
    line.fill("Amount", amount);
    line.fill("Debit Amount", amount.max(Decimal::ZERO));
    line.fill("Credit Amount", (Decimal::ZERO - amount).max(Decimal::ZERO));
    Ok(())
}

async fn rate(draft: &mut Draft, line: &Record) -> Result<Option<(Decimal, Decimal)>> {
    draft.exchange_rate(&line["Currency Code"], line["Posting Date"].as_date()).await
}

async fn take_terms(draft: &mut Draft, line: &mut Record) -> Result<()> {
    if line.was_entered("Due Date") {
        return Ok(());
    }
    let (from, kind) = (line["Document Date"].as_date(), line.text("Document Type"));
    let due = match cards(draft, line).await?.iter().find(|card| is_party(card)) {
        Some(party) if matches!(kind, "Invoice" | "Credit Memo") => {
            draft.due_date(&party["Payment Terms Code"], from, kind == "Credit Memo").await?
        }
        party => party.and(from),
    };
    line.fill("Due Date", due);
    Ok(())
}

async fn check_accounts(draft: &mut Draft, line: &Record) -> Result<()> {
    let cards = cards(draft, line).await?;
    if cards.iter().filter(|card| is_party(card)).count() > 1 {
        refuse!("one of a line's two accounts must be a G/L Account or a Bank Account; use two lines");
    }
    for card in cards {
        let barred: &[_] = match line.text("Document Type") {
            "" | "Invoice" => &["Invoice"],
            "Payment" => &["Payment"],
            _ => &[],
        };
        match &*card.table.name {
            "G/L Account" => drop(draft.usable_account(&card["No."]).await?),
            "Bank Account" if card.has("Blocked") => refuse!("{card} is blocked; use another account"),
            "Bank Account" if card.has("Currency Code") && card["Currency Code"] != line["Currency Code"] => {
                refuse!("{card} takes only its own currency; leave Currency Code out, or use two lines")
            }
            "Bank Account" => {}
            party => {
                let usable = draft.usable_party(party, &card["No."], barred).await;
                usable.map_err(|error| error.within(format_args!("Document Type \"{}\"", line["Document Type"])))?;
            }
        }
    }
    Ok(())
}

/// Only a document whose balance the draft moves is read from the books: the draft may be what balances it.
async fn inspect_balance(draft: &Draft, changes: &[Change], found: &mut Inspection) -> Result<()> {
    let mut moved = BTreeMap::<_, (Decimal, &Record)>::new();
    for change in changes {
        for (line, sign) in [(&change.after, Decimal::ONE), (&change.before, Decimal::NEGATIVE_ONE)] {
            let Some(line) = line else { continue };
            moved.entry(DOCUMENT.map(|field| &line[field])).or_insert((Decimal::ZERO, line)).0 += sign * balance(line);
        }
    }
    for (own, line) in moved.into_values().filter(|(own, _)| !own.is_zero()) {
        let lines = draft.find(&line.table, &DOCUMENT.map(|field| (field, line[field].clone()))).await?;
        let whole: Decimal = lines.iter().map(|line| balance(line)).sum();
        if !whole.is_zero() {
            let by = if draft.grants.reads(&line.table) { whole } else { own };
            found.gaps.push(format!(
                "The journal lines of Document No. {} on {} are out of balance by {}. Their Amount (LCY) must add up \
                 to 0: mend an amount, add a line, or set Bal. Account No.",
                line["Document No."],
                line["Posting Date"],
                by.normalize(),
            ));
        }
    }
    Ok(())
}
