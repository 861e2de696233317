//! Where the SQL of the two databases differs.

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// A name as an SQL identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Dialect {
    /// SQLite has no exact numbers, so it keeps decimals as text.
    pub fn column_type(self, kind: Kind) -> &'static str {
        match (self, kind) {
            (Self::Sqlite, Kind::Integer | Kind::Boolean) => "INTEGER",
            (Self::Sqlite, Kind::Bytes) => "BLOB",
            (Self::Sqlite, _) => "TEXT",
            (Self::Postgres, Kind::Text) => "text",
            (Self::Postgres, Kind::Integer) => "bigint",
            (Self::Postgres, Kind::Decimal) => "numeric",
            (Self::Postgres, Kind::Boolean) => "boolean",
            (Self::Postgres, Kind::Date) => "date",
            (Self::Postgres, Kind::DateTime) => "timestamptz",
            (Self::Postgres, Kind::Bytes) => "bytea",
        }
    }

    /// Tests a text against the JSON array in `$1`. Unlike a list of parameters, it is one statement for any length.
    pub fn in_json_array(self) -> &'static str {
        match self {
            Self::Sqlite => "IN (SELECT value FROM json_each($1))",
            Self::Postgres => "= ANY (ARRAY(SELECT json_array_elements_text($1::json)))",
        }
    }

    /// Fills in `{now}`, the database's clock in milliseconds, so that nodes need not agree on the time; and
    /// `{skip_locked}`, which lets nodes claim rows side by side.
    pub(crate) fn expand(self, sql: &str) -> String {
        let (now, skip_locked) = match self {
            Self::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS INTEGER)", ""),
            Self::Postgres => ("(date_part('epoch', statement_timestamp()) * 1000)::bigint", "FOR UPDATE SKIP LOCKED"),
        };
        sql.replace("{now}", now).replace("{skip_locked}", skip_locked)
    }
}
