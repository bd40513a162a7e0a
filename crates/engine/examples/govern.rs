//! Governs a tiny made-up session, recalls what was left out, and replays the journal.
//!
//! Run it with `cargo run -p governor-engine --example govern`.

#![expect(clippy::print_stdout, reason = "it reports to whoever runs it")]

use governor_core::input::{Ability, Call, Start, ToolResult};
use governor_core::{SessionId, Timestamp};
use governor_engine::{Effect, Engine, Error};
use serde_json::json;

fn main() -> Result<(), Error> {
    // `Engine::open` keeps the journal in a file.
    let mut engine = Engine::in_memory()?;
    let session = SessionId::from("example");
    engine.handle(&session, Timestamp(0), Start::new("my-agent", [Ability::Replace, Ability::Recall]))?;

    let file: String = (1..=80).map(|n| format!("pub const LIMIT_{n}: usize = {n} * 1024;\n")).collect();
    let edited = file.replace("40 * 1024", "41 * 1024");
    for (at, (call, text)) in (1..).zip([("first", &file), ("again", &file), ("edited", &edited)]) {
        let read = ToolResult::new(Call::new(call, "read", json!({"path": "limits.rs"})), text);
        match &engine.handle(&session, Timestamp(at), read)?[..] {
            [Effect::Governor(governor_core::Effect::Replace { text: shown, reference, .. })] => {
                println!("{call}: {} bytes become\n{shown}\n", text.len());
                assert_eq!(engine.recall(reference, None)?, *text);
            }
            _ => println!("{call}: {} bytes arrive as they are\n", text.len()),
        }
    }

    let replay = engine.replay(&session)?;
    println!("replayed {} events: {:?}", replay.events, replay.verdict);
    Ok(())
}
