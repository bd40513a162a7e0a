//! Reading a file of tasks. Every line of it costs money, so a line that may not be meant as a task is refused.

use governor_core::text::without_bom;
use serde::Deserialize;

use crate::Error;

/// Far more than a trial can pay for.
const MAX_TASKS: usize = 1_000;
/// A line that begins like this is probably a comment, markup or part of a list.
const DOUBTFUL_STARTS: [&str; 12] = ["```", "~~~", "#", "//", "/*", "<!--", ";", "-", "[", "]", "}", "\""];

/// One job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// What the agent is asked; `None` if its command says that already.
    pub prompt: Option<String>,
    /// The shell command that says whether it succeeded, in place of the trial's.
    pub check: Option<String>,
}

impl Task {
    /// Reads a file in which each line is a prompt, or a JSON object with `prompt` and `check`.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Error> {
        let lines = (1..).zip(without_bom(text).lines().map(str::trim));
        let mut tasks = Vec::new();
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            if tasks.len() == MAX_TASKS {
                return Err(Error::Task(number, format!("a trial may have at most {MAX_TASKS} tasks")));
            }
            tasks.push(Self::parse(line).map_err(|problem| Error::Task(number, problem))?);
        }
        Ok(tasks)
    }

    fn parse(line: &str) -> Result<Self, String> {
        if line.starts_with('{') {
            let task: Self =
                serde_json::from_str(line).map_err(|error| error.to_string().replace("line 1 ", ""))?;
            if task.prompt.as_ref().is_none_or(|prompt| prompt.trim().is_empty()) {
                return Err("the task has no `prompt`".into());
            }
            return Ok(task);
        }
        let is_doubtful = DOUBTFUL_STARTS.iter().any(|start| line.starts_with(start))
            || !line.contains(char::is_alphanumeric)
            || line.contains(|c: char| c.is_control() && c != '\t');
        if is_doubtful {
            return Err(
                r#"this does not look like a prompt. Remove it, or write it as {"prompt": "…"}"#.into()
            );
        }
        Ok(Self { prompt: Some(line.to_owned()), check: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doubtful_line_is_refused_with_its_number() {
        let doubtful = [
            "```jsonl",
            "# Easy ones",
            "// later",
            "---",
            "===",
            "[",
            r#"{"check": "true"}"#,
            r#"{"prompt": " "}"#,
        ];
        for line in doubtful {
            let refused = Task::parse_all(&format!("Fix it.\r\n\r\n{line}\r\n"));
            assert!(matches!(refused, Err(Error::Task(3, _))), "{line}");
        }
        assert!(matches!(Task::parse_all(&"Fix it.\n".repeat(1_001)), Err(Error::Task(1_001, _))));
        assert_eq!(Task::parse_all("\u{feff}Fix it.\n{\"prompt\": \"# A heading\"}").unwrap().len(), 2);
    }
}
