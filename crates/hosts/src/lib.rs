//! Readers for the transcripts and hook payloads of coding agents.
