//! Runs of lines that the model can already see are not sent again, and neither are terminal codes.

mod boundaries;
mod followable;
mod places;
mod runs;

use super::clamp;
use super::new_result::{NewResult, Shortened};
use crate::decision::Reason;
use crate::input::Layout;
use crate::policy::ToolKind;
use crate::text::lines::Indexed;
use crate::text::sketch::{Sketch, SketchIndex};
use crate::text::{Form, MissingText, Texts, as_displayed};
use places::{MAX_TEXT_BYTES, MIN_SOURCE_BYTES, Repeats};
use runs::{Search, Source};

pub(super) fn shorten(new: &NewResult<'_>, texts: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let applies = matches!(new.call.kind, ToolKind::Read | ToolKind::Shell | ToolKind::Search);
    if !(new.policy.overlap && applies) || new.text.len() < MIN_SOURCE_BYTES {
        return Ok(None);
    }
    let cleaned = without_terminal_codes(new);
    let cleaned_text = cleaned.as_ref().map(|(text, _)| text.as_str());
    let Repeats { gaps, sources, calls } = repeats(new, cleaned_text, texts)?;
    let reason = match (&gaps[..], &cleaned) {
        ([], None) => return Ok(None),
        ([], Some(_)) => Reason::TerminalCodes,
        _ => Reason::AlreadyVisible,
    };
    let Some(mut shortened) = new.leave_out(cleaned_text.unwrap_or(new.text), &gaps, reason) else {
        return Ok(None);
    };
    shortened.text.extend(cleaned.map(|(_, marker)| marker));
    shortened.sources.extend(sources);
    shortened.calls.extend(calls);
    Ok(Some(shortened).filter(|offer| clamp::budget(new).is_none_or(|budget| offer.text.len() <= budget)))
}

/// The result as a terminal would show it, and the marker that says so, if the difference is worth a marker.
fn without_terminal_codes(new: &NewResult<'_>) -> Option<(String, String)> {
    // Only a command's codes are noise. In a file they are content.
    if !new.is_command_output() || new.result.layout != Layout::Free {
        return None;
    }
    let text = as_displayed(new.text);
    let gone = new.text.len() - text.len();
    let recall = new.recall.to(None);
    let marker = format!("\n[{gone} bytes of overwritten progress and terminal codes left out; {recall}]");
    new.policy.markers.repays(gone, marker.len()).then(|| (text.into_owned(), marker))
}

/// The runs that are visible already. They are runs of `cleaned`, if that is shown in place of the result.
fn repeats(
    new: &NewResult<'_>,
    cleaned: Option<&str>,
    texts: &mut Texts<'_>,
) -> Result<Repeats, MissingText> {
    if cleaned.unwrap_or(new.text).len() > MAX_TEXT_BYTES {
        return Ok(Repeats::default());
    }
    let indexed = match cleaned {
        Some(text) => Indexed::new(text.into()).into(),
        None => texts.indexed(&new.result.text, Form::AsItIs)?,
    };
    let own = Source::new(&indexed);
    let fingerprints = SketchIndex::new(Sketch::of(&indexed));
    let mut places = places::similar(new, &fingerprints, texts);
    let names = followable::name_places(new, &mut places, texts);
    let visible = places.iter().map(|place| texts.indexed(&place.text, place.form));
    let visible = visible.collect::<Result<Vec<_>, _>>()?;
    let sources: Vec<_> = visible.iter().map(|text| Source::new(text)).collect();
    // The first read of a file arrives whole, however much it repeats itself.
    let within = new.call.kind != ToolKind::Read;
    let search = Search { new: &own, fingerprints: &fingerprints, sources: &sources, within };
    Ok(followable::repeats(new, &search, &places, &names, new.policy.markers))
}
