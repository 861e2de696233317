//! What the names in a `SELECT` mean.

use std::sync::Arc;

use clerkd_books::{Result, Table, Value, names, refuse};
use sqlparser::ast::{Expr, Ident};

use super::Compiler;
use super::aggregates::Groups;
use super::parse::BRACKETS;
use super::term::{Term, Type};

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) sources: Vec<Source>,
    /// The select list's `AS` names, once they may be used.
    pub(super) aliases: Vec<(&'a str, &'a Expr)>,
    pub(super) stage: Stage,
    pub(super) groups: Groups,
}

/// How far the rows have come at the expression that is being compiled.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Rows,
    /// Aggregates are allowed.
    Groups,
    /// Window functions are allowed too.
    Output,
}

/// A table or a query in `FROM`.
#[derive(Clone)]
pub(super) struct Source {
    /// What the query calls it.
    pub(super) name: String,
    /// What the database calls it.
    pub(super) alias: String,
    pub(super) columns: Vec<(String, Type)>,
    pub(super) table: Option<Arc<Table>>,
    /// An outer join may fill it with nulls.
    pub(super) optional: bool,
}

/// A column, by the positions of its scope, its source and itself.
#[derive(Clone, Copy)]
pub(super) struct Place(pub(super) usize, pub(super) usize, pub(super) usize);

pub(super) fn same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

pub(super) fn alike(one: &str, other: &str) -> bool {
    let plain = names::plain(one);
    same_name(one, other) || (!plain.is_empty() && plain == names::plain(other))
}

impl<'a> Compiler<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("every expression is within a SELECT")
    }

    pub(super) fn at_stage<T>(&mut self, stage: Stage, compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.scope().stage, stage);
        let compiled = compile(self);
        self.scope().stage = before;
        compiled
    }

    pub(super) fn name(&mut self, parts: &[Ident]) -> Result<Term> {
        if let [only] = parts
            && only.quote_style.is_none()
        {
            if let Some(parameter) = only.value.strip_prefix('@') {
                return self.parameter(parameter);
            }
            if let Ok(flag) = only.value.to_lowercase().parse::<bool>() {
                return Ok(self.constant(flag, Type::Boolean));
            }
        }
        let place = self.locate(parts)?;
        let is_alias = |(alias, _): &(&str, _)| matches!(parts, [only] if same_name(alias, &only.value));
        let alias = self.scope().aliases.iter().copied().find(is_alias);
        match (place, alias) {
            // Outside an aggregate, `SUM(Amount) AS Amount` hides a field that is not grouped.
            (Some(place), _) if alias.is_none() || !self.is_ungrouped(place)? => self.column(place),
            (_, Some((_, expr))) => {
                let aliases = std::mem::take(&mut self.scope().aliases);
                let term = self.expr(expr);
                self.scope().aliases = aliases;
                term
            }
            _ => refuse!("{}", self.unknown_column(parts)),
        }
    }

    fn parameter(&mut self, name: &str) -> Result<Term> {
        let parameters = &self.request.parameters;
        let Some(parameter) = parameters.iter().find(|parameter| same_name(&parameter.name, name)) else {
            refuse!("{}", names::unknown("parameter", name, parameters.iter().map(|parameter| &*parameter.name)));
        };
        let (text, ty) = (parameter.value.to_string(), Type::of_kind(parameter.kind));
        let value = if parameter.value == Value::Null { Some(Value::Null) } else { parameter.kind.parse(&text) };
        match value.filter(|_| !text.contains('\0')) {
            Some(value) => Ok(self.constant(value, ty)),
            None => refuse!("@{name} must be {}, and is \"{}\"", ty.noun(), names::shortened(&text)),
        }
    }

    /// Looks in the innermost scope first, and within a scope for the exact name first.
    pub(super) fn locate(&self, parts: &[Ident]) -> Result<Option<Place>> {
        let [qualifiers @ .., wanted] = parts else { return Ok(None) };
        for (level, scope) in self.scopes.iter().enumerate().rev() {
            let sources = scope.sources.iter().enumerate();
            let sources: Vec<_> = sources
                .filter(|(_, source)| qualifiers.last().is_none_or(|it| alike(&source.name, &it.value)))
                .collect();
            for matches in [same_name, alike] {
                let mut found = sources.iter().flat_map(|(index, source)| {
                    let columns = source.columns.iter().enumerate();
                    let columns = columns.filter(move |(_, (name, _))| matches(name, &wanted.value));
                    columns.map(move |(column, _)| (Place(level, *index, column), &source.name))
                });
                match (found.next(), found.next()) {
                    (Some((_, one)), Some((_, other))) => {
                        refuse!("[{0}] could be [{one}].[{0}] or [{other}].[{0}]; say which", wanted.value)
                    }
                    (Some((place, _)), None) => return Ok(Some(place)),
                    _ => {}
                }
            }
            if !qualifiers.is_empty() && !sources.is_empty() {
                break;
            }
        }
        Ok(None)
    }

    fn unknown_column(&self, parts: &[Ident]) -> String {
        let [qualifiers @ .., wanted] = parts else { return String::new() };
        let mut sources: Vec<_> = self.scopes.iter().rev().flat_map(|scope| &scope.sources).collect();
        if let Some(qualifier) = qualifiers.last() {
            match sources.iter().find(|source| alike(&source.name, &qualifier.value)) {
                Some(source) => sources = vec![source],
                None => return format!("{}. {BRACKETS}", self.unknown_source(&qualifier.value)),
            }
        }
        let known = sources.iter().flat_map(|source| &source.columns).map(|(name, _)| &**name);
        let unknown = names::unknown("field", &wanted.value, known);
        let places: Vec<_> = sources.iter().map(|it| &**it.table.as_ref().map_or(&it.name, |it| &it.name)).collect();
        if places.is_empty() { unknown } else { format!("in {} {unknown}", places.join(", ")) }
    }

    pub(super) fn unknown_source(&self, name: &str) -> String {
        let known = self.scopes.iter().flat_map(|scope| &scope.sources).map(|source| &*source.name);
        format!("in FROM {}", names::unknown("table or alias", name, known))
    }

    pub(super) fn column_name(&self, Place(level, source, column): Place) -> &str {
        &self.scopes[level].sources[source].columns[column].0
    }

    /// The column as the stage of its scope sees it.
    pub(super) fn column(&mut self, place: Place) -> Result<Term> {
        let (term, name) = (self.column_of_row(place)?, self.column_name(place).to_owned());
        let scope = &mut self.scopes[place.0];
        Ok(if scope.stage == Stage::Rows { term } else { scope.groups.seen_from_above(term, name) })
    }

    fn is_ungrouped(&mut self, place: Place) -> Result<bool> {
        let term = self.column_of_row(place)?;
        let scope = &self.scopes[place.0];
        Ok(scope.stage != Stage::Rows && scope.groups.are_formed() && scope.groups.key(&term).is_none())
    }

    fn column_of_row(&mut self, Place(level, source, column): Place) -> Result<Term> {
        let Source { alias, table, columns, optional, .. } = &self.scopes[level].sources[source];
        let Some(table) = table.clone() else {
            return Ok(Term::new(format!("{alias}.c{column}"), columns[column].1));
        };
        let (alias, optional) = (alias.clone(), *optional);
        if table.fields[column].calculated.is_some() {
            return self.calculated_column(&table, &alias, column);
        }
        let never_null = !optional && table.fields[column].default != Value::Null;
        Ok(Term { never_null, ..self.stored(&table, &alias, column) })
    }
}
