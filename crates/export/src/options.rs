//! What both formats are told.

use std::str::FromStr;

use governor_audit::Auditor;
use governor_core::text::TextRef;
use governor_engine::Records;
use governor_secrets::Secrets;
use parking_lot::Mutex;

use crate::Error;

/// Longer texts are cut, because collectors and warehouses limit the size of a value.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// What to put into an export.
pub struct Options {
    /// They become columns, or attributes of the resource.
    pub labels: Vec<Label>,
    /// Prompts, paths, commands and results are exported too.
    pub with_text: bool,
    /// Masks the secrets in that text, unless the user keeps them.
    pub secrets: Option<Mutex<Secrets>>,
    /// It has the prices of requests, and works out each session's figures.
    pub auditor: Auditor,
}

impl Options {
    /// A text as it is exported; `None` if text was not asked for, or this one was forgotten.
    pub(crate) fn text(&self, engine: &Records, text: Option<&TextRef>) -> Result<Option<String>, Error> {
        match text {
            Some(text) if self.with_text => Ok(engine.text(text)?.map(|text| self.shared(&text))),
            _ => Ok(None),
        }
    }

    /// `text` with its secrets masked, and cut to the largest size.
    pub(crate) fn shared(&self, text: &str) -> String {
        let text = self.secrets.as_ref().map_or(text.into(), |secrets| secrets.lock().mask(text));
        text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
    }

    /// How many different secrets have been masked so far.
    pub fn masked_secrets(&self) -> usize {
        self.secrets.as_ref().map_or(0, |secrets| secrets.lock().masked())
    }

    /// Refuses a label that is given twice, or whose name is one of `taken`.
    pub(crate) fn check_labels<'a>(&'a self, mut taken: Vec<&'a str>) -> Result<(), Error> {
        for Label { name, .. } in &self.labels {
            if taken.contains(&name.as_str()) {
                return Err(Error::Setting(format!("--label: the name `{name}` is in use already")));
            }
            taken.push(name);
        }
        Ok(())
    }
}

/// A name and a value that are added to everything that one run exports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) =
            text.split_once('=').ok_or("write a label as NAME=VALUE, such as team=payments")?;
        // Some warehouses ignore the letter case of a column's name, and others do not.
        let name = name.trim().to_ascii_lowercase();
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_plain {
            Ok(Self { name, value: value.trim().to_owned() })
        } else {
            Err("a label's name begins with a letter, and has only letters, digits and `_`")
        }
    }
}
