//! The table of `audit --by`.

use governor_audit::labels::{amount, excerpt, short};
use governor_audit::{Group, GroupBy, Ledger, PriceList, TimeZone, Total};

use super::screen::print_notes;
use crate::failure::Outcome;
use crate::format::table_within;
use crate::terminal::{self, Out};
use governor_audit::summary::{LIST_PRICE_NOTE, gaps_in};

const TEXT_CHARS: usize = 40;
const FIGURES: [&str; 6] = [">requests", ">input", ">cache read", ">cache write", ">output", ">cost"];

pub(crate) fn print_groups(
    out: &mut Out,
    ledger: &Ledger,
    by: &[GroupBy],
    groups: &[Group],
    prices: &PriceList,
    zone: &TimeZone,
) -> Outcome<()> {
    let mut total = Total::default();
    let mut uncounted = Total::default();
    for group in groups.iter() {
        total += &group.total;
    }
    for session in ledger.sessions().iter() {
        uncounted += &Total::of(session, &session.uncounted, prices);
    }
    let warnings = gaps_in(&total, &uncounted);
    if out.wants_json {
        for warning in warnings {
            tell!("note: {warning}");
        }
        return groups.iter().try_for_each(|group| out.json(group));
    }

    let mut names: Vec<_> = by.iter().map(GroupBy::to_string).collect();
    let has_text = groups.iter().any(|group| group.text.is_some());
    names.extend(has_text.then(|| "text".to_owned()));
    let headings: Vec<_> = names.iter().map(String::as_str).chain(FIGURES).collect();
    let row = |keys: Vec<String>, total: &Total| {
        let tokens = [total.usage.input, total.usage.cache_read, total.usage.cache_write, total.usage.output];
        keys.into_iter()
            .chain([total.requests.to_string()])
            .chain(tokens.map(amount))
            .chain([total.in_words()])
            .collect()
    };
    let rows = groups.iter().map(|group| {
        let keys = group.keys.iter().map(|(by, key)| match key {
            // Beside a prompt's words there is no room for a whole id.
            Some(id) if *by == GroupBy::Session && has_text => short(&id.as_str().into()),
            Some(key) => key.clone(),
            None => "unknown".to_owned(),
        });
        let text = has_text.then(|| excerpt(group.text.as_deref().unwrap_or("-"), TEXT_CHARS));
        row(keys.chain(text).collect(), &group.total)
    });
    let mut last = vec![String::new(); names.len()];
    last[0] = "total".to_owned();
    let rows: Vec<Vec<String>> = rows.chain([row(last, &total)]).collect();
    let spare = [">input", ">cache write", ">cache read", ">output"];
    out.line(table_within(terminal::width().unwrap_or(usize::MAX), &headings, &rows, &spare))?;

    let periods = by.iter().any(|key| key.is_period()).then(|| {
        let weeks = if by.contains(&GroupBy::Week) { "; a week is named by its Monday" } else { "" };
        format!("Days are those of {}{weeks}.", zone.name())
    });
    print_notes(out, [LIST_PRICE_NOTE.to_owned()].into_iter().chain(periods).chain(warnings).collect())
}
