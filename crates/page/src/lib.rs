//! The audit as a web page. [`PageFile`] writes it with its data inside, and [`Server`] serves the same page from the
//! journal as that grows. The markup, the style and the scripts are in the folder `web`.

mod details;
mod families;
mod file;
mod frame;
mod index;
mod live;
mod server;
mod story;

pub use families::Families;
pub use file::{Draft, PageFile};
pub use live::Live;
pub use server::Server;
