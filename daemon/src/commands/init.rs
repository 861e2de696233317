//! `clerkd init`, and the starter project that it writes.
//!
//! Invariant: no existing file is changed.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clerkd_books::names;
use clerkd_models::{Model, ModelSettings};

use crate::exit::{Exit, Misuse};
use crate::show::{Output, shell_word};

macro_rules! starter {
    ($path:literal) => {
        StarterFile { path: $path, text: include_str!(concat!("../../starter/", $path)) }
    };
}

#[derive(Clone, Copy)]
pub(super) struct StarterFile {
    pub(super) path: &'static str,
    pub(super) text: &'static str,
}

pub(super) const CONFIG: StarterFile = starter!("clerkd.toml");
const SKILL: StarterFile = starter!("skills/expense-claim.md");
const IGNORED: StarterFile = StarterFile { path: ".gitignore", text: "/clerkd-data/\n" };

/// Each with its table, in an order in which they can be imported.
pub(super) const BOOKS: [(&str, StarterFile); 5] = [
    ("Payment Terms", starter!("books/payment-terms.csv")),
    ("G/L Account", starter!("books/accounts.csv")),
    ("Customer", starter!("books/customers.csv")),
    ("Vendor", starter!("books/vendors.csv")),
    ("Item", starter!("books/items.csv")),
];

/// Each with the table that it belongs in. The café orders a blocked item, so its order belongs in none.
pub(super) const MESSAGES: [(Option<&str>, StarterFile); 5] = [
    (Some("Sales Header"), starter!("messages/order-hotel.txt")),
    (Some("Sales Header"), starter!("messages/order-school.txt")),
    (None, starter!("messages/order-cafe.txt")),
    (Some("Purchase Header"), starter!("messages/vendor-invoice.txt")),
    (Some("Gen. Journal Line"), starter!("messages/expense-claim.txt")),
];

pub(super) const DEFAULT_MODEL: &str = "anthropic:claude-sonnet-5-6";

/// Each provider, with the environment variable that usually holds its key.
const PROVIDERS: [(&str, &str); 6] = [
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("azure", "AZURE_OPENAI_API_KEY"),
    ("gemini", "GEMINI_API_KEY"),
    ("openai", "OPENAI_API_KEY"),
    ("openai-compatible", "MODEL_API_KEY"),
    ("xai", "XAI_API_KEY"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(clap::Args)]
pub(super) struct ModelArgs {
    /// The agents' model. Providers: anthropic, azure, gemini, openai, openai-compatible, xai
    #[arg(long = "model", value_name = "PROVIDER:NAME")]
    pub(super) name: Option<String>,
    /// The model's address, for a local server or Azure
    #[arg(long, value_name = "URL", requires = "name")]
    base_url: Option<String>,
}

pub(super) struct ChosenModel {
    /// The lines of `[models.main]`.
    settings: String,
    /// The variable that has to hold a key, and does not.
    pub(super) missing_key: Option<&'static str>,
}

impl ModelArgs {
    pub(super) fn choose(&self) -> Result<ChosenModel> {
        let given = self.name.as_deref().unwrap_or(DEFAULT_MODEL);
        let Some((provider, model)) = given.split_once(':').filter(|(_, model)| !model.trim().is_empty()) else {
            return Err(Misuse(format!("--model takes PROVIDER:NAME, such as {DEFAULT_MODEL}")).into());
        };
        let Some((_, variable)) = PROVIDERS.into_iter().find(|(known, _)| *known == provider) else {
            return Err(Misuse(names::unknown("provider", provider, PROVIDERS.map(|(known, _)| known))).into());
        };
        let line = |key: &str, value: &str| format!("{key} = {}\n", toml::Value::from(value));
        let mut settings = line("provider", provider) + &line("model", model);
        settings.extend(self.base_url.iter().map(|url| line("base_url", url)));
        settings += &line("api_key", &format!("${{{variable}:-}}"));
        Model::new(given, &toml::from_str::<ModelSettings>(&settings)?)
            .map_err(|problem| Misuse(problem.replace("`base_url`", "--base-url")))?;
        let needs_key = self.base_url.is_none() || provider == "azure";
        let has_key = std::env::var(variable).is_ok_and(|key| !key.trim().is_empty());
        Ok(ChosenModel { settings, missing_key: (needs_key && !has_key).then_some(variable) })
    }
}

pub(crate) fn run(args: &Args, out: Output) -> Result<Exit> {
    let model = args.model.choose()?;
    let written = write_starter(&args.folder, &model)?;
    let next = next_commands(&args.folder, &model)?;
    out.print(&serde_json::json!({ "files": written, "next": next }), |_| {
        let kept = if written.contains(&IGNORED.path) { "" } else { "Add /clerkd-data/ to your own .gitignore.\n" };
        format!(
            "Wrote a starter project for Larchfield Furniture, an invented company:\n\n  \
             clerkd.toml  the model and four agents\n  \
             books/       customers, vendors, items, accounts and payment terms, to replace with yours\n  \
             messages/    three orders, a vendor invoice and an expense claim\n  \
             skills/      how expense claims are entered\n\n{kept}Next:\n\n  {}",
            next.join("\n  ")
        )
    })?;
    Ok(Exit::Done)
}

/// Refuses before it writes anything if a file is in the way, other than a `.gitignore`. Lists what it has written.
pub(super) fn write_starter(folder: &Path, model: &ChosenModel) -> Result<Vec<&'static str>> {
    let is_taken = |file: &StarterFile| folder.join(file.path).symlink_metadata().is_ok();
    let mut files = vec![CONFIG, SKILL];
    files.extend(BOOKS.map(|(_, file)| file).into_iter().chain(MESSAGES.map(|(_, file)| file)));
    if let Some(file) = files.iter().find(|file| is_taken(file)) {
        let path = folder.join(file.path);
        return Err(Misuse(format!("{} exists, so nothing was written; name another folder", path.display())).into());
    }
    files.extend(Some(IGNORED).filter(|file| !is_taken(file)));
    for file in &files {
        let (path, text) = (folder.join(file.path), file.text.replace("# MODEL\n", &model.settings));
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(files.iter().map(|file| file.path).collect())
}

fn next_commands(folder: &Path, model: &ChosenModel) -> Result<Vec<String>> {
    let (mut commands, mut clerkd) = (Vec::new(), program());
    if folder != Path::new(".") {
        commands.push(format!("cd {}", shell_word(&folder.to_string_lossy())));
        if clerkd.components().count() > 1 {
            clerkd = std::env::current_exe()?;
        }
    }
    let clerkd = shell_word(&clerkd.to_string_lossy());
    commands.extend(BOOKS.map(|(table, file)| format!("{clerkd} import {} {}", shell_word(table), file.path)));
    commands.extend(model.missing_key.map(|variable| format!("export {variable}=YOUR-KEY")));
    commands.push(format!("{clerkd} check"));
    let [(_, order), _, _, (_, invoice), _] = MESSAGES;
    for (agent, message) in [("SALES", order), ("COORDINATOR", invoice)] {
        commands.push(format!("{clerkd} run --agent {agent} --text \"$(cat {})\"", message.path));
    }
    Ok(commands)
}

/// This program as it was called, since it need not be on the PATH.
pub(super) fn program() -> PathBuf {
    std::env::args_os().next().map_or_else(|| "clerkd".into(), PathBuf::from)
}
