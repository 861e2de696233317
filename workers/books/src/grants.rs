//! What an agent may read and write.

use crate::{Catalog, Class, Result, Side, Table};

#[derive(Clone, Debug)]
pub struct Grants {
    /// Both are by table id.
    reads: Vec<bool>,
    writes: Vec<bool>,
}

impl Grants {
    /// Every table.
    pub fn operator(catalog: &Catalog) -> Self {
        Self { reads: vec![true; catalog.tables().len()], writes: vec![true; catalog.tables().len()] }
    }

    /// With no `reads`, an agent sees the built-in tables and none of the user's own. It sees what it may write.
    pub fn new(catalog: &Catalog, reads: Option<&[String]>, writes: &[String]) -> Result<Self> {
        let by_default = |table: &Table| reads.is_none() && table.class != Class::User;
        let mut grants = Self {
            reads: catalog.tables().iter().map(|table| by_default(table)).collect(),
            writes: vec![false; catalog.tables().len()],
        };
        for name in reads.unwrap_or_default() {
            grants.allow_reading(catalog.resolve(name).map_err(|error| error.within("reads"))?);
        }
        for name in writes {
            let table = catalog.resolve(name).map_err(|error| error.within("writes"))?;
            grants.allow_reading(table);
            grants.writes[table.id] = true;
            if let Some(side) = Side::of(table) {
                grants.allow_reading(&catalog[side.line]);
            }
        }
        Ok(grants)
    }

    pub fn allow_reading(&mut self, table: &Table) {
        self.reads[table.id] = true;
    }

    pub fn reads(&self, table: &Table) -> bool {
        self.reads[table.id]
    }

    /// Whether `writes` names the table. Creating documents and journal lines needs no grant.
    pub fn writes(&self, table: &Table) -> bool {
        self.writes[table.id]
    }
}
