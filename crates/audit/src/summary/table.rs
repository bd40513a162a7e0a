//! A table of a report, before it is drawn.

use governor_core::SessionId;
use serde::Serialize;

#[derive(Serialize)]
pub struct Table {
    /// Names the table in the page's explanations.
    pub key: &'static str,
    /// It also heads the first column, which holds names. The others hold figures.
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Two such tables fit side by side in a terminal.
    #[serde(skip)]
    pub narrow: bool,
}

#[derive(Serialize)]
pub struct Row {
    pub cells: Vec<String>,
    /// The length of its bar, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<u8>,
    /// A line below it, which leads to a place of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<Remark>,
    /// Where it leads on the page.
    #[serde(flatten)]
    pub link: Link,
}

#[derive(Serialize)]
pub struct Remark {
    pub text: String,
    #[serde(flatten)]
    pub link: Link,
}

/// A place on the page.
#[derive(Default, Serialize)]
pub struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<u64>,
    /// A kind, a tool or a rule, such as `tool:Read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// The number of a prompt in the session's story.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<usize>,
    /// The host whose sessions it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

impl Link {
    pub(super) fn to_event(session: &SessionId, seq: u64) -> Self {
        Self { session: Some(session.clone()), event: Some(seq), ..Self::default() }
    }

    pub(super) fn to_part(sort: &str, name: impl std::fmt::Display) -> Self {
        Self { part: Some(format!("{sort}:{name}")), ..Self::default() }
    }
}

impl Table {
    pub fn new(
        key: &'static str,
        title: impl Into<String>,
        columns: &[&str],
        rows: impl Iterator<Item = Row>,
    ) -> Self {
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        Self { key, title: title.into(), columns, rows: rows.collect(), narrow: false }
    }

    pub(super) fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }
}

impl Row {
    pub fn new(cells: impl Into<Vec<String>>, link: Link) -> Self {
        Self { cells: cells.into(), share: None, remark: None, link }
    }
}
