//! Finding out which program has sent a request.

use std::net::SocketAddr;

use rustix::process::{Pid, getsid};

/// Whether the socket at this address belongs to the governor's own session of processes, as its agent does.
pub(crate) fn is_in_own_session(sender: SocketAddr) -> bool {
    let session_of = |process: u32| getsid(Some(Pid::from_raw(process.try_into().ok()?)?)).ok();
    let sockets = listeners::get_all().unwrap_or_default();
    let mut owners = sockets.iter().filter(|socket| socket.socket == sender).peekable();
    owners.peek().is_some() && owners.all(|owner| session_of(owner.process.pid) == getsid(None).ok())
}
