//! A message as the stand-in has read it, and the call that enters it.

use clerkd_books::spelling;
use serde_json::{Value, json};

use super::findings::Findings;
use super::{Reading, Reply, call, order};

const LONGEST_MESSAGE: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Order,
    Invoice,
    Claim,
}

pub(super) struct Document {
    pub(super) kind: Kind,
    /// Whatever may name the customer or vendor.
    pub(super) names: Vec<Name>,
    pub(super) fields: Value,
    /// Each line's item or account in the message's words, and its other fields.
    pub(super) lines: Vec<(String, Value)>,
    pub(super) total: Option<String>,
}

pub(super) struct Name {
    pub(super) words: String,
    /// It looks like a part of the order, so it cannot be passed over as small talk.
    pub(super) matters: bool,
}

impl Kind {
    pub(super) fn party_table(self) -> &'static str {
        if self == Self::Order { "Customer" } else { "Vendor" }
    }

    pub(super) fn line_table(self) -> &'static str {
        if self == Self::Claim { "G/L Account" } else { "Item" }
    }

    pub(super) fn entered_as(self) -> &'static str {
        match self {
            Self::Order => "sales order",
            Self::Invoice => "purchase invoice",
            Self::Claim => "journal document",
        }
    }
}

impl Document {
    pub(super) fn new(kind: Kind) -> Self {
        Self { kind, names: Vec::new(), fields: json!({}), lines: Vec::new(), total: None }
    }

    pub(super) fn read(message: &str) -> Reading<Self> {
        let has_line = |start| message.lines().any(|line| line.to_lowercase().starts_with(start));
        let document = if message.len() > LONGEST_MESSAGE {
            return Err(format!("The stand-in reads at most {LONGEST_MESSAGE} bytes; a real model reads more."));
        } else if has_line("invoice no") {
            Self::read_form(Kind::Invoice, message)?
        } else if has_line("subject: expense claim") {
            Self::read_form(Kind::Claim, message)?
        } else {
            order::read(message)?
        };
        if document.lines.is_empty() {
            return Err("The stand-in finds nothing to enter; write a quantity and an item, like 4 stools.".to_owned());
        }
        Ok(document)
    }

    /// Invoices and claims have labelled lines, as the samples do.
    fn read_form(kind: Kind, message: &str) -> Reading<Self> {
        let mut form = Self::new(kind);
        for line in message.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (label, value) = line.split_once(": ").unwrap_or(("", line));
            match (label.to_lowercase().trim_end_matches('.'), kind) {
                ("subject" | "to", _) => {}
                ("from", _) => form.names.push(Name { words: value.to_owned(), matters: false }),
                ("total", _) => form.total = Some(value.to_owned()),
                ("date", Kind::Claim) => form.fields["Posting Date"] = value.into(),
                ("date", _) => form.fields["Document Date"] = value.into(),
                ("invoice no", _) => form.fields["Vendor Invoice No."] = value.into(),
                (_, Kind::Claim) => form.lines.push(expense(label, value).ok_or_else(|| unclear(line))?),
                _ => form.lines.push(purchase(line).ok_or_else(|| unclear(line))?),
            }
        }
        Ok(form)
    }

    /// A claim's `skill` says which account is credited.
    pub(super) fn entry(self, findings: &Findings, skill: &str) -> Reading<Reply> {
        let Self { kind, names, mut fields, lines, total } = self;
        let numbered = |(words, mut line): (String, Value)| {
            line[if kind == Kind::Claim { "Account No." } else { "No." }] = findings.number_of(&words)?.into();
            Ok(line)
        };
        let mut lines = lines.into_iter().map(numbered).collect::<Reading<Vec<_>>>()?;
        let (tool, mut arguments) = match kind {
            Kind::Order => {
                fields["Sell-to Customer No."] = findings.party(kind).into();
                ("create_sales_document", json!({ "type": "order" }))
            }
            Kind::Invoice => {
                fields["Buy-from Vendor No."] = findings.party(kind).into();
                ("create_purchase_document", json!({ "type": "invoice" }))
            }
            Kind::Claim => {
                let credit = skill.split_once("Credit the total to account ").and_then(|(_, it)| it.split(' ').next());
                let ((account, total), from) = credit.zip(total.as_ref()).zip(names.first()).ok_or_else(|| {
                    "A claim needs a From line, a Total line, and a skill that names the account to credit.".to_owned()
                })?;
                let description = format!("Owed to {}", from.words);
                lines.push(json!({ "Account No.": account, "Credit Amount": total, "Description": description }));
                ("create_journal_line", json!({}))
            }
        };
        (arguments["fields"], arguments["lines"]) = (fields, lines.into());
        if let Some(total) = total {
            arguments["stated_total"] = total.into();
        }
        Ok(call(tool, arguments))
    }
}

/// `40 x Desk Lamp at 21.50`
fn purchase(line: &str) -> Option<(String, Value)> {
    let (quantity, rest) = line.split_once(" x ")?;
    let (item, cost) = rest.rsplit_once(" at ")?;
    Some((item.to_owned(), json!({ "Quantity": quantity, "Direct Unit Cost": cost })))
}

/// `Travel: train to the fair, 84.50`
fn expense(account: &str, rest: &str) -> Option<(String, Value)> {
    let (description, amount) = rest.rsplit_once(", ").filter(|(_, amount)| spelling::decimal(amount).is_ok())?;
    Some((account.to_owned(), json!({ "Debit Amount": amount, "Description": description })))
}

pub(super) fn unclear(words: &str) -> String {
    format!("The stand-in cannot tell what \"{words}\" means here; put it more plainly, or use a real model.")
}
