//! Finds a document that has been entered before.
//!
//! Invariant: of two twins that race, one is held for review. Each commit moves a fence named after its document, from
//! the version that it read before it looked for twins; so the later one is refused, looks again, and sees the earlier.

use std::sync::Arc;

use clerkd_db::{Dialect, Kind, Step, quote};
use foldhash::HashMap;

use super::digest;
use super::documents::is_credit;
use crate::books::equalities;
use crate::draft::Inspection;
use crate::storage::sql_name;
use crate::{Catalog, Change, Draft, PURCHASES, Record, Result, SALES, Side};

const PROBE: [&str; 6] = ["reference", "party", "payer", "type", "number", "posted_type"];

pub(crate) struct TwinSteps {
    fence: Arc<Step>,
    /// By reference field: the query for twins, and the guard that there are none.
    by_reference: HashMap<&'static str, (String, Arc<Step>)>,
}

impl TwinSteps {
    pub(crate) fn new(dialect: Dialect, catalog: &Catalog) -> Self {
        let fence = "INSERT INTO fences (name, version) SELECT * FROM {rows} WHERE TRUE \
                     ON CONFLICT (name) DO UPDATE SET version = excluded.version WHERE fences.version = excluded.version - 1";
        let steps = |side: &Side, reference: &str| {
            let guard =
                format!("NOT EXISTS ({})", twins_sql(dialect, catalog, side, reference, |n| format!("r.{}", PROBE[n])));
            let query = twins_sql(dialect, catalog, side, reference, |n| format!("${}", n + 1));
            (query, Arc::new(Step::check("twin", &guard, PROBE.map(|name| (name, Kind::Text)))))
        };
        let references =
            [&SALES, &PURCHASES].into_iter().flat_map(|side| side.references.iter().map(move |field| (side, *field)));
        Self {
            fence: Step::write(fence, [("name", Kind::Text), ("version", Kind::Integer)]).guarded("fence").into(),
            by_reference: references.map(|(side, field)| (field, steps(side, field))).collect(),
        }
    }
}

/// The `|| ''` keeps the planner to the index on the reference.
fn twins_sql(dialect: Dialect, catalog: &Catalog, side: &Side, field: &str, probe: impl Fn(usize) -> String) -> String {
    let [reference, party, payer, kind, number, posted_kind] = std::array::from_fn(probe);
    let same_party = match side.referring_party == side.party {
        true => format!("{} = {party}", quote(side.party)),
        false => format!("({} = {party} OR {} = {payer})", quote(side.party), quote(side.payer)),
    };
    format!(
        r#"SELECT 'open', "No." FROM {headers} WHERE {field} = {reference} AND {same_party}
               AND "Document Type" || '' = {kind} AND "No." <> {number}
           UNION ALL SELECT 'posted', "Document No." FROM {ledger} WHERE "External Document No." = {reference}
               AND {ledger_party} || '' = {payer} AND "Document Type" = {posted_kind}"#,
        headers = sql_name(dialect, &catalog[side.header].name),
        ledger = sql_name(dialect, &catalog[side.ledger].name),
        field = quote(field),
        ledger_party = quote(side.ledger_party),
    )
}

pub(super) async fn inspect(
    draft: &Draft,
    side: &Side,
    documents: &[(&Change, Vec<Arc<Record>>)],
    found: &mut Inspection,
) -> Result<()> {
    let mut fences: HashMap<String, &Record> = HashMap::default();
    for (change, lines) in documents.iter().filter(|(change, _)| may_have_become_a_twin(side, change)) {
        let header = change.record();
        let mut references: Vec<_> =
            side.references.iter().filter(|field| header.has(field)).map(|field| Some(*field)).collect();
        if references.len() > 1 {
            // One order can be invoiced in parts.
            references.retain(|field| *field != Some("Vendor Order No."));
        }
        for reference in if references.is_empty() { vec![None] } else { references } {
            let (likeness, identity) = match reference {
                Some(field) => (format!("{field} {}", header[field]), header[field].to_string()),
                None => ("date and lines".to_owned(), format!("{} {}", header["Document Date"], content(side, lines))),
            };
            let doubt = |twin: &str| {
                format!("{header} has the same {} and {likeness} as {twin}.", side.party_table.to_lowercase())
            };
            let fence =
                digest(&[side.header, header.text("Document Type"), header.text(side.referring_party), &identity]);
            match fences.insert(fence.clone(), header) {
                Some(twin) if twin.key() != header.key() => found.doubts.push(doubt(&twin.to_string())),
                Some(_) => {}
                None => move_fence(draft, fence, found.thorough || reference.is_none(), found).await?,
            }
            let twins = match reference {
                _ if draft.rewind.ignores_twins => Vec::new(),
                Some(field) => by_reference(draft, side, header, field, found).await?,
                None => Box::pin(by_lines(draft, side, header, lines)).await?,
            };
            found.doubts.extend(twins.iter().map(|twin| doubt(twin)));
        }
    }
    Ok(())
}

fn may_have_become_a_twin(side: &Side, change: &Change) -> bool {
    change.sets(side.references) || change.sets(&[side.party, side.payer])
}

/// Without `read`, the write assumes that the fence is new.
async fn move_fence(draft: &Draft, name: String, read: bool, found: &mut Inspection) -> Result<()> {
    let sql = "SELECT max(version) FROM fences WHERE name = $1";
    let version = match read {
        true => {
            Box::pin(draft.books.database.query(sql, &[(&name).into()], &[Kind::Integer])).await?[0][0].as_integer()
        }
        false => 0,
    };
    found.batch.add(&draft.books.twin_steps.fence, [name.into(), (version + 1).into()]);
    Ok(())
}

/// An order that has been posted is in the ledger as an invoice.
async fn by_reference(
    draft: &Draft,
    side: &Side,
    header: &Record,
    field: &str,
    found: &mut Inspection,
) -> Result<Vec<String>> {
    let posted_type = match header.text("Document Type") {
        _ if is_credit(header) => "Credit Memo",
        "Order" | "Invoice" => "Invoice",
        never_posted => never_posted,
    };
    let own = [field, side.party, side.payer, "Document Type", "No."].map(|field| header[field].clone());
    let probe: Vec<_> = own.into_iter().chain([posted_type.into()]).collect();
    let (query, guard) = &draft.books.twin_steps.by_reference[field];
    if !found.thorough {
        found.batch.add(guard, probe);
        return Ok(Vec::new());
    }
    let query = format!("{query} ORDER BY 1, 2");
    let twins = Box::pin(draft.books.database.query(&query, &probe, &[Kind::Text, Kind::Text])).await?;
    Ok(twins.iter().map(|twin| format!("the {} document {}", twin[0], twin[1])).collect())
}

async fn by_lines(draft: &Draft, side: &Side, header: &Record, lines: &[Arc<Record>]) -> Result<Vec<String>> {
    // A party may have thousands of documents on one day, so only those that share the largest line are read.
    let priced = lines.iter().filter(|line| line.has("Type"));
    let Some(largest) = priced.max_by_key(|line| line.decimal("Line Amount")) else { return Ok(Vec::new()) };
    let mut values = Vec::new();
    let mut like = |record: &Record, fields: &[&str]| {
        let wanted: Vec<_> = fields.iter().map(|field| (record.table.position(field), record[field].clone())).collect();
        equalities(&record.table, &wanted, &mut values)
    };
    // Unlike EXISTS, a count keeps the planner to the lines' key.
    let clause = format!(
        r#"AS h WHERE {} AND 0 < (SELECT count(*) FROM {} WHERE "Document Type" = h."Document Type"
                                  AND "Document No." = h."No." AND {})"#,
        like(header, &[side.references, &[side.party, "Document Date", "Document Type"]].concat()),
        draft.books.sql_name(&largest.table),
        like(largest, &["No.", "Line Amount"]),
    );
    let (own, mut twins) = (content(side, lines), Vec::new());
    for other in draft.books.select(&header.table, &clause, &values).await? {
        if other["No."] != header["No."] && content(side, &draft.lines(&other).await?) == own {
            twins.push(format!("the open document {}", other["No."]));
        }
    }
    twins.sort();
    Ok(twins)
}

/// What the lines are for, whatever their order, numbers and comments.
fn content(side: &Side, lines: &[Arc<Record>]) -> String {
    let fields = ["Type", "No.", "Quantity (Base)", side.price, "Line Amount"];
    let priced = lines.iter().filter(|line| line.has("Type"));
    let mut lines: Vec<_> = priced.map(|line| fields.map(|field| line[field].to_string()).join("\0")).collect();
    lines.sort();
    lines.join("\n")
}
