//! Finding the calls in a script. In Codex's code mode the model writes JavaScript, as in
//! `await tools.exec_command({cmd: "ls"})`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// The tools that a script calls, each with those of its arguments that are literals or named literals.
pub(super) fn calls(script: &str) -> Vec<(&str, Value)> {
    let tokens = tokens(script);
    let mut constants = BTreeMap::new();
    let mut calls = Vec::new();
    for at in 0..tokens.len() {
        match &tokens[at..] {
            [Token::Word(name), Token::Sign('='), Token::Text(text), ..] => _ = constants.insert(*name, text),
            [Token::Word("tools"), Token::Sign('.'), Token::Word(tool), Token::Sign('('), arguments @ ..] => {
                calls.push((*tool, read_arguments(arguments, &constants)));
            }
            _ => {}
        }
    }
    calls
}

fn read_arguments(tokens: &[Token<'_>], constants: &BTreeMap<&str, &String>) -> Value {
    let literal = |token: &Token<'_>| match token {
        Token::Text(text) => Some(Value::from(text.as_str())),
        Token::Word(word) => {
            constants.get(word).map(|text| text.as_str().into()).or(word.parse::<u64>().ok().map(Value::from))
        }
        Token::Sign(_) => None,
    };
    if tokens.first() != Some(&Token::Sign('{')) {
        return json!({"input": tokens.first().and_then(literal)});
    }
    let mut members = Map::new();
    let mut depth = 0;
    for at in 0..tokens.len() {
        match &tokens[at..] {
            [Token::Sign('{' | '[' | '('), ..] => depth += 1,
            [Token::Sign('}' | ']' | ')'), ..] if depth == 1 => break,
            [Token::Sign('}' | ']' | ')'), ..] => depth -= 1,
            [name, Token::Sign(':'), value, Token::Sign(',' | '}'), ..] if depth == 1 => {
                members.extend(name.as_name().zip(literal(value)));
            }
            // `{cmd}` is short for `{cmd: cmd}`.
            [name, Token::Sign(',' | '}'), ..]
                if depth == 1 && matches!(tokens[at - 1], Token::Sign('{' | ',')) =>
            {
                members.extend(name.as_name().zip(literal(name)));
            }
            _ => {}
        }
    }
    members.into()
}

#[derive(Debug, PartialEq, Eq)]
enum Token<'a> {
    /// A name or a number.
    Word(&'a str),
    /// A string literal, with its escapes undone.
    Text(String),
    Sign(char),
}

impl Token<'_> {
    fn as_name(&self) -> Option<String> {
        match self {
            Self::Word(word) => Some((*word).to_owned()),
            Self::Text(text) => Some(text.clone()),
            Self::Sign(_) => None,
        }
    }
}

fn tokens(script: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut tokens = Vec::new();
    let mut rest = script.trim_start();
    while let Some(next) = rest.chars().next() {
        let len = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if matches!(next, '"' | '\'' | '`') {
            let is_raw = tokens.ends_with(&[Token::Word("String"), Token::Sign('.'), Token::Word("raw")]);
            let (text, len) = string_literal(rest, next, is_raw);
            tokens.truncate(tokens.len() - if is_raw { 3 } else { 0 });
            tokens.push(Token::Text(text));
            len
        } else if is_word(next) {
            let len = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
            tokens.push(Token::Word(&rest[..len]));
            len
        } else {
            tokens.push(Token::Sign(next));
            next.len_utf8()
        };
        rest = rest[len..].trim_start();
    }
    tokens
}

/// The value of the literal that `source` begins with, and its length.
fn string_literal(source: &str, quote: char, is_raw: bool) -> (String, usize) {
    let mut text = String::new();
    let mut characters = source.char_indices().skip(1);
    while let Some((at, next)) = characters.next() {
        if next == quote {
            return (text, at + 1);
        }
        if next != '\\' {
            text.push(next);
            continue;
        }
        match characters.next().map(|(_, escaped)| escaped) {
            Some(escaped) if is_raw => text.extend(['\\', escaped]),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('u') => {
                let digits: String = characters.by_ref().take(4).map(|(_, digit)| digit).collect();
                let code = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                text.push(code.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            escaped => text.extend(escaped),
        }
    }
    (text, source.len())
}
