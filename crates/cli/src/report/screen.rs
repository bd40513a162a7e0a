//! A report on one screen of a terminal.

use clap::builder::styling::{AnsiColor, Style};
use governor_audit::labels::percent;
use governor_audit::summary::{Advice, BeforeAndAfter, ComparisonSummary, Summary, Table};
use governor_audit::{Finding, Report};
use governor_hosts::Environment;
use textwrap::Options;
use textwrap::WordSplitter::NoHyphenation;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::failure::Outcome;
use crate::format::aligned;
use crate::terminal::{Out, inline};

const WIDTH: usize = 100;
const GUTTER: usize = 4;
const HALF: usize = (WIDTH - GUTTER) / 2;
const BAR: usize = 8;
/// However wide the figures are, a name keeps this much.
const MIN_NAME: usize = 12;
/// How many rows a table gets. `--json` and the page have more.
const KIND_ROWS: usize = 6;
const NARROW_ROWS: usize = 3;
const WIDE_ROWS: usize = 3;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
const ACCENT: Style = AnsiColor::Cyan.on_default();

type Line = Vec<(Style, String)>;

pub(crate) fn print_report(out: &mut Out, report: &Report, environment: &Environment) -> Outcome<()> {
    let summary = Summary::of(report, environment);
    out.styled(&[(BOLD, summary.title)])?;
    out.styled(&[(DIM, summary.about)])?;
    if !summary.findings.is_empty() {
        print_block(out, &advice_lines(summary.findings))?;
    }
    out.line("")?;
    for line in summary.headlines {
        let figure = (if line.is_saving { ACCENT.bold() } else { BOLD }, format!("{:>8}  ", line.figure));
        out.styled(&[(PLAIN, format!("{:<12}", line.name)), figure, (PLAIN, line.detail)])?;
    }
    let is_story = |table: &&Table| matches!(table.key, "prompts" | "troubles");
    let (story, others): (Vec<_>, Vec<_>) = summary.tables.iter().partition(is_story);
    story.into_iter().try_for_each(|table| print_block(out, &lines(table, WIDTH, WIDE_ROWS)))?;
    let (narrow, wide): (Vec<_>, Vec<_>) = others.into_iter().partition(|table| table.narrow);
    for (pair, rows) in narrow.chunks(2).zip([KIND_ROWS, NARROW_ROWS]) {
        let mut left = lines(pair[0], HALF, rows);
        let right = pair.get(1).map(|table| lines(table, HALF, rows)).unwrap_or_default();
        left.resize(left.len().max(right.len()), Line::new());
        for (left, right) in left.iter_mut().zip(right) {
            let used: usize = left.iter().map(|(_, text)| text.width()).sum();
            left.push((PLAIN, " ".repeat(GUTTER + HALF.saturating_sub(used))));
            left.extend(right);
        }
        print_block(out, &left)?;
    }
    // Only two wide tables fit: the costliest results, and the sessions or, for one session, its repeats.
    wide.into_iter().take(2).try_for_each(|table| print_block(out, &lines(table, WIDTH, WIDE_ROWS)))?;
    print_notes(out, summary.notes)
}

pub(crate) fn print_findings(out: &mut Out, report: &Report, environment: &Environment) -> Outcome<()> {
    let summary = Summary::of(report, environment);
    let findings = Advice::of(report, environment);
    if findings.is_empty() {
        out.line("Nothing that could be changed costs as much as 1% of the bill.")?;
    }
    advice_lines(findings).iter().try_for_each(|line| out.styled(line))?;
    print_notes(out, summary.notes)
}

fn advice_lines(findings: Vec<Advice>) -> Vec<Line> {
    let width = findings.iter().map(|finding| finding.figure.width()).max().unwrap_or(0);
    let lines = |Advice { figure, evidence, action, .. }| {
        let mut lines = Vec::new();
        let mut margin = figure;
        let between_words = Options::new(WIDTH - width - 2).break_words(false).word_splitter(NoHyphenation);
        for part in textwrap::wrap(&inline(&evidence), between_words) {
            lines.push(vec![
                (ACCENT.bold(), format!("{:>width$}  ", std::mem::take(&mut margin))),
                (PLAIN, part.into()),
            ]);
        }
        // An action stays on one line, so that it can be copied.
        lines.push(vec![(DIM, format!("{:width$}  → {action}", ""))]);
        lines
    };
    findings.into_iter().flat_map(lines).collect()
}

pub(crate) fn print_comparison(out: &mut Out, summary: ComparisonSummary) -> Outcome<()> {
    out.styled(&[(BOLD, summary.title)])?;
    print_block(out, &lines(&summary.table, 0, usize::MAX))?;
    print_block(out, &summary.difference.into_iter().map(|line| vec![(PLAIN, line)]).collect::<Vec<_>>())?;
    print_notes(out, summary.notes)
}

pub(crate) fn print_before_and_after(out: &mut Out, date: &str, change: &BeforeAndAfter) -> Outcome<()> {
    out.styled(&[(BOLD, format!("Before {date}, and from then on"))])?;
    print_block(out, &lines(&change.table(), 0, usize::MAX))?;
    for (heading, findings) in [
        ("Findings that went", &change.went),
        ("Findings that came", &change.came),
        ("Findings that stayed", &change.stayed),
    ] {
        let line = |finding: &Finding| {
            vec![(PLAIN, format!("{:>6}  {}: {}", percent(finding.share), finding.host, finding.evidence))]
        };
        if !findings.is_empty() {
            let heading =
                vec![(BOLD, heading.to_owned()), (DIM, ", with their share of the bill".to_owned())];
            print_block(out, &Vec::from_iter([heading].into_iter().chain(findings.iter().map(line))))?;
        }
    }
    print_notes(
        out,
        vec!["The work differs too between the two periods, so a small change may be chance.".to_owned()],
    )
}

pub(super) fn print_notes(out: &mut Out, notes: Vec<String>) -> Outcome<()> {
    print_block(out, &notes.into_iter().map(|note| vec![(DIM, note)]).collect::<Vec<_>>())
}

fn print_block(out: &mut Out, lines: &[Line]) -> Outcome<()> {
    out.line("")?;
    lines.iter().try_for_each(|line| out.styled(line))
}

/// The heading and the first `rows` rows of a table. The names take the room that the figures leave of `width`,
/// or all that they need if that is zero.
fn lines(table: &Table, width: usize, rows: usize) -> Vec<Line> {
    let rows = &table.rows[..rows.min(table.rows.len())];
    let heading = std::iter::once(&table.title).chain(&table.columns).map(|name| inline(name)).collect();
    let cells = rows.iter().map(|row| row.cells.iter().map(|cell| inline(cell)).collect());
    let grid: Vec<Vec<_>> = std::iter::once(heading).chain(cells).collect();
    let bar_width = if rows.iter().any(|row| row.share.is_some()) { 1 + BAR } else { 0 };
    let (names, figures): (Vec<_>, Vec<_>) =
        grid.into_iter().map(|mut cells| (cells.remove(0), cells)).unzip();
    let figures = aligned(&figures, |_| true);
    let name_width = match width {
        0 => names.iter().map(|name| name.width()).max().unwrap_or(0),
        _ => width.saturating_sub(2 + figures[0].width() + bar_width).max(MIN_NAME),
    };

    // A sentence says most at its start, and a path at its end.
    let keeps_end = !matches!(table.key, "prompts" | "troubles");
    let line = |index: usize, [of_name, of_figures]: [Style; 2]| {
        vec![
            (of_name, fit(&names[index], name_width, keeps_end)),
            (of_figures, format!("  {}", figures[index])),
        ]
    };
    let mut lines = vec![line(0, [BOLD, DIM])];
    for (index, row) in rows.iter().enumerate() {
        let mut line = line(1 + index, [PLAIN; 2]);
        line.extend(row.share.and_then(bar).map(|bar| (ACCENT, bar)));
        lines.push(line);
        if let Some(remark) = &row.remark {
            let indented = Options::new(WIDTH).initial_indent("  first trouble: ").subsequent_indent("    ");
            let text = inline(&remark.text);
            lines.extend(textwrap::wrap(&text, indented).into_iter().map(|part| vec![(DIM, part.into())]));
        }
    }
    lines
}

fn bar(percent: u8) -> Option<String> {
    let eighths = (usize::from(percent) * 8 * BAR + 50) / 100;
    let tip = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    (eighths > 0).then(|| format!(" {}{tip}", "█".repeat(eighths / 8)))
}

/// `name` in exactly `width` columns. A long one loses its middle if it `keeps_end`, and else its end.
pub(super) fn fit(name: &str, width: usize, keeps_end: bool) -> String {
    let mut fitted = name.to_owned();
    if name.width() > width {
        let head_width = if keeps_end { width / 3 } else { width - 1 };
        let head = name.unicode_truncate(head_width);
        let tail = name.unicode_truncate_start(width - head_width - 1);
        fitted = format!("{}…{}", head.0, tail.0);
    }
    let padding = width.saturating_sub(fitted.width());
    fitted + &" ".repeat(padding)
}
