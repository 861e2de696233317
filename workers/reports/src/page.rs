//! A report's request page: writing it as XML with its defaults, and reading what comes back.
//!
//! Invariant: every part of the XML is either used or refused.

use std::ops::Index;

use clerkd_books::{Draft, Error, FieldType, Input, Result, Value, names, refuse};
use roxmltree::{Document, Node, ParsingOptions};

use crate::view::{Item, Period, View};

const MOST_BYTES: usize = 64 * 1024;
const MOST_NODES: u32 = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Page {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) description: String,
    /// Those that the report reads.
    pub(crate) tables: Vec<String>,
    pub(crate) options: Vec<Input>,
    pub(crate) item: Option<Item>,
}

/// A request page as it was filled in.
pub(crate) struct Request {
    pub(crate) options: Vec<(String, Value)>,
    pub(crate) view: View,
}

impl Page {
    pub(crate) fn new(id: &str, name: &str, description: &str, tables: &[&str]) -> Self {
        let tables = tables.iter().map(ToString::to_string).collect();
        Self { id: id.into(), name: name.into(), description: description.into(), tables, ..Self::default() }
    }

    pub(crate) fn xml(&self, draft: &Draft) -> Result<String> {
        let mut lines = vec![
            r#"<?xml version="1.0" standalone="yes"?>"#.to_owned(),
            format!(r#"<ReportParameters name="{}" id="{}">"#, escaped(&self.name), escaped(&self.id)),
        ];
        if !self.options.is_empty() {
            let field = |input: &Input| {
                let (name, default) = (&input.field.name, escaped(&input.field.default.to_string()));
                format!(r#"    <Field name="{name}">{default}</Field> {}"#, comment(&advice(input)))
            };
            lines.push("  <Options>".to_owned());
            lines.extend(self.options.iter().map(field));
            lines.push("  </Options>".to_owned());
        }
        if let Some(item) = &self.item {
            let table = draft.table(item.table)?;
            lines.extend([
                "  <DataItems>".to_owned(),
                format!("    {}", comment(&item.advice(&table))),
                format!(r#"    <DataItem name="{}">{}</DataItem>"#, item.name, escaped(&item.default_view(&table))),
                "  </DataItems>".to_owned(),
            ]);
        }
        Ok(lines.join("\n") + "\n</ReportParameters>")
    }

    pub(crate) fn read(&self, xml: &str, draft: &Draft) -> Result<Request> {
        let document = parse(xml.trim())?;
        let root = document.root_element();
        expect(root, &["ReportParameters"], &["name", "id"])?;
        if let Some(id) = root.attribute("id").filter(|id| !id.trim().eq_ignore_ascii_case(&self.id)) {
            refuse!("this is the page of report {}; get that of {} first", names::shortened(id), self.id);
        }
        let (mut fields, mut items) = (Vec::new(), Vec::new());
        for part in elements(root)? {
            expect(part, &["Options", "DataItems"], &[])?;
            let (list, tag) =
                if part.has_tag_name("Options") { (&mut fields, "Field") } else { (&mut items, "DataItem") };
            list.extend(elements(part)?.map(|node| named_text(node, tag)).collect::<Result<Vec<_>>>()?);
        }
        Ok(Request { options: self.options(&fields)?, view: self.view(&items, draft)? })
    }

    fn options(&self, fields: &[(&str, String)]) -> Result<Vec<(String, Value)>> {
        let given = fields.iter().map(|(name, text)| {
            let input = self.options.iter().find(|input| input.field.name == *name);
            (*name, input.map_or(&**text, |input| input.field.member_at(text)))
        });
        let values = Input::read(&self.options, given).map_err(|error| error.within("in Options"))?;
        Ok(self.options.iter().map(|input| input.field.name.clone()).zip(values).collect())
    }

    fn view(&self, items: &[(&str, String)], draft: &Draft) -> Result<View> {
        match (&self.item, items) {
            (_, []) => Ok(View::default()),
            (Some(item), [(name, text)]) if [item.name, item.table].map(names::plain).contains(&names::plain(name)) => {
                let table = draft.table(item.table)?;
                View::parse(item, &table, text).map_err(|error| error.within(format!("in DataItem {}", item.name)))
            }
            (Some(item), _) => refuse!("this report has one DataItem, called {}; put every filter in it", item.name),
            (None, _) => refuse!("this report has no DataItem; it only takes its Options"),
        }
    }
}

impl Request {
    /// From the options StartDate and EndDate.
    pub(crate) fn period(&self) -> Result<Period> {
        Period::new(self["StartDate"].as_date(), self["EndDate"].as_date())
    }
}

/// An option that the code names.
impl Index<&str> for Request {
    type Output = Value;

    fn index(&self, option: &str) -> &Value {
        self.options.iter().find(|(name, _)| name == option).map_or(&Value::Null, |(_, value)| value)
    }
}

fn advice(Input { field, required }: &Input) -> String {
    let form = match &field.field_type {
        FieldType::Option(members) => {
            members.iter().filter(|member| !member.is_empty()).cloned().collect::<Vec<_>>().join(" | ")
        }
        FieldType::Date => "YYYY-MM-DD".to_owned(),
        FieldType::Boolean => "true | false".to_owned(),
        FieldType::DateFormula => "such as 30D or 1M".to_owned(),
        other => format!("{:?}", other.kind()).to_lowercase(),
    };
    format!("{} ({form}{})", field.description, if *required { ", required" } else { "" })
}

fn comment(text: &str) -> String {
    format!("<!-- {} -->", text.trim().replace("--", "\u{2013}"))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn parse(xml: &str) -> Result<Document<'_>> {
    if xml.len() > MOST_BYTES {
        refuse!("the request page is longer than {MOST_BYTES} bytes; use ranges in its filters");
    }
    Document::parse_with_options(xml, ParsingOptions { nodes_limit: MOST_NODES, ..Default::default() }).map_err(|why| {
        Error::Refused(format!(
            "the request page is not XML ({why}); adapt the text that get_report_parameters gives, and in filters \
             write & as &amp; and < as &lt;"
        ))
    })
}

fn expect(node: Node<'_, '_>, tags: &[&str], attributes: &[&str]) -> Result<()> {
    let tag = node.tag_name().name();
    if !tags.contains(&tag) {
        refuse!("<{}> stands where <{}> belongs", names::shortened(tag), tags.join("> or <"));
    }
    match node.attributes().find(|attribute| !attributes.contains(&attribute.name())) {
        Some(stray) => refuse!("<{tag}> has no attribute {}; a value goes between its tags", stray.name()),
        None => Ok(()),
    }
}

fn elements<'a, 'x>(node: Node<'a, 'x>) -> Result<impl Iterator<Item = Node<'a, 'x>>> {
    match text(node).trim() {
        "" => Ok(node.children().filter(Node::is_element)),
        stray => refuse!("\"{}\" must be inside a <Field> or a <DataItem>", names::shortened(stray)),
    }
}

fn named_text<'a>(node: Node<'a, '_>, tag: &str) -> Result<(&'a str, String)> {
    expect(node, &[tag], &["name"])?;
    match node.attribute("name").filter(|_| node.first_element_child().is_none()) {
        Some(name) => Ok((name, text(node))),
        None => refuse!("write each {tag} as <{tag} name=\"…\">text</{tag}>, with no element inside"),
    }
}

fn text(node: Node<'_, '_>) -> String {
    node.children().filter(Node::is_text).filter_map(|child| child.text()).collect()
}
