//! Reading the `.env` files from which a host takes variables.

use std::collections::BTreeMap;
use std::path::Path;

use crate::environment::{Error, read_if_present};
use governor_core::text::without_bom;

/// The variables of a file that are `wanted`.
///
/// Readers of this format differ on substitutions and on lines that are not well formed. So a wanted variable on such a
/// line is an error.
pub(crate) fn read(file: &Path, wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, String>, Error> {
    // A virtual environment of Python's often has this name.
    let text = if file.is_dir() { None } else { read_if_present(file)? }.unwrap_or_default();
    let mut variables = BTreeMap::new();
    // The quote that an earlier line has opened, in a value of several lines.
    let mut open_quote = None;
    for (number, line) in (1..).zip(without_bom(&text).lines()) {
        let assignment = line.trim().trim_start_matches("export ");
        let name = assignment.split(['=', ':']).next().unwrap_or_default().trim();
        let is_inside_value = open_quote.is_some();
        open_quote = match open_quote {
            Some(quote) if line.contains(quote) => None,
            Some(quote) => Some(quote),
            None => unclosed_quote(assignment),
        };
        if !wanted(name) {
            continue;
        }
        match dotenvy::from_read_iter(line.as_bytes()).next() {
            Some(Ok((name, value))) if !is_inside_value && !line.contains(['$', '`']) => {
                variables.insert(name, value)
            }
            _ => {
                return Err(Error::in_file(
                    file,
                    format_args!("line {number}: the value of {name} is not plain"),
                ));
            }
        };
    }
    Ok(variables)
}

fn unclosed_quote(assignment: &str) -> Option<char> {
    if assignment.starts_with('#') {
        return None;
    }
    let mut value = assignment.split_once('=')?.1.trim_start().chars();
    let quote = value.next().filter(|first| ['"', '\'', '`'].contains(first))?;
    (!value.as_str().contains(quote)).then_some(quote)
}
