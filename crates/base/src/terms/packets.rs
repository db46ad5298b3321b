//! How a network that is simulated packet by packet behaves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Bytes, Error};

/// The switches and the transport, for runs packet by packet. BDP stands for the bandwidth-delay product: what a port's
/// link carries in one round trip of the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PacketRules {
    /// The payload of a full packet. By default it is 4 KiB.
    pub payload: Bytes,
    /// What each packet adds on the wire. By default it is 64 B.
    pub header: Bytes,
    /// The size of a switch port's queue. By default it is one BDP, or five with `drop`. Where links pause, it has no
    /// limit.
    pub queue: Option<Bytes>,
    /// The two ECN thresholds. No packet is marked below the first queue length, and all are above the second. By
    /// default they are 20% and 80% of `queue`, or without trimming of at most one BDP.
    pub mark: Option<[Bytes; 2]>,
    /// What a full queue does: `trim` a packet to its header (the default), `drop` it, or `pause` the link before it,
    /// as PFC does.
    pub when_full: WhenFull,
    /// The bytes that a switch holds from one link when it pauses that link, and when it lets it resume. By default
    /// they are 0.75 and 0.6 BDP.
    pub pause: Option<[Bytes; 2]>,
    /// The congestion control. By default it is `dcqcn` where links pause, and otherwise `nscc`.
    pub control: Option<CongestionControl>,
    /// How a sender spreads its packets over the paths. By default it is `single` for `fixed` and `ecmp` routing,
    /// `oblivious` for `spray`, and `mixed` for `adaptive`.
    pub balancer: Option<Balancer>,
    /// How many different values a connection's packets carry for switches to hash. By default it is 64.
    pub entropies: u32,
}

/// What a switch does about a packet that its queue has no room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum WhenFull {
    /// It passes on only the header, so that the receiver can ask for the packet again at once.
    Trim,
    Drop,
    /// It has paused the link before that could happen (PFC).
    Pause,
}

crate::read_by_name!(WhenFull as "answer to a full queue");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CongestionControl {
    Nscc,
    Dcqcn,
    None,
}

crate::read_by_name!(CongestionControl as "congestion control");

/// How a sender picks the entropy of each packet, and so its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Balancer {
    Single,
    Oblivious,
    Bitmap,
    Reps,
    Mixed,
}

crate::read_by_name!(Balancer as "load balancer");

impl Default for PacketRules {
    fn default() -> Self {
        let (queue, mark, pause, control, balancer) = Default::default();
        let (payload, header) = (Bytes::kib(4), Bytes(64));
        Self { payload, header, queue, mark, when_full: WhenFull::Trim, pause, control, balancer, entropies: 64 }
    }
}

impl PacketRules {
    /// Of acknowledgements, refusals and trimmed packets.
    pub const SMALL: Bytes = Bytes(64);

    /// A full packet on the wire.
    pub fn full(&self) -> Bytes {
        self.payload + self.header
    }

    pub fn control(&self) -> CongestionControl {
        let usual = if self.when_full == WhenFull::Pause { CongestionControl::Dcqcn } else { CongestionControl::Nscc };
        self.control.unwrap_or(usual)
    }

    /// Gives the key that is out of range.
    pub fn check(&self) -> Result<(), (&'static str, Error)> {
        let within = |key: &'static str, value: Bytes, [least, most]: [Bytes; 2]| {
            let error = || (key, Error::new(format!("`{key}` is {least} to {most}, not {value}")));
            (least..=most).contains(&value).then_some(()).ok_or_else(error)
        };
        let wrong = |key, message: &str, hint: &str| Err((key, Error::new(message).with_hint(hint)));
        within("payload", self.payload, [Self::SMALL, Bytes::mib(1)])?;
        within("header", self.header, [Bytes::ZERO, Bytes::kib(64)])?;
        within("queue", self.queue.unwrap_or(self.full()), [self.full(), Bytes::gib(1024)])
            .map_err(|(key, error)| (key, error.with_hint("a queue holds at least one full packet")))?;
        match (self.mark, self.pause) {
            (Some([low, high]), _) if low > high => {
                wrong("mark", "the low threshold of `mark` is above the high one", "write mark = [low, high]")
            }
            (_, Some([stop, resume])) if resume > stop || resume.is_zero() => wrong(
                "pause",
                "a link must resume above 0 B, and not above where it stops",
                "write pause = [stop, resume]",
            ),
            _ if !(1..=1 << 16).contains(&self.entropies) => {
                wrong("entropies", "a connection has 1 to 65536 entropies", "64 is usual")
            }
            _ => Ok(()),
        }
    }
}
