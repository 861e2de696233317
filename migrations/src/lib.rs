//! clerkd's own tables, for SQLite and PostgreSQL.
//!
//! The business tables are not here: the books crate derives them from their description.

mod initial;
mod query_functions;

use sea_orm_migration::MigrationTrait;
pub use sea_orm_migration::MigratorTrait;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(initial::Migration), Box::new(query_functions::Migration)]
    }
}
