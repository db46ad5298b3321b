//! A step as lanes: one forward, one backward (1F1B; Narayanan et al., 2021).
//!
//! The ranks of a stage wait for each other in every collective, so three lanes stand for them all. A stage's layers
//! are alike, so a pass runs each kind of work for all its layers at once.

use collsim_engine::{Code, LaneId, Options, Outcome, Port, PortId, ProgramBuilder, Record, Tag};
use collsim_terms::{Error, Result};
use collsim_units::{Bytes, Time};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::stage::{PassCost, StageCost};

/// A stage's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Stream {
    Device,
    #[strum(to_string = "side stream")]
    Side,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    Attention,
    #[strum(to_string = "matrix products")]
    Matmuls,
    #[strum(to_string = "head and loss")]
    Head,
    #[strum(to_string = "tensor parallel")]
    Tensor,
    #[strum(to_string = "context parallel")]
    Context,
    #[strum(to_string = "pipeline send")]
    Send,
    #[strum(to_string = "gradient reduction")]
    Gradients,
    Dispatch,
    #[strum(to_string = "late start")]
    Late,
}

impl Task {
    pub fn computes(self) -> bool {
        matches!(self, Self::Attention | Self::Matmuls | Self::Head)
    }

    pub fn communicates(self) -> bool {
        matches!(self, Self::Tensor | Self::Context | Self::Send | Self::Gradients)
    }
}

/// The stage and stream of a lane.
pub(crate) fn owner(lane: LaneId) -> (u32, Stream) {
    let streams = Stream::VARIANTS.len() as u32;
    (lane / streams, Stream::VARIANTS[(lane % streams) as usize])
}

/// A lane under construction. It signals to others by empty messages.
#[derive(Default)]
struct Lane {
    code: Code,
    ports: Vec<Port>,
}

impl Lane {
    fn port(&mut self, port: Port) -> PortId {
        let known = self.ports.iter().position(|&known| known == port);
        known.unwrap_or_else(|| {
            self.ports.push(port);
            self.ports.len() - 1
        }) as PortId
    }

    fn signal(&mut self, connection: u32) -> &mut Self {
        let port = self.port(Port::Out(connection));
        self.code.send(port, Bytes::ZERO);
        self
    }

    fn wait(&mut self, connection: u32) -> &mut Self {
        let port = self.port(Port::In(connection));
        self.code.receive(port);
        self
    }

    fn work(&mut self, task: Task, time: Time) -> &mut Self {
        self.code.pause(time, task as Tag);
        self
    }

    /// The device and its side stream wait for each other.
    fn meet(&mut self) -> &mut Self {
        self.code.meet();
        self
    }
}

/// The connections into and out of a stage, for each pass.
type Neighbours = [[Option<u32>; 2]; 2];

struct StageLanes<'a> {
    cost: &'a StageCost,
    neighbours: Neighbours,
    /// From the device to the host, and back.
    begun: u32,
    queued: u32,
    lanes: [Lane; 3],
}

impl StageLanes<'_> {
    /// The host waits for each pass's input, so it cannot run ahead of the pass, nor the pass end before it.
    fn pass(&mut self, pass: Pass) {
        let PassCost { attention, ring, matmuls, regather, tensor, ulysses, head, dispatch, send } =
            if pass == Pass::Forward { self.cost.forward } else { self.cost.backward };
        self.lanes.iter_mut().for_each(|lane| _ = lane.code.phase(pass as u8));
        let ([device, side, host], [input, output]) = (&mut self.lanes, self.neighbours[pass as usize]);
        if let Some(input) = input {
            device.wait(input);
        }
        device.signal(self.begun);
        host.wait(self.begun).work(Task::Dispatch, dispatch).signal(self.queued);
        device.work(Task::Head, if pass == Pass::Backward { head } else { Time::ZERO });
        for (work, beside) in [
            ((Task::Attention, attention), (Task::Context, ring)),
            ((Task::Matmuls, matmuls), (Task::Tensor, regather)),
        ] {
            if beside.1.is_zero() {
                device.work(work.0, work.1);
            } else {
                device.meet().work(work.0, work.1).meet();
                side.meet().work(beside.0, beside.1).meet();
            }
        }
        device.work(Task::Head, if pass == Pass::Forward { head } else { Time::ZERO });
        device.work(Task::Tensor, tensor).work(Task::Context, ulysses).work(Task::Send, send).wait(self.queued);
        if let Some(output) = output {
            device.signal(output);
        }
    }

    fn repeat(&mut self, times: u32, passes: &[Pass]) {
        self.lanes.iter_mut().for_each(|lane| _ = lane.code.repeat(times));
        passes.iter().for_each(|&pass| self.pass(pass));
        self.lanes.iter_mut().for_each(|lane| _ = lane.code.end());
    }
}

pub(crate) fn run(stages: &[StageCost], micro_batches: u32, record: Record, shortcuts: bool) -> Result<Outcome> {
    let mut builder = ProgramBuilder::default();
    let mut both_ways = || [builder.connection(), builder.connection()];
    let boundaries: Vec<_> = stages.iter().skip(1).map(|_| both_ways()).collect();
    let ends = stages.iter().any(|stage| stage.tied.is_some()).then(both_ways);
    for (index, cost) in stages.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|before| boundaries[before]), boundaries.get(index).copied());
        let neighbours = [[before, after].map(|it| Some(it?[0])), [after, before].map(|it| Some(it?[1]))];
        let (begun, queued) = (builder.connection(), builder.connection());
        let mut stage = StageLanes { cost, neighbours, begun, queued, lanes: Default::default() };

        let warm_up = micro_batches.min((stages.len() - 1 - index) as u32);
        stage.lanes[0].work(Task::Late, cost.late);
        stage.repeat(warm_up, &[Pass::Forward]);
        stage.repeat(micro_batches - warm_up, &[Pass::Forward, Pass::Backward]);
        stage.repeat(warm_up, &[Pass::Backward]);
        let device = stage.lanes[0].work(Task::Gradients, cost.gradients);
        if let Some((time, ends)) = cost.tied.zip(ends) {
            let own = usize::from(index > 0);
            device.signal(ends[own]).wait(ends[1 - own]).work(Task::Gradients, time);
        }

        let barrier = builder.barrier();
        for (lane, &stream) in stage.lanes.iter().zip(Stream::VARIANTS) {
            builder.lane(&lane.code, &lane.ports, (stream != Stream::Host).then_some(barrier));
        }
    }
    // No two stages are alike, so there is nothing to fold.
    let options = Options { fold: false, fast_forward: shortcuts, record, ..Options::default() };
    let outcome = builder.finish().and_then(|program| collsim_engine::run(&program, &options));
    outcome.map_err(|failure| Error::new(failure.to_string()))
}
