//! Matching the two ends of each connection while actors are lowered one after the other.
//!
//! Only the present actor's ends are in a map, which so stays in the cache. A far end waits in a list for its actor.

use collsim_base::Rank;
use collsim_collectives::schedule::Peer;
use collsim_engine::ConnectionId;
use rustc_hash::FxHashMap;

/// A peer, a channel and a direction in one word, which hashes and moves faster than three.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct End(u64);

impl End {
    fn new(peer: Rank, channel: u32, sends: bool) -> Self {
        Self(u64::from(channel) << 32 | u64::from(peer) << 1 | u64::from(sends))
    }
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

    /// The present actor's end of a connection with `peer`. If that is new, `open` makes it.
    #[inline]
    pub fn of(
        &mut self,
        Peer { rank, channel, .. }: Peer,
        sends: bool,
        open: impl FnOnce() -> ConnectionId,
    ) -> &mut Attached {
        let (end, far) = (End::new(rank, channel, sends), End::new(self.actor, channel, !sends));
        let looped = if rank == self.actor { self.own.get(&far).map(|far| far.connection) } else { None };
        self.own.entry(end).or_insert_with(|| {
            let connection = looped.unwrap_or_else(open);
            if rank > self.actor {
                self.waiting.entry(rank).or_default().push((far, connection));
            }
            Attached { connection, owner: None }
        })
    }
}
