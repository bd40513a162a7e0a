//! The loop that live use, import and replay share.
