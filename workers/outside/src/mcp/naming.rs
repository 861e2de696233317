//! Names for a server's tools that every model provider takes: `server__tool`.
//!
//! Invariant: no two tools get the same name, and a name never passes from one tool to another while both exist.

use std::collections::HashMap;

use clerkd_books::{Result, names, refuse};
use clerkd_tools::TOOLBOX_MARK;
use sha2::{Digest, Sha256};

const LONGEST: usize = 64;
const LONGEST_SERVER: usize = 24;

pub(super) fn check_server(name: &str) -> Result<()> {
    if !names::is_identifier(name) || name.len() > LONGEST_SERVER || name.contains(TOOLBOX_MARK) || name.ends_with('_')
    {
        refuse!("a server's name has up to {LONGEST_SERVER} letters and digits, with single _ between them");
    }
    Ok(())
}

/// For each of a server's own names. One that would be too long, or the same as another, ends in a hash.
pub(super) fn names(server: &str, own: &[&str]) -> Vec<String> {
    let mut uses = HashMap::<_, usize>::new();
    own.iter().for_each(|own| *uses.entry(plain(server, own)).or_default() += 1);
    let name = |own: &&str| Some(plain(server, own)).filter(|name| name.len() <= LONGEST && uses[name] == 1);
    own.iter().map(|own| name(own).unwrap_or_else(|| hashed(server, own))).collect()
}

pub(super) fn is_name_of(name: &str, server: &str, own: &str) -> bool {
    name == plain(server, own) || name == hashed(server, own)
}

fn plain(server: &str, own: &str) -> String {
    format!("{server}{TOOLBOX_MARK}{}", own.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn hashed(server: &str, own: &str) -> String {
    format!("{:.55}_{}", plain(server, own), hex::encode(&Sha256::digest(own)[..4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_become_safe_and_stay_apart() {
        let long = "x".repeat(100);
        let own = ["find", "list-all", "get.user", "get_user", "søg", &long, &long[1..]];
        let given = names("crm", &own);
        assert_eq!(given[..2], ["crm__find", "crm__list_all"]);
        for (name, own_name) in given.iter().zip(own) {
            assert!(names::is_identifier(name), "{name}");
            assert_eq!(own.iter().filter(|own| is_name_of(name, "crm", own)).collect::<Vec<_>>(), [&own_name]);
        }
    }
}
