//! A second try beside the recorded session from whose middle it goes on.

use governor_audit::PriceList;
use governor_audit::labels::{count, excerpt, short};
use governor_audit::story::{Course, CourseStep};
use governor_core::SessionId;
use governor_engine::{Engine, Retried};

use super::screen::{BOLD, DIM, PLAIN, fit};
use crate::failure::Outcome;
use crate::terminal::{Out, inline};

const COLUMN_WIDTH: usize = 48;
/// A longer course loses its middle.
const MAX_STEPS: usize = 20;
const LAST_STEPS: usize = 5;

/// If the session is a second try, sets it beside the first. Then names the tries that go on from it.
pub(crate) fn print_retries(
    out: &mut Out,
    engine: &Engine,
    session: &SessionId,
    prices: &PriceList,
) -> Outcome<()> {
    if let Some(retried) = engine.session(session)?.and_then(|session| session.summary.retried) {
        out.line("")?;
        if engine.session(&retried.of)?.is_some() {
            print_side_by_side(out, engine, session, &retried, prices)?;
        } else {
            out.line(format!(
                "It goes on from request {} of {}, which this journal lacks.",
                retried.requests, retried.of
            ))?;
        }
    }
    for retry in engine.retries_of(session)? {
        let requests = retry.summary.retried.map_or(0, |retried| retried.requests);
        let line = format!(
            "It was tried again after request {requests}: `governor show {}` has both.",
            short(&retry.id)
        );
        out.styled(&[(DIM, line)])?;
    }
    Ok(())
}

fn print_side_by_side(
    out: &mut Out,
    engine: &Engine,
    session: &SessionId,
    retried: &Retried,
    prices: &PriceList,
) -> Outcome<()> {
    let [mut left, mut right] =
        Course::of_both(engine, session, retried, prices)?.map(|course| lines(&course));
    let rows = left.len().max(right.len());
    left.resize(rows, String::new());
    right.resize(rows, String::new());
    let row = |left: &str, right: &str| {
        let [left, right] = [left, right].map(|cell| fit(&inline(cell), COLUMN_WIDTH, false));
        format!("{left}    {right}").trim_end().to_owned()
    };
    let recorded = format!("After request {} of {}", retried.requests, short(&retried.of));
    out.styled(&[(BOLD, row(&recorded, "This try"))])?;
    left.iter().zip(&right).try_for_each(|(left, right)| out.styled(&[(PLAIN, row(left, right))]))
}

fn lines(course: &Course) -> Vec<String> {
    let line = |step: &CourseStep| {
        let failed = if step.has_failed { "failed: " } else { "" };
        format!("{:>4}  {failed}{}", step.event, excerpt(&step.words, COLUMN_WIDTH))
    };
    let failed = course.steps.iter().filter(|step| step.has_failed).count();
    let heading =
        [count(course.total.requests, "request"), course.total.in_words(), count(failed, "failed call")];
    let mut steps: Vec<_> = course.steps.iter().map(line).collect();
    if steps.len() > MAX_STEPS {
        let middle = MAX_STEPS - LAST_STEPS - 1..steps.len() - LAST_STEPS;
        steps.splice(middle.clone(), [format!("      {} more", middle.len())]);
    }
    std::iter::once(heading.join(" · ")).chain(steps).collect()
}
