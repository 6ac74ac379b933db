//! The daemon's descendants, as /proc shows them.

use std::collections::{HashMap, HashSet};

use nix::{
    errno::Errno,
    sys::wait::{Id, WaitPidFlag, waitid},
    unistd::{Pid, getpid, getsid},
};

#[derive(Clone, Copy)]
pub struct Member {
    pub pid: Pid,
    pub group: Pid,
    pub session: Pid,
    /// It, or one of its ancestors, is in one of the sessions that were asked about.
    pub within: bool,
}

/// Every process below the daemon. Zombies count, since the other threads of one may still hold a
/// port.
pub fn descendants(sessions: &HashSet<Pid>) -> Vec<Member> {
    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if waitid(Id::All, only_look) == Err(Errno::ECHILD) {
        return Vec::new();
    }
    let mut children = children_by_parent();
    let mut found = Vec::new();
    let mut parents = vec![(getpid(), false)];
    while let Some((parent, inherited)) = parents.pop() {
        for mut member in children.remove(&parent).unwrap_or_default() {
            member.within = inherited || sessions.contains(&member.session);
            parents.push((member.pid, member.within));
            found.push(member);
        }
    }
    // A child that is still being spawned shares our group, which must never be signalled.
    let own_session = getsid(None).ok();
    found.retain(|member| Some(member.session) != own_session);
    found
}

fn children_by_parent() -> HashMap<Pid, Vec<Member>> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    let names = std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    for (parent, member) in names.filter_map(|name| read_member(name.to_str()?.parse().ok()?)) {
        children.entry(parent).or_default().push(member);
    }
    children
}

fn read_member(pid: i32) -> Option<(Pid, Member)> {
    let mut stat = [0; 256];
    let length = nix::unistd::read(
        std::fs::File::open(format!("/proc/{pid}/stat")).ok()?,
        &mut stat,
    )
    .ok()?;
    // The name, in parentheses, may hold anything. After it come state, parent, group and session.
    let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat[..length])?..length]).ok()?;
    let mut ids = fields
        .split(' ')
        .skip(2)
        .map(|field| field.parse().ok().filter(|id| *id >= 0).map(Pid::from_raw));
    let parent = ids.next()??;
    let group = ids.next()??;
    let session = ids.next()??;
    (group.as_raw() > 1).then_some((
        parent,
        Member {
            pid: Pid::from_raw(pid),
            group,
            session,
            within: false,
        },
    ))
}
