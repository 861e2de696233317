//! Every table of a company: the built-in ones and the user's own.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use crate::{Declaration, Result, Table, names, refuse, tables};

/// Business Central's range for customers' own objects starts here.
const FIRST_USER_TABLE: u32 = 50_000;

pub struct Catalog {
    tables: Vec<Arc<Table>>,
    /// By exact name, by plain name and by alias.
    ids: HashMap<String, usize>,
}

impl Catalog {
    pub fn new(declared: &IndexMap<String, Declaration>) -> Result<Self> {
        let mut catalog = Self { tables: Vec::new(), ids: HashMap::default() };
        tables::built_in().into_iter().for_each(|table| catalog.add(table));
        for (name, declaration) in declared {
            let number = user_table_number(name);
            if let Some(taken) = catalog.find(name) {
                refuse!("[tables.\"{name}\"]: there is already a table \"{}\"; choose another name", taken.name);
            }
            if let Some(taken) = catalog.find(&number.to_string()) {
                refuse!("[tables.\"{name}\"]: its name gives it the number of \"{}\"; choose another", taken.name);
            }
            match declaration.table(number, name) {
                Ok(table) => catalog.add(table),
                Err(why) => refuse!("[tables.\"{name}\"]: {why}"),
            }
        }
        Ok(catalog)
    }

    fn add(&mut self, mut table: Table) {
        table.id = self.tables.len();
        let plain = table.aliases.iter().copied().chain([&*table.name]).map(names::plain);
        self.ids.extend(plain.chain([table.name.clone(), table.number.to_string()]).map(|name| (name, table.id)));
        self.tables.push(Arc::new(table));
    }

    pub fn tables(&self) -> &[Arc<Table>] {
        &self.tables
    }

    /// The table that a person or a model names: by number, or in any case and with or without its punctuation.
    pub fn find(&self, name: &str) -> Option<&Arc<Table>> {
        self.ids.get(name).or_else(|| self.ids.get(&names::plain(name))).map(|id| &self.tables[*id])
    }

    /// As [`find`](Self::find), with the nearest name in the refusal.
    pub fn resolve(&self, name: &str) -> Result<&Arc<Table>> {
        match self.find(name) {
            Some(table) => Ok(table),
            None => refuse!("{}", names::unknown("table", name, self.tables.iter().map(|table| &*table.name))),
        }
    }
}

/// Attachments store it, so it follows from the name alone, as the table's rows do.
fn user_table_number(name: &str) -> u32 {
    let hash = Sha256::digest(names::plain(name));
    FIRST_USER_TABLE + (u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 2)
}

/// A table that the code names. It panics if there is none.
impl Index<&str> for Catalog {
    type Output = Arc<Table>;

    fn index(&self, name: &str) -> &Arc<Table> {
        self.find(name).unwrap_or_else(|| panic!("there is no table {name}"))
    }
}
