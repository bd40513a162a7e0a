//! Splitting a shell's command line into simple commands.
//!
//! This never fails, and expands nothing. It takes PowerShell too, as far as that looks like a POSIX shell.

use std::ops::Range;

/// Deeper subshells are taken for one.
const MAX_DEPTH: usize = 16;

/// One program with its arguments.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct SimpleCommand {
    /// Without their quotes.
    pub words: Vec<String>,
    /// Where it stands in the command line.
    pub span: Range<usize>,
    /// The file that gets its output.
    pub redirection: Option<Redirection>,
    pub here_document: Option<String>,
    pub followed_by: Operator,
    /// In how many subshells it stands.
    pub depth: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Redirection {
    pub path: String,
    pub appends: bool,
}

/// What joins a command to the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Operator {
    Pipe,
    And,
    Or,
    /// A semicolon or a line break.
    #[default]
    Then,
}

pub(super) fn split(line: &str) -> Vec<SimpleCommand> {
    let mut splitter = Splitter {
        line,
        at: 0,
        depth: 0,
        commands: Vec::new(),
        current: SimpleCommand::default(),
        awaited: Vec::new(),
    };
    splitter.run();
    splitter.commands
}

struct Splitter<'a> {
    line: &'a str,
    at: usize,
    depth: usize,
    commands: Vec<SimpleCommand>,
    current: SimpleCommand,
    /// The here-documents that begin on the next line: the index of each one's command, and its delimiter.
    awaited: Vec<(usize, String)>,
}

impl<'a> Splitter<'a> {
    fn run(&mut self) {
        while let Some(next) = self.rest().chars().next() {
            if self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {
                continue;
            }
            if self.eat("&&") {
                self.end_command(Operator::And);
            } else if self.eat("||") {
                self.end_command(Operator::Or);
            } else if self.eat(";") {
                self.end_command(Operator::Then);
            } else if self.eat("(") {
                self.end_command(Operator::Then);
                self.depth += 1;
            } else if self.eat(")") {
                self.depth = self.depth.saturating_sub(1);
            } else if self.eat("|&") || self.eat("|") {
                self.end_command(Operator::Pipe);
            } else if self.eat("\n") {
                self.end_command(Operator::Then);
                self.read_here_documents();
            } else if next == '#' {
                self.at += self.rest().find('\n').unwrap_or(self.rest().len());
            } else if next == '&' && !self.rest().starts_with("&>") {
                self.at += 1;
                self.end_command(Operator::Then);
            } else {
                self.read_argument();
            }
        }
        self.end_command(Operator::Then);
    }

    fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.at += text.len();
        }
        is_next
    }

    fn end_command(&mut self, operator: Operator) {
        let command = std::mem::take(&mut self.current);
        if !command.span.is_empty() {
            self.commands.push(SimpleCommand { followed_by: operator, ..command });
        }
    }

    fn read_argument(&mut self) {
        if self.current.span.is_empty() {
            self.current.span.start = self.at;
            self.current.depth = self.depth.min(MAX_DEPTH);
        }
        if self.eat("<<<") {
            self.read_operand();
        } else if self.eat("<<-") || self.eat("<<") {
            let delimiter = self.read_operand();
            self.awaited.push((self.commands.len(), delimiter));
        } else if ["2>&", "1>&", ">&", "2>>", "2>", "&>>", "&>", "<"].iter().any(|sign| self.eat(sign)) {
            self.read_operand();
        } else if self.eat(">") {
            let appends = self.eat(">");
            self.current.redirection = Some(Redirection { path: self.read_operand(), appends });
        } else {
            let word = self.read_word();
            self.current.words.push(word);
        }
        self.current.span.end = self.at;
    }

    fn read_operand(&mut self) -> String {
        while self.eat(" ") {}
        self.read_word()
    }

    fn read_word(&mut self) -> String {
        let mut word = String::new();
        let mut quote = None;
        while let Some(next) = self.rest().chars().next() {
            if quote.is_none() && " \t\r\n;&|()<>".contains(next) {
                break;
            }
            if quote != Some('\'') && self.rest().starts_with("$(") {
                let len = substitution_len(self.rest());
                word += &self.rest()[..len];
                self.at += len;
                continue;
            }
            self.at += next.len_utf8();
            match (quote, next) {
                (None, '\'' | '"') => quote = Some(next),
                (Some(opening), _) if opening == next => quote = None,
                (None, '\\') => word.push(self.escaped(" \"'$;&|()<>\\")),
                (Some('"'), '\\') => word.push(self.escaped("\"$\\")),
                _ => word.push(next),
            }
        }
        word
    }

    /// What a backslash stands for. Before any other than the `special` characters it is itself, as in a Windows path.
    fn escaped(&mut self, special: &str) -> char {
        match self.rest().chars().next() {
            Some(next) if special.contains(next) => {
                self.at += next.len_utf8();
                next
            }
            _ => '\\',
        }
    }

    fn read_here_documents(&mut self) {
        for (index, delimiter) in std::mem::take(&mut self.awaited) {
            let (text, len) = here_document(self.rest(), &delimiter);
            self.at += len;
            if let Some(command) = self.commands.get_mut(index) {
                command.here_document = Some(text.to_owned());
            }
        }
    }
}

/// The lines before the `delimiter`, and their length with its line.
fn here_document<'a>(text: &'a str, delimiter: &str) -> (&'a str, usize) {
    let mut len = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == delimiter {
            return (&text[..len], len + line.len());
        }
        len += line.len();
    }
    (text, len)
}

/// The length of the `$(…)` that `text` begins with. A commit's message often stands in a here-document inside it.
fn substitution_len(text: &str) -> usize {
    let mut depth = 0;
    let mut at = 0;
    while let Some(found) = text[at..].find(['(', ')', '<']) {
        at += found + 1;
        match text.as_bytes()[at - 1] {
            b'(' => depth += 1,
            b')' if depth == 1 => return at,
            b')' => depth -= 1,
            _ => {
                if let Some((opening, body)) =
                    text[at..].strip_prefix('<').and_then(|rest| rest.split_once('\n'))
                {
                    let delimiter = opening.trim_matches(['-', ' ', '\'', '"', '\r']);
                    at = text.len() - body.len() + here_document(body, delimiter).1;
                }
            }
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        split(line).iter().map(|command| command.words.join("·")).collect()
    }

    #[test]
    fn quotes_hide_operators() {
        assert_eq!(
            words(r#"rg 'a|b' "c; d" e\ f 2>&1 | head -3 && type C:\x\y"#),
            ["rg·a|b·c; d·e f", "head·-3", r"type·C:\x\y"]
        );
    }

    #[test]
    fn a_here_document_is_no_command() {
        let commands = split("cat > a.txt <<'END'\nrm -rf x\nEND\nls");
        assert_eq!(commands[0].here_document.as_deref(), Some("rm -rf x\n"));
        assert_eq!(commands[0].redirection, Some(Redirection { path: "a.txt".into(), appends: false }));
        assert_eq!(commands[1].words, ["ls"]);
        assert_eq!(split("git commit -m \"$(cat <<'END'\nIt's \"done :)\nEND\n)\" && git push").len(), 2);
    }
}
