//! Which sessions and times a question is about.

use governor_core::Timestamp;

/// Limits on what is reported. The default admits everything.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The latest time.
    pub until: Option<Timestamp>,
    /// A part of the project's path, in any letter case.
    pub project: Option<String>,
    /// The agent program, in any letter case.
    pub host: Option<String>,
    /// A part of the model's name, in any letter case.
    pub model: Option<String>,
}

impl Filter {
    /// Whether `at` is within the time range. A missing time, which is 0, passes only if no range is set.
    pub(crate) fn admits_time(&self, at: Timestamp) -> bool {
        !self.limits_time()
            || (at != Timestamp(0)
                && self.since.is_none_or(|since| since <= at)
                && self.until.is_none_or(|until| at <= until))
    }

    pub(crate) fn admits_session(&self, host: &str, project: Option<&str>) -> bool {
        let wanted_project = self.project.as_deref().map(|path| path.trim_end_matches(['/', '\\']));
        let names = [host, governor_hosts::profile_of(host).program];
        self.host.as_ref().is_none_or(|wanted| names.iter().any(|name| wanted.eq_ignore_ascii_case(name)))
            && wanted_project.is_none_or(|wanted| project.is_some_and(|project| contains(project, wanted)))
    }

    pub(crate) fn admits_model(&self, model: &str) -> bool {
        self.model.as_ref().is_none_or(|wanted| contains(model, wanted))
    }

    pub(crate) fn limits_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }
}

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}
