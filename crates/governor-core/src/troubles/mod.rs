//! Where an agent went wrong while it worked on one prompt.
//!
//! A [`Task`] takes the agent's replies and calls in order, and [`Task::troubles`] names what was wasteful or left
//! unfinished. A false alarm costs the reader's trust, so each finder prefers to stay silent.

mod back_and_forth;
mod cycles;
mod failing_check;
mod repeated_failures;
mod task;
mod trouble;

pub use task::{Task, TaskCall};
pub use trouble::{Trouble, TroubleKind};

impl Task {
    /// The troubles so far, in the order in which they began.
    pub fn troubles(&self) -> Vec<Trouble> {
        let mut troubles = repeated_failures::find(self);
        troubles.extend(back_and_forth::find(self));
        for cycle in cycles::find(self) {
            // A call that fails again and again is a cycle too, and is named only once.
            let is_named =
                |trouble: &Trouble| trouble.events.iter().any(|event| cycle.events.contains(event));
            if !troubles.iter().any(is_named) {
                troubles.push(cycle);
            }
        }
        troubles.extend(failing_check::find(self));
        for &event in self.interrupting_compactions() {
            troubles.push(Trouble { kind: TroubleKind::CompactionMidTask, events: vec![event] });
        }
        troubles.sort_by_key(|trouble| trouble.events.first().copied());
        troubles
    }
}
