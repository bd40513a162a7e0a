//! Shadow manifests: what a token budget would have kept of a prompt.
