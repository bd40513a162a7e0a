//! Any other program. The providers' SDKs take their base URLs from the environment.

use crate::advice::Advice;
use crate::environment::Error;
use crate::host::{Host, Profile};
use crate::launch::{Launch, Upstream};
use crate::proxy_marker;

pub(crate) struct Sdk;

impl Host for Sdk {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "proxy", // Without a way to recall, the proxy lets nothing leave the context.
            way_to_govern: "the proxy with a recall tool, such as `governor mcp`",
            advice: Advice {
                caching: Some(r#"Pass `cache_control={"type": "ephemeral"}` with each request"#),
                long_cache: Some(
                    r#"Pass `cache_control={"type": "ephemeral", "ttl": "1h"}` with each request"#,
                ),
                disable_server: |server| {
                    Some(format!("Leave the tools whose names begin with `mcp__{server}` out of `tools`"))
                },
                ..Advice::NONE
            },
            ..Profile::PLAIN
        }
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
