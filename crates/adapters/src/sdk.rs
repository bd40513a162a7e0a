//! Any other program. The providers' SDKs take their base URLs from the environment.

use crate::adapter::Adapter;
use crate::environment::Error;
use crate::launch::{Launch, Upstream};
use crate::proxy_marker;

pub(crate) struct Sdk;

impl Adapter for Sdk {
    fn name(&self) -> &'static str {
        "proxy"
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch.set(proxy_marker::VARIABLE, launch.proxy);
        launch.route_variable("ANTHROPIC_BASE_URL", "anthropic", Upstream::ANTHROPIC);
        launch.route_variable("GOOGLE_GEMINI_BASE_URL", "gemini", Upstream::GEMINI);
        // Some libraries still read the older name.
        let older = launch.environment.variable("OPENAI_API_BASE");
        launch.route_variable("OPENAI_BASE_URL", "openai", older.as_deref().unwrap_or(Upstream::OPENAI));
        if older.is_some() {
            launch.route_variable("OPENAI_API_BASE", "openai-api-base", Upstream::OPENAI);
        }
        Ok(())
    }
}
