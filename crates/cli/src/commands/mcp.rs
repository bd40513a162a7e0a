//! `governor mcp`.

use std::io;
use std::num::NonZeroUsize;

use governor_engine::Access;
use governor_hosts::McpServer;
use governor_hosts::json::{Lines, repair};

use crate::app::{App, now};
use crate::failure::{Failure, Outcome};
use crate::terminal::Out;

/// Serve the recall tool over the Model Context Protocol, on stdin and stdout
///
/// `governor run` sets this up for the agents that it knows. With `governor proxy`, add it to your agent yourself.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Search in this session [default: the one whose model made the call, or else the latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Give a longer text in pages, for an agent that would cut it
    #[arg(long, value_name = "BYTES")]
    page_size: Option<NonZeroUsize>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let server = McpServer {
            open: &|| app.without_prices().open(Access::Brief).map_err(|failure| failure.to_string()),
            session: self.session.map(Into::into),
            page_bytes: self.page_size.map_or(usize::MAX, NonZeroUsize::get),
        };
        let mut lines = Lines::new(io::stdin().lock());
        while let Some(line) = lines.next_line().map_err(Failure::input)? {
            if let Some(answer) = server.answer(&repair(line.bytes.unwrap_or_default()), now()) {
                out.json(&answer)?;
                out.flush()?;
            }
        }
        Ok(())
    }
}
