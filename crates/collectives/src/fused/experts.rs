//! Dispatch and combine. A message carries the bytes that its pair of ranks exchanges on average.

use std::ops::Range;
use std::sync::Arc;

use collsim_base::{Bytes, Collective, Dtype, Error, Gate, Gating, Matrix, Rank, Result, counted};

use super::reach::Reach;
use crate::schedule::{Chunks, CollectiveCall, Peer, Schedule, Work};

/// A pair of multiprocessors serves one queue to each rank.
const SMS_PER_QUEUE: u32 = 2;

/// Who sends whom how much in a dispatch; a combine is its reverse. Under a skew, rank 0 is the busy one.
#[derive(Clone)]
pub struct ExpertTraffic {
    call: CollectiveCall,
    gating: Gating,
    /// Of one rank, as is the next.
    tokens: f64,
    bytes: f64,
    /// The first rank of each NVLink domain, and then the count of all.
    starts: Arc<[Rank]>,
    reach: Reach,
}

impl ExpertTraffic {
    /// The ranks count through domains of the `sizes`.
    pub fn new(call: CollectiveCall, gating: Gating, dtype: Dtype, sizes: &[u32]) -> Result<Self> {
        gating.check()?;
        Matrix::admit(call.ranks as usize)?;
        let (Gating { top_k, experts, max_nodes, skew, .. }, ranks, domains) = (gating, call.ranks, sizes.len() as u32);
        if ranks > experts.get() {
            return Err(Error::new(format!(
                "{experts} cannot be dealt to {ranks}",
                experts = counted(experts, "expert"),
                ranks = counted(ranks, "rank")
            ))
            .blaming("ranks"));
        }
        let is_short =
            |most: u32| u64::from(most) * u64::from(experts.get()) < u64::from(top_k.get()) * u64::from(domains);
        if let Some(most) = max_nodes.filter(|most| is_short(most.get())) {
            let message = format!("{most} of {domains} nodes hold fewer than the {top_k} experts that a token goes to");
            return Err(Error::new(message).blaming("max_nodes"));
        }
        let most = f64::from(ranks).min(f64::from(experts.get()) / f64::from(top_k.get()));
        if f64::from(skew) > most {
            let message = format!("no rank can get {} times the mean here; the most is {most}", f64::from(skew));
            return Err(Error::new(message).blaming("skew"));
        }
        let ends = sizes.iter().scan(0, |end, size| Some(*end + size).inspect(|it| *end = *it));
        let (starts, tokens) = ([0].into_iter().chain(ends).collect(), gating.tokens(call.size, dtype));
        let (bytes, reach) = (tokens * gating.copy(dtype).0 as f64, Reach::of(&gating, ranks, domains));
        Ok(Self { call, gating, tokens, bytes, starts, reach })
    }

    pub fn domains(&self) -> impl Iterator<Item = Range<Rank>> + Clone {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    fn domain_of(&self, rank: Rank) -> Range<Rank> {
        let next = self.starts.partition_point(|&start| start <= rank);
        self.starts[next - 1]..self.starts[next]
    }

    /// The load of some consecutive `ranks` together, in mean loads of one.
    fn load(&self, ranks: &Range<Rank>) -> f64 {
        let (skew, all) = (f64::from(self.gating.skew), f64::from(self.call.ranks));
        let other = (all - skew) / (all - 1.0).max(1.0);
        other * ranks.len() as f64 + if ranks.start == 0 { skew - other } else { 0.0 }
    }

    /// The chance that a token has an expert on `ranks`, which are one of so many `parts`, of which it has `reached` some.
    fn chance(&self, ranks: &Range<Rank>, reached: f64, parts: u32) -> f64 {
        let (even, weight) =
            (reached / f64::from(parts), self.load(ranks) * f64::from(parts) / f64::from(self.call.ranks));
        match self.gating.gate {
            Gate::RoundRobin => (even * weight).min(1.0),
            _ => 1.0 - (1.0 - even).max(0.0).powf(weight),
        }
    }

    /// What one rank has for `rank`, with each token once.
    pub fn for_rank(&self, rank: Rank) -> f64 {
        self.bytes * self.chance(&(rank..rank + 1), self.reach.ranks, self.call.ranks)
    }

    /// The same for a whole `domain`.
    pub fn for_domain(&self, domain: &Range<Rank>) -> f64 {
        self.bytes * self.chance(domain, self.reach.domains, self.starts.len() as u32 - 1)
    }

    /// A copy for each of a token's experts, through the sender's own NIC.
    pub fn direct(self) -> Schedule {
        let copies = f64::from(self.gating.top_k.get()) / f64::from(self.call.ranks);
        self.schedule(move |it, _, to| it.bytes * copies * it.load(&(to..to + 1)), |_, _| [0.0; 2])
    }

    /// A copy for each domain, to the rank there that has the sender's place, and from that one a copy for each rank. Both
    /// legs run at once, on so many `sms`.
    pub fn relayed(self, sms: u32) -> Schedule {
        let senders = |relay: Rank| {
            let own = self.domain_of(relay);
            let through_it =
                |other: Range<Rank>| (other.len() as u32).saturating_sub(relay - own.start).div_ceil(own.len() as u32);
            f64::from(self.domains().map(through_it).sum::<u32>())
        };
        let senders = Vec::from_iter((0..self.call.ranks).map(senders));
        let between = move |it: &Self, from: Rank, to: Rank| match (it.domain_of(from), it.domain_of(to)) {
            (own, other) if own == other => senders[from as usize] * it.for_rank(to),
            (own, other) if (from - own.start) % other.len() as u32 == to - other.start => it.for_domain(&other),
            _ => 0.0,
        };
        self.schedule(between, move |it, rank| {
            let delivered = f64::from(it.call.ranks) * it.for_rank(rank);
            [delivered, delivered * it.unevenness(rank, sms)]
        })
    }

    /// The share by which the fullest of the queues to `rank` exceeds their mean. Each one's count of tokens is binomial.
    fn unevenness(&self, rank: Rank, sms: u32) -> f64 {
        if self.gating.gate == Gate::RoundRobin || self.tokens == 0.0 {
            return 0.0;
        }
        let (chance, channels) = (self.for_rank(rank) / self.bytes, f64::from(sms.div_ceil(SMS_PER_QUEUE)));
        let mean = self.tokens / channels * chance * (self.starts.len() - 1) as f64;
        let queues = channels * self.domain_of(rank).len() as f64;
        (2.0 * queues.ln() * (1.0 - chance) / mean.max(f64::MIN_POSITIVE)).sqrt().min(1.0 / chance.max(1e-9) - 1.0)
    }

    /// `copying` gives the bytes that a rank's multiprocessors move beside its messages, and after them.
    fn schedule(
        self,
        between: impl Fn(&Self, Rank, Rank) -> f64 + Send + Sync + 'static,
        copying: impl Fn(&Self, Rank) -> [f64; 2] + Send + Sync + 'static,
    ) -> Schedule {
        let (ranks, is_dispatch) = (self.call.ranks, self.call.collective == Collective::Dispatch);
        let whole = |bytes: f64| Bytes(bytes.ceil() as u64);
        Schedule::single(self.call, 1, move |lane, rank| {
            let sent = |from, to| whole(if is_dispatch { between(&self, from, to) } else { between(&self, to, from) });
            let (peers, own) = ((1..ranks).map(|offset| (rank + offset) % ranks), self.domain_of(rank));
            let outgoing = peers.clone().map(|peer| (peer, sent(rank, peer))).filter(|it| !it.1.is_zero());
            let incoming = peers.rev().map(|peer| (peer, sent(peer, rank))).filter(|it| !it.1.is_zero());
            let near = |&(peer, bytes): &(Rank, Bytes)| if own.contains(&peer) { bytes } else { Bytes::ZERO };
            let on_links =
                outgoing.clone().map(|it| near(&it)).sum::<Bytes>().max(incoming.clone().map(|it| near(&it)).sum());
            let [beside, after] = copying(&self, rank).map(|bytes| Chunks::part(0, whole(bytes)));
            for (peer, bytes) in outgoing {
                // Where the system does not say how rails are joined, the experts' end decides, which a skew makes the busier.
                lane.start(Peer::from(peer).by_rail(if is_dispatch { peer } else { rank }), Chunks::part(0, bytes));
            }
            lane.work(Work::Drive(on_links), beside).flush();
            incoming.for_each(|(peer, bytes)| _ = lane.receive(peer, Chunks::part(0, bytes)));
            lane.work(Work::Copy, after);
        })
    }
}
