//! Finding options among a host's arguments.

use std::ffi::OsString;
use std::ops::Range;

/// One use of an option.
struct Use {
    /// The arguments that it takes up.
    place: Range<usize>,
    value: String,
}

/// Each use of an option with one of these names, as `NAME VALUE`, `NAME=VALUE` or, for a short one, `-xVALUE`.
fn uses(arguments: &[OsString], names: &[&str]) -> Vec<Use> {
    let mut uses = Vec::new();
    for (index, argument) in arguments.iter().take_while(|argument| *argument != "--").enumerate() {
        let argument = argument.to_str().unwrap_or_default();
        for name in names {
            let Some(rest) = argument.strip_prefix(name) else { continue };
            if rest.is_empty() {
                let value = arguments.get(index + 1).and_then(|value| value.to_str());
                uses.extend(value.map(|value| Use { place: index..index + 2, value: value.to_owned() }));
            } else if rest.starts_with('=') || !name.starts_with("--") {
                let value = rest.strip_prefix('=').unwrap_or(rest).to_owned();
                uses.push(Use { place: index..index + 1, value });
            }
        }
    }
    uses
}

/// The values of an option, in order.
pub(crate) fn values(arguments: &[OsString], names: &[&str]) -> Vec<String> {
    uses(arguments, names).into_iter().map(|found| found.value).collect()
}

/// Removes every use of an option.
pub(crate) fn remove(arguments: &mut Vec<OsString>, names: &[&str]) {
    for found in uses(arguments, names).into_iter().rev() {
        arguments.drain(found.place.start..found.place.end.min(arguments.len()));
    }
}

/// The first of these options that is given, with or without a value.
pub(crate) fn find<'a>(arguments: &[OsString], names: &[&'a str]) -> Option<&'a str> {
    let options = arguments.iter().take_while(|argument| *argument != "--");
    let mut given = options.filter_map(|argument| argument.to_str()?.split('=').next());
    given.find_map(|given| names.iter().copied().find(|name| *name == given))
}
