//! The exact changes that a report can advise for a host. Where a host has none, the report leaves the finding out.

/// A host's settings that save money, each as a sentence that its user can carry out as it stands.
pub struct Advice {
    /// Turns prompt caching on.
    pub caching: Option<&'static str>,
    /// Asks for the long lifetime of the cache, for the main agent.
    pub long_cache: Option<&'static str>,
    /// The command that compacts the context now.
    pub compact_command: Option<&'static str>,
    /// Makes it compact at about this prompt size, given the model's window.
    pub compact_at: fn(u64, u64) -> Option<String>,
    /// Cuts a command's output at about 4,000 tokens.
    pub output_limit: Option<&'static str>,
    /// Turns off the MCP server of this name.
    pub disable_server: fn(&str) -> Option<String>,
    /// Moves instructions to where they are loaded only when needed.
    pub split_instructions: Option<&'static str>,
    /// The instruction files that a message quotes, each with its path and its size in bytes.
    pub instruction_files: fn(&str) -> Vec<(String, usize)>,
}

impl Advice {
    pub(crate) const NONE: Self = Self {
        caching: None,
        long_cache: None,
        compact_command: None,
        compact_at: |_, _| None,
        output_limit: None,
        disable_server: |_| None,
        split_instructions: None,
        instruction_files: |_| Vec::new(),
    };
}

/// The MCP server that a tool such as `mcp__github__search` belongs to.
pub fn mcp_server_of(tool: &str) -> Option<&str> {
    let name = tool.strip_prefix("mcp__")?;
    let server = name.split_once("__").map_or(name, |(server, _)| server);
    // The name becomes part of a command that the user pastes.
    server.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)).then_some(server)
}
