//! Turns what coding agents write, their transcripts and hook payloads, into the governor's inputs.
//!
//! Each host has a module. None of them knows the journal or the rules, or reads a clock or the environment.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod atif;
mod chat;
#[doc(hidden)]
pub mod claude_code;
mod codex;
mod content;
mod folders;
mod format;
mod gemini;
#[doc(hidden)]
pub mod json;
mod opencode;
mod pi;
mod read;
mod recorder;
mod transcript;

pub use folders::{config_folder, transcript_folders, transcript_paths};
pub use read::{is_transcript_name, read_file, read_transcript};
pub use recorder::runs_live;
pub use transcript::{MAX_FILE_BYTES, ReadError, Recording, Step, Transcript, Transcripts, Warning};
