//! Skills: instructions in Markdown files, of which an agent is told only the codes until it fetches one.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use clerkd_books::{Error, Result, names, refuse};

/// The text goes into a prompt whole.
const MOST_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Skills(BTreeMap<String, Skill>);

struct Skill {
    description: String,
    text: String,
}

impl Skills {
    /// Reads the `.md` files of a folder, which need not exist.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let mut skills = Self::default();
        let entries = match std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => refuse!("cannot read {}: {error}", folder.display()),
            Ok(entries) => entries,
        };
        for file in entries.iter().map(std::fs::DirEntry::path) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) && !name.starts_with('.') {
                skills.add(&name, &file).map_err(|error| error.within(file.display()))?;
            }
        }
        Ok(skills)
    }

    fn add(&mut self, name: &str, file: &Path) -> Result<()> {
        if file.metadata().is_ok_and(|it| it.len() > MOST_BYTES) {
            refuse!("a skill holds at most {} KB; split it", MOST_BYTES >> 10);
        }
        let whole = std::fs::read_to_string(file).map_err(|error| Error::Refused(error.to_string()))?;
        let whole = whole.trim_start_matches('\u{feff}');
        let (front, text) = whole.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", whole));
        let setting = |key: &str| {
            let value = front.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
            Some(value.trim().trim_matches(['"', '\''])).filter(|value| !value.is_empty())
        };
        let Some(first_line) = text.trim().lines().next() else {
            refuse!("the skill has no text; write its instructions, or remove the file");
        };
        let description = setting("description").unwrap_or(first_line.trim_start_matches(['#', ' '])).to_owned();
        let code = setting("code").unwrap_or(name).to_uppercase();
        match self.0.insert(code.clone(), Skill { description, text: text.trim().to_owned() }) {
            Some(_) => refuse!("another skill has the code {code} too; change one"),
            None => Ok(()),
        }
    }

    pub(crate) fn text(&self, code: &str) -> Result<&str> {
        match self.0.get(&code.trim().to_uppercase()) {
            Some(skill) => Ok(&skill.text),
            None if self.0.is_empty() => refuse!("this project has no skills; go on without one"),
            None => refuse!("{}", names::unknown("skill", code, self.0.keys().map(String::as_str))),
        }
    }

    pub(crate) fn list(&self) -> String {
        let line = |(code, skill): (&String, &Skill)| format!("\n- {code}: {}", skill.description);
        match self.0.iter().map(line).collect::<String>() {
            none if none.is_empty() => none,
            lines => format!("Skills. If one fits the task, fetch it with get_skill first and follow it:{lines}"),
        }
    }
}
