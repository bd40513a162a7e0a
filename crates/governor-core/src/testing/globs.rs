//! Names that a policy's globs match, for made-up files and tools.

use crate::calls::matches_any;

/// A name for each glob. One that only excludes characters or names has none.
pub(super) fn examples(globs: &[String]) -> Vec<String> {
    globs.iter().map(|glob| example(glob)).filter(|name| matches_any(globs, name)).collect()
}

fn example(glob: &str) -> String {
    let glob = glob.replace("**", "*");
    let mut name = String::new();
    let mut rest = glob.chars();
    while let Some(next) = rest.next() {
        match next {
            '*' => name += "made_up",
            '?' => name.push('m'),
            '{' | '[' => {
                let choices: String = rest.by_ref().take_while(|end| !matches!(end, '}' | ']')).collect();
                let first = if next == '{' { choices.split(',').next() } else { choices.get(..1) };
                name += &example(first.unwrap_or_default());
            }
            plain => name.push(plain),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_usual_glob_gets_a_name() {
        let globs = ["docs/**/*.md", "{*.sql,*.toml}", "./v[0-9]/?.rs", "mcp__jira__*"].map(String::from);
        assert_eq!(
            super::examples(&globs),
            ["docs/made_up/made_up.md", "made_up.sql", "./v0/m.rs", "mcp__jira__made_up"]
        );
    }
}
