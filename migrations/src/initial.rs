//! The first schema. Times are milliseconds since 1970, and money is billionths of the price list's currency.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{big_integer, big_integer_null, blob, boolean, text, text_null};
use sea_orm_migration::sea_orm::DbBackend;

pub(crate) struct Migration;

impl MigrationName for Migration {
    fn name(&self) -> &str {
        "m0001_initial"
    }
}

const INDEXES: &str = "
    CREATE INDEX workloads_by_status ON workloads (status, created_at);
    CREATE INDEX workloads_in_turn ON workloads (priority DESC, (batch IS NOT NULL), created_at) WHERE status = 'queued';
    CREATE INDEX workloads_by_batch ON workloads (batch, status) WHERE batch IS NOT NULL;
    CREATE INDEX outbox_due ON outbox (outlet, due_at) WHERE status = 'pending';
    CREATE INDEX outbox_unsent ON outbox (created_at) WHERE status IN ('pending', 'failed');
    CREATE INDEX outbox_by_workload ON outbox (workload_id);";

/// `refuse` undoes a one-statement write whose guard fails. `next_change` holds a lock until the commit, so that the
/// change feed's numbers become visible in order.
const POSTGRES_FUNCTIONS: &str = "
    CREATE FUNCTION refuse(guard text) RETURNS boolean LANGUAGE plpgsql AS
        $$ BEGIN RAISE EXCEPTION '%', guard USING ERRCODE = 'CL001'; END $$;
    CREATE SEQUENCE change_numbers;
    CREATE FUNCTION next_change() RETURNS bigint LANGUAGE sql AS
        $$ SELECT pg_advisory_xact_lock(hashtext('clerkd changes')); SELECT nextval('clerkd.change_numbers') $$;
    ALTER TABLE changes ALTER seq DROP IDENTITY, ALTER seq SET DEFAULT next_change();";

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let postgres = manager.get_database_backend() == DbBackend::Postgres;
        let id = |name| if postgres { text(name).extra(r#"COLLATE "C""#).take() } else { text(name) };
        for table in run_state(id).into_iter().chain(book_keeping(id)) {
            manager.create_table(table).await?;
        }
        manager.get_connection().execute_unprepared(INDEXES).await?;
        if postgres {
            manager.get_connection().execute_unprepared(POSTGRES_FUNCTIONS).await?;
        }
        Ok(())
    }
}

fn table(
    name: &'static str,
    key: &[&'static str],
    columns: impl IntoIterator<Item = ColumnDef>,
) -> TableCreateStatement {
    let mut table = Table::create().table(name).take();
    for column in columns {
        table.col(column);
    }
    let mut primary = Index::create();
    for column in key {
        primary.col(*column);
    }
    if !key.is_empty() {
        table.primary_key(&mut primary);
    }
    table
}

fn count(name: &'static str) -> ColumnDef {
    big_integer(name).default(0).take()
}

fn run_state(id: impl Fn(&'static str) -> ColumnDef) -> Vec<TableCreateStatement> {
    let spending = || ["model_calls", "input_tokens", "cached_tokens", "output_tokens", "cost", "millis"].map(count);
    let workload = [
        id("id"),
        id("status"),
        text("agent"),
        text("request"),
        text("digest"),
        boolean("dry_run"),
        count("priority"),
        count("epoch"),
        big_integer_null("lease_until"),
        count("not_before"),
        big_integer("created_at"),
        big_integer_null("ended_at"),
        text_null("summary"),
        text_null("error"),
        text_null("reason"),
        text_null("links"),
        text_null("batch"),
        text_null("progress"),
    ];
    let usage = [id("day"), id("agent"), id("model"), count("shard")];
    let outbox = [
        id("id"),
        id("workload_id"),
        id("outlet"),
        text("payload"),
        id("status"),
        count("attempts"),
        big_integer("created_at"),
        big_integer("due_at"),
        text_null("note"),
    ];
    let mailbox = [id("name"), text("account"), big_integer("began_at"), text("numbering")];
    let received = [id("mailbox"), id("digest"), big_integer("at")];
    vec![
        table("workloads", &["id"], workload.into_iter().chain(spending())),
        table("journal", &["workload_id", "seq"], [id("workload_id"), big_integer("seq"), text("entry")]),
        table("usage", &["day", "agent", "model", "shard"], usage.into_iter().chain(spending())),
        table("blobs", &["hash"], [id("hash"), blob("bytes")]),
        table("files", &["workload_id", "name"], [id("workload_id"), id("name"), text("hash"), big_integer("size")]),
        table("outbox", &["id"], outbox),
        table("schedules", &["name"], [id("name"), text("timing"), big_integer("handled_until"), count("lease_until")]),
        table("firings", &["schedule", "at"], [id("schedule"), big_integer("at"), text("outcome"), text("note")]),
        table(
            "mailboxes",
            &["name"],
            mailbox.into_iter().chain(["next_uid", "tries", "first_new_uid", "lease_until"].map(count)),
        ),
        table(
            "received",
            &["mailbox", "digest"],
            received.into_iter().chain(["sender", "subject", "fate", "note"].map(text)),
        ),
    ]
}

fn book_keeping(id: impl Fn(&'static str) -> ColumnDef) -> Vec<TableCreateStatement> {
    let seq = big_integer("seq").auto_increment().primary_key().take();
    vec![
        table("book_shapes", &["table_name"], [id("table_name"), text("shape")]),
        table("validations", &["name"], [id("name"), text("fingerprint")]),
        table("counters", &["name"], [id("name"), big_integer("next")]),
        table("dimension_sets", &["digest"], [id("digest"), big_integer("id")]),
        table("fences", &["name"], [id("name"), big_integer("version")]),
        table("changes", &[], [seq, text("table_name"), text_null("record_key"), big_integer("at")]),
    ]
}
