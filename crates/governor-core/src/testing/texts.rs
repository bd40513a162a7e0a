//! A made-up project, and what tools say about it. Every line of source has the word `made_up`.

use serde_json::{Value, json};

use super::moves::{Call, FILES, Host, Output};
use crate::ItemId;
use crate::input::{self, Layout, ToolResult};

/// The file that can have the name of a kept one.
const KEPT_FILE: usize = 3;

pub(super) struct Project<'a> {
    files: Vec<Vec<String>>,
    host: &'a Host,
}

impl<'a> Project<'a> {
    /// The files grow in size. One has CRLF line ends, and all have characters of several bytes.
    pub(super) fn new(host: &'a Host) -> Self {
        let line = |file: usize, n: usize| {
            let text = match n % 9 {
                7 => "}".to_owned(),
                8 => String::new(),
                _ => format!("    let made_up_{file}_{n} = größe(\"🦀\", {});", n * 37 % 101),
            };
            if file == 1 { text + "\r" } else { text }
        };
        let files = (0..FILES).map(|file| (0..40 + 45 * file).map(|n| line(file, n)).collect());
        Self { files: files.collect(), host }
    }

    pub(super) fn run(&mut self, id: &ItemId, call: &Call) -> ToolResult {
        let (tool, input, text) = self.answer(call);
        let mut result = ToolResult::new(input::Call::new(id.clone(), tool, input), text);
        result.is_error = matches!(call, Call::Shell { fails: true, .. } | Call::Refused { .. });
        result.images = u32::from(matches!(call, Call::Image));
        result.image_data =
            (result.images > 0 && !self.host.numbers_lines).then(|| "data:image/png;base64,AAAA".into());
        if self.host.numbers_lines && matches!(call, Call::Read { .. }) {
            result.layout = Layout::Numbered;
        }
        result
    }

    fn answer(&mut self, call: &Call) -> (&'a str, Value, String) {
        let host = self.host;
        let path = |file: &usize| match &host.kept_path {
            Some(kept) if *file == KEPT_FILE => kept.clone(),
            _ => format!("src/made_up_{file}.rs"),
        };
        match call {
            Call::Read { file, lines } => {
                let number =
                    |n: usize| if self.host.numbers_lines { format!("{}\t", n + 1) } else { String::new() };
                let wanted = self.files[*file].iter().enumerate().filter(|(n, _)| lines.contains(n));
                let text: Vec<_> = wanted.map(|(n, line)| number(n) + line).collect();
                ("read", json!({"path": path(file), "offset": lines.start + 1}), text.join("\n"))
            }
            Call::Edit { file, line } => {
                self.files[*file][*line].insert_str(0, "/* edited */");
                let snippet = self.files[*file][..=*line].join("\n");
                ("edit", json!({"path": path(file)}), format!("Edited. It now begins:\n{snippet}"))
            }
            Call::Write { file } => (
                "write",
                json!({"path": path(file), "content": self.files[*file].join("\n")}),
                "Written.".into(),
            ),
            Call::Shell { output, file, .. } => {
                let command = format!("{} {}", format!("{output:?}").to_lowercase(), path(file));
                ("bash", json!({"command": command}), print(*output, &path(file), &self.files[*file]))
            }
            Call::Store { command, record } => {
                let id = format!("T{record}");
                let notes = &self.files[*record];
                let text =
                    format!(r#"{{"taskId": "{id}", "status": {{"done": 1.50}}, "notes": {}}}"#, json!(notes));
                ("forge_store", json!({"command": command, "args": ["task", id]}), text)
            }
            Call::Image => ("read", json!({"path": "made_up.png"}), self.files[0].join("\n")),
            Call::Lasting { tool, file } => (tool, json!({"name": path(file)}), self.files[*file].join("\n")),
            Call::Refused { file } => {
                let reason = self.files[*file].join("\n");
                (
                    "bash",
                    json!({"command": "rm made_up"}),
                    format!("It was refused, and the user said:\n{reason}"),
                )
            }
            Call::Recall { file } => ("recall", json!({"ref": "0123456789ab"}), self.files[*file].join("\n")),
            Call::Fetch(text) => (host.kept_tool.as_deref().unwrap_or("fetch"), Value::Null, text.repeat(8)),
        }
    }
}

fn print(output: Output, path: &str, lines: &[String]) -> String {
    let line = |(n, line): (usize, &String)| match output {
        Output::Cat => format!("{line}\n"),
        Output::Grep => format!("{path}:{}:{line}\n", n + 1),
        Output::Diff if n % 30 == 0 => format!("@@ -{n} +{n} @@\n+{line}\n"),
        Output::Diff => format!(" {line}\n"),
        Output::Tests => {
            format!("test made_up::case_{n} ... {}\n", if n % 50 == 31 { "FAILED" } else { "ok" })
        }
        Output::Progress => format!("\x1b[32m{n}%\x1b[0m\rmade_up step {n}\n"),
        Output::OneLine => line.clone(),
        Output::EqualLines => "made_up: waiting for the lock\n".to_owned(),
    };
    lines.iter().enumerate().map(line).collect()
}
