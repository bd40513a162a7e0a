//! The hidden command by which a proxy looks up credentials with its agent's variables.

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::terminal::Out;

#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {
    region: String,
    key_id: Option<String>,
}

impl Args {
    pub(crate) fn run(self, _app: &App, out: &mut Out) -> Outcome<()> {
        out.exact(&governor_aws::look_up(&self.region, self.key_id.as_deref()).map_err(Failure::input)?)
    }
}
