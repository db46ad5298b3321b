//! The event queue: a radix heap that hands out all events of one instant together.
//!
//! An event is filed under the highest base-64 digit in which its time differs from the present. Reaching a
//! bucket refiles its events under lower digits, so each moves a few times, through memory in order, and a crowd of
//! simultaneous events moves as one vector.

use crate::journal::Mark;

const DIGIT_BITS: u32 = 6;
/// The most events whose state fits the cache together.
const UPCOMING: usize = 400;
/// Of more simultaneous events than this, so many are foreseen at a time.
const CROWD: usize = 128;
const DIGITS: usize = 64usize.div_ceil(DIGIT_BITS as usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    /// A lane's pause ends.
    Wake,
    /// A bundle's first flow may be over. Stale once the rate has changed.
    Leave,
    /// Some flow on a resource may be over.
    Alarm,
    Arrive,
    SlotFreed,
    /// The last packet of a message has left, and all have arrived.
    Sent,
    Land,
    /// The packets go on.
    Turn,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub time: u64,
    pub cause: Mark,
    /// A lane, connection, bundle or resource, and the kind in the low three bits.
    what: u32,
}

impl Event {
    pub fn kind(self) -> EventKind {
        match self.what & 7 {
            0 => EventKind::Wake,
            1 => EventKind::Leave,
            2 => EventKind::Alarm,
            3 => EventKind::Arrive,
            4 => EventKind::SlotFreed,
            5 => EventKind::Sent,
            6 => EventKind::Land,
            _ => EventKind::Turn,
        }
    }

    pub fn subject(self) -> u32 {
        self.what >> 3
    }
}

pub(crate) struct EventQueue {
    now: u64,
    due: Vec<Event>,
    buckets: Vec<Vec<Event>>,
    /// For each digit, a bit for each bucket that has events.
    occupied: [u64; DIGITS],
    /// Emptied buckets, reused while they are still in the cache.
    spare: Vec<Vec<Event>>,
    /// A copy of some next events, if wanted, and the time of the last that has been copied.
    upcoming: Option<Vec<Event>>,
    foreseen: u64,
    len: u64,
    time_sum: u64,
}

impl EventQueue {
    pub fn new(foresee: bool) -> Self {
        let buckets = vec![Vec::new(); DIGITS << DIGIT_BITS];
        Self {
            now: 0,
            due: Vec::new(),
            buckets,
            occupied: [0; DIGITS],
            spare: Vec::new(),
            upcoming: foresee.then(Vec::new),
            foreseen: 0,
            len: 0,
            time_sum: 0,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// `time` is not in the past.
    #[inline(always)]
    pub fn push(&mut self, time: u64, kind: EventKind, subject: u32, cause: Mark) {
        self.len += 1;
        self.time_sum = self.time_sum.wrapping_add(time);
        self.file(Event { time, cause, what: subject << 3 | kind as u32 });
    }

    /// Out of line, the event would go through memory in pieces and be read back whole, which stalls.
    #[inline(always)]
    fn file(&mut self, event: Event) {
        let Some(highest_bit) = (event.time ^ self.now).checked_ilog2() else { return self.due.push(event) };
        let digit = highest_bit / DIGIT_BITS;
        let value = (event.time >> (digit * DIGIT_BITS)) & 63;
        let bucket = &mut self.buckets[((digit as usize) << DIGIT_BITS) + value as usize];
        if bucket.is_empty() {
            self.occupied[digit as usize] |= 1 << value;
            reuse(&mut self.spare, bucket);
        }
        bucket.push(event);
    }

    /// One of the events of the present instant.
    #[inline]
    pub fn pop_due(&mut self) -> Option<Event> {
        let event = self.due.pop()?;
        if self.due.len().is_multiple_of(CROWD)
            && let Some((upcoming, crowd)) = self.upcoming.as_mut().zip(self.due.last_chunk::<CROWD>())
        {
            upcoming.extend(crowd);
        }
        self.len -= 1;
        self.time_sum = self.time_sum.wrapping_sub(event.time);
        Some(event)
    }

    /// A time before which nothing is due: the start of the first bucket that has events.
    pub fn quiet_until(&self) -> u64 {
        let Some(digit) = self.occupied.iter().position(|&buckets| buckets != 0).filter(|_| self.due.is_empty()) else {
            return if self.due.is_empty() { u64::MAX } else { self.now };
        };
        let shift = digit as u32 * DIGIT_BITS;
        ((self.now >> shift) & !63 | u64::from(self.occupied[digit].trailing_zeros())) << shift
    }

    /// Moves to the next instant that has events; false if there is none.
    pub fn advance(&mut self) -> bool {
        if !self.due.is_empty() {
            return true;
        }
        let Some(digit) = self.occupied.iter().position(|&buckets| buckets != 0) else { return false };
        let value = self.occupied[digit].trailing_zeros() as usize;
        self.occupied[digit] &= !(1 << value);
        let mut events = std::mem::take(&mut self.buckets[(digit << DIGIT_BITS) + value]);
        let count = events.len();
        let (first, last) = events.iter().fold((u64::MAX, 0), |(a, b), event| (event.time.min(a), event.time.max(b)));
        self.now = first;
        if let Some(upcoming) = self.upcoming.as_mut().filter(|_| first > self.foreseen && count <= UPCOMING) {
            upcoming.extend(&events);
            self.foreseen = last;
        }
        if first == last {
            std::mem::swap(&mut self.due, &mut events);
        } else {
            events.drain(..).for_each(|event| self.file(event));
        }
        // Otherwise every bucket would in the end be as large as the largest.
        if events.capacity() <= 1024.max(8 * count) {
            self.spare.push(events);
        }
        true
    }

    pub fn has_upcoming(&self) -> bool {
        self.upcoming.as_ref().is_some_and(|upcoming| !upcoming.is_empty())
    }

    /// Events that will soon be due, each handed out once.
    pub fn take_upcoming(&mut self) -> impl Iterator<Item = Event> {
        self.upcoming.iter_mut().flat_map(|upcoming| upcoming.drain(..))
    }

    /// Equal for equal sets of events at equal distances from the present.
    pub fn fingerprint(&self) -> (u64, u64) {
        (self.len, self.time_sum.wrapping_sub(self.len.wrapping_mul(self.now)))
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.buckets.iter().flatten().chain(&self.due)
    }

    pub fn events_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.buckets.iter_mut().flatten().chain(&mut self.due)
    }
}

#[inline(never)]
fn reuse(spare: &mut Vec<Vec<Event>>, bucket: &mut Vec<Event>) {
    *bucket = spare.pop().unwrap_or_default();
}
