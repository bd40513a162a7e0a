//! Follows markers as a model would: from their words and the context alone, without asking the rule that wrote them.

use std::sync::Arc;

use crate::calls::ToolCall;
use crate::policy::Policy;
use crate::state::ViewItem;
use crate::text::lines::{Line, split};
use crate::text::{Form, LineRange, Texts};

/// What the model sees ahead of a result.
pub(super) struct Reader<'a> {
    pub policy: &'a Policy,
    pub earlier: &'a [ViewItem],
}

impl Reader<'_> {
    /// For each pointer and overlap marker in `shown`, the lines that it leads to. `None` if one of them leads
    /// nowhere, or to more than one place. The markers are known by the ref of their original.
    pub(super) fn follow(
        &self,
        shown: &str,
        reference: &str,
        texts: &mut Texts<'_>,
    ) -> Option<Vec<Vec<String>>> {
        let mut found = Vec::new();
        let mut above = Vec::<Line<'_>>::new();
        for line in split(shown) {
            let Some((count, words)) = parse_marker(line.raw, reference) else {
                above.push(line);
                continue;
            };
            let lines = if let Some(name) = words.strip_prefix("unchanged since ") {
                let name = name.replacen("the earlier ", "the last ", 1);
                let original = |text: &Arc<str>| !text.contains(reference);
                copy(&Vec::from_iter(split(
                    &self.named(&name, Form::AsItIs, texts)?.into_iter().find(original)?,
                )))
            } else if let Some(name) = words.strip_prefix("identical to ") {
                copy(&Vec::from_iter(split(self.named(name, Form::AsItIs, texts)?.first()?)))
            } else {
                self.run(words.strip_prefix("same as ")?, count, &above, texts)?
            };
            found.push(lines);
        }
        Some(found)
    }

    fn run(
        &self,
        place: &str,
        count: usize,
        above: &[Line<'_>],
        texts: &mut Texts<'_>,
    ) -> Option<Vec<String>> {
        if let Some(cycle) =
            place.strip_prefix("the ").and_then(|rest| rest.strip_suffix(" above, over and over"))
        {
            let period = if cycle == "line" { 1 } else { cycle.strip_suffix(" lines")?.parse().ok()? };
            return Some(
                copy(&above[above.len().checked_sub(period)?..]).into_iter().cycle().take(count).collect(),
            );
        }
        if let Some(quotes) = place.strip_prefix("above, from ") {
            return quoted(above, quotes, count);
        }
        if let Some((numbers, name)) = place.strip_prefix("lines ").and_then(|rest| rest.split_once(" of ")) {
            let LineRange(first, last) = numbers.parse().ok()?;
            let source = self.source(name, texts)?;
            let lines: Vec<_> = split(&source).collect();
            let is_numbered = |line: &Line<'_>, number| line.number.map(u64::from) == Some(number);
            return only_run(&lines, count, |line| is_numbered(line, first), |line| is_numbered(line, last));
        }
        // A command may itself contain these words, so each way to read the marker is tried.
        let place = place.strip_prefix("in ")?;
        place.match_indices(", from \"").find_map(|(at, _)| {
            let source = self.source(&place[..at], texts)?;
            quoted(&Vec::from_iter(split(&source)), &place[at + ", from ".len()..], count)
        })
    }

    fn source(&self, name: &str, texts: &mut Texts<'_>) -> Option<Arc<str>> {
        let (name, form) = name
            .strip_prefix("the arguments of ")
            .map_or((name, Form::AsItIs), |name| (name, Form::Arguments));
        self.named(name, form, texts)?.into_iter().next()
    }

    /// The text of the call with this name, and then those of earlier calls with the same name.
    fn named(&self, name: &str, form: Form, texts: &mut Texts<'_>) -> Option<Vec<Arc<str>>> {
        let (ordinal, label) = name.strip_prefix("the ")?.split_once(' ')?;
        let skipped = ["last", "second-last", "third-last"].iter().position(|known| *known == ordinal)?;
        let mut found = Vec::new();
        for item in self.earlier.iter().rev() {
            let Some(origin) = item.origin.as_ref().filter(|origin| label.starts_with(&spaced(&origin.tool)))
            else {
                continue;
            };
            if fits(label, &ToolCall::new(self.policy, &origin.tool, &texts.get_json(&origin.input).ok()?)) {
                found.push(
                    texts
                        .get_as(&if form == Form::Arguments { origin.input } else { item.shown()? }, form)
                        .ok()?,
                );
            }
        }
        Some(found.into_iter().skip(skipped).collect())
    }
}

/// The count of lines in a marker, and its words between `left out:` and the way to recall.
fn parse_marker<'a>(line: &'a str, reference: &str) -> Option<(usize, &'a str)> {
    let (size, rest) = line[..line.rfind(reference)?].split_once(" left out: ")?;
    Some((size.rsplit_once('[')?.1.split(' ').next()?.parse().ok()?, rest.rsplit_once("; ")?.0))
}

/// Whether a reader could take `label` for this call.
fn fits(label: &str, call: &ToolCall<'_>) -> bool {
    let Some(subject) = call.subject.map(|subject| spaced(subject.trim())) else {
        return label == call.long_label();
    };
    let Some(named) = label.strip_prefix(&spaced(call.tool)).and_then(|rest| rest.strip_prefix(' ')) else {
        return false;
    };
    let Some(command) = named.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) else {
        return named.strip_prefix('…').map_or(named == subject, |tail| subject.ends_with(tail));
    };
    let after_cd =
        call.subject.and_then(|subject| subject.trim().strip_prefix("cd ")?.split_once(['&', ';', '\n']));
    let subject = after_cd.map_or(subject, |(_, rest)| spaced(rest.trim_start_matches(['&', ' ', '\n'])));
    subject == command
        || command.strip_suffix('…').is_some_and(|start| subject.starts_with(start) && subject != start)
}

fn spaced(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The run that `"first line" to "last line"` describes.
fn quoted(lines: &[Line<'_>], quotes: &str, count: usize) -> Option<Vec<String>> {
    let quotes = quotes.strip_prefix('"')?.strip_suffix('"')?;
    quotes.match_indices("\" to \"").find_map(|(at, joint)| {
        let first = &quotes[..at];
        let last = &quotes[at + joint.len()..];
        only_run(
            lines,
            count,
            |line| line.body().trim_ascii() == first,
            |line| line.body().trim_ascii() == last,
        )
    })
}

/// The `count` lines from the only line that `is_first`, if the last of them `is_last`.
fn only_run(
    lines: &[Line<'_>],
    count: usize,
    is_first: impl Fn(&Line<'_>) -> bool,
    is_last: impl Fn(&Line<'_>) -> bool,
) -> Option<Vec<String>> {
    let start =
        lines.iter().position(&is_first).filter(|&start| !lines[start + 1..].iter().any(&is_first))?;
    let run = lines[start..].get(..count)?;
    is_last(run.last()?).then(|| copy(run))
}

fn copy(lines: &[Line<'_>]) -> Vec<String> {
    lines.iter().map(|line| line.body().to_owned()).collect()
}
