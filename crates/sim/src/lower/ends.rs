//! Matching the two ends of each connection while actors are lowered one after the other.
//!
//! Only the present actor's ends are in a map, which so stays in the cache. A far end waits in a list for its actor.

use collsim_base::Rank;
use collsim_engine::ConnectionId;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct End {
    pub peer: Rank,
    pub channel: u32,
    pub sends: bool,
}

pub(super) struct Attached {
    pub connection: ConnectionId,
    /// The lane that uses this end, and its port for it.
    pub owner: Option<(u32, u32)>,
}

#[derive(Default)]
pub(super) struct Ends {
    actor: Rank,
    own: FxHashMap<End, Attached>,
    waiting: FxHashMap<Rank, Vec<(End, ConnectionId)>>,
}

impl Ends {
    pub fn turn_to(&mut self, actor: Rank) {
        self.actor = actor;
        // Clearing costs as much as the map's room, which one actor with many peers may have made large.
        let used = self.own.len();
        self.own.clear();
        self.own.shrink_to(4 * used);
        let waiting = self.waiting.remove(&actor).into_iter().flatten();
        self.own.extend(waiting.map(|(end, connection)| (end, Attached { connection, owner: None })));
    }

    /// The present actor's `end`. If its connection is new, `open` makes it.
    pub fn of(&mut self, end: End, open: impl FnOnce() -> ConnectionId) -> &mut Attached {
        let far = End { peer: self.actor, sends: !end.sends, ..end };
        let looped = if end.peer == self.actor { self.own.get(&far).map(|far| far.connection) } else { None };
        self.own.entry(end).or_insert_with(|| {
            let connection = looped.unwrap_or_else(open);
            if end.peer > self.actor {
                self.waiting.entry(end.peer).or_default().push((far, connection));
            }
            Attached { connection, owner: None }
        })
    }
}
