//! The engine over generated sessions. One test binary, because each more would cost a link.

mod divergence;
mod fuzz;
mod properties;
mod simulator;
mod support;
mod sync;
